"""Where the windows of a convolution or a pooling lie, from attributes as people write them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from irc.dialects.constant import constant
from irc.dialects.graph.contraction import OverlapAdd, Windows
from irc.dialects.graph.shape import Pad, Slice
from irc.ir import Op, Value
from irc.ir.conditions import may_be_nonnegative
from irc.ir.declaration import INT, INTS, POSITIVE, POSITIVES, Kind
from irc.ir.expr import Size, maximum
from irc.ir.types import Shape, format_shape

PerAxis: TypeAlias = int | tuple[int, ...]
Padding: TypeAlias = str | int | tuple[int | tuple[int, int], ...]


def _is_amount(value: Any) -> bool:
    return INT.accepts(value) or (INTS.accepts(value) and len(value) == 2)


PER_AXIS: Kind[PerAxis] = Kind(
    "a positive integer, or a list with one for each axis",
    lambda v: POSITIVE.accepts(v) or POSITIVES.accepts(v),
)
PADDING: Kind[Padding] = Kind(
    '"same", "valid", an integer, or a list with an integer or [before, after] for each axis',
    lambda v: (
        v in ("same", "valid") or INT.accepts(v) or (type(v) is tuple and all(map(_is_amount, v)))
    ),
)


def per_axis(op: Op, name: str, value: Any, count: int) -> tuple[Any, ...]:
    values = value if isinstance(value, tuple) else (value,) * count
    if len(values) != count:
        op.fail(f"needs a '{name}' for each of {count} axes, but has {len(values)}")
    return values


def pad_or_crop(
    x: Value, axes: Sequence[int], amounts: Sequence[tuple[Size, Size]], fill: float
) -> Value:
    """Adds `(before, after)` elements along each of `axes`. Negative amounts cut them off."""
    by_axis = dict(zip(axes, amounts, strict=True))
    before, after = ([by_axis.get(axis, (0, 0))[end] for axis in range(x.rank)] for end in (0, 1))
    low, high = (tuple(maximum(each, 0) for each in ends) for ends in (before, after))
    if any(each != 0 for each in low + high):
        x = Pad.emit(x, constant(fill, x.element), low=low, high=high)
    start, cut = (tuple(maximum(-each, 0) for each in ends) for ends in (before, after))
    if any(each != 0 for each in start + cut):
        stop = tuple(size - each for size, each in zip(x.shape, cut, strict=True))
        x = Slice.emit(x, start=start, stop=stop)
    return x


@dataclass(frozen=True)
class Windowing:
    axes: tuple[int, ...]
    sizes: Shape
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    padding: tuple[tuple[Size, Size], ...]

    @staticmethod
    def over(
        op: Op,
        x: Value,
        axes: tuple[int, ...],
        sizes: Shape,
        stride: PerAxis,
        padding: Padding,
        dilation: PerAxis = 1,
    ) -> Windowing:
        """The padding "same" makes room for one window a stride; an odd element goes after."""
        strides = per_axis(op, "stride", stride, len(axes))
        dilations = per_axis(op, "dilation", dilation, len(axes))
        written = per_axis(op, "padding", 0 if padding == "valid" else padding, len(axes))
        amounts = []
        for position, amount in enumerate(written):
            extent, step = x.shape[axes[position]], strides[position]
            span = (sizes[position] - 1) * dilations[position] + 1
            if amount == "same":
                total = maximum(span - 1 - (extent - 1) % step, 0)
                amount = (total // 2, (total + 1) // 2)
            amounts.append(amount if isinstance(amount, tuple) else (amount, amount))
            if not may_be_nonnegative(extent + sum(amounts[-1]) - span):
                op.fail(f"cannot fit a window of {format_shape(sizes)} in {x.type}")
        return Windowing(axes, sizes, strides, dilations, tuple(amounts))

    @property
    def _attributes(self) -> dict[str, Any]:
        steps = {"strides": self.strides, "dilations": self.dilations}
        return {"axes": self.axes} | {name: v for name, v in steps.items() if set(v) - {1}}

    def windows(self, x: Value, fill: float) -> Value:
        """The axes inside a window come last."""
        padded = pad_or_crop(x, self.axes, self.padding, fill)
        return Windows.emit(padded, sizes=self.sizes, **self._attributes)

    def overlap_add(self, windows: Value, shape: Shape) -> Value:
        """Adds `windows` into zeros of `shape`, at the places that they came from."""
        spans = zip(self.axes, self.padding, strict=True)
        extents = tuple(before + shape[axis] + after for axis, (before, after) in spans)
        padded = OverlapAdd.emit(windows, extents=extents, **self._attributes)
        return pad_or_crop(padded, self.axes, [(-low, -high) for low, high in self.padding], 0)
