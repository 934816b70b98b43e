"""Functions that make arrays."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from irc.dialects.graph.shape import Cast, Iota
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import (
    ArrayLike,
    DTypeLike,
    as_array,
    element_type,
    is_number,
    meeting_element,
)
from irc.frontend.arrays.locations import fail
from irc.frontend.arrays.operators import Tensor
from irc.frontend.arrays.program import apply
from irc.frontend.arrays.signature import plain
from irc.frontend.namespace.axes import as_shape
from irc.frontend.namespace.dtypes import check_device
from irc.frontend.namespace.elementwise import where
from irc.frontend.namespace.manipulation import broadcast_arrays, broadcast_to, reshape
from irc.frontend.tracing.trace import joining
from irc.ir.conditions import may_be_nonnegative
from irc.ir.expr import Size, maximum
from irc.ir.types import ScalarType, f32, f64, i1, i32, i64

__all__ = [
    "arange", "asarray", "empty", "empty_like", "eye", "from_dlpack", "full", "full_like",
    "linspace", "meshgrid", "ones", "ones_like", "tril", "triu", "zeros", "zeros_like",
]  # fmt: skip


def asarray(
    obj: ArrayLike, /, dtype: DTypeLike = None, *, device: Any = None, copy: bool | None = None
) -> Array:
    """NumPy arrays keep their type, Python's floats become f32, and its integers i32 if they fit.
    Anything but an irc array is copied, so that later writes to it change nothing."""
    check_device(device)
    array = as_array(obj, None if dtype is None else element_type(dtype))
    if copy is False and array is not obj:
        fail(f"cannot make a {array.type} of this {type(obj).__name__} without a copy")
    return apply(Cast, array, to=array.type) if copy and array is obj else array


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Array:
    is_known = isinstance(x, Tensor | np.ndarray)  # DLPack has no words for some of NumPy's arrays.
    return asarray(x if is_known else np.from_dlpack(x), device=device, copy=copy)


def full(
    shape: Any, fill_value: ArrayLike, dtype: DTypeLike = None, *, device: Any = None
) -> Array:
    return broadcast_to(asarray(fill_value, dtype, device=device), shape)


def zeros(shape: Any, dtype: DTypeLike = None, *, device: Any = None) -> Array:
    return full(shape, 0.0, dtype, device=device)


def ones(shape: Any, dtype: DTypeLike = None, *, device: Any = None) -> Array:
    return full(shape, 1.0, dtype, device=device)


def full_like(
    x: ArrayLike, /, fill_value: ArrayLike, dtype: DTypeLike = None, *, device: Any = None
) -> Array:
    model = x if isinstance(x, Tensor) else as_array(x)
    fill = asarray(fill_value, model.dtype if dtype is None else dtype, device=device)
    if model.type.sizes is None:
        return where(as_array(model, i1) | True, fill, fill)
    with joining([model]):
        return broadcast_to(fill, model._sizes)


def zeros_like(x: ArrayLike, /, dtype: DTypeLike = None, *, device: Any = None) -> Array:
    return full_like(x, 0, dtype, device=device)


def ones_like(x: ArrayLike, /, dtype: DTypeLike = None, *, device: Any = None) -> Array:
    return full_like(x, 1, dtype, device=device)


empty, empty_like = zeros, zeros_like


def iota(shape: tuple[Size, ...], element: ScalarType = i32) -> Array:
    """Each element's position along the first axis."""
    return apply(Iota, shape=as_shape(shape), dtype=element)


def arange(
    start: Any, /, stop: Any = None, step: Any = 1, dtype: DTypeLike = None, *, device: Any = None
) -> Array:
    check_device(device)
    start, stop, step = plain((0, start, step) if stop is None else (start, stop, step))
    if step == 0 or not all(map(is_number, (start, stop, step))):
        fail(f"arange needs numbers, and a step that is not 0, not {(start, stop, step)}")
    element = meeting_element([start, stop, step])
    if element.is_float:
        if not math.isfinite((stop - start) / step):
            fail(f"arange cannot count from {start} to {stop} in steps of {step}")
        count: Size = max(math.ceil((stop - start) / step), 0)
    else:
        count = maximum(-((start - stop) // step), 0)
        room = (2**31 - 1 - sign * end for end in (start, stop) for sign in (1, -1))
        element = i32 if may_be_nonnegative(*room) else i64
    numbers = iota((count,), f64 if element.is_float else element)
    numbers = numbers if step == 1 else numbers * step
    return asarray(numbers if start == 0 else numbers + start, element if dtype is None else dtype)


def linspace(
    start: ArrayLike,
    stop: ArrayLike,
    /,
    num: int = 50,
    *,
    dtype: DTypeLike = None,
    device: Any = None,
    endpoint: bool = True,
) -> Array:
    """Where the ends are arrays, the numbers run along a new first axis."""
    first, last = broadcast_arrays(as_array(start, f64), as_array(stop, f64))
    positions = iota((num, *[1] * first.ndim), f64)
    numbers = first + positions * ((last - first) / max(num - endpoint, 1))
    if endpoint and num > 1:
        numbers = where(positions == num - 1, last, numbers)
    return asarray(numbers, f32 if dtype is None else dtype, device=device)


def _diagonal_numbers(rows: Size, columns: Size) -> Array:
    """0 on the main diagonal, and counting up above it."""
    return iota((columns,)) - iota((rows, 1))


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    k: int = 0,
    dtype: DTypeLike = None,
    *,
    device: Any = None,
) -> Array:
    is_on = _diagonal_numbers(n_rows, n_rows if n_cols is None else n_cols) == k
    return asarray(is_on, f32 if dtype is None else dtype, device=device)


def _triangle(x: ArrayLike, k: int, side: int) -> Array:
    array = as_array(x)
    if array.ndim < 2:
        fail(f"a triangle needs a matrix or a stack of them, not {array.type}")
    return where((_diagonal_numbers(*array._sizes[-2:]) - k) * side >= 0, array, False)


def tril(x: ArrayLike, /, k: int = 0) -> Array:
    return _triangle(x, k, -1)


def triu(x: ArrayLike, /, k: int = 0) -> Array:
    return _triangle(x, k, 1)


def meshgrid(*arrays: ArrayLike, indexing: str = "xy") -> list[Array]:
    if indexing not in ("xy", "ij"):
        fail(f"indexing must be 'xy' or 'ij', not {indexing!r}")
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    shapes = ([-1 if each == axis else 1 for each in range(len(arrays))] for axis in axes)
    return broadcast_arrays(*map(reshape, arrays, shapes))
