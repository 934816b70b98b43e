"""What the approximations are made of. Each serves f32 and f64, as scalars and as vectors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import TypeVar

from irc.dialects import loop
from irc.dialects.constant import constant_like
from irc.dialects.elementwise import ElementwiseFunction, astype, bitcast
from irc.dialects.functions import fma, where
from irc.ir import Region, Value, builder
from irc.ir.types import VectorType, f32, f64, integer_type

Approximation = TypeVar("Approximation", bound=Callable[..., Value | None])

APPROXIMATIONS: dict[ElementwiseFunction, Callable[..., Value | None]] = {}


def approximates(function: ElementwiseFunction) -> Callable[[Approximation], Approximation]:
    def register(approximation: Approximation) -> Approximation:
        APPROXIMATIONS[function] = approximation
        return approximation

    return register


def fraction_bits(x: Value) -> int:
    return 23 if x.element is f32 else 52


def exponent_bias(x: Value) -> int:
    return 127 if x.element is f32 else 1023


def rounder(x: Value) -> float:
    """Adding this rounds a small float to an integer, and leaves that in the sum's low bits."""
    return 1.5 * 2.0 ** fraction_bits(x)


def bits_of(x: Value) -> Value:
    return bitcast(x, integer_type(x.element.bits, signed=False))


def flip_sign(x: Value, bits: Value) -> Value:
    """Negates `x` where the highest of the `bits` is set."""
    return bitcast(bits_of(x) ^ (bits & (1 << (x.element.bits - 1))), x.element)


def pieces(number: Fraction, like: Value, count: int) -> list[float]:
    """Floats that add up to `number`, each as large a part of the rest as it can be."""
    piece = float(like.element.dtype.type(float(number)))
    return [piece, *(pieces(number - Fraction(piece), like, count - 1) if count > 1 else ())]


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = constant_like(coefficients[-1], x.type)
    for coefficient in coefficients[-2::-1]:
        total = fma(total, x, coefficient)
    return total


def lanes(x: Value) -> list[Value]:
    return [loop.Extract.emit(x, lane=lane) for lane in range(x.shaped.static_shape[0])]


def in_f64(function: Callable[..., Value], *operands: Value) -> Value:
    """Half of a vector at a time, so that each half still fits in a register."""
    type_ = operands[0].type
    if not isinstance(type_, VectorType) or type_.lanes < 8:
        return astype(function(*(astype(x, f64) for x in operands)), type_.element)
    scalars, half, results = list(map(lanes, operands)), type_.lanes // 2, []
    for start in (0, half):
        wide = (astype(loop.Vector.emit(*each[start : start + half]), f64) for each in scalars)
        results += lanes(astype(function(*wide), type_.element))
    return loop.Vector.emit(*results)


def unless(is_rare: Value, usual: Value, rare: Callable[[], Value]) -> Value:
    """`where(is_rare, rare(), usual)`, which only computes `rare` if some lane needs it."""
    is_needed = loop.Any.emit(is_rare) if isinstance(is_rare.type, VectorType) else is_rare
    mend, keep = Region(), Region()
    with builder.at_end(mend):
        loop.Yield.create(where(is_rare, rare(), usual))
    with builder.at_end(keep):
        loop.Yield.create(usual)
    return loop.If.emit(is_needed, regions=[mend, keep])
