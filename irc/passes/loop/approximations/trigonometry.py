"""The circular functions, and their inverses."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

from irc.dialects import functions
from irc.dialects.elementwise import ElementwiseFunction
from irc.dialects.functions import copysign, equal, fma, where
from irc.ir import Value
from irc.ir.types import f32
from irc.passes.loop.approximations import coefficients as fit
from irc.passes.loop.approximations.building import (
    approximates,
    bits_of,
    flip_sign,
    pieces,
    polynomial,
    rounder,
    unless,
)


def _odd(x: Value, coefficients: Sequence[float], square: Value | None = None) -> Value:
    square = square or x * x
    return fma(polynomial(square, coefficients) * square, x, x)


def _reduce(size: Value, period: Fraction, phase: float = 0) -> tuple[Value, Value]:
    """For size = (n + phase) period + r with r small: bits that start with n's parity, and r."""
    turns = fma(size, float(1 / period), -phase) if phase else size * float(1 / period)
    shifted = turns + rounder(size)
    n, r = shifted - rounder(size), size
    n = n + phase if phase else n
    for piece in pieces(period, size, 3):
        r = fma(n, -piece, r)
    return bits_of(shifted) << (size.element.bits - 1), r.named("r")


def _periodic(function: ElementwiseFunction) -> Callable[[Callable[[Value], Value]], object]:
    """Far from 0, three floats have too few digits of π, and libm takes over."""

    def with_libm(x: Value, near: Value) -> Value:
        is_far = abs(x) > (2.0**16 if x.element is f32 else 2.0**30)
        return unless(is_far, near, lambda: function(x))

    return lambda near: approximates(function)(lambda x: with_libm(x, near(x)))


@_periodic(functions.sin)
def _sin(x: Value) -> Value:
    parity, r = _reduce(abs(x), fit.PI)
    return flip_sign(_odd(r, fit.SIN[x.element]), parity ^ bits_of(x))


@_periodic(functions.cos)
def _cos(x: Value) -> Value:
    parity, r = _reduce(abs(x), fit.PI, phase=-0.5)
    return flip_sign(_odd(r, fit.SIN[x.element]), parity)


@_periodic(functions.tan)
def _tan(x: Value) -> Value:
    parity, r = _reduce(abs(x), fit.PI / 2)
    tangent = _odd(r, fit.TAN[x.element])
    return flip_sign(where(equal(parity, 0), tangent, -1 / tangent), bits_of(x))


@approximates(functions.atan)
def _atan(x: Value) -> Value:
    size = abs(x)
    angle = _odd(where(size > 1, 1 / size, size), fit.ATAN[x.element])
    return copysign(where(size > 1, math.pi / 2 - angle, angle), x)


@approximates(functions.atan2)
def _atan2(y: Value, x: Value) -> Value:
    rise, run = abs(y), abs(x)
    is_steep = rise > run
    slope = where(is_steep, run, rise) / where(is_steep, rise, run)
    # Two zeros or two infinities have an angle, though no quotient.
    angle = _odd(where(equal(rise, run), functions.sign(run), slope), fit.ATAN[x.element])
    angle = where(is_steep, math.pi / 2 - angle, angle)
    return copysign(where(functions.signbit(x), math.pi - angle, angle), y)


def _arc(x: Value) -> tuple[Value, Value]:
    """Whether `abs(x)` is over one half. If so half of its `acos`, and otherwise its `asin`."""
    size = abs(x)
    is_wide = size > 0.5
    square = where(is_wide, fma(size, -0.5, 0.5), size * size)
    return is_wide, _odd(where(is_wide, functions.sqrt(square), size), fit.ASIN[x.element], square)


@approximates(functions.asin)
def _asin(x: Value) -> Value:
    is_wide, angle = _arc(x)
    return copysign(where(is_wide, fma(angle, -2, math.pi / 2), angle), x)


@approximates(functions.acos)
def _acos(x: Value) -> Value:
    is_wide, angle = _arc(x)
    wide = where(x < 0, fma(angle, -2, math.pi), angle + angle)
    return where(is_wide, wide, math.pi / 2 - copysign(angle, x))
