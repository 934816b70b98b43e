"""Reductions and running totals. `axis` is one axis, several, or None for all."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from irc.dialects.graph import ordering
from irc.dialects.graph import statistics as ops
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import ArrayLike, DTypeLike, as_array, element_type
from irc.frontend.arrays.locations import fail
from irc.frontend.arrays.program import apply
from irc.frontend.arrays.signature import plain
from irc.frontend.namespace.axes import along, as_tuple, axis_in
from irc.frontend.namespace.manipulation import concat
from irc.ir import Op

__all__ = [
    "all", "any", "argmax", "argmin", "count_nonzero", "cumulative_prod", "cumulative_sum", "diff",
    "max", "mean", "min", "prod", "std", "sum", "var",
]  # fmt: skip


def _reduce(
    kind: type[Op], x: ArrayLike, axis: Any, keepdims: bool, dtype: DTypeLike = None, **more: Any
) -> Array:
    axes = None if axis is None else as_tuple(axis)
    element = None if dtype is None else element_type(dtype)
    return apply(kind, as_array(x), axes=axes, keepdims=bool(keepdims), dtype=element, **more)


def sum(
    x: ArrayLike, /, axis: Any = None, *, dtype: DTypeLike = None, keepdims: bool = False
) -> Array:
    """Booleans and narrow integers are added in 32 bits, unless `dtype` says otherwise."""
    return _reduce(ops.Sum, x, axis, keepdims, dtype)


def prod(
    x: ArrayLike, /, axis: Any = None, *, dtype: DTypeLike = None, keepdims: bool = False
) -> Array:
    return _reduce(ops.Prod, x, axis, keepdims, dtype)


def mean(x: ArrayLike, /, axis: Any = None, *, keepdims: bool = False) -> Array:
    return _reduce(ops.Mean, x, axis, keepdims)


def _spread(kind: type[Op]) -> Callable[..., Array]:
    def function(
        x: ArrayLike, /, axis: Any = None, *, correction: float = 0, ddof: float = 0,
        keepdims: bool = False,
    ) -> Array:  # fmt: skip
        """`ddof` is NumPy's name for `correction`."""
        return _reduce(kind, x, axis, keepdims, correction=plain(correction or ddof))

    function.__name__ = function.__qualname__ = kind.name.removeprefix("graph.")
    return function


var, std = _spread(ops.Var), _spread(ops.Std)


def max(x: ArrayLike, /, axis: Any = None, *, keepdims: bool = False) -> Array:
    return _reduce(ops.Max, x, axis, keepdims)


def min(x: ArrayLike, /, axis: Any = None, *, keepdims: bool = False) -> Array:
    return _reduce(ops.Min, x, axis, keepdims)


def argmax(x: ArrayLike, /, axis: Any = None, *, keepdims: bool = False) -> Array:
    """The position of the first NaN, or else of the first largest element."""
    return _reduce(ordering.Argmax, x, axis, keepdims)


def argmin(x: ArrayLike, /, axis: Any = None, *, keepdims: bool = False) -> Array:
    return _reduce(ordering.Argmin, x, axis, keepdims)


def all(x: ArrayLike, /, axis: Any = None, *, keepdims: bool = False) -> Array:
    return _reduce(ops.All, x, axis, keepdims)


def any(x: ArrayLike, /, axis: Any = None, *, keepdims: bool = False) -> Array:
    return _reduce(ops.Any, x, axis, keepdims)


def count_nonzero(x: ArrayLike, /, axis: Any = None, *, keepdims: bool = False) -> Array:
    return sum(as_array(x) != 0, axis, keepdims=keepdims)


def _running(kind: type[Op], x: ArrayLike, axis: Any, dtype: DTypeLike, initial: bool) -> Array:
    array, element = as_array(x), None if dtype is None else element_type(dtype)
    if axis is None and array.ndim != 1:
        fail(f"a running total of {array.type} needs an axis")
    return apply(kind, array, axis=plain(axis), dtype=element, include_initial=bool(initial))


def cumulative_sum(
    x: ArrayLike, /, axis: Any = None, *, dtype: DTypeLike = None, include_initial: bool = False
) -> Array:
    return _running(ops.CumulativeSum, x, axis, dtype, include_initial)


def cumulative_prod(
    x: ArrayLike, /, axis: Any = None, *, dtype: DTypeLike = None, include_initial: bool = False
) -> Array:
    return _running(ops.CumulativeProd, x, axis, dtype, include_initial)


def diff(
    x: ArrayLike,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: ArrayLike = None,
    append: ArrayLike = None,
) -> Array:
    """Each element less the one before it, `n` times over."""
    if n < 0:
        fail(f"cannot take differences {n} times")
    parts = [part for part in (prepend, x, append) if part is not None]
    array = concat(parts, axis) if len(parts) > 1 else as_array(x)
    position = axis_in(axis, array.ndim)
    for _ in range(n):
        later, earlier = (array[along(position, part)] for part in (slice(1, None), slice(-1)))
        array = later != earlier if array.dtype == bool else later - earlier
    return array
