"""Sorting, and the position of the largest or smallest element."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar

from irc.dialects.composite import Composite
from irc.dialects.constant import constant
from irc.dialects.elementwise import astype
from irc.dialects.functions import equal, isnan, where
from irc.dialects.graph import reduction
from irc.dialects.graph.control import Yield
from irc.dialects.graph.precision import index_type, take_dtype_from_result
from irc.dialects.graph.primitive import normal_axis
from irc.dialects.graph.shape import Iota, broadcast_to, reshape, scalar_tensor
from irc.dialects.graph.statistics import Reduction, count_along
from irc.ir import Region, Value, builder
from irc.ir.conditions import may_be_nonnegative
from irc.ir.declaration import BOOL, ELEMENT_TYPE, INT, Attribute, Operand, optional
from irc.ir.expr import Size
from irc.ir.syntax import OpSyntax
from irc.ir.types import ScalarType, i32


def pairwise_region(xs: Sequence[Value], body: Callable[..., Sequence[Value]]) -> Region:
    """A region on one element of each of `xs`, and then on another."""
    region = Region([scalar_tensor(x.element) for x in xs] * 2)
    with builder.at_end(region):
        Yield.create(*body(*region.arguments))
    return region


class _GivesPositions(Composite):
    """Positions are i32, unless `dtype` says otherwise or there are too many for it."""

    dtype = optional(ELEMENT_TYPE)

    @classmethod
    def desugar(cls, syntax: OpSyntax) -> None:
        take_dtype_from_result(syntax, i32)

    def unranked_elements(self) -> list[ScalarType]:
        return [self.dtype or i32]

    def as_result(self, positions: Value, count: Size) -> Value:
        dtype = self.dtype or positions.element
        if not dtype.is_integer or not may_be_nonnegative(int(dtype.limits[1]) + 1 - count):
            self.fail(f"cannot give the positions in {self.operands[0].type} as {dtype}")
        return astype(positions, dtype)


class _ArgExtreme(_GivesPositions, Reduction):
    seeks_largest: ClassVar[bool]

    def expand(self) -> Value:
        self.check_not_empty()
        x, axes = self.x, sorted(self.reduced_axes)
        count = count_along(x, axes)
        # Over several axes, the position is counted in row-major order.
        grid = tuple(size if axis in axes else 1 for axis, size in enumerate(x.shape))
        positions = reshape(Iota.emit(shape=(count,), dtype=index_type(count)), grid)
        if axes:
            xs = [x, broadcast_to(positions, x.shape)]
            worst = constant(x.element.limits[not self.seeks_largest], x.element)
            last = constant(positions.element.limits[1], positions.element)
            positions = reduction.Reduce.create(
                *xs, worst, last, regions=[pairwise_region(xs, self._better)],
                axes=tuple(axes), keepdims=self.keepdims, unordered=True,
            ).results[1]  # fmt: skip
        else:
            positions = broadcast_to(positions, x.shape)
        return self.as_result(positions, count)

    def _better(self, a: Value, at_a: Value, b: Value, at_b: Value) -> list[Value]:
        is_earlier = at_b < at_a
        wins = (b > a if self.seeks_largest else b < a) | (equal(a, b) & is_earlier)
        if a.element.is_float:
            wins = wins | (isnan(b) & (equal(a, a) | is_earlier))
        return [where(wins, b, a), where(wins, at_b, at_a)]


class Argmax(_ArgExtreme, name="graph.argmax"):
    """The position of the first NaN along `axis`, or else of the first largest element."""

    seeks_largest = True


class Argmin(_ArgExtreme, name="graph.argmin"):
    """The position of the first NaN along `axis`, or else of the first smallest element."""

    seeks_largest = False


class _Sorting(Composite):
    x = Operand()
    axis = Attribute(INT, -1)
    descending = Attribute(BOOL, False)

    @property
    def along(self) -> int:
        return normal_axis(self, self.axis, self.x.rank)

    def sorted_by_first(self, *xs: Value) -> list[Value]:
        def precedes(*elements: Value) -> list[Value]:
            low, high = elements[:: len(xs)][:: -1 if self.descending else 1]
            is_less = low < high
            return [is_less | (isnan(high) & equal(low, low)) if low.element.is_float else is_less]

        region = pairwise_region(xs, precedes)
        return reduction.Sort.create(*xs, regions=[region], axis=self.along).results


class Sort(_Sorting, name="graph.sort"):
    """A stable sort along `axis`, in which NaN counts as larger than any number."""

    def expand(self) -> Value:
        return self.sorted_by_first(self.x)[0]


class Argsort(_GivesPositions, _Sorting, name="graph.argsort"):
    """The positions from which `graph.sort` takes its elements."""

    def expand(self) -> Value:
        count = self.x.shape[self.along]
        positions = Iota.emit(shape=self.x.shape, axis=self.along, dtype=index_type(count))
        return self.as_result(self.sorted_by_first(self.x, positions)[1], count)
