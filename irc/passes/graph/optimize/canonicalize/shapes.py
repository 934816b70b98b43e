"""Shortens chains of ops that only move elements, and folds them into their users."""

from bisect import bisect

from irc.dialects.graph.contraction import Contract, Windows, contract
from irc.dialects.graph.indexing import DynamicSlice
from irc.dialects.graph.reduction import Reduce
from irc.dialects.graph.shape import (
    Broadcast,
    Cast,
    Concat,
    Pad,
    Reshape,
    Reverse,
    Slice,
    Transpose,
    broadcast_to,
    reshape,
    transpose,
)
from irc.ir import Op, Value, builder
from irc.ir.expr import bounds, minimum
from irc.ir.types import compatible
from irc.passes.graph.common.axes import inverse_permutation
from irc.passes.graph.common.matching import before_broadcast, has_exact_shapes, is_used_only_by
from irc.passes.graph.optimize.canonicalize.patterns import PATTERNS, simplifies
from irc.passes.graph.shapes.sizes import size_names


@simplifies(Reshape, Broadcast, Slice, DynamicSlice, Pad, Concat)
def _same_shape(op: Op) -> Value | None:
    """One of these that keeps its first operand's shape keeps its elements too."""
    x = op.operands[0]
    return x if x.type == op.result.type and has_exact_shapes(x) else None


@simplifies(Reshape, Transpose, Reverse, Slice, DynamicSlice, Windows)
def _of_one_number(op: Op) -> Value | None:
    source = before_broadcast(op.operands[0])
    if source is op.operands[0] or source.shaped.sizes != () or not has_exact_shapes(op.result):
        return None
    return broadcast_to(source, op.result.shape)


@PATTERNS.on(Cast)
def _casts(op: Cast) -> Value | None:
    if op.x.type == op.result.type:
        return op.x
    inner = op.x.op
    # A cast that says more than its operand's type, or names a size, is a check.
    if not isinstance(inner, Cast) or not inner.x.shaped.is_static or size_names([inner.to]):
        return None
    is_fitting = compatible(inner.x.type, op.result.type)
    return Cast.emit(inner.x, to=op.result.type) if is_fitting else None


@simplifies(Reshape)
def _reshapes(op: Reshape) -> Value | None:
    inner = op.x.op
    return Reshape.emit(inner.x, shape=op.shape) if isinstance(inner, Reshape) else None


@simplifies(Broadcast)
def _broadcasts(op: Broadcast) -> Value | None:
    inner = op.x.op
    is_chain = isinstance(inner, Broadcast) and has_exact_shapes(op.result, op.x)
    return broadcast_to(before_broadcast(op.x), op.result.shape) if is_chain else None


@simplifies(Transpose)
def _transposes(op: Transpose) -> Value | None:
    inner = op.x.op
    if op.x.shaped.sizes is None:
        return None
    if isinstance(inner, Transpose) and inner.x.shaped.sizes is not None:
        return transpose(inner.x, [inner.order[axis] for axis in op.order])
    if isinstance(inner, Contract) and is_used_only_by(op.x, op):
        left, right, result = inner.letters
        result = "".join(result[axis] for axis in op.order)
        with builder.located(inner.location):
            return contract(f"{left},{right}->{result}", *inner.operands)
    return op.x if op.order == tuple(range(op.x.rank)) else None


@simplifies(Contract)
def _transposed_operands(op: Contract) -> Value | None:
    operands, letters = list(op.operands), list(op.letters)
    for position, operand in enumerate(op.operands):
        if isinstance(inner := operand.op, Transpose) and inner.x.shaped.sizes is not None:
            operands[position], own = inner.x, letters[position]
            letters[position] = "".join(own[axis] for axis in inverse_permutation(inner.order))
    is_same = tuple(operands) == op.operands
    return None if is_same else contract("{},{}->{}".format(*letters), *operands)


@simplifies(Contract)
def _repeated_rows(op: Contract) -> Value | None:
    """Rows that are copies of one are multiplied once."""
    operands, letters = list(op.operands), op.letters
    for position, operand in enumerate(op.operands):
        source = before_broadcast(operand)
        if source is not operand and has_exact_shapes(source, *op.operands):
            own = (1,) * (operand.rank - source.rank) + source.shape
            axes = zip(letters[position], own, operand.shape, strict=True)
            shape = tuple(size if x in letters[1 - position] else few for x, few, size in axes)
            if shape != operand.shape:
                operands[position] = broadcast_to(source, shape)
                return broadcast_to(contract(op.spec, *operands), op.result.shape)
    return None


@simplifies(Reverse)
def _reverses(op: Reverse) -> Value | None:
    inner = op.x.op
    if isinstance(inner, Reverse) and inner.x.shaped.sizes is not None:
        axes = tuple(sorted(set(op.reversed_axes) ^ set(inner.reversed_axes)))
        return Reverse.emit(inner.x, axes=axes)
    return op.x if op.axes == () else None


@simplifies(Slice)
def _slices(op: Slice) -> Value | None:
    inner = op.x.op
    if not isinstance(inner, Slice) or not has_exact_shapes(op.x, op.result):
        return None
    spans = list(zip(inner.start, inner.stop, inner.steps, strict=True))
    start, stop = (
        tuple(
            minimum(low + at * step, high)
            for at, (low, high, step) in zip(ends, spans, strict=True)
        )
        for ends in (op.start, op.stop)
    )
    steps = tuple(outer * step for outer, step in zip(op.steps, inner.steps, strict=True))
    return Slice.emit(inner.x, start=start, stop=stop, step=steps if set(steps) - {1} else None)


@simplifies(Slice)
def _slice_of_one_part(op: Slice) -> Value | None:
    joined = op.x.op
    if not isinstance(joined, Concat) or not has_exact_shapes(op.x):
        return None
    axis, start, stop = joined.joined_axis, list(op.start), list(op.stop)
    offsets, first = joined.offsets, start[axis]
    n = bisect(offsets, False, 1, len(offsets) - 1, key=lambda at: bounds(first - at)[0] < 0) - 1
    start[axis] -= offsets[n]
    stop[axis] -= offsets[n]
    if bounds(start[axis])[0] < 0 or bounds(offsets[n + 1] - op.stop[axis])[0] < 0:
        return None
    return Slice.emit(joined.operands[n], start=tuple(start), stop=tuple(stop), step=op.step)


@simplifies(Reduce)
def _reduce_of_one(op: Reduce) -> Value | None:
    if not op.combine or not has_exact_shapes(x := op.xs[0]):
        return None
    is_trivial = all(x.shape[axis] == 1 for axis in op.reduced_axes)
    return reshape(x, op.result.shape) if is_trivial else None
