"""Moving and cutting axes, for passes that build graph ops."""

from collections.abc import Sequence

from irc.dialects.graph.shape import Slice, transpose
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
