"""A Python function traced once, to be run many times with the variables' values of the moment."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from irc.dialects.func import TIED, Function
from irc.dialects.graph.control import StopGradient
from irc.dialects.graph.custom_gradient import CustomGradient
from irc.dialects.graph.variables import Assign, Read
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import as_array
from irc.frontend.arrays.program import Program
from irc.frontend.arrays.pytree import flatten
from irc.frontend.arrays.scope import SCOPE
from irc.frontend.arrays.variable import Variable
from irc.frontend.tracing.trace import Draft, Trace, active_trace
from irc.frontend.tracing.traced_size import TracedCall
from irc.ir import PassManager, Region, Value, builder
from irc.ir.types import Type
from irc.passes.graph.common.regions import set_yielded
from irc.passes.graph.optimize.dce import Dce
from irc.passes.graph.prepare import Prepare


@dataclass(frozen=True)
class LiftedProgram:
    """A program whose last parameters are variables, and whose last results their new values."""

    program: Program
    reads: list[tuple[Variable, bool]]
    """Each variable that is passed in, and whether its old value matters."""
    writes: list[Variable]


class Staged:
    def __init__(
        self,
        function: Callable[..., Any],
        types: Iterable[Type] = (),
        names: Iterable[str] = (),
        backend: str | None = None,
        call: TracedCall | None = None,
        is_reused: bool = False,
    ) -> None:
        """Traces `function`, which takes an array for each of `types` and gives any pytree."""
        self.draft, self.backend, self.is_reused = Draft("main", call=call), backend, is_reused
        unused_names = iter(names)
        parameters = [self.draft.parameter(each, next(unused_names, None)) for each in types]
        with self.draft.trace.running():
            leaves, self.tree = flatten(function(*parameters))
            self.draft.finish([as_array(leaf) for leaf in leaves])
        self._lifted: dict[tuple[Any, ...], LiftedProgram] = {}

    def __call__(self, arrays: Sequence[Array] = ()) -> Any:
        """The call that tapes can note, and that a trace can inline."""
        tapes, captured = SCOPE.get().tapes, self.draft.captured
        opened = tuple(
            key
            for key, (array, _) in captured.items()
            # Eager code is found by its text, in which the data must not stand.
            if (not self.backend and (array.type.element.is_float or array.ndim))
            or any(key in tape.tracked for tape in tapes)
        )
        lifted = self.lifted(opened)
        inputs = [*arrays, *(captured[key][0] for key in opened)]
        with Variable.lock if lifted.reads else nullcontext():
            inputs += [variable._read(is_needed) for variable, is_needed in lifted.reads]
            results = lifted.program(inputs)
            for variable, value in zip(lifted.writes, results[self.tree.size :], strict=True):
                variable.assign(value)
        return self.tree.build(results)

    def lifted(
        self, opened: tuple[int, ...] = (), donated: tuple[int, ...] | None = None
    ) -> LiftedProgram:
        """The captured arrays whose ids are `opened` become parameters. Unless `donated` is None,
        results take the buffers of those parameters and of the variables."""
        if (opened, donated) not in self._lifted:
            self._lifted[opened, donated] = self._new_lifted(opened, donated)
        return self._lifted[opened, donated]

    def _new_lifted(
        self, opened: tuple[int, ...], donated: tuple[int, ...] | None
    ) -> LiftedProgram:
        copies: dict[Value, Value] = {}
        module = self.draft.module.clone(copies)
        function = module.lookup("main", Function)
        constants = [copies[self.draft.captured[key][1]] for key in opened]
        added = function.add_parameters([(each.type, None, {}) for each in constants])
        for constant, parameter in zip(constants, added, strict=True):
            constant.replace_uses(parameter)
        is_rerouted = donated is None and _reroute_assignments(function)
        PassManager().run(module, [Prepare(), Dce()])

        variables = {str(name): variable for variable, name in self.draft.variables.items()}
        reads = [
            (variables[port.variable], bool(parameter.uses))
            for port, parameter in zip(function.input_ports, function.parameters, strict=True)
            if port.variable
        ]
        if is_rerouted:
            reads = self.lifted(donated=()).reads
        writes = [variables[port.variable] for port in function.output_ports if port.variable]
        ties = [{} for _ in function.returned] if donated is None else _ties(function, donated)
        function.attributes.pop("arg_attrs", None)
        function.set_returns(function.returned, ties)
        return LiftedProgram(Program(module, function, self.backend, self.is_reused), reads, writes)


def _reroute_assignments(function: Function) -> bool:
    """A tape adds up the gradients of all reads of a variable. So that of a read after an
    assignment must go to the variable's old value, and not to what was assigned."""
    read = {op.variable for op in function.walk() if isinstance(op, Read)}
    assignments = [
        op
        for op in function.walk()
        if isinstance(op, Assign) and op.variable in read and op.value.element.is_float
    ]
    for op in assignments:
        with builder.before(op):
            new, old = StopGradient.emit(op.value), Read.emit(variable=op.variable)
            forward, backward = Region([old.type]), Region([old.type] * 2)
            set_yielded(forward, [new])
            set_yielded(backward, backward.arguments[1:])
            op.set_operands([CustomGradient.emit(old, regions=[forward, backward])])
    return bool(assignments)


def _ties(function: Function, donated: Sequence[int]) -> list[dict[str, int]]:
    """Results take the donated parameters of their type in order."""
    free: dict[Type, list[int]] = {}
    for position in reversed(donated):
        free.setdefault(function.parameters[position].type, []).append(position)
    ties = [
        free[port.type].pop() if port.tied is None and free.get(port.type) else port.tied
        for port in function.output_ports
    ]
    return [{} if tie is None else {TIED: tie} for tie in ties]


def traced(function: Callable[[Trace], Any], operands: Any) -> Any:
    """Runs `function` under a trace. If none is under way, one is made for it and run."""
    if trace := active_trace(flatten(operands)[0]):
        with trace.entered():
            return function(trace)
    return Staged(lambda: traced(function, ()))()
