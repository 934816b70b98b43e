"""Intervals of elements: a pair of arrays, with the lowest and the highest right answer.

The two are one array if every element has only one. An *open* element may be anything; for floats
that is written `(-inf, NaN)`. -0.0 counts as less than 0.0.
"""

import numpy as np

from irc.dialects.elementwise import convert
from irc.ir.types import f32


def is_float(x):
    return x.dtype.kind not in "iub"


def in_f64(bounds):
    low = bounds[0].astype(np.float64)
    return low, (low if bounds[0] is bounds[1] else bounds[1].astype(np.float64))


def rounded(bounds, element):
    return [convert(np.asarray(each), element) for each in bounds]


def working_info(element):
    """Of the type that `element` is computed in."""
    return np.finfo((f32 if element.is_half else element).dtype)


def _rank(x):
    """Integers in the order of the floats. It is its own inverse."""
    bits = x.view(f"i{x.itemsize}")
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def is_open(low, high):
    return np.isnan(low) != np.isnan(high) if is_float(low) else low != high


def is_loose(low, high):
    """Where there is more than one right answer."""
    if low is high:
        return np.zeros(low.shape, bool)
    if not is_float(low):
        return low != high
    return (_rank(low) != _rank(high)) & ~(np.isnan(low) & np.isnan(high))


def has_zeros(low, high):
    """Where -0.0 is a right answer, and where 0.0 is."""
    has_zero = (low <= 0) & (high >= 0)
    return has_zero & np.signbit(low), has_zero & ~np.signbit(high)


def admits(bounds, x):
    low, high = bounds
    if not is_float(x):
        return (x == low) | (low != high)
    is_between = (_rank(low) <= _rank(x)) & (_rank(x) <= _rank(high)) & ~np.isnan(low)
    return np.where(np.isnan(x), np.isnan(low), is_between) | is_open(low, high)


def opened(bounds, mask=False):
    """The same bounds in their usual form, and open at `mask`."""
    low, high = map(np.asarray, bounds)
    if np.any(mask := mask | is_open(low, high)):
        ends = np.array((-np.inf, np.nan) if is_float(low) else (0, 1), low.dtype)
        low, high = np.where(mask, ends[0], low), np.where(mask, ends[1], high)
    return (low, high) if is_loose(low, high).any() else (low, low)


def hull(samples):
    if len(samples) == 1:
        return samples[0], samples[0]
    if not is_float(samples[0]):
        return opened((samples[0],) * 2, np.any([x != samples[0] for x in samples], axis=0))
    ranks, nans = np.array(list(map(_rank, samples))), np.isnan(samples)
    ends = (_rank(np.asarray(x)).view(samples[0].dtype) for x in (ranks.min(0), ranks.max(0)))
    return opened(ends, nans.any(0) != nans.all(0))


def either_zero(bounds, mask):
    (low, high), zeros = bounds, np.array([-0.0, 0.0], bounds[0].dtype)
    return np.where(mask & (low == 0), zeros[0], low), np.where(mask & (high == 0), zeros[1], high)


def give_or_take(bounds, ulps, element, least_size=0.0):
    """Bounds in f64, widened and then rounded to `element`. A rounding error keeps the sign, unless
    it is that of terms of `least_size` that cancel."""
    info = working_info(element)

    def moved(x, direction):
        size = np.maximum(np.abs(x), max(least_size, float(info.tiny)))
        y = x + direction * ulps * np.ldexp(float(info.eps), np.frexp(size)[1] - 1)
        return y if least_size else np.where(np.signbit(y) == np.signbit(x), y, np.copysign(0, x))

    return rounded(map(moved, bounds, (-1, 1)), element)
