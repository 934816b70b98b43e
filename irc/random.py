"""Random numbers, each a pure function of a key. They are the same bits on every back end."""

from __future__ import annotations

from typing import Any

from irc.dialects.graph import random as ops
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import ArrayLike, DTypeLike, as_array, element_type, is_number
from irc.frontend.arrays.locations import fail
from irc.frontend.arrays.program import apply
from irc.frontend.arrays.signature import plain
from irc.frontend.namespace.axes import as_shape
from irc.frontend.namespace.creation import arange
from irc.frontend.namespace.elementwise import clip, log, where
from irc.frontend.namespace.manipulation import broadcast_to
from irc.frontend.namespace.searching import argsort, take
from irc.frontend.tracing.trace import Tracer
from irc.ir import Op
from irc.ir.types import ScalarType, f32, i32, i64, ui32, ui64

__all__ = [
    "bernoulli", "bits", "categorical", "fold_in", "key", "normal", "permutation", "randint",
    "split", "uniform",
]  # fmt: skip


def key(seed: Any) -> Array:
    """The key for an integer, which may be traced."""
    seed = plain(seed) if not isinstance(seed, Tracer) else seed
    if type(seed) is int:
        return as_array(ops.key_from_seed(seed))
    if not isinstance(seed, Tracer) or not seed.type.element.is_integer or seed.shape:
        fail(f"a seed must be one integer, not {seed!r}")
    wide = as_array(seed, i64)
    return as_array([wide >> 32, wide], ui32)


def split(key: ArrayLike, count: int = 2) -> Array:
    """`count` independent keys, as the rows of a matrix."""
    return apply(ops.RandomSplit, as_array(key), count=plain(count))


def fold_in(key: ArrayLike, data: ArrayLike) -> Array:
    """A new key for each integer in `data`, such as the number of a step."""
    return apply(ops.RandomFoldIn, as_array(key), as_array(data))


def _draw(kind: type[Op], key: ArrayLike, shape: Any, dtype: DTypeLike) -> Array:
    return apply(kind, as_array(key), shape=as_shape(shape), dtype=element_type(dtype))


def _for_each(drawn: Array, bound: ArrayLike, element: ScalarType | None = None) -> Array:
    """A bound with more elements than were drawn would repeat them, so it raises."""
    array = as_array(bound, element)
    return broadcast_to(array, drawn._sizes) if array.ndim else array


def bits(key: ArrayLike, shape: Any = (), dtype: DTypeLike = ui32) -> Array:
    return _draw(ops.RandomBits, key, shape, dtype)


def normal(key: ArrayLike, shape: Any = (), dtype: DTypeLike = f32) -> Array:
    return _draw(ops.RandomNormal, key, shape, dtype)


def uniform(
    key: ArrayLike,
    shape: Any = (),
    dtype: DTypeLike = f32,
    minval: ArrayLike = 0,
    maxval: ArrayLike = 1,
) -> Array:
    """`minval + (maxval - minval) * u`, for `u` spread evenly over [0, 1)."""
    drawn = _draw(ops.RandomUniform, key, shape, dtype)
    low, high = (_for_each(drawn, x, drawn.type.element) for x in (minval, maxval))
    return low + (high - low) * drawn


def bernoulli(key: ArrayLike, p: ArrayLike = 0.5, shape: Any = None) -> Array:
    """True with the probability `p`."""
    chance = as_array(p)
    drawn = uniform(key, chance.shape if shape is None else shape)
    return drawn < _for_each(drawn, chance)


def categorical(key: ArrayLike, logits: ArrayLike, axis: int = -1) -> Array:
    """A position along `axis`, drawn with the probabilities `softmax(logits)`."""
    scores = as_array(logits)
    drawn = uniform(key, scores._sizes, minval=2.0**-126)
    return (scores - log(-log(drawn))).argmax(axis)


def randint(
    key: ArrayLike, shape: Any, minval: ArrayLike, maxval: ArrayLike, dtype: DTypeLike = i32
) -> Array:
    """Those integers in `[minval, maxval)` that `dtype` holds, or `minval` if there are none."""
    drawn, element = bits(key, shape, ui64), element_type(dtype)
    if element.is_float:
        fail(f"randint gives integers, not {element}")
    least, most = element.limits
    low = clip(_for_each(drawn, minval, i64), least, most)
    high = clip(_for_each(drawn, maxval, i64), least, most + 1)
    count = as_array(where(high > low, high - low, 1), ui64)
    return as_array(low + as_array(drawn % count, i64), element)


def permutation(key: ArrayLike, x: ArrayLike) -> Array:
    """The rows of `x`, or the integers below it, shuffled."""
    array = arange(x) if is_number(x) or not as_array(x).shape else as_array(x)
    return take(array, argsort(bits(key, array.shape[0], ui64)))
