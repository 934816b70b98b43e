"""Gradients of the ops that move elements about or contract them. Each is another such op."""

from itertools import accumulate, pairwise

from irc.dialects.constant import constant
from irc.dialects.functions import where
from irc.dialects.graph.contraction import Contract, OverlapAdd, Windows, contract
from irc.dialects.graph.reduction import reduce
from irc.dialects.graph.shape import (
    Broadcast,
    Cast,
    Concat,
    Pad,
    Reshape,
    Reverse,
    Slice,
    Transpose,
    full,
    reshape,
    transpose,
)
from irc.ir import Value
from irc.ir.expr import maximum
from irc.ir.types import i1
from irc.passes.graph.autodiff.rules import Gradients, gradient_rule, unbroadcast
from irc.passes.graph.common.axes import inverse_permutation, slice_axis


@gradient_rule(Cast)
def _cast(op: Cast, gradient: Value) -> Value:
    return gradient


@gradient_rule(Reshape)
def _reshape(op: Reshape, gradient: Value) -> Value:
    return reshape(gradient, op.x.shape)


@gradient_rule(Broadcast)
def _broadcast(op: Broadcast, gradient: Value) -> Value:
    return unbroadcast(gradient, op.x.shape)


@gradient_rule(Transpose)
def _transpose(op: Transpose, gradient: Value) -> Value:
    return transpose(gradient, inverse_permutation(op.order))


@gradient_rule(Reverse)
def _reverse(op: Reverse, gradient: Value) -> Value:
    return Reverse.emit(gradient, axes=op.axes)


@gradient_rule(Slice)
def _slice(op: Slice, gradient: Value) -> Value:
    spans = zip(op.x.shape, op.start, op.steps, gradient.shape, strict=True)
    high = (size - start - maximum((count - 1) * step + 1, 0) for size, start, step, count in spans)
    gaps = tuple(step - 1 for step in op.steps)
    zero = constant(0, gradient.element)
    return Pad.emit(
        gradient, zero, low=op.start, high=tuple(high), interior=gaps if any(gaps) else None
    )


@gradient_rule(Pad)
def _pad(op: Pad, gradient: Value) -> Gradients:
    stop = tuple(size - high for size, high in zip(gradient.shape, op.high, strict=True))
    inside = Slice.emit(gradient, start=op.low, stop=stop, step=op.interior and op.steps)
    is_fill = Pad.emit(full(op.x.shaped.with_element(i1), False), constant(True), **op.attributes)
    return inside, reduce(where(is_fill, gradient, 0), "add")


@gradient_rule(Concat)
def _concat(op: Concat, gradient: Value) -> Gradients:
    axis = op.joined_axis
    ends = list(accumulate((part.shape[axis] for part in op.parts), initial=0))
    return [slice_axis(gradient, axis, *span) for span in pairwise(ends)]


@gradient_rule(Contract)
def _contract(op: Contract, gradient: Value) -> Gradients:
    left, right, result = op.letters
    return (
        contract(f"{result},{right}->{left}", gradient, op.right),
        contract(f"{left},{result}->{right}", op.left, gradient),
    )


@gradient_rule(Windows)
def _windows(op: Windows, gradient: Value) -> Value:
    extents = tuple(op.x.shape[axis] for axis in op.sliding_axes)
    return OverlapAdd.emit(
        gradient, axes=op.sliding_axes, extents=extents, strides=op.strides, dilations=op.dilations
    )


@gradient_rule(OverlapAdd)
def _overlap_add(op: OverlapAdd, gradient: Value) -> Value:
    return Windows.emit(
        gradient, axes=op.sliding_axes, sizes=op.sizes, strides=op.strides, dilations=op.dilations
    )
