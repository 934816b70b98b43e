"""Which ops can work on a share of the rows. An axis has rows if its size is a multiple of the
function's one named size."""

from __future__ import annotations

from irc.dialects import functions
from irc.dialects.constant import uniform_value
from irc.dialects.elementwise import AsType, OnTensors, function_of_result
from irc.dialects.graph.contraction import Contract, OverlapAdd, Windows
from irc.dialects.graph.control import Cond, Scan, StopGradient, While, Yield
from irc.dialects.graph.indexing import CheckRange, DynamicSlice, Gather, Scatter, UpdateSlice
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
)
from irc.ir import Op, Value
from irc.ir.expr import Expr, leaves, product, stride
from irc.passes.graph.common.matching import before_broadcast, summand
from irc.passes.graph.shapes.sizes import sizes_of


def row_axis(value: Value) -> int | None:
    axes = (axis for axis, size in enumerate(sizes_of(value.type)) if isinstance(size, Expr))
    return next(axes, None)


def has_rows(value: Value) -> bool:
    return row_axis(value) is not None


def _can_be_cut(value: Value) -> bool:
    """Not so `n` by `n` distances, or `n - 1` differences."""
    match [size for size in sizes_of(value.type) if isinstance(size, Expr)]:
        case []:
            return True
        case [size]:
            return not size.constant and isinstance(stride(size, leaves(size)[0]), int)
    return False


def _mentions_rows(op: Op) -> bool:
    values = (x for each in op.walk() for x in (*each.operands, *each.results))
    return any(map(has_rows, values)) or any(map(_has_open_offset, op.walk()))


def _has_open_offset(op: Op) -> bool:
    offsets = op.start if isinstance(op, Slice) else op.low if isinstance(op, Pad) else ()
    return any(isinstance(each, Expr) for each in offsets)


def partial_sums(op: Op) -> list[Value] | None:
    """The results of `op` that, on a share of the rows, are a share of a sum. None if it needs all
    the rows at once, or has none."""
    if not _mentions_rows(op) or not all(map(_can_be_cut, (*op.operands, *op.results))):
        return None
    if isinstance(op, Scan):
        return _sums_of_scan(op)
    is_sum = isinstance(op, Contract) or (isinstance(op, Reduce) and op.combine == "add")
    if is_sum and not any(map(has_rows, op.results)):
        return op.results if op.result.element.bits > 1 else None
    return [] if _keeps_rows_apart(op) else None


def _keeps_rows_apart(op: Op) -> bool:
    match op:
        case OnTensors() | Cast() | StopGradient() | Broadcast() | Transpose() | Contract():
            return True
        case CheckRange() | Yield():
            return True
        case Iota():
            return op.axis % op.result.rank != row_axis(op.result)
        case Reshape():
            before = [product(x.shape[: row_axis(x)]) for x in (op.x, op.result)]
            return before[0] == before[1]
        case Reduce():
            return row_axis(op.xs[0]) not in op.reduced_axes
        case Gather():
            return row_axis(op.x) not in op.indexed_axes
        case Scatter():
            return row_axis(op.targets[0]) not in (None, *op.indexed_axes)
        case Reverse():
            return row_axis(op.x) not in op.reversed_axes
        case Cumulative() | Sort():
            return row_axis(op.xs[0]) != op.along
        case Slice() | Pad() | Concat() | Windows() | OverlapAdd() | DynamicSlice() | UpdateSlice():
            # Along the rows, any of these would change their number.
            tensors = [x for x in (*op.operands, *op.results) if x.rank]
            axis = row_axis(tensors[0])
            return (
                axis is not None
                and not _has_open_offset(op)
                and all(
                    row_axis(x) == axis and x.shape[axis] == tensors[0].shape[axis] for x in tensors
                )
            )
        case Cond() | While():
            return all(_is_row_by_row(inner) for region in op.regions for inner in region)
    return False


def _is_row_by_row(op: Op) -> bool:
    return not _mentions_rows(op) or partial_sums(op) == []


def _sums_of_scan(scan: Scan) -> list[Value] | None:
    """The gradient of a loop adds up those of its weights, step by step."""
    terms = {at: term for at in range(scan.carry_count) if (term := _term_of(scan, at))}
    if isinstance(scan.step_count, Expr):
        is_apart = len(terms) == scan.carry_count and not any(map(_mentions_rows, scan.body))
        return scan.results[: scan.carry_count] if is_apart else None
    sums = {at: ops for at, term in terms.items() if (ops := _ops_of_partial_sum(term, scan))}
    others = set(scan.body).difference(*sums.values())
    return [scan.results[at] for at in sums] if all(map(_is_row_by_row, others)) else None


def _term_of(scan: Scan, carry: int) -> Value | None:
    """What a carry without rows adds up from 0."""
    is_from_zero = uniform_value(before_broadcast(scan.operands[carry])) == 0
    return (
        summand(scan, carry) if is_from_zero and not has_rows(scan.body.arguments[carry]) else None
    )


def _ops_of_partial_sum(value: Value, scan: Scan) -> list[Op]:
    """The ops in the body that make `value`, if it is a sum over rows that nothing else uses."""
    op = value.op
    if op is None or op.region is not scan.body or len(value.uses) > 1:
        return []
    if partial_sums(op) == [value]:
        return [op]
    is_addition = function_of_result(value) in (functions.add, functions.subtract)
    if not (is_addition or isinstance(op, Transpose | Reshape | Concat | AsType)):
        return []
    parts = [_ops_of_partial_sum(operand, scan) for operand in op.operands]
    return [each for part in parts for each in part] if all(parts) else []
