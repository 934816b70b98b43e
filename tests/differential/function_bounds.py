"""Elementwise ops on intervals. Rounding is monotonic, so most just map the ends."""

import itertools

import numpy as np

from irc.dialects import functions
from irc.dialects.elementwise import Bitcast
from irc.ir.types import f32
from tests.differential.intervals import (
    either_zero,
    give_or_take,
    has_zeros,
    hull,
    in_f64,
    is_float,
    is_loose,
    is_open,
    opened,
    rounded,
)

ULPS = 4
APPROXIMATE = """exp expm1 log log1p log2 log10 logaddexp sigmoid erf erfc pow cbrt hypot
sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh""".split()  # noqa: SIM905
"""All other functions must be rounded exactly."""


def _samples(low, high):
    """Between two of these, a function is monotonic."""
    if low is high or not is_float(low):
        return [low]
    has_both = np.logical_and(*has_zeros(low, high))
    zeros = np.array([-0.0, 0.0] * bool(has_both.any()), low.dtype)
    return [low, high, *(np.where(has_both, zero, low) for zero in zeros)]


def mapped(evaluate, operands):
    points = itertools.product(*(_samples(*each) for each in operands))
    return hull([np.asarray(evaluate(*point)) for point in points])


def _approximate(function, operands, element):
    (low, high), *others = wide = list(map(in_f64, operands))
    bounds, is_wild = mapped(function.evaluate, wide), False
    if function in (functions.sin, functions.cos) and low is not high:
        # A peak between the ends rises above them by the square of their distance at most.
        rise = np.where(high > low, (high - low) ** 2, 0)
        bounds = bounds[0] - rise, np.where(rise, bounds[1] + rise, bounds[1])
        is_wild = rise > 1
    elif function is functions.tan:
        is_wild = (high - low > 1) | (np.tan(low) > np.tan(high))
    elif function is functions.pow_:
        is_wild = np.signbit(low) & is_loose(*others[0])
    ulps = ULPS * (2 if element.bits == 64 else 1)  # In f64, NumPy may be as far off.
    least_size = float(function is functions.logaddexp)
    return opened(give_or_take(bounds, ulps, element, least_size), is_wild)


def _fma(operands, element):
    """A CPU without the instruction rounds the product."""
    working = f32 if element.is_half else element
    x, y, z = (opened(rounded(each, working)) for each in operands)
    product = give_or_take(in_f64(mapped(np.multiply, [x, y])), 1, working)
    return opened(rounded(mapped(np.add, [product, z]), element), np.isinf(product).any(0))


def _of_floats(op, operands):
    function, element = getattr(op, "function", None), op.result.element
    (low, high), (other_low, other_high) = first, last = operands[0], operands[-1]
    if function is functions.fma:
        return _fma(operands, element)
    if function and function.name in APPROXIMATE:
        return _approximate(function, operands, element)
    bounds, is_wild = mapped(op.evaluate, operands), False
    if function in (functions.fmod, functions.remainder, functions.floor_divide):
        is_wild = is_loose(*first) | is_loose(*last)
    elif function in (functions.equal, functions.not_equal):
        is_wide = (low != high) | (other_low != other_high)
        is_wild = is_wide & (low <= other_high) & (other_low <= high)
    elif function in (functions.maximum, functions.minimum):
        (minus, plus), (other_minus, other_plus) = has_zeros(*first), has_zeros(*last)
        bounds = either_zero(bounds, (minus & other_plus) | (plus & other_minus))
    elif function in (functions.signbit, functions.copysign):  # A NaN has any sign and payload.
        is_wild = np.isnan(other_low)
    elif isinstance(op, Bitcast):
        is_wild = np.isnan(low) | is_loose(*first)
    return opened(bounds, is_wild)


def elementwise(op, operands):
    if op.name == "graph.where":
        condition, *sides = operands
        ends = [np.where(condition[0], a, b) for a, b in zip(*sides, strict=True)]
        return opened(ends, is_open(*condition))
    bounds = _of_floats(op, operands) if is_float(operands[0][0]) else mapped(op.evaluate, operands)
    for low, high in operands:
        bounds = bounds if low is high else opened(bounds, is_open(low, high))
    return bounds
