"""Holds the interpreter and compiled code to the bounds, and finds the pass that left them."""

import resource
import signal
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import numpy as np

import irc
from irc.dialects.func import ASSUMED, TYPICAL
from irc.dialects.graph.initializers import initial_value
from irc.dialects.graph.variables import Variable
from irc.dialects.loop import Parallel
from irc.interpreter import Interpreter
from irc.ir import Pass, PassManager, verify
from irc.ir.collector import collector_paused
from irc.ir.diagnostics import ExecutionError, VerificationError
from irc.ir.expr import substitute
from irc.ir.pass_manager import flatten
from irc.ir.types import type_of
from irc.passes.graph.lower_to_graph import LowerToGraph
from irc.passes.graph.prepare import Prepare
from irc.passes.graph.shapes.assume_sizes import UnmetConditionsError, assume_sizes
from irc.passes.graph.shapes.specialize import keep_only, specialize
from irc.passes.graph.variables.freeze import Freeze
from irc.passes.pipeline import Compile
from tests.differential.bounds import UndecidedError, bounds_of
from tests.differential.generator import stateless_program
from tests.differential.intervals import admits, is_loose, is_open
from tests.differential.native import MOST_CPU_SECONDS, Native

_MOST_BYTES = 4 << 30


class MismatchError(Exception):
    pass


@dataclass(frozen=True)
class _Generalize(Pass):
    """What a call with the sizes `example` does to get symbolic code."""

    name = "assume-sizes"
    example: dict

    def run(self, module):
        function = module.find("main")
        assume_sizes(module, function, [], self.example)
        function.attributes[TYPICAL] = {name: self.example[name] for name in function.size_names}


@contextmanager
def _limited():
    """Turns a pass that runs away with time or memory into an exception."""

    def stop(*_):
        raise TimeoutError(f"Python has taken {MOST_CPU_SECONDS} s")

    handler, limits = signal.signal(signal.SIGPROF, stop), resource.getrlimit(resource.RLIMIT_DATA)
    signal.setitimer(signal.ITIMER_PROF, MOST_CPU_SECONDS)
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, limits[1]))
    try:
        with collector_paused():
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, limits)
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)


def _inputs(module, arguments):
    ports = module.find("main").input_ports[len(arguments) :]
    return [*arguments, *(initial_value(module.lookup(x.variable, Variable)) for x in ports)]


def _specialized(module, arguments):
    module = module.copy()
    specialize(module, module.find("main"), list(map(type_of, _inputs(module, arguments))))
    keep_only(module, "main")
    return module


def _interpret(module, arguments):
    """The results, or None if it raises."""
    with suppress(ExecutionError):
        return Interpreter().call(module.find("main"), _inputs(module, arguments))
    return None


def _has_several_steps(op, sizes):
    if not isinstance(op, Parallel):
        return False
    return substitute(op.indices[1] - op.indices[0], sizes) not in range(op.step + 1)


class Call:
    """Arguments, and what the right results are for them."""

    def __init__(self, module, sizes, arguments):
        self.sizes, self.arguments = sizes, arguments
        self.lowered = _specialized(module, arguments)
        PassManager().run(self.lowered, [Prepare()])
        self.interpreted = _interpret(self.lowered, arguments)
        LowerToGraph().run(self.lowered)
        self.inputs, self.bounds, self.is_decided = _inputs(self.lowered, arguments), None, True
        try:
            self.bounds = bounds_of(self.lowered.find("main"), self.inputs)
        except UndecidedError:
            self.is_decided = False
        except ExecutionError:
            pass

    def check(self, results, who):
        """`results` is None for a call that raised. The variables' new values may be left off."""
        if not self.is_decided:
            return
        if (results is None) != (self.bounds is None):
            raise MismatchError(f"{who} {'raises' if results is None else 'misses'} an index error")
        for number, (x, (low, high)) in enumerate(
            zip(results or [], self.bounds or [], strict=False)
        ):
            if (x.shape, x.dtype) != (low.shape, low.dtype):
                raise MismatchError(f"{who} gives {type_of(x)} for {type_of(low)}")
            if len(wrong := np.argwhere(~admits((low, high), x))):
                at = tuple(wrong[0].tolist())
                raise MismatchError(
                    f"{who} gives {x[at]!s} for [{low[at]!s}, {high[at]!s}] in result {number} at "
                    f"{list(at)}, with sizes {self.sizes}; {len(wrong)} of {x.size} are wrong"
                )


def check_as_a_user(seed, has_named_sizes=False):
    """A generated program, through `irc.compile` and so with the toolchain that `CC` names."""
    program = stateless_program(seed, has_named_sizes)
    main = irc.compile(program.module, sizes="symbolic").main
    for sizes in program.calls():
        arguments, results = program.arguments(sizes), None
        try:
            call = Call(program.module, sizes, arguments)
        except VerificationError:
            assert sizes != program.example
            continue
        with suppress(ExecutionError):
            results = main.results(*arguments)
        call.check(results, "compiled code")


class Trial:
    """One program on one setup. `planted` maps a pass's name to a fault to add after it."""

    def __init__(self, program, setup, planted=None):
        self.program, self.setup, self.planted = program, setup, planted or {}
        self.calls, self.native = [], None

    def _lowering(self):
        """The module after each pass, whose name is `current`. It starts at the graph level."""
        program, example = self.program, self.program.example
        module = None
        if example:
            keep_only(module := program.module.copy(), "main")
            try:
                _Generalize(example).run(module)
            except UnmetConditionsError:  # A tensor is empty.
                module = None
        module = module or self.calls[0].lowered.copy()
        yield module
        done = {each.name for each in (*flatten(Compile.requires), *Compile.requires)}
        for each in flatten([Freeze(), *Compile(self.setup.target).passes()], done):
            self.current = each.name
            each.run(module)
            if each.name in self.planted:
                self.planted[each.name](module)
            yield module

    def _call(self, sizes):
        return Call(self.program.module, sizes, self.program.arguments(sizes))

    def run(self):
        """Raises if anything is wrong, and otherwise counts what was covered."""
        first, *others = self.program.calls()
        with _limited():
            self.calls = [self._call(first)]
            *_, module = self._lowering()
            self.calls += [self._call(sizes) for sizes in others if self._serves(module, sizes)]
        for call in self.calls:
            call.check(call.interpreted, "the interpreter")
        is_threaded = any(_has_several_steps(op, first) for op in module.walk())
        if self.setup.sanitizer == "thread" and not is_threaded:
            self.setup = replace(self.setup, sanitizer="none")
        self.native = Native(module, self.setup)
        runs = [(n, x.sizes, x.inputs) for x in self.calls for n in (1, self.setup.threads)]
        answers = iter(self.native.run(runs))
        for call in self.calls:
            alone, shared = (self._results(call, *next(answers)) for _ in range(2))
            call.check(alone, "compiled code")
            if [x.tobytes() for x in alone or []] != [x.tobytes() for x in shared or []]:
                raise MismatchError(f"the bits differ between 1 and {self.setup.threads} threads")
        return self._tally(is_threaded)

    def _serves(self, module, sizes):
        function = module.find("main")
        pairs = zip(function.input_ports, self.program.function.input_ports, strict=False)
        shapes = [pair for a, b in pairs for pair in zip(a.type.shape, b.type.shape, strict=True)]
        return (
            function.size_names
            and all(substitute(a, sizes) == substitute(b, sizes) for a, b in shapes)
            and all(substitute(gap, sizes) >= 0 for gap in function.attributes[ASSUMED])
        )

    def _results(self, call, has_failed, buffers):
        ties = [port.tied for port in self.native.function.output_ports]
        for at, (before, after) in enumerate(zip(call.inputs, buffers, strict=False)):
            if (has_failed or at not in ties) and before.tobytes() != after.tobytes():
                raise MismatchError(f"compiled code changes input {at}")
        places = enumerate(ties, len(call.inputs))
        return None if has_failed else [buffers[at if tie is None else tie] for at, tie in places]

    def _tally(self, is_threaded):
        setup, tally = self.setup, Counter(programs=1, calls=len(self.calls))
        tally.update([f"target {setup.target}", f"compiler {setup.compiler}"])
        tally.update([f"sanitizer {setup.sanitizer}"])
        tally["programs with threads"] += is_threaded
        tally["programs with symbolic sizes"] += bool(self.native.function.size_names)
        for call in self.calls:
            tally["calls that must raise"] += call.is_decided and call.bounds is None
            tally["calls left open"] += not call.is_decided
            for each in call.bounds or []:
                is_mostly_open = is_open(*each).sum() * 2 > each[0].size
                kind = "mostly open" if is_mostly_open else "bounded"
                tally[f"results {kind if is_loose(*each).any() else 'exact'}"] += 1
        return tally

    @_limited()
    def narrow(self):
        """The first pass that fails, or after which the IR is invalid or means something else, and
        the IR before it. If there is none, the fault is in the C."""
        before, self.current = str(self.program.module), "prepare"
        try:
            for call in self.calls or [self._call(self.program.example)]:
                call.check(call.interpreted, "the interpreter")
            self.current = "assume-sizes"
            for module in self._lowering():
                if str(module) != before:
                    verify(module)
                    for call in self.calls:
                        known = _specialized(module, call.arguments)
                        call.check(_interpret(known, call.arguments), "its result")
                before = str(module)
        except TimeoutError:  # It takes long to interpret large loops.
            return f"{self.current}-or-later", before
        except Exception:
            return self.current, before
        return "emit-c", before
