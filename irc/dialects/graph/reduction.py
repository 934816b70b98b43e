"""Ops that combine or order the elements along an axis."""

from __future__ import annotations

from collections.abc import Sequence

from irc.dialects.combining import Combining, check_scalar_region
from irc.dialects.graph.primitive import Primitive, normal_axes, normal_axis
from irc.dialects.graph.shape import scalar_tensor
from irc.ir import Value
from irc.ir.declaration import BOOL, INT, INTS, Attribute, Body, Operands, optional
from irc.ir.types import ScalarType, Shape, Type, i1, shapes_may_agree


class _InStep(Primitive):
    """An op on several tensors of one shape, whose elements travel together."""

    arguments = Operands()

    @property
    def xs(self) -> tuple[Value, ...]:
        return self.operands

    def element_types(self) -> list[Type]:
        return [scalar_tensor(x.element) for x in self.xs]

    def argument_types(self, region: int) -> list[Type]:
        return self.element_types() * 2

    def result_elements(self) -> list[ScalarType]:
        if not self.xs:
            self.fail("needs at least one tensor")
        return [x.element for x in self.xs]

    def common_shape(self) -> Shape:
        for x in self.xs:
            if not shapes_may_agree(x.shape, self.xs[0].shape):
                self.fail(f"needs one shape, not {self.xs[0].type} and {x.type}")
        return self.xs[0].shape


class Reduce(_InStep, Combining, name="graph.reduce"):
    """Combines the elements along `axes` (by default all), in any order for a named `combine`.

    With a region, the tensors are followed by their initial values, and the elements are folded in
    row-major order. `unordered` lifts that: it promises that the region is associative and
    commutative, and that the initial values change nothing.
    """

    axes = optional(INTS)
    keepdims = Attribute(BOOL, False)
    unordered = Attribute(BOOL, False)
    combiner = Body(optional=True)

    @property
    def xs(self) -> tuple[Value, ...]:
        return self.operands if self.combine else self.operands[: len(self.operands) // 2]

    @property
    def initial_values(self) -> tuple[Value, ...]:
        return self.operands[len(self.xs) :]

    @property
    def reduced_axes(self) -> tuple[int, ...]:
        return tuple(sorted(normal_axes(self, self.axes, self.xs[0].rank)))

    def result_elements(self) -> list[ScalarType]:
        self.check_combiner(self.element_types())
        if not self.combine and [each.type for each in self.initial_values] != self.element_types():
            self.fail("needs an initial value of rank 0 for each tensor, after the tensors")
        return super().result_elements()

    def result_shape(self) -> Shape:
        shape, axes = self.common_shape(), self.reduced_axes
        kept = (1 if axis in axes else size for axis, size in enumerate(shape))
        return tuple(size for axis, size in enumerate(kept) if self.keepdims or axis not in axes)


class _AlongAxis(_InStep):
    axis = Attribute(INT, -1)

    @property
    def along(self) -> int:
        return normal_axis(self, self.axis, self.xs[0].rank)

    def result_shape(self) -> Shape:
        normal_axis(self, self.axis, self.xs[0].rank)
        return self.common_shape()


class Cumulative(_AlongAxis, Combining, name="graph.cumulative"):
    """Each element combined with all before it along `axis`, or after it if `reverse`."""

    reverse = Attribute(BOOL, False)
    combiner = Body(optional=True)

    def result_elements(self) -> list[ScalarType]:
        self.check_combiner(self.element_types())
        return super().result_elements()


class Sort(_AlongAxis, name="graph.sort_by"):
    """A stable sort along `axis`. The region takes two tuples of elements, and tells whether the
    first belongs before the second."""

    precedes = Body()

    def result_elements(self) -> list[ScalarType]:
        check_scalar_region(self, [scalar_tensor(i1)])
        return super().result_elements()


def reduce(
    x: Value, combine: str, axes: Sequence[int] | None = None, keepdims: bool = False
) -> Value:
    if axes is not None and not axes:
        return x
    axes = None if axes is None else tuple(axes)
    return Reduce.emit(x, combine=combine, axes=axes, keepdims=keepdims)
