"""Moving, cutting and joining along axes, for passes that build graph ops."""

from collections.abc import Sequence

from irc.dialects.graph.shape import Concat, Pad, Slice, transpose
from irc.ir import Value
from irc.ir.expr import Size


def inverse_permutation(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def move_axis(x: Value, source: int, destination: int) -> Value:
    order = [axis for axis in range(x.rank) if axis != source]
    order.insert(destination, source)
    return transpose(x, order)


def slice_axis(x: Value, axis: int, start: Size, stop: Size) -> Value:
    starts = tuple(start if each == axis else 0 for each in range(x.rank))
    return Slice.emit(x, start=starts, stop=(*x.shape[:axis], stop, *x.shape[axis + 1 :]))


def sum_as_concat(pads: list[Pad]) -> Value | None:
    """The sum of parts that are padded with zeros, if they lie side by side and fill an axis."""
    shape = pads[0].result.shape
    axes = {axis for pad in pads for axis, size in enumerate(pad.x.shape) if size != shape[axis]}
    if len(axes) != 1 or any(pad.interior for pad in pads):
        return None
    (axis,), parts = axes, []
    starting_at = {pad.low[axis]: pad.x for pad in pads}
    end: Size = 0
    while part := starting_at.pop(end, None):
        parts.append(part)
        end += part.shape[axis]
    is_filled = len(parts) == len(pads) and end == shape[axis]
    return Concat.emit(*parts, axis=axis) if is_filled else None
