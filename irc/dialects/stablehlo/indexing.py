"""Reading and writing at positions that are only known at run time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from irc.dialects.combining import build_scalar_region
from irc.dialects.constant import constant, uniform_value
from irc.dialects.elementwise import astype, broadcast_shapes
from irc.dialects.functions import equal, maximum, minimum, where
from irc.dialects.graph import indexing
from irc.dialects.graph.precision import index_type
from irc.dialects.graph.shape import (
    Broadcast,
    Iota,
    Slice,
    broadcast_to,
    reshape,
    size_value,
    transpose,
)
from irc.dialects.stablehlo.attributes import Axes, axis_lists, integer_list
from irc.dialects.stablehlo.base import StableHlo, others
from irc.dialects.stablehlo.regions import combiner, promoted
from irc.dialects.stablehlo.shapes import aligned
from irc.ir import Value
from irc.ir.declaration import Body, Operand, Operands
from irc.ir.expr import Size, product
from irc.ir.types import Shape, i32, i64, ui64


class DynamicSlice(StableHlo, name="stablehlo.dynamic_slice"):
    x = Operand()
    offsets = Operands()
    slice_sizes = integer_list()

    def convert(self) -> Value:
        return indexing.DynamicSlice.emit(*self.operands, sizes=self.slice_sizes)


class DynamicUpdateSlice(StableHlo, name="stablehlo.dynamic_update_slice"):
    x = Operand()
    update = Operand()
    offsets = Operands()

    def convert(self) -> Value:
        return indexing.UpdateSlice.emit(*self.operands)


@dataclass
class _Places:
    """What gather and scatter share: a window of `x` for each vector of starts in `indices`. The
    windows are laid out in a tensor of their own, the result or the updates."""

    x: Value
    indices: Value
    window_axes: Axes
    """Of the windows' tensor. Its other axes are those that count the vectors."""
    collapsed_axes: Axes
    batch_axes: Axes
    index_batch_axes: Axes
    started_axes: Axes
    vector_axes: Axes
    """Of `indices`, and at most one."""

    def __post_init__(self) -> None:
        (self.vector_axis,) = self.vector_axes or (0,)
        self.counting_axes = others(self.indices.rank, [self.vector_axis])
        self.grid = tuple(self.indices.shape[axis] for axis in self.counting_axes)
        spanned = others(self.x.rank, self.collapsed_axes, self.batch_axes)
        self.window_axis_of = dict(zip(spanned, self.window_axes, strict=True))

    def start(self, axis: int) -> Value:
        """Where each window starts along an axis of `x`, in a type with room to add to."""
        indices, count = self.indices, len(self.grid)
        element = i32 if indices.element is i32 is index_type(self.x.shape[axis]) else i64
        if axis in self.batch_axes:
            along = self.counting_axes.index(self.index_batch_axes[self.batch_axes.index(axis)])
            return aligned(Iota.emit(shape=(self.grid[along],), dtype=element), [along], count)
        if axis not in self.started_axes:
            return constant(0, element)
        if len(self.started_axes) > 1:
            start, stop = [0] * indices.rank, list(indices.shape)
            start[self.vector_axis] = self.started_axes.index(axis)
            stop[self.vector_axis] = start[self.vector_axis] + 1
            indices = Slice.emit(indices, start=tuple(start), stop=tuple(stop))
        if indices.element is ui64:
            indices = minimum(indices, 2**62)
        return astype(reshape(indices, self.grid), element)

    def spelled_out(self, sizes: Shape, clamps: bool) -> tuple[Value, int, list[Value], list[int]]:
        """For windows of `sizes`: `x`, the first indexed axis, an index tensor for each from there
        on, and the axis of the windows' tensor that each axis of what they pick stands for. Axes
        that are taken whole are not indexed, unless they lie between others."""
        x, window_axis_of = self.x, self.window_axis_of
        whole = [axis for axis in window_axis_of if sizes[axis] == x.shape[axis]]
        partial = others(x.rank, [a for a in whole if clamps or a not in self.started_axes])
        counting = others(len(self.grid) + len(self.window_axes), self.window_axes)
        if not partial:
            everywhere = broadcast_to(constant(0), self.grid)
            return reshape(x, (1, *x.shape)), 0, [everywhere], [*counting, *self.window_axes]
        indexed = range(partial[0], partial[-1] + 1)
        inner = [axis for axis in indexed if axis in window_axis_of]
        picks = []
        for axis in indexed:
            pick = self.start(axis)
            if clamps and axis in self.started_axes and sizes[axis] != 1:
                pick = minimum(
                    maximum(pick, 0), size_value(x.shape[axis] - sizes[axis], pick.element)
                )
            pick = reshape(pick, (*pick.shape, *(1 for _ in inner)))
            if axis in inner:
                offsets = Iota.emit(shape=(sizes[axis],), dtype=pick.element)
                pick = pick + aligned(offsets, [inner.index(axis)], len(inner))
            picks.append(pick)
        wanted = (*self.grid, *(sizes[axis] for axis in inner))
        if broadcast_shapes(*(pick.shape for pick in picks)) != wanted:
            picks[0] = broadcast_to(picks[0], wanted)
        order = [*self.window_axes[: indexed.start], *counting, *self.window_axes[indexed.start :]]
        return x, indexed.start, picks, order


class Gathering(StableHlo):
    """A window that would stick out is moved inside."""

    x = Operand()
    picks = Operand()
    dimension_numbers = axis_lists(
        "gather",
        "offset_dims",
        "collapsed_slice_dims",
        "operand_batching_dims",
        "start_indices_batching_dims",
        "start_index_map",
        "index_vector_dim",
    )
    hints = ("indices_are_sorted",)

    def gather(self, sizes: Shape) -> Value:
        places = _Places(self.x, self.picks, *self.dimension_numbers)
        x, axis, picks, order = places.spelled_out(sizes, clamps=True)
        picked = indexing.Gather.emit(x, *picks, axis=axis, out_of_range="clamp")
        return transpose(picked, [order.index(each) for each in range(len(order))])


class Gather(Gathering, name="stablehlo.gather"):
    slice_sizes = integer_list()

    def convert(self) -> Value:
        return self.gather(self.slice_sizes)


class Scatter(StableHlo, name="stablehlo.scatter"):
    """The operands are tensors, indices, and updates. An element that falls outside is dropped."""

    arguments = Operands()
    scatter_dimension_numbers = axis_lists(
        "scatter",
        "update_window_dims",
        "inserted_window_dims",
        "input_batching_dims",
        "scatter_indices_batching_dims",
        "scatter_dims_to_operand_dims",
        "index_vector_dim",
    )
    body = Body()
    hints = ("indices_are_sorted", "unique_indices")

    def convert(self) -> Sequence[Value]:
        count, body = len(self.results), self.body
        xs, updates = (
            promoted(e, body) for e in (self.operands[:count], self.operands[count + 1 :])
        )
        places = _Places(xs[0], self.operands[count], *self.scatter_dimension_numbers)
        if _has_one_update_a_row(places):
            return self._by_comparison(places, xs, updates)
        sizes: list[Size] = [1] * xs[0].rank
        for axis, own in places.window_axis_of.items():
            sizes[axis] = updates[0].shape[own]
        target, axis, picks, order = places.spelled_out(tuple(sizes), clamps=False)
        replaces = list(body.yielded) == body.arguments[count:]
        written = indexing.Scatter.create(
            target,
            *(reshape(x, target.shape) for x in xs[1:]),
            *(transpose(update, order) for update in updates),
            *picks,
            count=count,
            axis=axis,
            out_of_range="skip",
            **({} if replaces else combiner(body)),
        )
        return [reshape(result, xs[0].shape) for result in written.results]

    def _by_comparison(self, places: _Places, xs: list[Value], updates: list[Value]) -> list[Value]:
        """Elementwise ops, which fuse, as the gradient of a loss at its labels should."""
        (axis,), shape = places.started_axes, xs[0].shape
        column = (*shape[:axis], 1, *shape[axis + 1 :])
        start = reshape(places.start(axis), column)
        positions = aligned(
            Iota.emit(shape=(shape[axis],), dtype=start.element), [axis], len(shape)
        )
        columns = [reshape(update, column) for update in updates]
        news = build_scalar_region(self.body, [*xs, *columns])
        return [where(equal(positions, start), new, x) for new, x in zip(news, xs, strict=True)]


def _has_one_update_a_row(places: _Places) -> bool:
    """Whether that is so, and the rows are one number all over, so must be written anyway."""
    x, rows = places.x, others(places.x.rank, places.started_axes)
    is_uniform = uniform_value(x.op.x if isinstance(x.op, Broadcast) else x) is not None
    is_in_order = list(places.index_batch_axes) == sorted(places.index_batch_axes)
    return (
        is_uniform
        and is_in_order
        and len(places.started_axes) == 1
        and not places.window_axes
        and [axis for axis in rows if axis in places.batch_axes or x.shape[axis] != 1]
        == list(places.batch_axes)
        and product(places.grid) == product(x.shape[axis] for axis in rows)
    )
