"""Powers, roots and remainders. They are exact where the result is a short number."""

from __future__ import annotations

import math

from irc.dialects import functions
from irc.dialects.constant import constant_like, uniform_value
from irc.dialects.functions import copysign, equal, exp, fma, isinf, log, not_equal, round_, where
from irc.ir import Value
from irc.ir.types import f32
from irc.passes.loop.approximations.building import (
    approximates,
    exponent_bias,
    fraction_bits,
    in_f64,
    unless,
)


@approximates(functions.pow_)
def _pow(x: Value, y: Value) -> Value | None:
    if (power := uniform_value(y)) is not None and abs(power) == 0.5:
        root = where(equal(x, -math.inf), math.inf, abs(functions.sqrt(x)))
        return root if power > 0 else 1 / root
    if x.element is not f32:
        return None
    size = in_f64(lambda base, power: exp(log(base) * power), abs(x), y)
    size = where(equal(y, 0) | equal(abs(x), 1), 1, size)
    is_whole, half = equal(round_(y), y), y * 0.5
    signed = where(is_whole & not_equal(round_(half), half), copysign(size, x), size)
    return where((x < 0) & (x > -math.inf) & ~is_whole, math.nan, signed)


@approximates(functions.cbrt)
def _cbrt(x: Value) -> Value:
    guess = copysign(exp(log(abs(x)) * (1 / 3)), x)
    better = fma(x / (guess * guess) - guess, 1 / 3, guess)  # One step of Newton's method.
    return where(functions.isnan(better), guess, better)


@approximates(functions.hypot)
def _hypot(x: Value, y: Value) -> Value:
    bias, one = exponent_bias(x), constant_like(1, x.type)
    size, limit, step = functions.larger(abs(x), abs(y)), 2.0 ** (bias // 3), 2.0 ** (bias * 3 // 4)
    scale = where(size > limit, 1 / step, where(size < 1 / limit, step, one))
    a, b = x * scale, y * scale
    return where(isinf(x) | isinf(y), math.inf, functions.sqrt(fma(a, a, b * b)) / scale)


@approximates(functions.fmod)
def _fmod(x: Value, y: Value) -> Value:
    size, divisor = abs(x), abs(y)
    quotient = functions.floor(size / divisor)
    rest = fma(-quotient, divisor, size)  # It is exact, but the quotient may have rounded up.
    is_plain = (quotient < 2.0 ** fraction_bits(x)) & (divisor < math.inf)
    plain = copysign(where(rest < 0, rest + divisor, rest), x)
    return unless(~is_plain, plain, lambda: functions.fmod(x, y))
