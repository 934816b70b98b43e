"""Ops that move elements about, or make them from their position."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from irc.dialects.constant import constant
from irc.dialects.elementwise import broadcast_shapes, convert
from irc.dialects.graph.primitive import Primitive, normal_axes, normal_axis
from irc.ir import Op, Value
from irc.ir.conditions import may_be_nonnegative
from irc.ir.declaration import (
    COUNTS,
    INT,
    INTS,
    POSITIVES,
    SIZE,
    SIZES,
    TYPE,
    Attribute,
    Operand,
    Operands,
    dtype_of_result,
    optional,
    shape_of_result,
)
from irc.ir.expr import Expr, Size, maximum, product
from irc.ir.printer import Printer
from irc.ir.syntax import OpSyntax
from irc.ir.types import (
    DYNAMIC,
    Array,
    ScalarType,
    Shape,
    ShapedType,
    TensorType,
    Type,
    compatible,
    format_shape,
    i32,
    most_precise,
    shapes_may_agree,
    sizes_may_agree,
)


def known(op: Op, sizes: Sequence[Size]) -> tuple[int, ...]:
    """Sizes from an attribute, for evaluation."""
    if any(isinstance(size, Expr) for size in sizes):
        op.fail(f"needs the sizes {format_shape(tuple(sizes))}; give the inputs with --input")
    return tuple(size for size in sizes if isinstance(size, int))


class Cast(Primitive, name="graph.cast"):
    """The same tensor under a type that says more or less about its shape."""

    x = Operand()
    to = Attribute(TYPE, from_type=lambda written: written)

    def infer(self) -> list[Type]:
        if not compatible(self.x.type, self.to):
            self.fail(f"is given {self.x.type} where {self.to} is needed")
        return [self.to]

    def evaluate(self, *operands: Array) -> Array:
        if not compatible(given := self.x.shaped.with_shape(operands[0].shape), self.to):
            self.fail(f"is given {given} where {self.to} is needed")
        return operands[0]

    def print(self, printer: Printer) -> None:
        printer.short_form(self, ["to"] if self.to == self.result.type else [])


class _WithShape(Primitive):
    shape = shape_of_result()

    def check_sizes(self, shape: Shape) -> Shape:
        if not may_be_nonnegative(*shape):
            self.fail(f"has a negative size in {format_shape(shape)}")
        return shape

    def print(self, printer: Printer) -> None:
        printer.short_form(self, ["shape"] if self.shape == self.result.shaped.sizes else [])


class Reshape(_WithShape, name="graph.reshape"):
    """The same elements in row-major order. One size may be -1 or `?`, and is then worked out."""

    x = Operand()

    def _solved(self, old: Shape) -> Shape:
        open_axes = [axis for axis, size in enumerate(self.shape) if size in (-1, DYNAMIC)]
        shape = list(self.shape)
        if len(open_axes) == 1:
            others = [size for axis, size in enumerate(shape) if axis != open_axes[0]]
            if others.count(0) == old.count(0):  # A batch of no rows keeps the length of its rows.
                old, others = tuple(x for x in old if x != 0), [x for x in others if x != 0]
            shape[open_axes[0]] = 0 if 0 in others else product(old) // product(others)
        return self.check_sizes(tuple(shape))

    def result_shape(self) -> Shape:
        shape = self._solved(self.x.shape)
        if not sizes_may_agree(product(shape), self.x.shaped.count):
            self.fail(f"cannot give {self.x.type} the shape {format_shape(self.shape)}")
        return shape

    def evaluate(self, *operands: Array) -> Array:
        return operands[0].reshape(known(self, self._solved(operands[0].shape)))


class Broadcast(_WithShape, name="graph.broadcast_to"):
    """Repeats a tensor along new leading axes and axes of size 1."""

    x = Operand()

    def result_shape(self) -> Shape:
        common = broadcast_shapes(self.x.shape, self.check_sizes(self.shape))
        if common is None or not shapes_may_agree(common, self.shape):
            self.fail(f"cannot broadcast {self.x.type} to {format_shape(self.shape)}")
        return tuple(map(most_precise, common, self.shape))

    def evaluate(self, *operands: Array) -> Array:
        return np.broadcast_to(operands[0], known(self, self.result.shape))


class Iota(_WithShape, name="graph.iota"):
    """Each element is its own index along `axis`."""

    axis = Attribute(INT, 0)
    dtype = dtype_of_result(i32)

    def result_elements(self) -> list[ScalarType]:
        return [self.dtype]

    def result_shape(self) -> Shape:
        normal_axis(self, self.axis, len(self.shape))
        return self.check_sizes(self.shape)

    def evaluate(self, *operands: Array) -> Array:
        shape = known(self, self.shape)
        return np.broadcast_to(
            convert(np.indices(shape, sparse=True)[self.axis], self.dtype), shape
        )


class SizeValue(Primitive, name="graph.size"):
    """A size, which may be symbolic, as a tensor of rank 0."""

    value = Attribute(SIZE)
    dtype = dtype_of_result(i32)

    def result_elements(self) -> list[ScalarType]:
        return [self.dtype]

    def result_shape(self) -> Shape:
        return ()

    def evaluate(self, *operands: Array) -> Array:
        return convert(np.array(known(self, [self.value])[0]), self.dtype)


class Transpose(Primitive, name="graph.transpose"):
    """Axis `i` of the result is axis `permutation[i]` of the operand. By default, all reverse."""

    x = Operand()
    permutation = optional(INTS)
    other_name = "graph.permute_dims"

    @classmethod
    def desugar(cls, syntax: OpSyntax) -> None:
        if "axes" in syntax.attributes and "permutation" not in syntax.attributes:
            syntax.attributes["permutation"] = syntax.attributes.pop("axes")

    @property
    def order(self) -> tuple[int, ...]:
        axes = normal_axes(self, self.permutation, self.x.rank)
        return axes[::-1] if self.permutation is None else axes

    def result_shape(self) -> Shape:
        if len(self.order) != self.x.rank:
            self.fail(f"needs a permutation of all {self.x.rank} axes of {self.x.type}")
        return tuple(self.x.shape[axis] for axis in self.order)

    def evaluate(self, *operands: Array) -> Array:
        return operands[0].transpose(self.permutation)


class Reverse(Primitive, name="graph.reverse"):
    """Reverses the order of the elements along `axes`; by default, along all."""

    x = Operand()
    axes = optional(INTS)

    @property
    def reversed_axes(self) -> tuple[int, ...]:
        return normal_axes(self, self.axes, self.x.rank)

    def result_shape(self) -> Shape:
        normal_axes(self, self.axes, self.x.rank)
        return self.x.shape

    def evaluate(self, *operands: Array) -> Array:
        return np.flip(operands[0], self.axes)


class Slice(Primitive, name="graph.slice"):
    """`x[start:stop:step]` on every axis, with 0 <= start <= stop <= size."""

    x = Operand()
    start = Attribute(SIZES)
    stop = Attribute(SIZES)
    step = optional(POSITIVES)

    @property
    def steps(self) -> tuple[int, ...]:
        return (1,) * len(self.start) if self.step is None else self.step

    def result_shape(self) -> Shape:
        if not len(self.start) == len(self.stop) == len(self.steps) == self.x.rank:
            self.fail(f"needs a start, stop and step for each axis of {self.x.type}")
        for start, stop, size in zip(self.start, self.stop, self.x.shape, strict=True):
            if not may_be_nonnegative(start, stop - start, size - stop):
                self.fail(f"cannot take {start}:{stop} from an axis of {size} in {self.x.type}")
        spans = zip(self.start, self.stop, self.steps, strict=True)
        return tuple((stop - start + step - 1) // step for start, stop, step in spans)

    def evaluate(self, *operands: Array) -> Array:
        spans = map(slice, known(self, self.start), known(self, self.stop), self.steps)
        return np.asarray(operands[0][tuple(spans)])


class Pad(Primitive, name="graph.pad"):
    """Puts `low` copies of `fill` before each axis, `high` after, and `interior` in each gap."""

    x = Operand()
    fill = Operand()
    low = Attribute(SIZES)
    high = Attribute(SIZES)
    interior = optional(COUNTS)

    @classmethod
    def desugar(cls, syntax: OpSyntax) -> None:
        if syntax.operands and isinstance(x := syntax.operands[0], Value):
            fill = syntax.operands[1] if len(syntax.operands) > 1 else 0
            if isinstance(fill, int | float):
                syntax.operands[1:2] = [constant(fill, x.element)]

    @property
    def steps(self) -> tuple[int, ...]:
        """How far apart the operand's elements land."""
        return tuple(gap + 1 for gap in self.interior or (0,) * len(self.low))

    def result_elements(self) -> list[ScalarType]:
        return [self.same_element(self.x, self.fill)]

    def result_shape(self) -> Shape:
        if self.fill.rank:
            self.fail(f"needs a fill of rank 0, not {self.fill.type}")
        if not len(self.low) == len(self.high) == len(self.steps) == self.x.rank:
            self.fail(f"needs low, high and interior amounts for each axis of {self.x.type}")
        if not may_be_nonnegative(*self.low, *self.high):
            self.fail("cannot pad by a negative amount; slice instead")
        return self._padded(self.x.shape)

    def _padded(self, shape: Shape) -> Shape:
        return tuple(
            low + maximum((size - 1) * step + 1, 0) + high
            for size, low, high, step in zip(shape, self.low, self.high, self.steps, strict=True)
        )

    def evaluate(self, *operands: Array) -> Array:
        x, fill = operands
        result = np.full(known(self, self._padded(x.shape)), fill, x.dtype)
        stops = [size - high for size, high in zip(result.shape, self.high, strict=True)]
        result[tuple(map(slice, self.low, stops, self.steps))] = x
        return result


class Concat(Primitive, name="graph.concat"):
    """Joins tensors along `axis`."""

    parts = Operands()
    axis = Attribute(INT, 0)
    _offsets: tuple[object, object, list[Size]] = (None, None, [])

    def result_elements(self) -> list[ScalarType]:
        if not self.parts:
            self.fail("needs at least one operand")
        return [self.same_element(*self.parts)]

    @property
    def joined_axis(self) -> int:
        return normal_axis(self, self.axis, self.parts[0].rank)

    @property
    def offsets(self) -> list[Size]:
        """Where each part starts, and the last ends. It is kept until the op changes."""
        parts, type_, offsets = self._offsets
        if parts is not self.operands or type_ is not self.result.type:
            axis = self.joined_axis
            offsets = [0, *accumulate(part.shape[axis] for part in self.parts)]
            self._offsets = self.operands, self.result.type, offsets
        return offsets

    def result_shape(self) -> Shape:
        axis, first = self.joined_axis, self.parts[0]

        def others(part: Value) -> Shape:
            return part.shape[:axis] + part.shape[axis + 1 :]

        common = others(first)
        for part in self.parts:
            if part.rank != first.rank or not shapes_may_agree(others(part), common):
                self.fail(f"cannot join {first.type} and {part.type} along axis {axis}")
            common = tuple(map(most_precise, common, others(part)))
        return (*common[:axis], sum(part.shape[axis] for part in self.parts), *common[axis:])

    def evaluate(self, *operands: Array) -> Array:
        return np.concatenate(operands, self.axis)


def cast(x: Value, to: Type) -> Value:
    return x if x.type == to else Cast.emit(x, to=to)


def reshape(x: Value, shape: Sequence[Size]) -> Value:
    return x if x.shaped.sizes == tuple(shape) else Reshape.emit(x, shape=tuple(shape))


def broadcast_to(x: Value, shape: Sequence[Size]) -> Value:
    return x if x.shaped.sizes == tuple(shape) else Broadcast.emit(x, shape=tuple(shape))


def transpose(x: Value, permutation: Sequence[int]) -> Value:
    is_identity = list(permutation) == list(range(x.rank))
    return x if is_identity else Transpose.emit(x, permutation=tuple(permutation))


def full(type_: ShapedType, number: float) -> Value:
    return broadcast_to(constant(number, type_.element), type_.shape)


def zeros_like(x: Value) -> Value:
    return full(x.shaped, 0)


def size_value(size: Size, element: ScalarType) -> Value:
    if isinstance(size, Expr):
        return SizeValue.emit(value=size, dtype=element)
    return constant(convert(np.array(size), element))


def scalar_tensor(element: ScalarType) -> TensorType:
    return TensorType((), element)
