"""An interpreter that stops at the first op to produce NaN."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from irc.dialects.elementwise import Elementwise
from irc.dialects.func import Function
from irc.interpreter.machine import Interpreter
from irc.ir import Op, Value
from irc.ir.diagnostics import ExecutionError
from irc.ir.types import Array


class NanCheck(Interpreter):
    """An op produces NaN if its result has one and its operands have none. What one place in the
    source expands to counts as one op: a gradient may well make a NaN only to drop it."""

    def __init__(self) -> None:
        super().__init__()
        self.first_infinity: Op | None = None
        self._origins: dict[Value, Op | Value] = {}
        """For a value with NaN: the op that produced it, or the input that had it all along."""

    def for_callee(self) -> Interpreter:
        return self

    def check(self, function: Function, arguments: Sequence[Array]) -> list[Array]:
        """`call`, which also fails if a NaN that it was given reaches a result."""
        results = self.call(function, arguments)
        for value in function.returned:
            if self._has(np.isnan, value):
                given = self._origins.get(value, value)
                assert isinstance(given, Value)
                raise _given_error(function, given)
        return results

    def execute(self, op: Op) -> None:
        super().execute(op)
        for result in op.results:
            if self._has(np.isnan, result):
                self._follow(op, result)
            elif not self.first_infinity and op.operands and self._has(np.isinf, result):
                is_passed_on = any(self._has(np.isinf, x) for x in op.inputs())
                self.first_infinity = None if is_passed_on else op

    def _has(self, test: np.ufunc, value: Value) -> bool:
        return value.element.is_float and bool(test(self.values[value]).any())

    def _follow(self, op: Op, result: Value) -> None:
        origins = [self._origins.get(x, x) for x in op.inputs() if self._has(np.isnan, x)]
        made = [each for each in origins if isinstance(each, Op)]
        origin = self._origins[result] = [*made, *origins, op if op.operands else result][0]
        is_seen = any(x.is_terminator or x.location != op.location for x in result.uses)
        if isinstance(origin, Op) and (is_seen or not result.uses):
            raise self._error(origin)

    def _error(self, op: Op) -> ExecutionError:
        result = next(self.values[x] for x in op.results if self._has(np.isnan, x))
        place = np.unravel_index(np.isnan(result).argmax(), result.shape)
        message = f"'{op.name}' produced NaN" + f" at {list(map(int, place))}" * bool(place)
        if isinstance(op, Elementwise):
            operands = (np.broadcast_to(self.values[x], result.shape)[place] for x in op.operands)
            message += f", from {' and '.join(map(str, operands))}"
        error = ExecutionError(message, op.location)
        if (first := self.first_infinity) and any(self._has(np.isinf, x) for x in op.inputs()):
            error.note(f"it was given an infinity; '{first.name}' made the first", first.location)
        return error


def _given_error(function: Function, given: Value) -> ExecutionError:
    if given.op:
        return ExecutionError("this constant's NaN reaches a result", given.op.location)
    what = f"the argument {given}" if given.name else "an argument"
    for parameter, port in zip(function.parameters, function.input_ports, strict=False):
        if parameter is given and port.variable:
            what = f"the variable @{port.variable}"
    place = next(op.location for op in function.walk() if op in given.uses)
    return ExecutionError(f"{what} already holds NaN, which reaches a result", place)
