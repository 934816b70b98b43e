"""`log`, and the functions that are made of it."""

from __future__ import annotations

import math
from fractions import Fraction

import numpy as np

from irc.dialects import functions
from irc.dialects.elementwise import bitcast
from irc.dialects.functions import copysign, equal, fma, log1p, sqrt, where
from irc.ir import Value
from irc.ir.types import f32
from irc.passes.loop.approximations import coefficients as fit
from irc.passes.loop.approximations.building import (
    approximates,
    bits_of,
    exponent_bias,
    fraction_bits,
    pieces,
    polynomial,
)

_HUGE = 2.0**53
"""Beside this 1 is lost in rounding, and its square is still finite."""


def _reduce(x: Value) -> tuple[Value, Value, Value]:
    """For x = 2ⁿ (1 + f) with f small: n, f, and log(1 + f) - f."""
    width, bias, dtype = fraction_bits(x), exponent_bias(x), x.element.dtype
    root_half, one, whole = np.array([0.5**0.5, 1, 2**width], dtype).view(f"u{dtype.itemsize}")
    is_subnormal = x < 2.0 ** (1 - bias)
    bits = bits_of(where(is_subnormal, x * 2.0**width, x)) + int(one - root_half)
    n = bitcast((bits >> width) | int(whole), x.element) - (2.0**width + bias)
    f = (bitcast((bits & ((1 << width) - 1)) + int(root_half), x.element) - 1).named("f")
    if x.element is f32:
        rest = polynomial(f, fit.LOG1P_F32) * (f * f)
    else:
        s = f / (f + 2)
        square = s * s
        rest = s * fma(polynomial(square, fit.ATANH_F64), square, -f)
    return where(is_subnormal, n - width, n).named("n"), f, rest


def _with_limits(x: Value, finite: Value) -> Value:
    special = where(equal(x, 0), -math.inf, where(x < 0, math.nan, x))
    return where((x > 0) & (x < math.inf), finite, special)


@approximates(functions.log)
def _log(x: Value) -> Value:
    n, f, rest = _reduce(x)
    return _with_limits(x, fma(n, fit.LN2_HIGH, fma(n, fit.LN2_LOW, rest) + f))


def _log_to_base(x: Value, of_two: Fraction) -> Value:
    """The small terms come first, so that a power of the base gives a whole number."""
    (n, f, rest), (two, two_low) = _reduce(x), pieces(of_two, x, 2)
    e, e_low = pieces(of_two / fit.LN2, x, 2)
    small = fma(rest, e, fma(f, e_low, n * two_low))
    return _with_limits(x, fma(n, two, fma(f, e, small)))


approximates(functions.log2)(lambda x: _log_to_base(x, Fraction(1)))
approximates(functions.log10)(lambda x: _log_to_base(x, fit.LOG10_2))


@approximates(log1p)
def _log1p(x: Value) -> Value:
    rounded = x + 1
    is_moderate = (rounded > 0) & (rounded < _HUGE)
    correction = where(is_moderate, (x - (rounded - 1)) / rounded, 0)
    return where(equal(x, 0), x, functions.log(rounded) + correction)


def _area(size: Value, above_one: Value) -> Value:
    """`log1p(above_one)`, which would overflow where it tends to `log(2 * size)`."""
    is_huge = size > _HUGE
    logarithm = log1p(where(is_huge, size, above_one))
    return where(is_huge, logarithm + math.log(2), logarithm)


@approximates(functions.asinh)
def _asinh(x: Value) -> Value:
    size, square = abs(x), x * x
    return copysign(_area(size, size + square / (1 + sqrt(1 + square))), x)


@approximates(functions.acosh)
def _acosh(x: Value) -> Value:
    return where(x < 1, math.nan, _area(x, (x - 1) + sqrt(fma(x, x, -1))))


@approximates(functions.atanh)
def _atanh(x: Value) -> Value:
    size = abs(x)
    return copysign(log1p(2 * (size / (1 - size))) * 0.5, x)
