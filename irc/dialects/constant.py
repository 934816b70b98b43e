"""Constants, at every level."""

from __future__ import annotations

from typing import Any

import numpy as np

from irc.ir import Error, Op, Value
from irc.ir.attributes import DenseElements, DialectAttribute
from irc.ir.declaration import Attribute, Kind
from irc.ir.literals import (
    DenseText,
    Hexadecimal,
    format_dense,
    format_number,
    parse_dense,
    parse_number,
)
from irc.ir.printer import Printer
from irc.ir.syntax import OpSyntax
from irc.ir.types import (
    Array,
    MemRefType,
    ScalarType,
    ShapedType,
    TensorType,
    Type,
    VectorType,
    f32,
    i1,
    i32,
)

SPARSE = "irc.sparse"
"""On a small constant: a sum of products may leave out its zeros, whatever they would multiply."""

_ELEMENTS: Kind[DenseElements | DialectAttribute] = Kind(
    "dense<...> elements",
    lambda v: (
        isinstance(v, DenseElements)
        or (isinstance(v, DialectAttribute) and isinstance(v.type, TensorType))
    ),
)


def scalar_array(number: float, element: ScalarType) -> Array:
    """A Python number as an array of rank 0. An integer type takes only what it holds exactly."""
    if isinstance(number, Hexadecimal) or not element.is_float:
        number = parse_number(str(number).lower(), element)
    with np.errstate(over="ignore"):
        return np.array(number, element.dtype)


class ConstantOp(Op):
    value = Attribute(_ELEMENTS)

    @property
    def dense(self) -> DenseElements:
        if not isinstance(self.value, DenseElements):
            self.fail("has no elements: they were elided, or are in a file that was not loaded")
        return self.value

    def evaluate(self) -> Array:
        return self.dense.array

    @classmethod
    def desugar(cls, syntax: OpSyntax) -> None:
        if len(syntax.operands) != 1 or isinstance(syntax.operands[0], Value):
            return
        literal = syntax.operands.pop()
        if not isinstance(literal, DenseText):
            literal = DenseText(str(literal).lower())
        type_ = cls.stored_type(syntax.types[0]) if syntax.types else None
        syntax.attributes["value"] = parse_dense(literal, type_)

    @staticmethod
    def stored_type(written: Type) -> Type:
        return TensorType(written.sizes if isinstance(written, ShapedType) else (), written.element)

    def print(self, printer: Printer) -> None:
        value = self.value
        # A literal takes its shape from the type.
        has_shape = getattr(self.result.type, "is_static", True)
        if not isinstance(value, DenseElements) or printer.is_elided(value) or not has_shape:
            return printer.short_form(self)
        is_splat = value.splat is not None
        literal = (
            format_number(value.splat, value.type.element) if is_splat else format_dense(value)
        )
        # A splat's shape comes from the type, and hexadecimal bits would read as an integer.
        printer.short_form(self, ["value"], f"dense<{literal}>" if literal[:2] == "0x" else literal)


class TensorConstant(ConstantOp, name="graph.constant"):
    """`graph.constant 0.5`, or `graph.constant dense<[1, 2]> : tensor<2xi64>`.

    Without a type, numbers are f32 or i32.
    """

    def infer(self) -> Type:
        assert self.value.type is not None
        return self.value.type


class ScalarConstant(ConstantOp, name="loop.constant"):
    """A scalar, or a vector with that scalar in every lane."""

    @staticmethod
    def stored_type(written: Type) -> Type:
        return TensorType((), written.element)

    def infer(self) -> Type:
        element = self.dense.type.element
        declared = self.results[0].type if self.results else element
        if self.dense.type.rank or not isinstance(declared, ScalarType | VectorType):
            self.fail("makes a scalar or a vector from one number")
        return declared if declared.element.dtype == element.dtype else element

    def evaluate(self) -> Array:
        return np.broadcast_to(self.dense.array, getattr(self.result.type, "sizes", ()))


class Data(ConstantOp, name="loop.data"):
    """A buffer of constants, which can only be read."""

    def infer(self) -> Type:
        assert isinstance(self.value.type, TensorType)
        return MemRefType(self.value.type.shape, self.value.type.element)


def constant(value: Any, element: ScalarType | None = None) -> Value:
    """A tensor from an array or a number. Python's numbers default to i1, i32 and f32."""
    if isinstance(value, bool | int | float) and not isinstance(value, np.generic):
        array = scalar_array(value, element or {bool: i1, int: i32, float: f32}[type(value)])
    else:
        array = np.asarray(value, element.dtype if element else None)
    return TensorConstant.emit(value=DenseElements(array))


def constant_like(number: float | Array, type_: Type) -> Value:
    """A constant that can meet values of `type_` in an elementwise op."""
    if isinstance(type_, MemRefType):
        raise Error(f"a number cannot meet {type_}")
    array = number if isinstance(number, np.ndarray) else scalar_array(number, type_.element)
    if isinstance(type_, TensorType):
        return constant(array)
    return ScalarConstant.emit(value=DenseElements(array), types=[type_])


def uniform_value(value: Value) -> Array | None:
    """The one number that fills `value`, as an array of rank 0, if it is such a constant."""
    op = value.op
    is_known = isinstance(op, ConstantOp) and isinstance(op.value, DenseElements)
    return op.dense.splat if isinstance(op, ConstantOp) and is_known else None
