"""The walk over a function. An op evaluates itself unless a handler is registered for it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, MutableMapping, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np

from irc.dialects.func import RESULT, Function, Port
from irc.ir import Error, Op, Region, Value
from irc.ir.diagnostics import OutOfMemoryError
from irc.ir.expr import Size, evaluate, product
from irc.ir.types import Array

Handler = Callable[..., Any]
"""Takes the interpreter, the op and its declared operands. Returns an array, several, or None."""
AnyHandler = TypeVar("AnyHandler", bound=Handler)

_HANDLERS: dict[type[Op], Handler] = {}
INDEX_FUNCTIONS = {
    "floordiv": np.floor_divide,
    "mod": np.mod,
    "mul": lambda *factors: product(factors),
    "min": np.minimum,
    "max": np.maximum,
}


def handles(kind: type[Op]) -> Callable[[AnyHandler], AnyHandler]:
    def register(handler: AnyHandler) -> AnyHandler:
        _HANDLERS[kind] = handler
        return handler

    return register


@cache
def _handler_for(kind: type) -> Handler:
    def evaluate_itself(interpreter: Interpreter, op: Any, *operands: Array) -> Any:
        if not hasattr(op, "evaluate"):
            op.fail("cannot be run")
        return op.evaluate(*operands)

    return next((_HANDLERS[base] for base in kind.__mro__ if base in _HANDLERS), evaluate_itself)


class Interpreter:
    """Runs IR whose sizes are known. `variables` holds their values by name, and is assigned to."""

    def __init__(self, variables: MutableMapping[str, Array] | None = None) -> None:
        self.variables = {} if variables is None else variables
        self.values: dict[Value, Array] = {}

    def call(self, function: Function, arguments: Sequence[Array]) -> list[Array]:
        """Takes an array for each input port, and gives one for each output port."""
        inputs, buffers, bound = iter(arguments), [], []
        for parameter, attributes in zip(
            function.parameters, function.parameter_attributes, strict=True
        ):
            if RESULT in attributes:
                port = Port.of(None, parameter.type, attributes)
                buffers.append(np.zeros(port.type.static_shape, port.type.element.dtype))
                if port.tied is not None:
                    buffers[-1][...] = arguments[port.tied]
            bound.append(buffers[-1] if RESULT in attributes else next(inputs))
        with np.errstate(all="ignore"):
            return self.for_callee().run(function.body, bound) + buffers

    def for_callee(self) -> Interpreter:
        return Interpreter(self.variables)

    def evaluate(self, op: Op, operands: Sequence[Array]) -> list[Array]:
        """The results of one op, given the values of its operands."""
        self.values.update(zip(op.operands, operands, strict=True))
        with np.errstate(all="ignore"):
            self.execute(op)
        return [self.values[result] for result in op.results]

    def run(self, region: Region, arguments: Iterable[Array] = ()) -> list[Array]:
        """Runs a region, and gives what it yields."""
        self.values.update(zip(region.arguments, arguments, strict=True))
        op = region.first
        while op is not None and not op.is_terminator:
            self.execute(op)
            op = op.next
        return [self.values[value] for value in region.yielded]

    def execute(self, op: Op) -> None:
        values = self.values
        kind: type = type(op)
        try:
            results = _handler_for(kind)(self, op, *[values[x] for x in op.declared_operands])
        except Error as error:
            error.location = error.location or op.location
            raise
        except MemoryError as error:
            raise OutOfMemoryError.of(error, op.location) from None
        if isinstance(results, list | tuple):
            values.update(zip(op.results, map(np.asarray, results), strict=True))
        elif results is not None:
            values[op.results[0]] = np.asarray(results)

    def indices(self, op: Op) -> list[Any]:
        """The values of an op's index expressions: integers, or arrays of them inside a kernel."""
        variables = op.operands[len(op.declared_operands) :]

        def value_of(leaf: int | str) -> Any:
            if isinstance(leaf, str):
                op.fail(f"needs the size '{leaf}'; give the inputs with --input")
            array = self.values[variables[leaf]].astype(np.int64, copy=False)
            return array if array.ndim else int(array)

        expressions: Sequence[Size] = op.attributes["index"].expressions
        return [evaluate(each, value_of, INDEX_FUNCTIONS) for each in expressions]
