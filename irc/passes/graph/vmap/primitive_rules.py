"""Batching of the primitives. Most only need their axes moved up by one."""

from collections.abc import Iterable, Sequence
from string import ascii_letters
from typing import Any

from irc.dialects.constant import constant
from irc.dialects.elementwise import OnTensors
from irc.dialects.graph.contraction import Contract, OverlapAdd, Windows, contract
from irc.dialects.graph.control import StopGradient
from irc.dialects.graph.indexing import (
    CheckRange,
    DynamicSlice,
    Gather,
    Indexing,
    Scatter,
    UpdateSlice,
)
from irc.dialects.graph.reduction import Cumulative, Reduce, Sort
from irc.dialects.graph.shape import (
    Broadcast,
    Cast,
    Concat,
    Iota,
    Pad,
    Reshape,
    Reverse,
    Slice,
    Transpose,
    broadcast_to,
    cast,
    reshape,
    transpose,
)
from irc.ir import Op, Value
from irc.passes.graph.common.axes import move_axis
from irc.passes.graph.vmap.batcher import Batcher, batching_rule


def _like(batcher: Batcher, op: Op, operands: Iterable[Value], **changes: Any) -> list[Value]:
    """The results of the same op on other operands, with some attributes changed."""
    regions = [region.clone(batcher.values) for region in op.regions]
    return type(op).create(*operands, regions=regions, **(op.attributes | changes)).results


def _shifted(axes: Iterable[int]) -> tuple[int, ...]:
    return tuple(axis + 1 for axis in axes)


@batching_rule(OnTensors)
def _elementwise(batcher: Batcher, op: OnTensors) -> Value:
    return op.rebuild(*(batcher.aligned(x, op.result.rank) for x in op.operands))


@batching_rule(StopGradient, CheckRange)
def _any_shape(batcher: Batcher, op: Op) -> list[Value]:
    return _like(batcher, op, [batcher[op.operands[0]]])


@batching_rule(Cast)
def _cast(batcher: Batcher, op: Cast) -> Value:
    return cast(batcher[op.x], op.x.shaped.with_shape(batcher.shape_of(op.result)))


@batching_rule(Reshape)
def _reshape(batcher: Batcher, op: Reshape) -> Value:
    return reshape(batcher[op.x], batcher.shape_of(op.result))


@batching_rule(Broadcast)
def _broadcast(batcher: Batcher, op: Broadcast) -> Value:
    return broadcast_to(batcher.aligned(op.x, op.result.rank), batcher.shape_of(op.result))


@batching_rule(Transpose)
def _transpose(batcher: Batcher, op: Transpose) -> Value:
    return transpose(batcher[op.x], (0, *_shifted(op.order)))


@batching_rule(Reverse)
def _reverse(batcher: Batcher, op: Reverse) -> Value:
    return Reverse.emit(batcher[op.x], axes=_shifted(op.reversed_axes))


@batching_rule(Slice)
def _slice(batcher: Batcher, op: Slice) -> Value:
    stop, step = (batcher.size, *op.stop), op.step and (1, *op.step)
    return Slice.emit(batcher[op.x], start=(0, *op.start), stop=stop, step=step or None)


@batching_rule(Pad)
def _pad(batcher: Batcher, op: Pad) -> Value | None:
    if op.fill in batcher.batched:
        return None
    amounts = {"low": op.low, "high": op.high, "interior": op.interior}
    widened: dict[str, Any] = {k: (0, *v) for k, v in amounts.items() if v is not None}
    return Pad.emit(batcher[op.x], batcher[op.fill], **widened)


@batching_rule(Concat)
def _concat(batcher: Batcher, op: Concat) -> Value:
    return Concat.emit(*map(batcher.batch_of, op.parts), axis=op.joined_axis + 1)


@batching_rule(Contract)
def _contract(batcher: Batcher, op: Contract) -> Value | None:
    letter = next((each for each in ascii_letters if each not in op.spec), None)
    if letter is None:
        return None
    flags = (*batcher.flags(op.operands), True)
    letters = (letter * flag + own for flag, own in zip(flags, op.letters, strict=True))
    return contract("{},{}->{}".format(*letters), batcher[op.left], batcher[op.right])


@batching_rule(Windows, OverlapAdd)
def _sliding(batcher: Batcher, op: Windows | OverlapAdd) -> list[Value]:
    return _like(batcher, op, [batcher[op.x]], axes=_shifted(op.sliding_axes))


@batching_rule(Reduce)
def _reduce(batcher: Batcher, op: Reduce) -> list[Value] | None:
    if any(batcher.flags(op.initial_values)):
        return None
    operands = [*map(batcher.batch_of, op.xs), *(batcher[each] for each in op.initial_values)]
    return _like(batcher, op, operands, axes=_shifted(op.reduced_axes))


@batching_rule(Cumulative, Sort)
def _along_axis(batcher: Batcher, op: Cumulative | Sort) -> list[Value]:
    return _like(batcher, op, map(batcher.batch_of, op.xs), axis=op.along + 1)


@batching_rule(DynamicSlice, UpdateSlice)
def _box(batcher: Batcher, op: DynamicSlice | UpdateSlice) -> Value | None:
    if any(batcher.flags(op.offsets)):
        return None
    x, offsets = batcher.batch_of(op.x), [constant(0), *(batcher[each] for each in op.offsets)]
    if isinstance(op, UpdateSlice):
        return UpdateSlice.emit(x, batcher.batch_of(op.update), *offsets)
    return DynamicSlice.emit(x, *offsets, sizes=(batcher.size, *op.sizes))


@batching_rule(Gather, Scatter)
def _indexing(batcher: Batcher, op: Indexing) -> Sequence[Value]:
    """Batched indices put the batch axis where the indexed axes begin, so it is moved there."""
    axis, rank = op.indexed_axes.start, len(op.index_shape)
    data = op.operands[: -len(op.index_tensors)]
    indices = [batcher.aligned(each, rank) for each in op.index_tensors]
    if not any(batcher.flags(op.index_tensors)):
        return _like(batcher, op, [*map(batcher.batch_of, data), *indices], axis=axis + 1)
    if isinstance(op, Gather) and op.x not in batcher.batched:
        operands = [batcher[op.x]]
    else:
        operands = [move_axis(batcher.batch_of(each), 0, axis) for each in data]
        operands.append(Iota.emit(shape=(batcher.size, *(1,) * rank)))
    return [move_axis(each, axis, 0) for each in _like(batcher, op, operands + indices, axis=axis)]
