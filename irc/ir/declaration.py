"""The fields with which an op class declares itself.

They yield the op's accessors, the structural half of its verifier and its short syntax.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from irc.ir.attributes import UNIT, DenseElements, SymbolRef, TypedNumber
from irc.ir.expr import Expr, Size, is_fixed
from irc.ir.types import ScalarType, Shape, TensorType, Type

if TYPE_CHECKING:
    from irc.ir.op import Op
    from irc.ir.values import Region, Value

T = TypeVar("T")
REQUIRED: Any = object()


class Field:
    name: str

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name


class OperandField(Field):
    def __init__(self, accepts: type[Type] | tuple[type[Type], ...] = TensorType) -> None:
        self.accepts = accepts

    def values(self, op: Op) -> tuple[Value, ...]:
        return op.declared_operands[op.operand_slices[self.name]]


class Operand(OperandField):
    def __get__(self, op: Op, owner: type) -> Value:
        operands = op.declared_operands if op.is_indexed else op.operands
        return operands[op.operand_slices[self.name]][0]


class OptionalOperand(OperandField):
    """An operand that may be left out. Like `Operands`, an op has at most one."""

    def __get__(self, op: Op, owner: type) -> Value | None:
        return next(iter(self.values(op)), None)


class Operands(OperandField):
    def __get__(self, op: Op, owner: type) -> tuple[Value, ...]:
        return self.values(op)


class Body(Field):
    """A region. Only an op's last may be optional."""

    def __init__(self, optional: bool = False) -> None:
        self.optional = optional

    def __get__(self, op: Op, owner: type) -> Region:
        return op.regions[op.region_fields.index(self)]


class Bodies(Body):
    """One region or more. It must be an op's last."""


@dataclass(frozen=True)
class Kind(Generic[T]):
    """Which values an attribute may have."""

    description: str
    accepts: Callable[[Any], bool]


class Attribute(Field, Generic[T]):
    """Where text leaves it out, `from_type` works it out from the written type of the result."""

    def __init__(
        self,
        kind: Kind[T],
        default: T = REQUIRED,
        from_type: Callable[[Type], T | None] | None = None,
    ) -> None:
        self.kind = kind
        self.default = default
        self.from_type = from_type

    def __get__(self, op: Op, owner: type) -> T:
        value: T = op.attributes.get(self.name, self.default)
        return plain(value) if value is UNIT or type(value) is TypedNumber else value

    def __set__(self, op: Op, value: T) -> None:
        op.attributes[self.name] = value
        if self.name == "sym_name" and op.parent:
            op.parent.symbols = None


def plain(value: Any) -> Any:
    """An attribute as ops see it, however it was spelled."""
    return True if value is UNIT else value.value if type(value) is TypedNumber else value


def optional(
    kind: Kind[T], from_type: Callable[[Type], T | None] | None = None
) -> Attribute[T | None]:
    """An attribute that is None when it is left out."""
    return Attribute(Kind(kind.description, kind.accepts), None, from_type)


def dtype_of_result(default: ScalarType = REQUIRED) -> Attribute[ScalarType]:
    return Attribute(ELEMENT_TYPE, default, from_type=lambda written: written.element)


def shape_of_result() -> Attribute[Shape]:
    return Attribute(SIZES, from_type=lambda written: getattr(written, "sizes", None))


def list_of(kind: Kind[T], description: str) -> Kind[tuple[T, ...]]:
    return Kind(description, lambda v: type(v) is tuple and all(map(kind.accepts, v)))


def one_of(*words: str) -> Kind[str]:
    return Kind(f"one of {', '.join(f'{word!r}' for word in words)}", lambda v: v in words)


def _is_integer(value: Any) -> bool:
    return type(value) is int and -(2**63) <= value < 2**63


ANY: Kind[Any] = Kind("any attribute", lambda v: True)
BOOL: Kind[bool] = Kind("true or false", lambda v: type(v) is bool)
INT: Kind[int] = Kind("an integer", _is_integer)
COUNT: Kind[int] = Kind("an integer that is not negative", lambda v: _is_integer(v) and v >= 0)
POSITIVE: Kind[int] = Kind("a positive integer", lambda v: _is_integer(v) and v > 0)
NUMBER: Kind[float] = Kind("a number", lambda v: type(v) in (int, float))
STRING: Kind[str] = Kind("a string", lambda v: type(v) is str)
SIZE: Kind[Size] = Kind("a size", lambda v: is_fixed(v) if type(v) is Expr else _is_integer(v))
TYPE: Kind[Type] = Kind("a type", lambda v: isinstance(v, Type))
ELEMENT_TYPE: Kind[ScalarType] = Kind("an element type", lambda v: isinstance(v, ScalarType))
DENSE: Kind[DenseElements] = Kind("dense<...> elements", lambda v: isinstance(v, DenseElements))
SYMBOL: Kind[str] = Kind("a symbol such as @name", lambda v: isinstance(v, SymbolRef))
SYMBOL_NAME: Kind[str] = Kind("the name of a symbol", lambda v: type(v) is str)
INTS = list_of(INT, "a list of integers")
COUNTS = list_of(COUNT, "a list of integers that are not negative")
POSITIVES = list_of(POSITIVE, "a list of positive integers")
SIZES = list_of(SIZE, "a list of sizes")
