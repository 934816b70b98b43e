"""Gradients of the ops that read and write at run-time positions."""

from collections.abc import Sequence

from irc.dialects.elementwise import astype
from irc.dialects.functions import equal, where
from irc.dialects.graph.control import Scan
from irc.dialects.graph.indexing import DynamicSlice, Gather, Indexing, Scatter, UpdateSlice
from irc.dialects.graph.precision import widened
from irc.dialects.graph.shape import Iota, broadcast_to, full, reshape, zeros_like
from irc.ir import Region, Value, builder
from irc.ir.expr import product
from irc.ir.types import TensorType, i32
from irc.passes.graph.autodiff.reverse import Flow, ReverseWalk, step_across
from irc.passes.graph.autodiff.rules import Gradients, gradient_rule
from irc.passes.graph.common.axes import move_axis
from irc.passes.graph.common.regions import set_yielded


@gradient_rule(DynamicSlice)
def _dynamic_slice(op: DynamicSlice, gradient: Value) -> Gradients:
    return UpdateSlice.emit(zeros_like(op.x), gradient, *op.offsets), *_none_for(op.offsets)


@gradient_rule(UpdateSlice)
def _update_slice(op: UpdateSlice, gradient: Value) -> Gradients:
    return (
        UpdateSlice.emit(gradient, zeros_like(op.update), *op.offsets),
        DynamicSlice.emit(gradient, *op.offsets, sizes=op.update.shape),
        *_none_for(op.offsets),
    )


@gradient_rule(Gather)
def _gather(op: Gather, gradient: Value) -> Gradients:
    return _Places(op).write(zeros_like(op.x), gradient, "add"), *_none_for(op.picks)


@step_across(Scatter)
def _scatter(walk: ReverseWalk, op: Scatter, given: Gradients, inputs: Sequence[Value]) -> Flow:
    if op.combining_region:
        return walk.through(op, lambda: _scatter_by_scan(op), given, inputs)
    places, rule = _Places(op), _SCATTER_RULES[op.combine]
    return [
        pair
        for gradient, x, update, result in zip(
            given, op.targets, op.updates, op.results, strict=True
        )
        if gradient
        for pair in zip((x, update), rule(places, gradient, x, update, result), strict=True)
    ]


def _scatter_by_scan(op: Scatter) -> list[Value]:
    """One index at a time: read, combine, and write back."""
    axis, grid, count = op.indexed_axes.start, op.index_shape, op.count
    steps = product(grid)
    updates = [
        move_axis(reshape(x, (*x.shape[:axis], steps, *x.shape[axis + len(grid) :])), axis, 0)
        for x in op.updates
    ]
    indices = [reshape(broadcast_to(each, grid), [steps]) for each in op.index_tensors]
    slices = [each.shaped.with_shape(each.shape[1:]) for each in updates + indices]
    body = Region([*(target.type for target in op.targets), *slices])
    targets, news = body.arguments[:count], body.arguments[count : 2 * count]
    place = _Places(op, indices=body.arguments[2 * count :])
    with builder.at_end(body):
        combined = op.build_combination([place.read(x) for x in targets], news)
        rows = [broadcast_to(each, news[0].shape) for each in combined]
        set_yielded(body, [place.write(*pair, None) for pair in zip(targets, rows, strict=True)])
    return Scan.create(*op.targets, *updates, *indices, regions=[body], carry_count=count).results


def _none_for(indices: Sequence[Value]) -> list[None]:
    return [None] * len(indices)


class _Places:
    """The places that a gather or scatter picks. That op checks them, so its gradient need not."""

    def __init__(
        self, op: Indexing, axis: int | None = None, indices: Sequence[Value] = ()
    ) -> None:
        self.op = op
        self.indices = indices or op.index_tensors
        self.axis = op.indexed_axes.start if axis is None else axis
        self.policy = "clamp" if op.out_of_range == "error" else op.out_of_range

    def read(self, x: Value) -> Value:
        return Gather.emit(x, *self.indices, axis=self.axis, out_of_range=self.policy)

    def write(self, x: Value, update: Value, combine: str | None) -> Value:
        operands = (x, update, *self.indices)
        return Scatter.emit(*operands, axis=self.axis, combine=combine, out_of_range=self.policy)

    def is_last(self) -> Value:
        """For each index, whether no later one picks the same place. It broadcasts to updates."""
        shape, axes, grid = self.op.operands[0].shape, self.op.indexed_axes, self.op.index_shape
        alone, turn = _Places(self.op, 0), reshape(Iota.emit(shape=(product(grid),)), grid)
        unwritten = full(TensorType(shape[axes.start : axes.stop], i32), -1)
        last = alone.read(alone.write(unwritten, turn, "maximum"))
        return reshape(equal(last, turn), grid + (1,) * (len(shape) - axes.stop))


def _of_sum(places: _Places, g: Value, x: Value, update: Value, result: Value) -> Gradients:
    return g, places.read(g)


def _of_replacement(places: _Places, g: Value, x: Value, update: Value, result: Value) -> Gradients:
    return places.write(g, zeros_like(update), None), where(places.is_last(), places.read(g), 0)


def _of_extremum(places: _Places, g: Value, x: Value, update: Value, result: Value) -> Gradients:
    x_wins, update_wins = equal(x, result), equal(update, places.read(result))
    g = widened(g)
    winners = places.write(astype(x_wins, g.element), astype(update_wins, g.element), "add")
    share = astype(g / winners, x.element)
    return where(x_wins, share, 0), where(update_wins, places.read(share), 0)


def _of_product(places: _Places, g: Value, x: Value, update: Value, result: Value) -> Gradients:
    """An update's gradient is the product of the others. Zeros are counted, never divided by."""
    is_zero = equal(update, 0)
    factor, own_zeros = where(is_zero, 1, update), astype(is_zero, i32)
    zeros = places.read(places.write(full(x.shaped.with_element(i32), 0), own_zeros, "add"))
    others = places.read(places.write(g * x, factor, "multiply")) / factor
    return places.write(g, update, "multiply"), where(equal(zeros, own_zeros), others, 0)


_SCATTER_RULES = {
    None: _of_replacement,
    "add": _of_sum,
    "multiply": _of_product,
    "maximum": _of_extremum,
    "minimum": _of_extremum,
}
