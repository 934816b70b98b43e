"""Functions of each element. Operands broadcast, and meet in one element type."""

from __future__ import annotations

import builtins
from collections.abc import Callable

from irc.dialects import functions
from irc.dialects.elementwise import ELEMENTWISE_FUNCTIONS
from irc.dialects.graph.selection import Clip
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import ArrayLike, as_array, is_number, promote
from irc.frontend.arrays.program import apply
from irc.frontend.tracing.trace import active_trace
from irc.ir import OPS, Value
from irc.ir.types import f64, i1

__all__ = [
    "abs", "acos", "acosh", "add", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_and",
    "bitwise_invert", "bitwise_left_shift", "bitwise_or", "bitwise_right_shift", "bitwise_xor",
    "cbrt", "ceil", "clip", "conj", "copysign", "cos", "cosh", "divide", "equal", "erf", "erfc",
    "exp", "expm1", "floor", "floor_divide", "greater", "greater_equal", "hypot", "imag",
    "isfinite", "isinf", "isnan", "less", "less_equal", "log", "log1p", "log2", "log10",
    "logaddexp", "logical_and", "logical_not", "logical_or", "logical_xor", "maximum", "minimum",
    "multiply", "negative", "nextafter", "not_equal", "positive", "pow", "real", "reciprocal",
    "remainder", "round", "rsqrt", "sign", "signbit", "sin", "sinh", "sqrt", "square", "subtract",
    "tan", "tanh", "trunc", "where",
]  # fmt: skip

_CHEAP_EXPONENTS = (-1, 2, 3, 4)
"""Compiled code does without `pow` for these, if it knows them."""


def _function(name: str, keeps_integers: bool = False) -> Callable[..., Array]:
    kind, kinds = OPS[f"graph.{name}"], ELEMENTWISE_FUNCTIONS[name].kinds

    def function(*operands: ArrayLike) -> Array:
        if kinds == "b":
            return apply(kind, *(as_array(operand, i1) for operand in operands))
        if keeps_integers and not (x := as_array(*operands)).type.element.is_float:
            return x
        return apply(kind, *promote(*operands, kinds=kinds))

    function.__name__ = function.__qualname__ = name
    function.__doc__ = kind.__doc__
    return function


def function_of_record(name: str) -> Callable[..., Array]:
    """`irc.NAME` for an elementwise function that is not listed here, such as a plugin's."""
    if name not in ELEMENTWISE_FUNCTIONS:
        raise AttributeError(name)
    return _function(name)


add, subtract, multiply, divide = map(_function, ("add", "subtract", "multiply", "divide"))
floor_divide, remainder = map(_function, ("floor_divide", "remainder"))
negative, abs, sign, copysign = map(_function, ("negative", "abs", "sign", "copysign"))
square, sqrt, rsqrt, cbrt = map(_function, ("square", "sqrt", "rsqrt", "cbrt"))
reciprocal, hypot, maximum, minimum = map(_function, ("reciprocal", "hypot", "maximum", "minimum"))
floor, ceil, _round, trunc = (_function(n, True) for n in ("floor", "ceil", "round", "trunc"))

exp, expm1, erf, erfc, logaddexp = map(_function, ("exp", "expm1", "erf", "erfc", "logaddexp"))
log, log1p, log2, log10 = map(_function, ("log", "log1p", "log2", "log10"))
sin, cos, tan, sinh, cosh, tanh = map(_function, ("sin", "cos", "tan", "sinh", "cosh", "tanh"))
asin, acos, atan, atan2 = map(_function, ("asin", "acos", "atan", "atan2"))
asinh, acosh, atanh = map(_function, ("asinh", "acosh", "atanh"))

equal, not_equal, less, less_equal = map(_function, ("equal", "not_equal", "less", "less_equal"))
greater, greater_equal = map(_function, ("greater", "greater_equal"))
isnan, isinf, isfinite, signbit = map(_function, ("isnan", "isinf", "isfinite", "signbit"))

logical_and, logical_or = map(_function, ("logical_and", "logical_or"))
logical_xor, logical_not = map(_function, ("logical_xor", "logical_not"))
bitwise_and, bitwise_or, bitwise_xor = map(_function, ("bitwise_and", "bitwise_or", "bitwise_xor"))
bitwise_invert, bitwise_left_shift = map(_function, ("bitwise_invert", "bitwise_left_shift"))
bitwise_right_shift = _function("bitwise_right_shift")


def pow(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    base, exponent = promote(x1, x2, kinds=functions.pow_.kinds)
    if type(x2) in (int, float) and x2 in _CHEAP_EXPONENTS and not active_trace([base]):
        return apply(_power, base, exponent=x2)
    return apply(OPS["graph.pow"], base, exponent)


def _power(base: Value, exponent: float) -> Value:
    return functions.pow_(base, exponent)


def round(x: ArrayLike, /, decimals: int = 0) -> Array:
    """Halves go to the even neighbour."""
    x = as_array(x)
    if not decimals or (decimals > 0 and not x.type.element.is_float):
        return _round(x)
    wide, scale = as_array(x, f64), 10.0 ** builtins.abs(decimals)
    rounded = _round(wide * scale) / scale if decimals > 0 else _round(wide / scale) * scale
    return as_array(rounded, x.type.element)


def positive(x: ArrayLike, /) -> Array:
    return as_array(x)


real = conj = positive


def imag(x: ArrayLike, /) -> Array:
    """Zeros: irc has no complex numbers."""
    return where(False, x, 0)


def where(condition: ArrayLike, x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1` where `condition` is not zero, and `x2` elsewhere."""
    return apply(OPS["graph.where"], as_array(condition, i1), *promote(x1, x2))


def clip(x: ArrayLike, /, min: ArrayLike = None, max: ArrayLike = None) -> Array:
    """`x`, kept between the bounds that are given."""
    x = x if is_number(x) else as_array(x)
    if not is_number(x) and x.type.element.is_integer:
        lowest, highest = x.type.element.limits
        min = builtins.max(min, lowest) if type(min) is int else min
        max = builtins.min(max, highest) if type(max) is int else max
    if min is None:
        return as_array(x) if max is None else minimum(x, max)
    return maximum(x, min) if max is None else apply(Clip, *promote(x, min, max))


def nextafter(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The float next to `x1` in the direction of `x2`."""
    from irc.dialects.stablehlo.floats import next_after

    return apply(next_after, *promote(x1, x2, kinds="f"))
