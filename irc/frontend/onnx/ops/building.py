"""Small steps that many conversions share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from irc.dialects.constant import constant
from irc.dialects.elementwise import astype
from irc.dialects.graph.precision import widened
from irc.dialects.graph.shape import Iota, Slice, reshape
from irc.ir import OPS, Error, Value
from irc.ir.expr import Size
from irc.ir.types import ScalarType, f64, i64
from irc.passes.graph.common import axes


def emit(name: str, *operands: Value | None, **attributes: Any) -> Value:
    return OPS[name].emit(*(each for each in operands if each is not None), **attributes)


def axis_in(rank: int, axis: int) -> int:
    if not -rank <= axis < rank:
        raise Error(f"there is no axis {axis} in a tensor of rank {rank}")
    return axis % rank


def axes_in(rank: int, given: Iterable[int] | None) -> list[int]:
    return [axis_in(rank, axis) for axis in (range(rank) if given is None else given)]


def with_item(items: Sequence[Size], position: int, *new: Size) -> tuple[Size, ...]:
    return (*items[:position], *new, *items[position + 1 :])


def scalar(x: Value | float, element: ScalarType) -> Value:
    return reshape(x, ()) if isinstance(x, Value) else constant(x, element)


def wide_float(x: Value) -> Value:
    return widened(x) if x.element.is_float else astype(x, f64)


def along(vector: Value, axis: int, rank: int) -> Value:
    """`vector`, shaped to broadcast along `axis` of a tensor of `rank`."""
    return reshape(vector, (vector.shaped.count, *(1,) * (rank - 1 - axis_in(rank, axis))))


def positions(count: Size, axis: int = 0, rank: int = 1, element: ScalarType = i64) -> Value:
    return along(Iota.emit(shape=(count,), dtype=element), axis, rank)


def part(x: Value, axis: int, start: Size, stop: Size, step: int = 1) -> Value:
    if (start, stop, step) == (0, x.shape[axis], 1):
        return x
    return Slice.emit(
        x,
        start=with_item((0,) * x.rank, axis, start),
        stop=with_item(x.shape, axis, stop),
        step=None if step == 1 else with_item((1,) * x.rank, axis, step),
    )


def item(x: Value, axis: int, index: Size) -> Value:
    return reshape(part(x, axis, index, index + 1), with_item(x.shape, axis))


def concat(parts: Sequence[Value], axis: int) -> Value:
    return parts[0] if len(parts) == 1 else emit("graph.concat", *parts, axis=axis)


def stack(xs: Iterable[Value], axis: int) -> Value:
    return concat([reshape(x, (*x.shape[:axis], 1, *x.shape[axis:])) for x in xs], axis)


def move_axis(x: Value, source: int, destination: int) -> Value:
    return axes.move_axis(x, axis_in(x.rank, source), axis_in(x.rank, destination))


def channels_last(x: Value) -> Value:
    return move_axis(x, 1, -1)


def channels_first(x: Value) -> Value:
    return move_axis(x, -1, 1)
