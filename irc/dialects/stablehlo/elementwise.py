"""The elementwise ops. Their operands all have one shape, so broadcasting never acts."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import ClassVar

from irc.dialects import functions
from irc.dialects.elementwise import ELEMENTWISE_FUNCTIONS, astype, bitcast
from irc.dialects.functions import equal, where
from irc.dialects.graph.reduction import reduce
from irc.dialects.graph.shape import Iota, reshape, zeros_like
from irc.dialects.stablehlo import floats
from irc.dialects.stablehlo.attributes import choice, enumerator
from irc.dialects.stablehlo.base import Pretty, StableHlo
from irc.ir import Error, Value
from irc.ir.attributes import TypedNumber
from irc.ir.declaration import COUNT, POSITIVE, Attribute, Operand
from irc.ir.printer import Printer
from irc.ir.syntax import OpSyntax
from irc.ir.types import ScalarType, Type, compatible, i1, i32, integer_type, ui64


def _unsigned(element: ScalarType) -> ScalarType:
    return element if element is i1 else integer_type(element.bits, signed=False)


def _as_integers(function: Callable[..., Value], signed: bool) -> Callable[..., Value]:
    """`function` of the operands' bits, whichever way their type reads them."""

    def apply(*xs: Value) -> Value:
        if not xs[0].element.is_integer:
            raise Error(f"this takes integers, not {xs[0].element}")
        element = integer_type(xs[0].element.bits, signed)
        return bitcast(function(*(bitcast(x, element) for x in xs)), xs[0].element)

    return apply


# The specification leaves an integer's division by zero open. These give what XLA does.


def _divide(x: Value, y: Value) -> Value:
    return x / y if x.element.is_float else where(equal(y, 0), ~y, functions.truncate_divide(x, y))


def _remainder(x: Value, y: Value) -> Value:
    rest = functions.fmod(x, y)
    return rest if x.element.is_float else where(equal(y, 0), x, rest)


def _count_ones(x: Value) -> Value:
    """Adds neighbouring fields of 1, 2, 4, ... bits."""
    for width in (2**power for power in range(x.element.bits.bit_length() - 1)):
        mask = (2**x.element.bits - 1) // (2**width + 1)
        x = (x & mask) + ((x >> width) & mask)
    return x


def _count_leading_zeros(x: Value) -> Value:
    for power in range(x.element.bits.bit_length() - 1):
        x = x | (x >> 2**power)
    return _count_ones(~x)


def _multiply_high(x: Value, y: Value) -> Value:
    bits = x.element.bits
    if bits < 64:
        wide = integer_type(2 * bits, x.element.kind == "i")
        return astype((astype(x, wide) * astype(y, wide)) >> bits, x.element)
    low = 2**32 - 1
    carry = bitcast(bitcast((x & low) * (y & low), ui64) >> 32, x.element)
    middle = (x >> 32) * (y & low) + carry
    return (x >> 32) * (y >> 32) + (middle >> 32) + (((x & low) * (y >> 32) + (middle & low)) >> 32)


def _same_names(dialect: str, names: str) -> dict[str, Callable[..., Value]]:
    return {f"{dialect}.{name}": ELEMENTWISE_FUNCTIONS[name] for name in names.split()}


_UNARY: dict[str, Callable[..., Value]] = {
    **_same_names("stablehlo", "abs cbrt ceil floor log rsqrt sqrt tan tanh"),
    **_same_names("chlo", "acos acosh asin asinh atan atanh cosh erf erfc sinh square tan"),
    "stablehlo.cosine": functions.cos,
    "stablehlo.count_leading_zeros": _as_integers(_count_leading_zeros, signed=False),
    "stablehlo.exponential": functions.exp,
    "stablehlo.exponential_minus_one": functions.expm1,
    "stablehlo.imag": zeros_like,
    "stablehlo.is_finite": functions.isfinite,
    "stablehlo.log_plus_one": functions.log1p,
    "stablehlo.logistic": functions.sigmoid,
    "stablehlo.negate": functions.negative,
    "stablehlo.not": functions.bitwise_invert,
    "stablehlo.popcnt": _as_integers(_count_ones, signed=False),
    "stablehlo.real": lambda x: x,
    "stablehlo.round_nearest_afz": floats.round_away,
    "stablehlo.round_nearest_even": functions.round_,
    "stablehlo.sign": lambda x: where(equal(x, 0), x, functions.sign(x)),
    "stablehlo.sine": functions.sin,
    "chlo.erf_inv": floats.erf_inv,
    "chlo.is_inf": functions.isinf,
    "chlo.is_neg_inf": lambda x: equal(x, -math.inf),
    "chlo.is_pos_inf": lambda x: equal(x, math.inf),
}
_BINARY: dict[str, Callable[..., Value]] = {
    **_same_names("stablehlo", "add atan2 maximum minimum multiply subtract"),
    "stablehlo.and": functions.bitwise_and,
    "stablehlo.divide": _divide,
    "stablehlo.or": functions.bitwise_or,
    "stablehlo.power": functions.pow_,
    "stablehlo.remainder": _remainder,
    "stablehlo.shift_left": functions.bitwise_left_shift,
    "stablehlo.shift_right_arithmetic": _as_integers(functions.bitwise_right_shift, signed=True),
    "stablehlo.shift_right_logical": _as_integers(functions.bitwise_right_shift, signed=False),
    "stablehlo.xor": functions.bitwise_xor,
    "chlo.mulhi": _multiply_high,
    "chlo.next_after": floats.next_after,
}


class _Unary(StableHlo):
    x = Operand()
    hints = ("result_accuracy",)
    function: ClassVar[Callable[..., Value]]

    def convert(self) -> Value:
        return type(self).function(*self.operands)

    def print(self, printer: Printer) -> None:
        is_uniform = len({value.type for value in (*self.operands, *self.results)}) == 1
        if is_uniform and len(self.results) == 1 and self.name.startswith("stablehlo."):
            return printer.short_form(self)
        printer.generic_form(self)


class _Binary(_Unary):
    y = Operand()

    def verify(self) -> None:
        if not compatible(self.x.type, self.y.type):
            self.fail(f"needs operands of one type, not {self.x.type} and {self.y.type}")


for _base, _table in ((_Unary, _UNARY), (_Binary, _BINARY)):
    for _name, _function in _table.items():
        type(_name, (_base,), {"function": _function}, name=_name)

_COMPARISONS = {
    "EQ": equal,
    "NE": functions.not_equal,
    "LT": functions.less,
    "LE": functions.less_equal,
    "GT": functions.greater,
    "GE": functions.greater_equal,
}


class Compare(_Binary, name="stablehlo.compare"):
    comparison_direction = choice("comparison_direction", _COMPARISONS)
    compare_type = choice(
        "comparison_type", ("NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"), "NOTYPE"
    )

    @classmethod
    def read(cls, syntax: OpSyntax, pretty: Pretty) -> None:
        kinds = {"comparison_direction": "comparison_direction", "compare_type": "comparison_type"}
        for (name, kind), word in zip(kinds.items(), pretty.words, strict=False):
            syntax.attributes[name] = enumerator(kind, word)

    def convert(self) -> Value:
        is_total = self.compare_type == "TOTALORDER"
        keys = map(floats.total_order, self.operands) if is_total else self.operands
        return _COMPARISONS[self.comparison_direction](*keys)


class Select(StableHlo, name="stablehlo.select"):
    condition = Operand()
    if_true = Operand()
    if_false = Operand()

    @staticmethod
    def listed_results(types: list[Type]) -> list[Type]:
        return types[-1:]

    def convert(self) -> Value:
        return where(*self.operands)


class Clamp(StableHlo, name="stablehlo.clamp"):
    low = Operand()
    x = Operand()
    high = Operand()

    def convert(self) -> Value:
        return functions.minimum(functions.maximum(self.x, self.low), self.high)


class Convert(_Unary, name="stablehlo.convert"):
    def convert(self) -> Value:
        return astype(self.x, self.result.element)


class BitcastConvert(StableHlo, name="stablehlo.bitcast_convert"):
    """The narrower type has one more axis, for the pieces of an element, lowest first."""

    x = Operand()

    def convert(self) -> Value:
        source, target = self.x.element, self.result.element
        if source.bits == target.bits:
            return bitcast(self.x, target)
        narrow, wide = sorted((source, target), key=lambda element: element.bits)
        shifts = Iota.emit(shape=(wide.bits // narrow.bits,), dtype=_unsigned(wide)) * narrow.bits
        bits = bitcast(self.x, _unsigned(source))
        if source is narrow:
            whole = reduce(astype(bits, shifts.element) << shifts, "bitwise_or", [-1])
            return bitcast(whole, target)
        pieces = (reshape(bits, (*bits.shape, 1)) >> shifts) & (2**narrow.bits - 1)
        return bitcast(astype(pieces, _unsigned(target)), target)


class ReducePrecision(StableHlo, name="stablehlo.reduce_precision"):
    x = Operand()
    exponent_bits = Attribute(POSITIVE)
    mantissa_bits = Attribute(COUNT)

    @classmethod
    def read(cls, syntax: OpSyntax, pretty: Pretty) -> None:
        if match := re.fullmatch(r"e(\d{1,9})m(\d{1,9})", pretty.settings.get("format", "")):
            syntax.attributes["exponent_bits"] = TypedNumber(int(match[1]), i32)
            syntax.attributes["mantissa_bits"] = TypedNumber(int(match[2]), i32)

    def convert(self) -> Value:
        return floats.reduce_precision(self.x, self.exponent_bits, self.mantissa_bits)
