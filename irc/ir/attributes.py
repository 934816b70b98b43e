"""Attribute values: constants known at compile time.

Python's bool, int, float, str, tuple and dict stand for themselves, as do types and sizes.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np

from irc.ir.caching import cached_property
from irc.ir.expr import Leaf, Size, leaves, substitute, variable
from irc.ir.types import Array, TensorType, Type, type_of


class Unit(Enum):
    """The value of an attribute that is only present, as in `{trainable}`."""

    UNIT = "unit"


UNIT = Unit.UNIT


class SymbolRef(str):
    """`@name`: a reference to a function or variable of the module."""

    __slots__ = ()


@dataclass(frozen=True)
class TypedNumber:
    """`1 : i32`. Numbers of type i64 and f64 are plain Python numbers."""

    value: int | float
    type: Type


@dataclass(frozen=True)
class DialectAttribute:
    """`#graph.uniform<fan_in>`: a name, and text that the dialect reads."""

    name: str
    body: str | None = None
    type: Type | None = None


class DenseElements:
    """A constant tensor. One whose elements are all alike stores just one."""

    def __init__(self, array: Array) -> None:
        self.type: TensorType = type_of(array)
        self.array = np.asarray(array, self.type.element.dtype).view()  # In native byte order.
        self.array.flags.writeable = False

    @cached_property
    def splat(self) -> Array | None:
        """The one value, as an array of rank 0, if every element has the same bits."""
        if self.array.size == 0:
            return None
        first = self.array[(0,) * self.array.ndim + (...,)]
        bits = f"u{first.itemsize}"
        is_uniform = (
            not any(self.array.strides) or (self.array.view(bits) == first.view(bits)).all()
        )
        return first if is_uniform else None

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, DenseElements) or self.type != other.type:
            return False
        if self.splat is not None and other.splat is not None:
            return self.splat.tobytes() == other.splat.tobytes()
        bits = f"u{self.array.itemsize}"
        return np.array_equal(self.array.view(bits), other.array.view(bits))

    def __hash__(self) -> int:
        return hash((self.type, self.array.flat[:16].tobytes()))


@dataclass(frozen=True)
class IndexMap:
    """Expressions over the last `arity` operands of an op, which they name d0, d1, and so on."""

    arity: int
    expressions: tuple[Size, ...]

    @staticmethod
    def over_leaves(*expressions: Size) -> tuple[IndexMap, list[Leaf]]:
        """The map for expressions over values, and those values in the map's order."""
        operands = [leaf for leaf in leaves(*expressions) if not isinstance(leaf, str)]
        positions = {leaf: variable(position) for position, leaf in enumerate(operands)}
        mapped = tuple(substitute(expression, positions) for expression in expressions)
        return IndexMap(len(operands), mapped), operands


def map_attribute(change: Callable[[Any], Any], value: Any) -> Any:
    """`value`, with `change` applied to all in it that is neither a list nor a dictionary."""
    if isinstance(value, dict):
        return {name: map_attribute(change, item) for name, item in value.items()}
    if isinstance(value, tuple):
        return tuple([map_attribute(change, item) for item in value])
    return change(value)


def attribute_key(value: Any) -> Hashable:
    """A key that is equal only for the same attribute: 0.0, -0.0 and 0 all differ."""
    if isinstance(value, dict):
        return frozenset((name, attribute_key(item)) for name, item in value.items())
    if isinstance(value, tuple):
        return tuple(map(attribute_key, value))
    return repr(value) if isinstance(value, bool | float | TypedNumber) else value
