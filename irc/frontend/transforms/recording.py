"""What a tape keeps: the programs that ran eagerly, or a stretch of a trace."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

from irc.dialects.constant import constant, uniform_value
from irc.dialects.graph.shape import Broadcast, Cast, full
from irc.dialects.graph.variables import Read
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.locations import fail, user_location
from irc.frontend.arrays.program import Program, apply
from irc.frontend.arrays.scope import SCOPE, set_tapes
from irc.frontend.arrays.variable import Variable
from irc.frontend.bounded_cache import cached
from irc.frontend.tracing.staging import Staged, traced
from irc.frontend.tracing.trace import Trace, Tracer
from irc.frontend.transforms.rules import Rules, traced_gradients
from irc.ir import Location, Op, Value

_MOST_PULLBACKS = 16

Source = Array | Variable
Gradients = Sequence[Array | None]
"""None stands for zeros."""
Seeds = Sequence[tuple[Array, Array]]
"""Outputs, each with its gradient."""


def new_recording(is_strict: bool) -> EagerRecording | TracedRecording:
    trace = SCOPE.get().trace
    return TracedRecording(trace) if trace else EagerRecording(is_strict)


def identity(array: Array) -> Array:
    """The same elements as another array, which has a gradient of its own."""
    return apply(Cast, array, to=array.type)


class Step(NamedTuple):
    inputs: Sequence[Array]
    outputs: Sequence[Array]
    cross: Callable[[Step, Gradients, tuple[bool, ...], Rules], Gradients]
    """From the gradients of the outputs to those of the inputs that are marked as wanted."""


class EagerRecording:
    """Each step's gradient is a program too, which the autodiff pass derives once. Running those in
    reverse is ordinary eager work, so outer tapes note it, and a trace inlines it."""

    def __init__(self, is_strict: bool) -> None:
        self.is_strict = is_strict
        """Whether NumPy and `float` are refused the tracked arrays, whose gradient they lose."""
        self.tracked: dict[int, Array] = {}
        """By `id`, the watched arrays and the floats computed from them."""
        self.steps: list[Step] = []
        self.watched: set[Variable] = set()
        self.reads: dict[Variable, list[Array]] = {}

    def start(self) -> None:
        if SCOPE.get().trace:
            fail("this tape was first used outside the traced function; make a new one inside")
        set_tapes((*SCOPE.get().tapes, self))

    def stop(self) -> None:
        set_tapes(tuple(tape for tape in SCOPE.get().tapes if tape is not self))

    def watch(self, source: Source) -> None:
        if isinstance(source, Variable):
            self.watched.add(source)
        else:
            self.tracked[id(_untraced(source))] = source

    def note_read(self, variable: Variable, array: Array) -> None:
        if variable.trainable or variable in self.watched:
            self.reads.setdefault(variable, []).append(array)
            self.tracked[id(array)] = array

    def tracks(self, arrays: Sequence[Array]) -> bool:
        return not self.tracked.keys().isdisjoint(map(id, arrays))

    def record(self, program: Program, inputs: Sequence[Array], outputs: Sequence[Array]) -> None:
        if self.tracks(inputs):
            self.add(Step(inputs, outputs, partial(_cross, program, user_location())))

    def add(self, step: Step) -> None:
        self.tracked.update((id(x), x) for x in step.outputs if x.type.element.is_float)
        self.steps.append(step)

    def gradients(self, seeds: Seeds, sources: Sequence[Source], rules: Rules) -> list[Array]:
        groups = [self._arrays_of(source) for source in sources]
        kept = {id(array) for group in groups for array in group}
        steps, active = list(self.steps), set(kept)
        for step in steps:
            if not active.isdisjoint(map(id, step.inputs)):
                active.update(id(x) for x in step.outputs if x.type.element.is_float)

        found: dict[int, Array] = {}

        def accumulate(array: Array, gradient: Array | None) -> None:
            if gradient is not None and id(array) in active:
                found[id(array)] = found[id(array)] + gradient if id(array) in found else gradient

        for output, seed in seeds:
            accumulate(_untraced(output), seed)
        for step in reversed(steps):
            given = [(found.get if id(x) in kept else found.pop)(id(x), None) for x in step.outputs]
            is_wanted = tuple(id(array) in active for array in step.inputs)
            if any(is_wanted) and any(each is not None for each in given):
                gradients = step.cross(step, given, is_wanted, rules)
                for array, gradient in zip(
                    compress(step.inputs, is_wanted), gradients, strict=True
                ):
                    accumulate(array, gradient)
        parts = [[found[id(array)] for array in group if id(array) in found] for group in groups]
        return list(map(_total, parts, sources))

    def _arrays_of(self, source: Source) -> list[Array]:
        if isinstance(source, Variable):
            return self.reads.get(source, [])
        return [source] if id(_untraced(source)) in self.tracked else []


def _untraced(array: Array) -> Array:
    if isinstance(array, Tracer):
        array.check_alive()
        array.refuse("a tape made outside a traced function cannot see inside; make it inside")
    return array


def _cross(
    program: Program,
    location: Location,
    step: Step,
    given: Gradients,
    is_wanted: tuple[bool, ...],
    rules: Rules,
) -> Gradients:
    count = len(step.inputs)
    is_given = tuple(each is not None for each in given)
    arrays = [*step.inputs, *(each for each in given if each is not None)]

    def backward(trace: Trace, arrays: Sequence[Array]) -> list[Array | None]:
        inputs = [identity(array) for array in arrays[:count]]
        outputs = compress(program.inline(trace, inputs, location), is_given)
        seeds = list(zip(outputs, arrays[count:], strict=True))
        sources = [trace.value_of(array) for array in compress(inputs, is_wanted)]
        gradients = traced_gradients(trace, seeds, sources, rules)
        return [None if _is_zero(trace.value_of(each)) else each for each in gradients]

    def run(*arrays: Array) -> Any:
        return traced(lambda trace: backward(trace, arrays), arrays)

    if rules and not program.backend:
        # A rule is the user's Python, which eager code runs every time.
        return list(run(*arrays))

    def derived() -> Callable[..., Any]:
        if program.is_open:
            return program.jitted(run)
        types = [array.type for array in arrays]
        staged = Staged(run, types, backend=program.backend, is_reused=program.is_reused)
        return lambda *arrays: staged(arrays)

    key = (is_given, is_wanted, *rules.items())
    return list(cached(program.pullbacks, key, derived, _MOST_PULLBACKS)(*arrays))


def _is_zero(value: Value) -> bool:
    return bool(uniform_value(value.op.x if isinstance(value.op, Broadcast) else value) == 0)


def _total(parts: Sequence[Array], source: Source) -> Array:
    if parts:
        return sum(parts[1:], parts[0])
    return apply(full, type_=source.type, number=0)


class TracedRecording:
    """The IR is the record already. This only tells which of its values the tape has seen."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.tracked: set[Value] = set()
        self.copies: dict[int, tuple[Array, Value]] = {}
        """What stands for each watched array, by `id`."""
        self.watched: set[str] = set()
        self.reads: dict[str, list[Value]] = {}
        self.looped: set[str] = set()
        """The variables that have no one value to differentiate by."""
        self.marker: Op | None = None
        """While recording, an op that comes just before all that is new."""

    def _check_place(self) -> None:
        if SCOPE.get().trace is not self.trace:
            fail("a tape made in a traced function can only record there")

    def start(self) -> None:
        self._check_place()
        with self.trace.building():
            self.marker = constant(0).op

    def stop(self) -> None:
        self._catch_up()
        assert self.marker
        self.marker.erase()
        self.marker = None

    def watch(self, source: Source) -> None:
        self._check_place()
        if isinstance(source, Variable):
            self.watched.add(source._symbol(self.trace.draft))
        elif id(source) not in self.copies:
            # From here on, ops use the copy, so that earlier uses add nothing to its gradient.
            copy = self.trace.value_of(identity(source))
            self.copies[id(source)] = self.trace.aliases[id(source)] = source, copy
            self.tracked.add(copy)

    def _catch_up(self) -> None:
        op = self.marker
        while op and (op := op.next) and op is not self.trace.before:
            if isinstance(op, Read):
                is_watched = op.declaration.trainable or op.variable in self.watched
                if is_watched and op.result not in self.tracked:
                    self.reads.setdefault(op.variable, []).append(op.result)
                    self.tracked.add(op.result)
            elif not self.tracked.isdisjoint(op.inputs()):
                self.tracked.update(op.results)
            if op.regions:
                self.looped.update(x.variable for x in op.walk() if isinstance(x, Read))

    def gradients(self, seeds: Seeds, sources: Sequence[Source], rules: Rules) -> list[Array]:
        trace = SCOPE.get().trace
        if not self.trace.is_open or not trace or trace.draft is not self.trace.draft:
            fail("this gradient was recorded in a traced function, and can only be taken there")
        self._catch_up()
        groups = [self._values_of(source) for source in sources]
        seen = [seed for seed in seeds if trace.value_of(seed[0]) in self.tracked]
        values = [value for group in groups for value in group]
        found = iter(traced_gradients(trace, seen, values, rules))
        return list(map(_total, [[next(found) for _ in group] for group in groups], sources))

    def _values_of(self, source: Source) -> list[Value]:
        if isinstance(source, Variable):
            name = self.trace.draft.variables.get(source, "")
            if name in self.looped:
                fail(
                    f"the variable '{source.name}' is both read and assigned in a traced loop or "
                    "branch, so it has no gradient; carry its value instead"
                )
            return self.reads.get(name, [])
        if id(source) in self.copies:
            return [self.copies[id(source)][1]]
        return [source.value] if isinstance(source, Tracer) and source.value in self.tracked else []
