"""Ops that make tensors, or move their elements to places that are known beforehand."""

from __future__ import annotations

import math
from itertools import accumulate, pairwise

import numpy as np

from irc.dialects import functions
from irc.dialects.constant import constant
from irc.dialects.elementwise import astype, broadcast_shapes
from irc.dialects.graph.shape import Pad, broadcast_to, reshape, size_value, transpose
from irc.dialects.graph.windowing import pad_or_crop
from irc.frontend.onnx.folding import Undetermined, concrete
from irc.frontend.onnx.messages import element_type
from irc.frontend.onnx.ops.building import (
    axes_in,
    axis_in,
    concat,
    emit,
    part,
    positions,
    scalar,
    with_item,
)
from irc.frontend.onnx.table import Floats, Ints, Node, Sizes, choice, converts
from irc.ir import Error, Value
from irc.ir.expr import Expr, Size, bounds, leaves, maximum, minimum, product, substitute, variable
from irc.ir.types import Array, f32, format_shape, i64, sizes_may_agree

_ENDLESS = 2**31 - 1
"""From here on, a slice's bound stands for the end of any axis."""


@converts("Constant")
def _constant(
    *,
    value: Array | None = None,
    value_float: float | None = None,
    value_floats: Floats | None = None,
    value_int: int | None = None,
    value_ints: Ints | None = None,
) -> Value:
    arrays = [np.array(x, np.float32) for x in (value_float, value_floats) if x is not None]
    arrays += [np.array(x, np.int64) for x in (value_int, value_ints) if x is not None]
    (array,) = arrays if value is None else [value]
    return constant(array)


@converts("ConstantOfShape")
def _constant_of_shape(shape: Sizes, *, value: Array | None = None) -> Value:
    return broadcast_to(constant(0.0 if value is None else value.reshape(())), shape)


@converts("Shape")
def _shape(x: Value, *, start: int = 0, end: int | None = None, node: Node) -> Value:
    sizes = x.shape[start:end]
    is_symbolic = any(isinstance(size, Expr) for size in sizes)
    return node.folder.tensor(np.array(sizes, object if is_symbolic else np.int64), i64)


@converts("Size")
def _size(x: Value) -> Value:
    return size_value(x.shaped.count, i64)


@converts("Range")
def _range(start: Size, limit: Size, delta: Size, *, stash_type: int = 1, node: Node) -> Value:
    element = node.inputs[0].element
    if element.is_float:
        count: Size = math.ceil((concrete(limit) - concrete(start)) / concrete(delta))
    else:
        count = (limit - start + delta + (1 if concrete(delta) < 0 else -1)) // delta
    wide = f32 if element.is_half else element
    steps = positions(maximum(count, 0), element=wide)
    steps = steps if delta == 1 else steps * size_value(delta, wide)
    return astype(steps if start == 0 else steps + size_value(start, wide), element)


@converts("EyeLike")
def _eye_like(x: Value, *, dtype: int = 0, k: int = 0) -> Value:
    rows, columns = x.shape
    is_on = functions.equal(positions(rows, 0, 2) + k, positions(columns))
    return astype(is_on, element_type(dtype) if dtype else x.element)


@converts("Trilu")
def _trilu(x: Value, k: Value | int = 0, *, upper: int = 1) -> Value:
    above = positions(x.shape[-1]) - positions(x.shape[-2], 0, 2)
    return functions.where(above >= scalar(k, i64) if upper else above <= scalar(k, i64), x, 0)


@converts("Reshape")
def _reshape(x: Value, shape: Sizes, *, allowzero: int = 0) -> Value:
    sizes = [x.shape[at] if size == 0 and not allowzero else size for at, size in enumerate(shape)]
    if sizes.count(-1) == 1 and (others := -product(sizes)) != 0:
        sizes[sizes.index(-1)] = x.shaped.count // others
    return reshape(x, sizes)


@converts("Flatten")
def _flatten(x: Value, *, axis: int = 1) -> Value:
    axis = axis if axis == x.rank else axis_in(x.rank, axis)
    return reshape(x, (product(x.shape[:axis]), product(x.shape[axis:])))


@converts("Squeeze")
def _squeeze(x: Value, axes: Ints | None = None) -> Value:
    if axes is None:
        return reshape(x, [size for size in x.shape if concrete(size) != 1])
    gone = axes_in(x.rank, axes)
    if not all(sizes_may_agree(x.shape[axis], 1) for axis in gone):
        raise Error(f"the axes {list(axes)} of {x.type} must have the size 1")
    return reshape(x, [size for axis, size in enumerate(x.shape) if axis not in gone])


@converts("Unsqueeze")
def _unsqueeze(x: Value, axes: Ints) -> Value:
    sizes = list(x.shape)
    for axis in sorted(axes_in(x.rank + len(axes), axes)):
        sizes.insert(axis, 1)
    return reshape(x, sizes)


@converts("Transpose")
def _transpose(x: Value, *, perm: Ints | None = None) -> Value:
    return transpose(x, range(x.rank)[::-1] if perm is None else perm)


@converts("Expand")
def _expand(x: Value, shape: Sizes, *, node: Node) -> Value:
    node.folder.check_broadcast(x.shape, shape)
    if (common := broadcast_shapes(x.shape, shape)) is None:
        raise Error(f"cannot broadcast {x.type} with {format_shape(shape)}")
    return broadcast_to(x, common)


@converts("Tile")
def _tile(x: Value, repeats: Sizes) -> Value:
    pairs = list(zip(repeats, x.shape, strict=True))
    spaced = reshape(x, [each for size in x.shape for each in (1, size)])
    tiled = broadcast_to(spaced, [each for pair in pairs for each in pair])
    return reshape(tiled, list(map(product, pairs)))


@converts("Concat")
def _concat(*parts: Value, axis: int) -> Value:
    return concat(parts, axis)


@converts("Split")
def split(
    x: Value,
    split: Sizes | None = None,
    *,
    axis: int = 0,
    num_outputs: int = 0,
    node: Node,
) -> list[Value]:
    axis, count = axis_in(x.rank, axis), num_outputs or node.output_count
    whole = x.shape[axis]
    if split is None:
        each = (whole + count - 1) // count
        ends = [*(minimum(each * at, whole) for at in range(count)), whole]
    else:
        ends = list(accumulate(split, initial=0))
        if concrete(ends[-1] - whole):
            raise Error(f"parts of {format_shape(split)} do not make up axis {axis} of {x.type}")
    return [part(x, axis, start, stop) for start, stop in pairwise(ends)]


def _least(size: Size) -> float:
    """If no axis is empty. Where one is, the slice that relied on this is refused at the call."""
    return bounds(substitute(size, {name: variable(name) + 1 for name in leaves(size)}))[0]


def _position(index: Size, whole: Size, node: Node) -> Size:
    """A slice's bound, counted from the front and moved into the axis."""
    if isinstance(index, int) and isinstance(whole, Expr) and abs(index) >= _ENDLESS:
        return whole if index > 0 else 0
    if _least(-index) > 0:
        return index + whole if _least(index + whole) >= 0 else maximum(index + whole, 0)
    if _least(index) < 0:
        raise Undetermined.because(f"the sign of {index}")
    if frozenset((index, whole)) in node.folder.fitting:
        return index if isinstance(index, Expr) else whole
    return index if _least(whole - index) >= 0 else minimum(index, whole)


def _span(start: Size, end: Size, whole: Size, node: Node) -> tuple[Size, Size]:
    """Only a slice of one element, such as `x[:1]`, counts on an open axis not being empty."""
    start, end = _position(start, whole, node), _position(end, whole, node)
    if isinstance(whole, Expr) and end - start != 1:
        inside = minimum(maximum(start, 0), whole) if start in (1, whole - 1) else start
        return inside, inside + maximum(end - start, 0)
    return start, end if _least(end - start) >= 0 else maximum(start, end)


@converts("Slice")
def _slice(
    x: Value,
    starts: Sizes,
    ends: Sizes,
    axes: Ints | None = None,
    steps: Ints | None = None,
    *,
    node: Node,
) -> Value:
    chosen = axes_in(x.rank, range(len(starts)) if axes is None else axes)
    for axis, start, end, step in zip(
        chosen, starts, ends, steps or [1] * len(starts), strict=True
    ):
        whole = x.shape[axis]
        if step < 0:
            # Position i is position -1 - i of the reversed axis. The start stops at the first.
            x, step = emit("graph.reverse", x, axes=(axis,)), -step
            start, end = -1 - start, -1 - end
            start = minimum(start, maximum(whole - 1, 0)) if _least(start) > 0 else start
        x = part(x, axis, *_span(start, end, whole, node), step)
    return x


@converts("Pad")
def _pad(
    x: Value,
    pads: Sizes,
    value: Value | float = 0,
    axes: Ints | None = None,
    *,
    mode: str = "constant",
) -> Value:
    chosen = axes_in(x.rank, axes)
    amounts = list(zip(pads[: len(chosen)], pads[len(chosen) :], strict=True))
    crops = [(minimum(before, 0), minimum(after, 0)) for before, after in amounts]
    added = {a: (maximum(b, 0), maximum(e, 0)) for a, (b, e) in zip(chosen, amounts, strict=True)}
    if mode == "constant":
        low, high = zip(*(added.get(axis, (0, 0)) for axis in range(x.rank)), strict=True)
        padded = Pad.emit(x, scalar(value, x.element), low=low, high=high)
        return pad_or_crop(padded, chosen, crops, 0)
    x = pad_or_crop(x, chosen, crops, 0)
    source = choice({"edge": _edge, "wrap": _wrapped, "reflect": _reflected}, mode, "mode")
    for axis, (before, after) in added.items():
        if (before, after) != (0, 0):
            at = positions(before + x.shape[axis] + after) - size_value(before, i64)
            at = source(at, size_value(x.shape[axis], i64))
            x = emit("graph.gather", x, at, axis=axis, out_of_range="clamp")
    return x


def _edge(at: Value, count: Value) -> Value:
    return at  # The gather clamps it.


def _wrapped(at: Value, count: Value) -> Value:
    return at % count


def _reflected(at: Value, count: Value) -> Value:
    last = count - 1
    return last - abs(at % (last * 2) - last)


@converts("DepthToSpace")
def _depth_to_space(x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    n, channels, height, width = x.shape
    depth, block = channels // blocksize**2, (blocksize, blocksize)
    orders = {"DCR": (0, 3, 4, 1, 5, 2), "CRD": (0, 1, 4, 2, 5, 3)}
    parts = with_item(x.shape, 1, *((*block, depth) if mode == "DCR" else (depth, *block)))
    moved = transpose(reshape(x, parts), choice(orders, mode, "mode"))
    return reshape(moved, (n, depth, height * blocksize, width * blocksize))


@converts("SpaceToDepth")
def _space_to_depth(x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    n, channels, height, width = x.shape
    rows, columns = height // blocksize, width // blocksize
    order = choice({"DCR": (0, 3, 5, 1, 2, 4), "CRD": (0, 1, 3, 5, 2, 4)}, mode, "mode")
    moved = transpose(reshape(x, (n, channels, rows, blocksize, columns, blocksize)), order)
    return reshape(moved, (n, channels * blocksize**2, rows, columns))
