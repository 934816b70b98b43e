"""Transcendental functions of f32 as polynomials, which vectorise where libm's do not.

Each table of coefficients is a minimax fit on the range that its comment gives, lowest power first.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from irc.dialects import functions
from irc.dialects.constant import constant_like
from irc.dialects.elementwise import ElementwiseFunction, astype, bitcast
from irc.dialects.functions import copysign, equal, fma, maximum, minimum, where
from irc.ir import Value
from irc.ir.types import f32, i32

# exp(r) for |r| <= ln(2) / 2
_EXP = (1.0, 0.9999997, 0.49999145, 0.1666764, 0.04189839, 0.008290229)
# (exp2(r) - 1) / r for |r| <= 1 / 2
_EXP2M1 = (0.6931472, 0.24022649, 0.055503573, 0.009618238, 0.0013390735, 0.00015403512)
# (expm1(r) - r) / r² for |r| <= ln(2) / 2
_EXPM1 = (0.49999997, 0.16666543, 0.0416672, 0.00836658, 0.001388251)
# (log1p(f) - f) / f² for 1 + f between √½ and √2
_LOG1P = (
    -0.4999999,
    0.3333395,
    -0.25001755,
    0.19962072,
    -0.16570508,
    0.14917974,
    -0.14307521,
    0.08734841,
)
# log2(erfc(x)) / x for x from 0 to 4
_LOG2_ERFC = (
    -1.627907,
    -0.9184473,
    -0.14828148,
    0.027653161,
    0.0001837521,
    -0.0023488337,
    0.00087756297,
    -0.00015846023,
    1.1943705e-05,
)

# The high part has few bits, so its product with an exponent is exact.
_LN2_HIGH = 355 / 512
_LN2_LOW = math.log(2) - _LN2_HIGH
# Adding this rounds a small float to an integer, and leaves that in the sum's low bits.
_ROUNDER = 1.5 * 2**23
_ONE_BITS, _ROOT_HALF_BITS, _EXPONENT_BITS = 0x3F800000, 0x3F3504F3, 0x7F800000


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = constant_like(coefficients[-1], x.type)
    for coefficient in coefficients[-2::-1]:
        total = fma(total, x, coefficient)
    return total


def _reduce_exponent(x: Value, bias: int = 0) -> tuple[Value, Value]:
    """For exp(x) = 2ⁿ exp(r) with r small: an integer that ends in n + bias, and r."""
    shifted = fma(x, 1 / math.log(2), _ROUNDER + bias)
    n = (shifted - (_ROUNDER + bias)).named("n")
    return bitcast(shifted, i32), fma(n, -_LN2_LOW, fma(n, -_LN2_HIGH, x)).named("r")


def _power_of_two(n: Value) -> Value:
    return bitcast((n << 23) + _ONE_BITS, f32)


def _exp(x: Value) -> Value:
    # In two factors, each with half of the bias, the scale can reach subnormals and infinity.
    n, r = _reduce_exponent(minimum(maximum(x, -104), 89), bias=2 * 127)
    halved = n << 22
    first = halved & _EXPONENT_BITS
    return _polynomial(r, _EXP) * bitcast(first, f32) * bitcast(halved + halved - first, f32)


def exp_of_nonpositive(x: Value) -> Value:
    """The scale is raised so that it stays normal, and the polynomial lowered by as much."""
    n, r = _reduce_exponent(maximum(x, -104), bias=127 + 64)
    return _polynomial(r, [each * 2.0**-64 for each in _EXP]) * bitcast(n << 23, f32)


def _moderate_expm1(x: Value) -> Value:
    n, r = _reduce_exponent(x)
    scale = _power_of_two(n)
    return fma(fma(_polynomial(r, _EXPM1), r * r, r), scale, scale - 1)


def _expm1(x: Value) -> Value:
    return where(x > 20, functions.exp(x), copysign(_moderate_expm1(maximum(x, -20)), x))


def _tanh(x: Value) -> Value:
    size = minimum(abs(x), 10)
    t = _moderate_expm1(size + size)
    return copysign(t / (t + 2), x)


def _log(x: Value) -> Value:
    is_subnormal = x < 2.0**-126
    bits = bitcast(where(is_subnormal, x * 2.0**23, x), i32) - _ROOT_HALF_BITS
    n = astype(bits >> 23, f32)
    n = where(is_subnormal, n - 23, n).named("n")
    f = (bitcast((bits & 0x7FFFFF) + _ROOT_HALF_BITS, f32) - 1).named("f")
    finite = fma(n, _LN2_HIGH, fma(_polynomial(f, _LOG1P), f * f, n * _LN2_LOW) + f)
    special = where(equal(x, 0), -math.inf, where(x < 0, math.nan, x))
    return where((x > 0) & (x < math.inf), finite, special)


def _log1p(x: Value) -> Value:
    rounded = x + 1
    correction = where((rounded > 0) & (rounded < 2.0**25), (x - (rounded - 1)) / rounded, 0)
    return where(equal(x, 0), x, functions.log(rounded) + correction)


def _erf(x: Value) -> Value:
    """As 1 - 2ⁿ (1 + p), in an order that stays exact near 0, where n is 0."""
    size = minimum(abs(x), 4)
    power = _polynomial(size, _LOG2_ERFC) * size
    shifted = power + _ROUNDER
    r = (power - (shifted - _ROUNDER)).named("r")
    scale = _power_of_two(bitcast(shifted, i32))
    return copysign(fma(_polynomial(r, _EXP2M1) * r, scale, scale - 1), x)


APPROXIMATIONS: dict[ElementwiseFunction, Callable[[Value], Value]] = {
    functions.exp: _exp,
    functions.expm1: _expm1,
    functions.tanh: _tanh,
    functions.log: _log,
    functions.log1p: _log1p,
    functions.erf: _erf,
}
