"""Functions that rearrange elements."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from irc.dialects.elementwise import broadcast_shapes
from irc.dialects.graph import shape as ops
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import ArrayLike, as_array, fitted, promote
from irc.frontend.arrays.locations import fail
from irc.frontend.arrays.program import apply
from irc.frontend.arrays.signature import plain
from irc.frontend.namespace.axes import along, as_shape, as_tuple, axes_in, axis_in, known_contents
from irc.ir.types import sizes_may_agree

__all__ = [
    "broadcast_arrays", "broadcast_to", "concat", "expand_dims", "flip", "moveaxis", "pad",
    "permute_dims", "repeat", "reshape", "roll", "split", "squeeze", "stack", "tile", "unstack",
]  # fmt: skip


def reshape(x: ArrayLike, /, shape: Any, *, copy: bool | None = None) -> Array:
    """One size may be -1, and is then worked out."""
    array, sizes = as_array(x), as_shape(shape)
    return array if array.type.sizes == sizes else apply(ops.Reshape, array, shape=sizes)


def broadcast_to(x: ArrayLike, /, shape: Any) -> Array:
    array, sizes = as_array(x), as_shape(shape)
    return array if array.type.sizes == sizes else apply(ops.Broadcast, array, shape=sizes)


def broadcast_arrays(*arrays: ArrayLike) -> list[Array]:
    given = [as_array(array) for array in arrays]
    shape = broadcast_shapes(*(array._sizes for array in given))
    if shape is None:
        fail(f"cannot broadcast {' with '.join(str(array.type) for array in given)}")
    return [broadcast_to(array, shape) for array in given]


def permute_dims(x: ArrayLike, /, axes: Sequence[int] | None = None) -> Array:
    """Axis `i` of the result is axis `axes[i]` of `x`. By default, the axes reverse."""
    array, order = as_array(x), plain(axes)
    is_same = array.type.sizes is not None and order == tuple(range(array.ndim))
    return array if is_same else apply(ops.Transpose, array, permutation=order)


def moveaxis(x: ArrayLike, source: Any, destination: Any, /) -> Array:
    array = as_array(x)
    sources, destinations = axes_in(source, array.ndim), axes_in(destination, array.ndim)
    if len(sources) != len(destinations):
        fail(f"cannot move the axes {source} to {destination}")
    order = [axis for axis in range(array.ndim) if axis not in sources]
    for position, axis in sorted(zip(destinations, sources, strict=True)):
        order.insert(position, axis)
    return permute_dims(array, order)


def expand_dims(x: ArrayLike, /, axis: Any = 0) -> Array:
    array = as_array(x)
    rank, sizes = array.ndim + len(as_tuple(axis)), iter(array._sizes)
    added = axes_in(axis, rank)
    return reshape(array, [1 if each in added else next(sizes) for each in range(rank)])


def squeeze(x: ArrayLike, /, axis: Any = None) -> Array:
    """Drops `axis`, or by default every axis, of size 1."""
    array = as_array(x)
    chosen = set(axes_in(axis, array.ndim))
    dropped = {each for each in chosen if array.shape[each] == 1}
    if axis is not None and chosen != dropped:
        fail(f"cannot squeeze axis {min(chosen - dropped)} of {array.type}, whose size is not 1")
    return reshape(array, [size for each, size in enumerate(array._sizes) if each not in dropped])


def flip(x: ArrayLike, /, axis: Any = None) -> Array:
    return apply(ops.Reverse, as_array(x), axes=None if axis is None else as_tuple(axis))


def concat(arrays: Sequence[ArrayLike], /, axis: int | None = 0) -> Array:
    """With `axis=None`, the arrays are flattened first."""
    if axis is None:
        return concat([reshape(array, -1) for array in arrays])
    return apply(ops.Concat, *promote(*arrays), axis=plain(axis))


def stack(arrays: Sequence[ArrayLike], /, axis: int = 0) -> Array:
    return concat([expand_dims(array, axis) for array in promote(*arrays)], axis)


def unstack(x: ArrayLike, /, axis: int = 0) -> tuple[Array, ...]:
    array = as_array(x)
    position = axis_in(axis, array.ndim)
    if not isinstance(count := array.shape[position], int):
        fail(f"cannot unstack axis {axis} of {array.type}, whose size is unknown")
    return tuple(array[along(position, each)] for each in range(count))


def split(x: ArrayLike, sections: Any, /, axis: int = 0) -> list[Array]:
    """`sections` is a number of equal parts, or the positions at which to cut."""
    array, cuts = as_array(x), plain(sections)
    position = axis_in(axis, array.ndim)
    if isinstance(cuts, int):
        size = array._sizes[position]
        if cuts < 1 or not sizes_may_agree(size % cuts, 0):
            fail(f"cannot split axis {axis} of {array.type} into {cuts} equal parts")
        cuts = [size // cuts * each for each in range(1, cuts)]
    elif not isinstance(cuts, Iterable):
        fail(f"irc.split needs a number of parts or a list of positions, not {sections!r}")
    return [array[along(position, slice(*ends))] for ends in pairwise([None, *cuts, None])]


def roll(x: ArrayLike, /, shift: Any, axis: Any = None) -> Array:
    array = as_array(x)
    if axis is None:
        return reshape(roll(reshape(array, -1), shift, 0), array._sizes)
    axes, shifts = as_tuple(axis), as_shape(shift)
    if len(shifts) not in (1, len(axes)):
        fail(f"cannot roll the axes {axis} by {shift}")
    for each, amount in zip(axes, shifts * len(axes), strict=False):
        position = axis_in(each, array.ndim)
        if (size := array._sizes[position]) != 0:
            cut = size - amount % size
            parts = [array[along(position, part)] for part in (slice(cut, None), slice(cut))]
            array = concat(parts, position)
    return array


def repeat(x: ArrayLike, repeats: ArrayLike, /, axis: int | None = None) -> Array:
    """Repeats each slice along `axis`, or each element of the flattened array."""
    array = reshape(x, -1) if axis is None else as_array(x)
    position = axis_in(axis or 0, array.ndim)
    before, size, after = array.shape[:position], array.shape[position], array.shape[position + 1 :]
    counts = known_contents(repeats, "irc.repeat")
    if (
        counts.dtype.kind not in "iu"
        or counts.shape not in ((), (1,), (size,))
        or np.any(counts < 0)
    ):
        fail(f"repeats must be one count, or one for each of {size} slices, and not negative")
    if counts.size != 1:
        return array[along(position, np.repeat(np.arange(size), counts.astype(np.int64)))]
    spread = broadcast_to(expand_dims(array, position + 1), (*before, size, counts.item(), *after))
    return reshape(spread, (*before, size * counts.item(), *after))


def tile(x: ArrayLike, repetitions: Any, /) -> Array:
    array, counts = as_array(x), as_shape(repetitions)
    rank = max(array.ndim, len(counts))
    counts, sizes = (((1,) * rank + each)[len(each) :] for each in (counts, array._sizes))
    pairs = list(zip(counts, sizes, strict=True))
    spaced = reshape(array, [each for size in sizes for each in (1, size)])
    spread = broadcast_to(spaced, [each for pair in pairs for each in pair])
    return reshape(spread, [count * size for count, size in pairs])


def pad(
    x: ArrayLike, /, pad_width: Any, mode: str = "constant", *, constant_values: ArrayLike = 0
) -> Array:
    """`pad_width` is one amount, one `(before, after)`, or such a pair for each axis. The other
    modes are NumPy's "edge", "reflect", "symmetric" and "wrap"."""
    array = as_array(x)
    try:
        low, high = np.broadcast_to(np.array(plain(pad_width), object), (array.ndim, 2)).T.tolist()
    except ValueError:
        fail(f"cannot pad {array.type} by {pad_width}: give (before, after) for each axis")
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        for axis, amounts in enumerate(zip(low, high, strict=True)):
            if any(amounts):
                size = array.shape[axis]
                if min(amounts) < 0 or not isinstance(size, int) or not size:
                    fail(f"cannot pad axis {axis} of {array.type} by {amounts} with '{mode}'")
                array = array[along(axis, np.pad(np.arange(size), amounts, mode))]  # type: ignore[call-overload]
        return array
    if mode != "constant":
        fail(f"irc.pad has no mode {mode!r}")
    fill = fitted(constant_values, array.type.with_shape(()), "the padding")
    return apply(ops.Pad, array, fill, low=as_shape(low), high=as_shape(high))
