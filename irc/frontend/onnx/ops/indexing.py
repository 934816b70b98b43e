"""Ops that read or write at positions which are data. A negative index counts from the end."""

from __future__ import annotations

from irc.dialects import functions
from irc.dialects.elementwise import astype
from irc.dialects.functions import where
from irc.dialects.graph.indexing import CheckRange
from irc.dialects.graph.precision import widened
from irc.dialects.graph.shape import full, reshape, size_value
from irc.frontend.onnx.folding import concrete
from irc.frontend.onnx.ops.building import along, axis_in, emit, item, move_axis, positions
from irc.frontend.onnx.table import Node, choice, converts
from irc.ir import Value
from irc.ir.expr import Size, bounds
from irc.ir.types import i64

_COMBINERS = {
    "none": None,
    "add": "add",
    "mean": "add",
    "mul": "multiply",
    "max": "maximum",
    "min": "minimum",
}


def _from_front(indices: Value, size: Size) -> Value:
    return where(indices < 0, indices + size_value(size, indices.element), indices)


def _checked(indices: Value, size: Size) -> Value:
    CheckRange.create(indices, low=-size, high=size)
    return _from_front(indices, size)


def _element_indices(x: Value, indices: Value, axis: int) -> list[Value]:
    picks = [positions(size, at, x.rank) for at, size in enumerate(indices.shape)]
    picks[axis_in(x.rank, axis)] = _checked(indices, x.shape[axis])
    return picks


def _tuple_indices(x: Value, indices: Value, batch: int = 0) -> list[Value]:
    last = indices.rank - 1
    picks = [positions(x.shape[axis], axis, last) for axis in range(batch)]
    for at in range(concrete(indices.shape[-1])):
        picks.append(_checked(item(indices, last, at), x.shape[batch + at]))
    return picks


@converts("Gather")
def _gather(x: Value, indices: Value, *, axis: int = 0, node: Node) -> Value:
    axis = axis_in(x.rank, axis)
    if not indices.rank and (known := node.known(indices)) is not None and known.dtype != object:
        index, size = int(known), x.shape[axis]
        if -bounds(size)[1] <= index < bounds(size)[1]:
            return item(x, axis, index + size if index < 0 else index)
    return emit("graph.take", x, indices, axis=axis)


@converts("GatherElements")
def _gather_elements(x: Value, indices: Value, *, axis: int = 0) -> Value:
    return emit("graph.gather", x, *_element_indices(x, indices, axis), out_of_range="clamp")


@converts("GatherND")
def _gather_nd(x: Value, indices: Value, *, batch_dims: int = 0) -> Value:
    return emit("graph.gather", x, *_tuple_indices(x, indices, batch_dims), out_of_range="clamp")


def _scatter(x: Value, updates: Value, picks: list[Value], reduction: str) -> Value:
    def scattered(x: Value, updates: Value) -> Value:
        combine = choice(_COMBINERS, reduction, "reduction")
        return emit("graph.scatter", x, updates, *picks, combine=combine, out_of_range="clamp")

    if reduction != "mean":
        return scattered(x, updates)
    old, new = (widened(each) if x.element.is_float else astype(each, i64) for each in (x, updates))
    total, count = scattered(old, new), scattered(full(old.shaped, 1), full(new.shaped, 1))
    return astype(total / count if x.element.is_float else total // count, x.element)


@converts("ScatterElements", "Scatter")
def _scatter_elements(
    x: Value, indices: Value, updates: Value, *, axis: int = 0, reduction: str = "none"
) -> Value:
    return _scatter(x, updates, _element_indices(x, indices, axis), reduction)


@converts("ScatterND")
def _scatter_nd(x: Value, indices: Value, updates: Value, *, reduction: str = "none") -> Value:
    if indices.shape[-1] != 0:
        return _scatter(x, updates, _tuple_indices(x, indices), reduction)
    first = full(indices.shaped.with_shape(indices.shape[:-1]), 0)
    return reshape(_scatter(reshape(x, (1, *x.shape)), updates, [first], reduction), x.shape)


@converts("TensorScatter")
def _tensor_scatter(
    cache: Value,
    update: Value,
    starts: Value | None = None,
    *,
    axis: int = -2,
    mode: str = "linear",
) -> Value:
    axis = axis_in(cache.rank, axis)
    picks = [positions(size, at, axis + 1) for at, size in enumerate(update.shape[: axis + 1])]
    if starts is not None:
        picks[axis] += along(starts, 0, axis + 1)
    if choice({"linear": False, "circular": True}, mode, "mode"):
        picks[axis] %= size_value(cache.shape[axis], i64)
    return emit("graph.scatter", cache, update, *picks)


@converts("OneHot")
def _one_hot(indices: Value, depth: Size, values: Value, *, axis: int = -1) -> Value:
    depth = int(depth) if isinstance(depth, float) else depth
    column = reshape(_from_front(astype(indices, i64), depth), (*indices.shape, 1))
    is_on = functions.equal(column, positions(depth))
    return move_axis(where(is_on, item(values, 0, 1), item(values, 0, 0)), -1, axis)


@converts("ReverseSequence")
def _reverse_sequence(
    x: Value, lengths: Value, *, batch_axis: int = 1, time_axis: int = 0
) -> Value:
    CheckRange.create(lengths, high=x.shape[time_axis] + 1, what="length")
    time, end = positions(x.shape[time_axis], time_axis, 2), along(lengths, batch_axis, 2)
    end = astype(end, i64)
    picks = {
        time_axis: where(time < end, end - 1 - time, time),
        batch_axis: positions(x.shape[batch_axis], batch_axis, 2),
    }
    return emit("graph.gather", x, picks[0], picks[1], out_of_range="clamp")
