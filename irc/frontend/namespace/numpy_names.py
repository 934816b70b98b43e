"""The commonest of NumPy's functions that the Array API lacks, or calls otherwise."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import ArrayLike, DTypeLike, as_array, promote
from irc.frontend.arrays.locations import fail
from irc.frontend.namespace import elementwise, statistics
from irc.frontend.namespace.axes import axis_in
from irc.frontend.namespace.creation import arange, asarray, eye
from irc.frontend.namespace.dtypes import finfo
from irc.frontend.namespace.elementwise import clip, isfinite, isnan, where
from irc.frontend.namespace.linalg import matmul, tensordot
from irc.frontend.namespace.manipulation import concat, moveaxis, pad, permute_dims, reshape

__all__ = [
    "absolute", "allclose", "arccos", "arcsin", "arctan", "arctan2", "array", "array_equal",
    "concatenate", "cumprod", "cumsum", "diag", "diagonal", "dot", "hstack", "isclose", "mod",
    "nan_to_num", "outer", "power", "ravel", "swapaxes", "transpose", "vstack",
]  # fmt: skip

concatenate, transpose = concat, permute_dims
absolute, mod, power = elementwise.abs, elementwise.remainder, elementwise.pow
arcsin, arccos = elementwise.asin, elementwise.acos
arctan, arctan2 = elementwise.atan, elementwise.atan2


def array(x: ArrayLike, /, dtype: DTypeLike = None) -> Array:
    return asarray(x, dtype, copy=True)


def ravel(x: ArrayLike, /) -> Array:
    return reshape(x, -1)


def swapaxes(x: ArrayLike, /, axis1: int, axis2: int) -> Array:
    rank = (x := as_array(x)).ndim
    first, second = axis_in(axis1, rank), axis_in(axis2, rank)
    return permute_dims(x, [{first: second, second: first}.get(k, k) for k in range(rank)])


def hstack(arrays: Sequence[ArrayLike], /) -> Array:
    parts = [x if x.ndim else x[None] for x in promote(*arrays)]
    return concat(parts, int(any(x.ndim > 1 for x in parts)))


def vstack(arrays: Sequence[ArrayLike], /) -> Array:
    return concat([x if x.ndim > 1 else reshape(x, (1, -1)) for x in promote(*arrays)])


def dot(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Sums over the last axis of `x1` and the last but one of `x2`. No axis is a batch."""
    left, right = as_array(x1), as_array(x2)
    if not left.ndim or not right.ndim:
        return elementwise.multiply(x1, x2)
    return matmul(left, right) if right.ndim < 3 else tensordot(left, right, (-1, -2))


def outer(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    return ravel(x1)[:, None] * ravel(x2)


def diagonal(x: ArrayLike, /, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    matrices = moveaxis(x, (axis1, axis2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    at = arange(min(matrices.shape[-2:]))
    return matrices[..., at, at]


def diag(x: ArrayLike, /, k: int = 0) -> Array:
    """A matrix's diagonal, or the matrix with a vector on its diagonal."""
    if (x := as_array(x)).ndim not in (1, 2):
        fail(f"irc.diag needs a vector or a matrix, not {x.type}")
    if x.ndim == 2:
        return diagonal(x, k)
    row = pad(x, (max(k, 0), max(-k, 0)))
    return where(eye(row.shape[0], k=k, dtype=bool), row, False)


def cumsum(x: ArrayLike, /, axis: Any = None, dtype: DTypeLike = None) -> Array:
    return statistics.cumulative_sum(ravel(x) if axis is None else x, axis, dtype=dtype)


def cumprod(x: ArrayLike, /, axis: Any = None, dtype: DTypeLike = None) -> Array:
    return statistics.cumulative_prod(ravel(x) if axis is None else x, axis, dtype=dtype)


def nan_to_num(x: ArrayLike, /, *, nan: float = 0.0) -> Array:
    """Infinities become the largest finite numbers."""
    if not (x := as_array(x)).type.element.is_float:
        return as_array(x)
    largest = float(finfo(x).max)
    return where(isnan(x), nan, clip(x, -largest, largest))


def isclose(x1: ArrayLike, x2: ArrayLike, /, rtol: float = 1e-5, atol: float = 1e-8) -> Array:
    a, b = promote(x1, x2, kinds="f")
    return elementwise.equal(a, b) | (isfinite(b) & (abs(a - b) <= atol + rtol * abs(b)))


def allclose(x1: ArrayLike, x2: ArrayLike, /, rtol: float = 1e-5, atol: float = 1e-8) -> Array:
    return isclose(x1, x2, rtol, atol).all()


def array_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    a, b = promote(x1, x2)
    return (a == b).all() if a.shape == b.shape else as_array(False)
