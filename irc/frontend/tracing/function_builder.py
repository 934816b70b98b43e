"""`irc.FunctionBuilder`: a named function, op by op. `irc.op`: one op, by its name."""

from __future__ import annotations

from typing import Any, NoReturn

from irc.dialects.elementwise import FunctionOp
from irc.dialects.func import Function
from irc.dialects.graph.control import Call
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import as_array, element_type, is_number, promote
from irc.frontend.arrays.locations import fail, located, user_location
from irc.frontend.arrays.program import apply_all
from irc.frontend.arrays.pytree import flatten
from irc.frontend.arrays.signature import plain
from irc.frontend.tracing.calls import call
from irc.frontend.tracing.exporting import exported, tensor_type
from irc.frontend.tracing.trace import Draft, Trace, Tracer
from irc.ir import OPS, Error, Module, Op, Value
from irc.ir.diagnostics import suggestion
from irc.ir.types import Type
from irc.passes.graph.shapes.sizes import name_anonymous_sizes, size_names


class FrozenError(Error, AttributeError):
    """An attempt to change an op that has been made."""


class OpResult(Tracer):
    """What `FunctionBuilder.op` gives: an array that knows its op's `kind` and `name`."""

    __slots__ = ("_kind", "_name")

    def __init__(self, trace: Trace, value: Value, kind: str, name: str | None) -> None:
        super().__init__(trace, value)
        self._kind, self._name = kind, name
        value.name = name

    def _refuse_change(self, value: object) -> NoReturn:
        message = f"the kind and name of this '{self._kind}' cannot be changed once it is made"
        raise FrozenError(message, user_location())

    kind = property(lambda self: self._kind, _refuse_change)
    name = property(lambda self: self._name, _refuse_change)


class FunctionBuilder:
    """Its values are arrays, so operators and irc's functions add ops to it as well.

    builder = irc.FunctionBuilder("twice")
    x = builder.parameter("*xf32", "x")
    module.add(builder.finish(builder.op("graph.add", x, x, name="sum")))

    `builder.op("call", x, callee="f")` calls a function of `module`.
    """

    def __init__(self, name: str, module: Module | None = None) -> None:
        self._draft, self._module = Draft(name, is_exported=True), module
        self._types: list[Type] = []
        self._name = name

    def parameter(self, type: Any, name: str | None = None) -> Array:
        """The next parameter, of a type such as "f32", "?x784xf32" or "*xf32"."""
        self._check_unfinished("add a parameter to")
        self._types.append(tensor_type(type))
        value = self._draft.parameter(self._types[-1], name).value
        name_anonymous_sizes(self._draft.function)
        return Tracer(self._draft.trace, value)

    def op(self, kind: str, *operands: Any, name: str | None = None, **attributes: Any) -> Any:
        """Adds an op such as "graph.add". One result comes bare, and several as a tuple. Ops may
        share a `name`; printing tells them apart."""
        self._check_unfinished("add an op to")
        op_class, trace = _op_class(kind), self._draft.trace
        attributes = _attributes(attributes)
        with trace.entered():
            if op_class is Call:
                results = call(trace, self._callee(attributes.get("callee")), operands)
            else:
                results = trace.emit(op_class, _arrays(op_class, operands), **attributes)
        made = [OpResult(trace, trace.value_of(x), op_class.name, name) for x in results]
        return made[0] if len(made) == 1 else tuple(made)

    def finish(self, *results: Any) -> Module:
        """A module that holds the function. `irc.compile` and `module.add` take it."""
        if not self._draft.trace.is_open:
            fail(f"@{self._name} is finished already, and cannot be finished twice")
        if not (results or self._types or self._draft.function.body.first):
            fail(f"no function is being built: @{self._name} has no parameter, op or result")
        with self._draft.trace.entered():
            self._draft.finish([as_array(result) for result in flatten(results)[0]])
        return exported(self._draft, size_names(self._types))

    def _check_unfinished(self, action: str) -> None:
        if not self._draft.trace.is_open:
            fail(f"cannot {action} @{self._name}, which is finished")

    def _callee(self, name: Any) -> Function:
        if self._module is None or not isinstance(name, str):
            fail('a call needs callee="name", and a module: FunctionBuilder(name, module)')
        try:
            return self._module.lookup(name, Function)
        except Error as error:
            raise located(error) from None


def op(kind: str, /, *operands: Any, **attributes: Any) -> Any:
    """Applies any op to arrays, eagerly or under a transformation: `irc.op("nn.elu", x, alpha=2)`.
    One result comes bare, and several as a tuple."""
    op_class = _op_class(kind)
    results = apply_all(op_class, *_arrays(op_class, operands), **_attributes(attributes))
    return results[0] if len(results) == 1 else tuple(results)


def _attributes(given: dict[str, Any]) -> dict[str, Any]:
    attributes = {key: plain(value) for key, value in given.items()}
    if attributes.get("dtype") is not None:
        attributes["dtype"] = element_type(attributes["dtype"])
    return attributes


def _op_class(kind: str) -> type[Op]:
    found = OPS.get(kind) or OPS.get(f"graph.{kind}")
    if found is None:
        fail(f"there is no op '{kind}'{suggestion(str(kind), OPS)}")
    return found


def _arrays(op_class: type[Op], operands: tuple[Any, ...]) -> list[Array]:
    """As in IR text, a number beside the operands of an elementwise op takes their type."""
    if not (issubclass(op_class, FunctionOp) and any(map(is_number, operands))):
        return list(map(as_array, operands))
    first = min(op_class.first_data_operand(), len(operands) - 1)
    return [*map(as_array, operands[:first]), *promote(*operands[first:])]
