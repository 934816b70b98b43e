"""Functions of floats that the graph dialect lacks, mostly in terms of their bits."""

import math
from collections.abc import Sequence

from irc.dialects import functions
from irc.dialects.constant import constant
from irc.dialects.elementwise import astype, bitcast
from irc.dialects.functions import bits_of, copysign, equal, isnan, where
from irc.dialects.graph.precision import widened
from irc.ir import Value
from irc.ir.types import f64

# Least-squares fits of erf_inv(x) / x, to 1.3e-7, where w = -log(1 - x²).
_IN_W_LESS_2 = (
    1.37721508, 0.249768338, -0.0019671075, -0.00169281413, 0.000214623159, 8.04645977e-06,
    -4.33969451e-06, 1.90726878e-07,
)  # fmt: skip
_IN_ROOT_OF_W_LESS_4 = (
    3.83978397, 1.00949305, 0.00125615578, -0.000866678922, 0.000333914807, -0.00012511307,
    3.9041743e-05, -2.29872292e-05, 2.81035269e-05, -1.50468339e-05, 8.88625856e-07,
    1.54511879e-06, -3.43826868e-07,
)  # fmt: skip


def total_order(x: Value) -> Value:
    """Integers that compare as IEEE 754's totalOrder does: -NaN, -inf, -0.0, 0.0, inf, NaN."""
    if not x.element.is_float:
        return x
    bits = bits_of(x)
    return where(bits < 0, bits ^ bits.element.limits[1], bits)


def round_away(x: Value) -> Value:
    whole = functions.trunc(x)
    return where(abs(x - whole) >= 0.5, whole + copysign(1, x), whole)


def next_after(x: Value, goal: Value) -> Value:
    bits = bits_of(x)
    neighbour = bitcast(where(equal(goal > x, x > 0), bits + 1, bits - 1), x.element)
    smallest = bitcast(constant(1, bits.element), x.element)
    moved = where(equal(x, 0), copysign(smallest, goal), neighbour)
    return where(isnan(x), x, where(isnan(goal) | equal(x, goal), goal, moved))


def reduce_precision(x: Value, exponent_bits: int, mantissa_bits: int) -> Value:
    """Rounds to even, then overflows to infinity, or underflows to zero with no subnormals."""
    import ml_dtypes

    own, bits = ml_dtypes.finfo(x.element.dtype), bits_of(abs(x))  # type: ignore[no-untyped-call]
    if (dropped := own.nmant - mantissa_bits) > 0:
        bits = (bits + ((bits >> dropped) & 1) + (2 ** (dropped - 1) - 1)) & -(2**dropped)
    size = bitcast(bits, x.element)
    if exponent_bits < own.nexp:
        exponent, reach = (bits >> own.nmant) - (own.maxexp - 1), 2 ** (exponent_bits - 1) - 1
        size = where(exponent > reach, math.inf, where(exponent <= -reach, 0, size))
    return where(isnan(x), x, copysign(size, x))


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = constant(coefficients[-1], x.element)
    for coefficient in coefficients[-2::-1]:
        total = functions.fma(total, x, coefficient)
    return total


def erf_inv(narrow: Value) -> Value:
    x = widened(narrow)
    w = -functions.log((1 - x) * (1 + x))
    tail = _polynomial(functions.sqrt(functions.maximum(w, 1)) - 4, _IN_ROOT_OF_W_LESS_4)
    y = where(w < 4, _polynomial(w - 2, _IN_W_LESS_2), tail) * x
    if x.element is f64:
        # One step of Halley's method. Near 1, only erfc has the digits.
        near_one = functions.sign(x) * (1 - abs(x) - functions.erfc(abs(y)))
        excess = where(abs(x) < 0.5, functions.erf(y) - x, near_one)
        step = excess * functions.exp(y * y) * (math.sqrt(math.pi) / 2)
        y = y - step / (1 + y * step)
    return astype(where(equal(abs(x), 1), copysign(math.inf, x), y), narrow.element)
