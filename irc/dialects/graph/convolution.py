"""Convolution and windowed reduction, in any number of dimensions."""

from __future__ import annotations

from string import ascii_lowercase, ascii_uppercase

from irc.dialects.composite import Composite
from irc.dialects.constant import constant
from irc.dialects.elementwise import ELEMENTWISE_FUNCTIONS
from irc.dialects.graph.contraction import contract
from irc.dialects.graph.primitive import normal_axes
from irc.dialects.graph.reduction import reduce
from irc.dialects.graph.shape import Pad, reshape
from irc.dialects.graph.windowing import PADDING, PER_AXIS, Windowing, per_axis
from irc.ir import Value
from irc.ir.declaration import INTS, POSITIVE, Attribute, Operand, one_of, optional
from irc.ir.types import sizes_may_agree

_REDUCERS = {name: f.identity for name, f in ELEMENTWISE_FUNCTIONS.items() if f.identity}
_MOST_SPATIAL_AXES = ascii_lowercase.index("g")


class Convolving(Composite):
    """What convolutions share: `x` is `[batch, space..., channels]` and `filters` is
    `[space..., channels / groups, outputs]`. The filters are not flipped."""

    x = Operand()
    filters = Operand()
    stride = Attribute(PER_AXIS, 1)
    padding = Attribute(PADDING, 0)
    dilation = Attribute(PER_AXIS, 1)
    groups = Attribute(POSITIVE, 1)

    def check_operands(self) -> None:
        x, filters, groups = self.x, self.filters, self.groups
        problem = f"cannot convolve {x.type} with {filters.type}"
        if x.rank != filters.rank or not 0 < x.rank - 2 <= _MOST_SPATIAL_AXES:
            self.fail(f"{problem}: both need 1 to {_MOST_SPATIAL_AXES} axes of space, and 2 more")
        channels, outputs = filters.shape[-2] * groups, filters.shape[-1]
        if not sizes_may_agree(x.shape[-1], channels):
            self.fail(f"{problem}: the filters take {channels} channels, not {x.shape[-1]}")
        if not sizes_may_agree(outputs % groups, 0):
            self.fail(f"{problem}: {outputs} outputs do not divide into {groups} groups")

    def convolve(self, x: Value, filters: Value) -> Value:
        axes, groups = tuple(range(1, x.rank - 1)), self.groups
        *sizes, channels, outputs = filters.shape
        windowing = Windowing.over(
            self, x, axes, tuple(sizes), self.stride, self.padding, self.dilation
        )
        if groups > 1:
            x = reshape(x, (*x.shape[:-1], groups, channels))
            filters = reshape(filters, (*sizes, channels, groups, outputs // groups))
        place, offset = ascii_uppercase[: len(axes)], ascii_lowercase[: len(axes)]
        g = "g" * (groups > 1)
        spec = f"n{place}{g}i{offset},{offset}i{g}o->n{place}{g}o"
        result = contract(spec, windowing.windows(x, 0), filters)
        return reshape(result, (*result.shape[: len(axes) + 1], outputs))


class Convolution(Convolving, name="graph.convolution"):
    """Slides `filters` of `[space..., channels / groups, outputs]` over `x` of `[batch, space...,
    channels]`. `input_dilation` first spreads `x` out with zeros, for a transposed convolution."""

    input_dilation = Attribute(PER_AXIS, 1)

    def expand(self) -> Value:
        self.check_operands()
        x, none = self.x, (0,) * self.x.rank
        gaps = [n - 1 for n in per_axis(self, "input_dilation", self.input_dilation, x.rank - 2)]
        if any(gaps):
            x = Pad.emit(x, constant(0, x.element), low=none, high=none, interior=(0, *gaps, 0))
        return self.convolve(x, self.filters)


class ReduceWindow(Composite, name="graph.reduce_window"):
    """Combines the elements of each window of `size` along `axes`, by default all. Padding
    changes no result."""

    x = Operand()
    combine = Attribute(one_of(*_REDUCERS))
    size = Attribute(PER_AXIS)
    axes = optional(INTS)
    stride = Attribute(PER_AXIS, 1)
    padding = Attribute(PADDING, 0)
    dilation = Attribute(PER_AXIS, 1)

    def expand(self) -> Value:
        x, axes = self.x, normal_axes(self, self.axes, self.x.rank)
        sizes = per_axis(self, "size", self.size, len(axes))
        windowing = Windowing.over(self, x, axes, sizes, self.stride, self.padding, self.dilation)
        return reduce_windows(x, self.combine, windowing)


def reduce_windows(x: Value, combine: str, windowing: Windowing) -> Value:
    windows = windowing.windows(x, _REDUCERS[combine](x.element))
    return reduce(windows, combine, range(x.rank, windows.rank))
