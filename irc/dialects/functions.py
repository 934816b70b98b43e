"""The elementwise functions, under the Array API's names where it has them.

In a derivative, `g` is the gradient of the result `r`, and `x` and `y` are the operands.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from irc.dialects.constant import constant_like, uniform_value
from irc.dialects.elementwise import ElementwiseFunction, bitcast
from irc.ir import Value
from irc.ir.types import Array, i1, integer_type

FLOATS, INTEGERS, NUMBERS, BITS, ALL = "f", "iu", "fiu", "iub", "fiub"

Rule = Callable[..., Value]


def _libm(name: str, numpy: Callable[..., Any], *derivative: Rule | None) -> ElementwiseFunction:
    """A float function that C has under the same name."""
    operands = ", ".join(f"{{{position}}}" for position in range(len(derivative)))
    c = f"{name}{{f}}({operands})"
    return ElementwiseFunction(name, len(derivative), FLOATS, numpy, derivative, c, cost=20)


def _defined_as(
    name: str,
    kinds: str,
    numpy: Callable[..., Any],
    expansion: Rule,
    *derivative: Rule | None,
    **options: Any,
) -> ElementwiseFunction:
    return ElementwiseFunction(
        name, len(derivative), kinds, numpy, derivative, expansion=expansion, **options
    )


def _on_i1(expansion: Rule) -> Callable[..., Value | None]:
    return lambda *operands: expansion(*operands) if operands[0].element is i1 else None


def bits_of(x: Value) -> Value:
    """`x` as a signed integer of the same width."""
    return bitcast(x, integer_type(x.element.bits))


def _sign_bit(x: Value) -> int:
    return -(1 << (x.element.bits - 1))


# Arithmetic.

add = ElementwiseFunction(
    "add", 2, ALL, np.add, (lambda g, r, x, y: g, lambda g, r, x, y: g), "{0} + {1}",
    _on_i1(lambda x, y: x | y), is_commutative=True, identity=lambda element: 0,
)  # fmt: skip
subtract = ElementwiseFunction(
    "subtract", 2, NUMBERS, np.subtract, (lambda g, r, x, y: g, lambda g, r, x, y: -g), "{0} - {1}"
)
multiply = ElementwiseFunction(
    "multiply", 2, ALL, np.multiply, (lambda g, r, x, y: g * y, lambda g, r, x, y: g * x),
    "{0} * {1}", _on_i1(lambda x, y: x & y), is_commutative=True, identity=lambda element: 1,
)  # fmt: skip
divide = ElementwiseFunction(
    "divide", 2, FLOATS, np.divide, (lambda g, r, x, y: g / y, lambda g, r, x, y: -(g * r) / y),
    "{0} / {1}", cost=8,
)  # fmt: skip
negative = ElementwiseFunction("negative", 1, NUMBERS, np.negative, (lambda g, r, x: -g,), "-{0}")
fma = ElementwiseFunction(
    "fma", 3, FLOATS, lambda x, y, z: x.astype(np.longdouble) * y + z,
    (lambda g, r, x, y, z: g * y, lambda g, r, x, y, z: g * x, lambda g, r, x, y, z: g),
    "fma_{type}({0}, {1}, {2})", remark="`x * y + z`, rounded once where the CPU can.",
)  # fmt: skip
where: ElementwiseFunction = ElementwiseFunction(
    "where", 3, ALL, np.where,
    (None, lambda g, r, c, x, y: where(c, g, 0), lambda g, r, c, x, y: where(c, 0, g)),
    "WHERE({type}, {0}, {1}, {2})",
)  # fmt: skip
square = _defined_as("square", NUMBERS, np.square, lambda x: x * x, lambda g, r, x: g * (x * 2))
reciprocal = _defined_as(
    "reciprocal", FLOATS, np.reciprocal, lambda x: 1 / x, lambda g, r, x: -(g * r * r), cost=8
)


# Comparisons.


def _comparison(name: str, numpy: Callable[..., Any], symbol: str) -> ElementwiseFunction:
    def by_cases(x: Value, y: Value) -> Value:
        return where(x ^ y, where(y, bool(numpy(0, 1)), x & bool(numpy(1, 0))), bool(numpy(0, 0)))

    return ElementwiseFunction(
        name, 2, ALL, numpy, (None, None), f"{{0}} {symbol} {{1}}", _on_i1(by_cases),
        is_predicate=True, is_commutative=symbol in ("==", "!="),
    )  # fmt: skip


def _predicate(name: str, numpy: Callable[..., Any], expansion: Rule) -> ElementwiseFunction:
    return _defined_as(name, FLOATS, numpy, expansion, None, is_predicate=True)


equal = _comparison("equal", np.equal, "==")
not_equal = _comparison("not_equal", np.not_equal, "!=")
less = _comparison("less", np.less, "<")
less_equal = _comparison("less_equal", np.less_equal, "<=")
greater = _comparison("greater", np.greater, ">")
greater_equal = _comparison("greater_equal", np.greater_equal, ">=")
isnan = _predicate("isnan", np.isnan, lambda x: not_equal(x, x))
isinf = _predicate("isinf", np.isinf, lambda x: equal(abs(x), math.inf))
isfinite = _predicate("isfinite", np.isfinite, lambda x: abs(x) < math.inf)
signbit = _predicate("signbit", np.signbit, lambda x: bits_of(x) < 0)


def _choice(name: str, numpy: Callable[..., Any], beats: Rule) -> ElementwiseFunction:
    """On x86 it is one instruction."""
    return ElementwiseFunction(
        name, 2, "fi", lambda x, y: np.where(numpy(x, y), x, y),
        (lambda g, r, x, y: where(beats(x, y), g, 0), lambda g, r, x, y: where(beats(x, y), 0, g)),
        f"{name}_{{type}}({{0}}, {{1}})",
        remark=f"`x` if it is {name} than `y`, and otherwise `y`, NaN or not.",
    )  # fmt: skip


larger = _choice("larger", np.greater, greater)
smaller = _choice("smaller", np.less, less)


def _extremum(name: str, numpy: Callable[..., Any], beats: Rule, end: int) -> ElementwiseFunction:
    def expansion(x: Value, y: Value) -> Value:
        if x.element.kind in "ub":
            return where(beats(y, x), y, x)
        chosen, known = (larger, smaller)[end](y, x), uniform_value(y)
        if x.element.is_integer or (known is not None and not np.isnan(known)):
            return chosen
        # With all bits set, a float is NaN.
        ones = constant_like(-1, bits_of(chosen).type)
        return bitcast(bits_of(chosen) | where(isnan(y), ones, 0), x.element)

    def share(g: Value, own: Value, other: Value) -> Value:
        return where(beats(own, other), g, where(equal(own, other), g * 0.5, 0))

    return _defined_as(
        name, ALL, numpy, expansion,
        lambda g, r, x, y: share(g, x, y), lambda g, r, x, y: share(g, y, x),
        c=f"{name}_{{type}}({{0}}, {{1}})",
        is_commutative=True, identity=lambda element: element.limits[end], cost=3,
        remark="NaN if either operand is. Equal operands share the gradient.",
    )  # fmt: skip


maximum = _extremum("maximum", np.maximum, greater, 0)
minimum = _extremum("minimum", np.minimum, less, 1)


# Bits.


def _bitwise(name: str, numpy: Callable[..., Any], symbol: str, kinds: str) -> ElementwiseFunction:
    return ElementwiseFunction(
        name, 2, kinds, numpy, (None, None), f"{{0}} {symbol} {{1}}", is_commutative=True,
        identity=lambda element: _all_ones(element.kind, element.bits) if symbol == "&" else 0,
    )  # fmt: skip


def _all_ones(kind: str, bits: int) -> int:
    return -1 if kind == "i" else (1 << bits) - 1


def _invert(x: Value) -> Value:
    return x ^ _all_ones(x.element.kind, x.element.bits)


def _shift(name: str, numpy: Callable[..., Any], symbol: str) -> ElementwiseFunction:
    def expansion(x: Value, count: Value) -> Value | None:
        bits, known = x.element.bits, uniform_value(count)
        if known is not None and 0 <= known < bits:
            return None
        is_narrow = bitcast(count, integer_type(bits, signed=False)) < bits
        fill = shift(x, bits - 1) if symbol == ">>" and x.element.kind == "i" else 0
        return where(is_narrow, shift(x, count & (bits - 1)), fill)

    c = f"{{0}} {symbol} {{1}}"
    shift: ElementwiseFunction
    shift = ElementwiseFunction(name, 2, INTEGERS, numpy, (None, None), c, expansion)
    return shift


bitwise_and = _bitwise("bitwise_and", np.bitwise_and, "&", BITS)
bitwise_or = _bitwise("bitwise_or", np.bitwise_or, "|", BITS)
bitwise_xor = _bitwise("bitwise_xor", np.bitwise_xor, "^", BITS)
bitwise_invert = _defined_as("bitwise_invert", BITS, np.invert, _invert, None)
bitwise_left_shift = _shift("bitwise_left_shift", np.left_shift, "<<")
bitwise_right_shift = _shift("bitwise_right_shift", np.right_shift, ">>")
logical_and = _bitwise("logical_and", np.logical_and, "&", "b")
logical_or = _bitwise("logical_or", np.logical_or, "|", "b")
logical_xor = _bitwise("logical_xor", np.logical_xor, "^", "b")
logical_not = _defined_as("logical_not", "b", np.logical_not, _invert, None)


# Signs and rounding.


def _abs(x: Value) -> Value:
    if x.element.is_float:
        return bitcast(bits_of(x) & ~_sign_bit(x), x.element)
    return where(x < 0, -x, x)


def _sign(x: Value) -> Value:
    one = constant_like(1, x.type)
    return where(x > 0, one, where(x < 0, -one, abs(x)))


def _copysign(x: Value, y: Value) -> Value:
    return bitcast(bits_of(abs(x)) | (bits_of(y) & _sign_bit(y)), x.element)


def _round(x: Value) -> Value:
    # From here on every float is whole, so adding it pushes the fraction out.
    whole = 2.0 ** np.finfo(x.element.dtype).nmant
    return where(abs(x) < whole, copysign((abs(x) + whole) - whole, x), x)


def _floor(x: Value) -> Value:
    nearest = round_(x)
    return where(nearest > x, nearest - 1, nearest)


def _rounding(name: str, numpy: Callable[..., Any], expansion: Rule) -> ElementwiseFunction:
    return _defined_as(name, FLOATS, numpy, expansion, None, c=f"{name}_{{type}}({{0}})", cost=6)


abs_ = _defined_as("abs", NUMBERS, np.abs, _abs, lambda g, r, x: g * sign(x))
sign: ElementwiseFunction = _defined_as("sign", NUMBERS, np.sign, _sign, None, cost=4)
copysign = _defined_as(
    "copysign", FLOATS, np.copysign, _copysign, lambda g, r, x, y: g * sign(x) * sign(r), None
)
round_ = _rounding("round", np.rint, _round)
floor = _rounding("floor", np.floor, _floor)
ceil = _rounding("ceil", np.ceil, lambda x: -floor(-x))
trunc = _rounding("trunc", np.trunc, lambda x: copysign(floor(abs(x)), x))


# Division with a remainder. An integer divided by zero gives zero, and so does its remainder.


def _numpy_truncate_divide(x: Array, y: Array) -> Any:
    return (x - np.fmod(x, y)) // y


def _truncate_divide(x: Value, y: Value) -> Value:
    if x.element.kind == "u":
        return where(equal(y, 0), 0, truncate_divide(x, where(equal(y, 0), 1, y)))
    # The hardware traps on these two, and for both, the product is the answer.
    traps = equal(y, 0) | equal(y, -1)
    return where(traps, x * y, truncate_divide(x, where(traps, 1, y)))


def _fmod(x: Value, y: Value) -> Value | None:
    return None if x.element.is_float else where(equal(y, 0), 0, x - truncate_divide(x, y) * y)


def _has_wrong_sign(rest: Value, y: Value) -> Value:
    return not_equal(rest, 0) & ((rest < 0) ^ (y < 0))


def _remainder(x: Value, y: Value) -> Value:
    rest = fmod(x, y)
    rest = where(_has_wrong_sign(rest, y), rest + y, rest)
    return copysign(rest, y) if x.element.is_float else rest


def _floor_divide(x: Value, y: Value) -> Value:
    rest = fmod(x, y)
    quotient = (x - rest) / y if x.element.is_float else truncate_divide(x, y)
    quotient = where(_has_wrong_sign(rest, y), quotient - 1, quotient)
    if not x.element.is_float:
        return quotient
    whole = where(quotient - floor(quotient) > 0.5, floor(quotient) + 1, floor(quotient))
    return where(equal(y, 0), x / y, where(equal(quotient, 0), copysign(quotient, x / y), whole))


truncate_divide = ElementwiseFunction(
    "truncate_divide", 2, INTEGERS, _numpy_truncate_divide, (None, None), "{0} / {1}",
    _truncate_divide, cost=40, remark="Rounds toward zero, as C does.",
)  # fmt: skip
fmod = ElementwiseFunction(
    "fmod", 2, NUMBERS, np.fmod, (lambda g, r, x, y: g, lambda g, r, x, y: -g * trunc(x / y)),
    "fmod{f}({0}, {1})", _fmod, cost=40,
    remark="It has the sign of `x`, as in C.",
)  # fmt: skip
remainder = _defined_as(
    "remainder", NUMBERS, np.remainder, _remainder,
    lambda g, r, x, y: g, lambda g, r, x, y: -g * (x // y), cost=50,
    remark="It has the sign of `y`, as in Python.",
)  # fmt: skip
floor_divide = _defined_as(
    "floor_divide", NUMBERS, np.floor_divide, _floor_divide, None, None, cost=50,
    remark="Rounds down, as Python does.",
)  # fmt: skip
DIVISIONS = (truncate_divide, fmod, remainder, floor_divide)


# Powers, exponentials and logarithms.


def _numpy_pow(x: Array, y: Array) -> Any:
    if x.dtype.kind != "i":
        return np.power(x, y)
    return np.where((y < 0) & (np.abs(x) != 1), 0, np.power(x, np.where(y < 0, y & 1, y)))


def integer_pow(x: Value, y: Value, bits: int | None = None) -> Value | None:
    """`bits` is how many of the exponent's bits may be set."""
    if x.element.is_float:
        return None
    if (known := uniform_value(y)) is not None:
        bits = max(int(known), 1).bit_length()
    result, base = constant_like(1, x.type), x
    for bit in range(bits or x.element.bits):
        result = where(equal((y >> bit) & 1, 1), result * base, result)
        base = base * base
    return where((y < 0) & not_equal(abs(x), 1), 0, result)


def _numpy_sigmoid(x: Array) -> Any:
    small = np.exp(-np.abs(x.astype(np.float64)))
    return np.where(x < 0, small, 1) / (1 + small)


def _sigmoid(x: Value) -> Value:
    small = exp(-abs(x))
    return where(x < 0, small, 1) / (1 + small)


def _logaddexp(x: Value, y: Value) -> Value:
    return where(equal(x, y), x + math.log(2), maximum(x, y) + log1p(exp(-abs(x - y))))


def _from_math(function: Callable[[float], float]) -> Callable[..., Any]:
    return np.vectorize(function, otypes=[np.float64])


sqrt = ElementwiseFunction(
    "sqrt", 1, FLOATS, np.sqrt, (lambda g, r, x: g * 0.5 / r,), "sqrt_{type}({0})", cost=10
)
rsqrt = _defined_as(
    "rsqrt", FLOATS, lambda x: 1 / np.sqrt(x), lambda x: 1 / sqrt(x),
    lambda g, r, x: g * -0.5 * (r * r * r), cost=18,
)  # fmt: skip
pow_: ElementwiseFunction = ElementwiseFunction(
    "pow", 2, NUMBERS, _numpy_pow,
    (
        lambda g, r, x, y: g * y * pow_(x, where(equal(y, 0), 1, y - 1)),
        lambda g, r, x, y: g * r * log(where(equal(x, 0), 1, x)),
    ),
    "pow{f}({0}, {1})", integer_pow, cost=60,
)  # fmt: skip
sigmoid = _defined_as(
    "sigmoid", FLOATS, _numpy_sigmoid, _sigmoid, lambda g, r, x: g * (r * (1 - r)), cost=30
)
logaddexp = _defined_as(
    "logaddexp", FLOATS, np.logaddexp, _logaddexp,
    lambda g, r, x, y: g * sigmoid(x - y), lambda g, r, x, y: g * sigmoid(y - x), cost=50,
)  # fmt: skip
exp = _libm("exp", np.exp, lambda g, r, x: g * r)
expm1 = _libm("expm1", np.expm1, lambda g, r, x: g * exp(x))
log: ElementwiseFunction = _libm("log", np.log, lambda g, r, x: g / x)
log1p = _libm("log1p", np.log1p, lambda g, r, x: g / (x + 1))
log2 = _libm("log2", np.log2, lambda g, r, x: g * math.log2(math.e) / x)
log10 = _libm("log10", np.log10, lambda g, r, x: g * math.log10(math.e) / x)
cbrt = _libm("cbrt", np.cbrt, lambda g, r, x: g / (r * r * 3))
hypot = _libm("hypot", np.hypot, lambda g, r, x, y: g * (x / r), lambda g, r, x, y: g * (y / r))
erf = _libm("erf", _from_math(math.erf), lambda g, r, x: g * (2 / math.pi**0.5) * exp(-(x * x)))
erfc = _libm("erfc", _from_math(math.erfc), lambda g, r, x: g * (-2 / math.pi**0.5) * exp(-(x * x)))


# Trigonometry.

sin = _libm("sin", np.sin, lambda g, r, x: g * cos(x))
cos: ElementwiseFunction = _libm("cos", np.cos, lambda g, r, x: -g * sin(x))
tan = _libm("tan", np.tan, lambda g, r, x: g * (1 + r * r))
asin = _libm("asin", np.arcsin, lambda g, r, x: g * rsqrt(1 - x * x))
acos = _libm("acos", np.arccos, lambda g, r, x: -g * rsqrt(1 - x * x))
atan = _libm("atan", np.arctan, lambda g, r, x: g / (1 + x * x))
atan2 = _libm(
    "atan2",
    np.arctan2,
    lambda g, r, x, y: g * (y / hypot(x, y)) / hypot(x, y),
    lambda g, r, x, y: -g * (x / hypot(x, y)) / hypot(x, y),
)
sinh = _libm("sinh", np.sinh, lambda g, r, x: g * cosh(x))
cosh: ElementwiseFunction = _libm("cosh", np.cosh, lambda g, r, x: g * sinh(x))
tanh = _libm("tanh", np.tanh, lambda g, r, x: g * (1 - r * r))
asinh = _libm("asinh", np.arcsinh, lambda g, r, x: g / hypot(x, 1))
acosh = _libm("acosh", np.arccosh, lambda g, r, x: g * rsqrt(x - 1) * rsqrt(x + 1))
atanh = _libm("atanh", np.arctanh, lambda g, r, x: g / (1 - x * x))
