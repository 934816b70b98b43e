"""Sorting, and the position of the largest or smallest element."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np

from irc.dialects.composite import Composite
from irc.dialects.elementwise import astype
from irc.dialects.functions import bits_of, equal, isnan, where
from irc.dialects.graph import reduction
from irc.dialects.graph.control import Yield
from irc.dialects.graph.precision import index_type
from irc.dialects.graph.primitive import normal_axis
from irc.dialects.graph.shape import Iota, broadcast_to, reshape, scalar_tensor
from irc.dialects.graph.statistics import Reduction, count_along
from irc.ir import Region, Value, builder
from irc.ir.conditions import may_be_nonnegative
from irc.ir.declaration import BOOL, ELEMENT_TYPE, INT, Attribute, Operand, optional
from irc.ir.expr import Size
from irc.ir.printer import Printer
from irc.ir.types import i1, i8, i32, i64


def pairwise_region(xs: Sequence[Value], body: Callable[..., Sequence[Value]]) -> Region:
    """A region on one element of each of `xs`, and then on another."""
    region = Region([scalar_tensor(x.element) for x in xs] * 2)
    with builder.at_end(region):
        Yield.create(*body(*region.arguments))
    return region


class _GivesPositions(Composite):
    """Positions are i32, unless `dtype` says otherwise or there are too many for it."""

    dtype = optional(
        ELEMENT_TYPE, lambda written: None if written.element is i32 else written.element
    )

    def print(self, printer: Printer) -> None:
        printer.short_form(self, [] if self.dtype is i32 else ["dtype"])  # The type says it.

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
        if not axes:
            return self.as_result(broadcast_to(positions, x.shape), count)
        best = reduction.reduce(x, "maximum" if self.seeks_largest else "minimum", axes, True)
        is_best = equal(x, best) | isnan(x) if x.element.is_float else equal(x, best)
        wide = astype(positions, i64) if x.element.bits == 64 else positions  # As the masks are.
        candidates = where(is_best, wide, wide.element.limits[1])
        first = reduction.reduce(candidates, "minimum", axes, self.keepdims)
        return self.as_result(astype(first, positions.element), count)


class Argmax(_ArgExtreme, name="graph.argmax"):
    """The position of the first NaN along `axis`, or else of the first largest element."""

    seeks_largest = True


class Argmin(_ArgExtreme, name="graph.argmin"):
    """The position of the first NaN along `axis`, or else of the first smallest element."""

    seeks_largest = False


def _key(x: Value) -> Value:
    """An integer in the same order, which lets a sort go by digits. Both zeros have the same one,
    and so have all NaNs."""
    if not x.element.is_float:
        return astype(x, i8) if x.element is i1 else x
    bits = bits_of(x)
    infinity = int(np.array(np.inf, x.element.dtype).view(bits.element.dtype))
    size, sign = bits & bits.element.limits[1], bits >> (x.element.bits - 1)
    return where(size > infinity, infinity + 1, (size ^ sign) - sign)


class _Sorting(Composite):
    x = Operand()
    axis = Attribute(INT, -1)
    descending = Attribute(BOOL, False)

    @property
    def along(self) -> int:
        return normal_axis(self, self.axis, self.x.rank)

    def sorted_by_first(self, *xs: Value) -> list[Value]:
        def precedes(*elements: Value) -> list[Value]:
            first, second = map(_key, elements[:: len(xs)])
            return [first > second if self.descending else first < second]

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
