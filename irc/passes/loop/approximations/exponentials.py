"""`exp`, and the functions that are made of it."""

from __future__ import annotations

import math

from irc.dialects import functions
from irc.dialects.elementwise import bitcast
from irc.dialects.functions import copysign, fma, maximum, minimum, where
from irc.ir import Value
from irc.ir.types import f32
from irc.passes.loop.approximations import coefficients as fit
from irc.passes.loop.approximations.building import (
    approximates,
    bits_of,
    exponent_bias,
    fraction_bits,
    polynomial,
    rounder,
)

_DWARFS_ONE = 40
"""Beside the exponential of this, 1 is lost in rounding."""


def _reduce_exponent(x: Value, bias: int = 0) -> tuple[Value, Value]:
    """For exp(x) = 2ⁿ exp(r) with r small: an integer that ends in n + bias, and r."""
    shifted = fma(x, 1 / math.log(2), rounder(x) + bias)
    n = (shifted - (rounder(x) + bias)).named("n")
    return bits_of(shifted), fma(n, -fit.LN2_LOW, fma(n, -fit.LN2_HIGH, x)).named("r")


def _power_of_two(n: Value, like: Value) -> Value:
    return bitcast((n + exponent_bias(like)) << fraction_bits(like), like.element)


@approximates(functions.exp)
def _exp(x: Value, halvings: int = 0) -> Value:
    # In two factors, each with half of the bias, the scale can reach subnormals and infinity.
    (low, high), bias = (-104, 90) if x.element is f32 else (-746, 711), exponent_bias(x)
    n, r = _reduce_exponent(minimum(maximum(x, low), high), 2 * bias - halvings)
    halved = n << (fraction_bits(x) - 1)
    first = halved & ((2 * bias + 1) << fraction_bits(x))
    scales = [bitcast(each, x.element) for each in (first, halved + halved - first)]
    return polynomial(r, fit.EXP[x.element]) * scales[0] * scales[1]


def exp_of_nonpositive(x: Value) -> Value:
    """In f32. The scale is raised so that it stays normal, and the polynomial lowered as much."""
    n, r = _reduce_exponent(maximum(x, -104), bias=127 + 64)
    return polynomial(r, [each * 2.0**-64 for each in fit.EXP[f32]]) * bitcast(n << 23, f32)


def _small_expm1(r: Value) -> Value:
    return fma(polynomial(r, fit.EXPM1[r.element]), r * r, r)


def _moderate_expm1(x: Value) -> Value:
    n, r = _reduce_exponent(x)
    scale = _power_of_two(n, x)
    return fma(_small_expm1(r), scale, scale - 1)


@approximates(functions.expm1)
def _expm1(x: Value) -> Value:
    moderate = copysign(_moderate_expm1(maximum(x, -_DWARFS_ONE)), x)
    return where(x > _DWARFS_ONE, functions.exp(x), moderate)


@approximates(functions.sinh)
def _sinh(x: Value) -> Value:
    size = abs(x)
    t = _moderate_expm1(size)
    return copysign(where(size > _DWARFS_ONE, _exp(size, halvings=1), (t + t / (t + 1)) * 0.5), x)


@approximates(functions.cosh)
def _cosh(x: Value) -> Value:
    half = _exp(abs(x), halvings=1)
    return half + 0.25 / half


@approximates(functions.tanh)
def _tanh(x: Value) -> Value:
    size = minimum(abs(x), _DWARFS_ONE / 2)
    t = _moderate_expm1(size + size)
    return copysign(t / (t + 2), x)


@approximates(functions.erf)
def _erf(x: Value) -> Value:
    if x.element is not f32:
        size = minimum(abs(x), 6)
        return copysign(_moderate_expm1(polynomial(size, fit.LOG_ERFC_F64) * size), x)
    # As 1 - 2ⁿ (1 + p), in an order that stays exact near 0, where n is 0.
    size = minimum(abs(x), 4)
    power = polynomial(size, fit.LOG2_ERFC_F32) * size
    shifted = power + rounder(x)
    r = (power - (shifted - rounder(x))).named("r")
    scale = _power_of_two(bits_of(shifted), x)
    return copysign(fma(polynomial(r, fit.EXP2M1_F32) * r, scale, scale - 1), x)


def _scaled_erfc(x: Value) -> Value:
    """`erfc(x) exp(x²)`, for x that is not negative."""
    if x.element is not f32:
        factor = polynomial((x - 4) / (x + 4), fit.ERFC_F64) / fma(x, 2, 1)
        return where(functions.equal(x, 0), 1, factor)
    # (1 + p) / (2x + 1), with the quotient's roundings made good.
    u, inverse = x / (x + 2), 1 / fma(x, 2, 1)
    p = polynomial(u, fit.ERFC_F32) * u
    rough = fma(p, inverse, inverse)
    return fma(fma(rough, -2 * x, 1 - rough) + p, inverse, rough)


@approximates(functions.erfc)
def _erfc(x: Value) -> Value:
    size = minimum(abs(x), 10.1 if x.element is f32 else 27.3)
    square, factor = size * size, _scaled_erfc(size)
    n, r = _reduce_exponent(-square, bias=64)  # The scale is raised, so that it stays normal.
    r = r + fma(-size, size, square)
    tail = fma(factor, _small_expm1(r), factor) * _power_of_two(n, x) * 2.0**-64
    return where(x < 0, 2 - tail, tail)
