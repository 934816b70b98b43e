"""Gradients of reductions, cumulative ops and sorts."""

from collections.abc import Sequence

from irc.dialects.combining import Combining
from irc.dialects.constant import constant
from irc.dialects.elementwise import astype
from irc.dialects.functions import equal, where
from irc.dialects.graph.control import Scan
from irc.dialects.graph.indexing import Scatter
from irc.dialects.graph.precision import widened
from irc.dialects.graph.reduction import Cumulative, Reduce, Sort, reduce
from irc.dialects.graph.shape import (
    Concat,
    Iota,
    Reverse,
    broadcast_to,
    reshape,
    scalar_tensor,
    transpose,
    zeros_like,
)
from irc.ir import Region, Value, builder
from irc.ir.expr import product
from irc.ir.types import i32
from irc.passes.graph.autodiff.reverse import Flow, ReverseWalk, step_across
from irc.passes.graph.autodiff.rules import Gradients, gradient_rule
from irc.passes.graph.common.axes import move_axis, slice_axis
from irc.passes.graph.common.regions import set_yielded


@step_across(Reduce)
def _reduce(walk: ReverseWalk, op: Reduce, given: Gradients, inputs: Sequence[Value]) -> Flow:
    if op.combine not in ("add", "maximum", "minimum") or given[0] is None:
        return walk.through(op, lambda: _reduce_by_scan(op), given, inputs)
    (x,), axes = op.xs, op.reduced_axes
    kept = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    is_leading = axes == tuple(range(len(axes)))

    def aligned(total: Value) -> Value:
        return total if is_leading else reshape(total, kept)

    if op.combine == "add":
        return [(x, broadcast_to(aligned(given[0]), x.shape))]
    wins = equal(x, aligned(op.result))
    gradient = widened(given[0])
    winners = reduce(astype(wins, gradient.element), "add", axes, op.keepdims)
    return [(x, where(wins, aligned(astype(gradient / winners, x.element)), 0))]


@step_across(Cumulative)
def _cumulative(
    walk: ReverseWalk, op: Cumulative, given: Gradients, inputs: Sequence[Value]
) -> Flow:
    if op.xs[0].shape[op.along] == 0:
        return []
    if op.combine != "add" or given[0] is None:
        return walk.through(op, lambda: _cumulate_by_scan(op), given, inputs)
    gradient = Cumulative.emit(given[0], combine="add", axis=op.axis, reverse=not op.reverse)
    return [(op.xs[0], gradient)]


@gradient_rule(Sort)
def _sort(op: Sort, *gradients: Value | None) -> Gradients:
    """Sorts the positions along with the elements, to learn where each came from."""
    shape, axis, precedes = op.xs[0].shape, op.along, op.precedes.clone({})
    precedes.arguments.insert(len(op.xs), Value(scalar_tensor(i32), precedes))
    precedes.add_argument(scalar_tensor(i32))
    *rows, position = (Iota.emit(shape=shape, axis=each) for each in range(axis + 1))
    origin = Sort.create(*op.xs, position, regions=[precedes], axis=axis).results[-1]
    columns = (Iota.emit(shape=shape, axis=each) for each in range(axis + 1, len(shape)))
    places = (*rows, origin, *columns)
    return [
        g and Scatter.emit(zeros_like(g), g, *places, combine="add", out_of_range="clamp")
        for g in gradients
    ]


def _reduce_by_scan(op: Reduce) -> list[Value]:
    shape, axes = op.xs[0].shape, op.reduced_axes
    others = [axis for axis in range(len(shape)) if axis not in axes]
    count, rest = product(shape[axis] for axis in axes), [shape[axis] for axis in others]
    rows = [reshape(transpose(x, [*axes, *others]), [count, *rest]) for x in op.xs]
    initial = op.initial_values or [constant(op.identity(x.element), x.element) for x in op.xs]
    totals = _fold(op, [broadcast_to(each, rest) for each in initial], rows).results[: len(rows)]
    return [reshape(total, op.results[0].shape) for total in totals]


def _cumulate_by_scan(op: Cumulative) -> list[Value]:
    def in_order(x: Value) -> Value:
        return Reverse.emit(x, axes=(0,)) if op.reverse else x

    rows = [in_order(move_axis(x, op.along, 0)) for x in op.xs]
    heads = [slice_axis(each, 0, 0, 1) for each in rows]
    tails = [slice_axis(each, 0, 1, each.shape[0]) for each in rows]
    stacks = _fold(op, [reshape(head, head.shape[1:]) for head in heads], tails).results
    wholes = map(Concat.emit, heads, stacks[len(rows) :])
    return [move_axis(in_order(whole), 0, op.along) for whole in wholes]


def _fold(op: Combining, initial: Sequence[Value], rows: Sequence[Value]) -> Scan:
    """A scan that combines one row after another. For a cumulative op, it stacks every total."""
    count, body = len(rows), Region([each.type for each in initial] * 2)
    with builder.at_end(body):
        combined = op.build_combination(body.arguments[:count], body.arguments[count:])
        totals = [broadcast_to(each, initial[0].shape) for each in combined]
        set_yielded(body, totals if isinstance(op, Reduce) else totals * 2)
    return Scan.create(*initial, *rows, regions=[body], carry_count=count)
