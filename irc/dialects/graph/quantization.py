"""Between real numbers and the integers that stand for them: `real = (integer - zero) * scale`."""

from __future__ import annotations

import numpy as np

from irc.dialects.composite import Composite
from irc.dialects.elementwise import astype
from irc.dialects.functions import bits_of, larger, smaller
from irc.dialects.graph.precision import widened
from irc.ir import Op, Value
from irc.ir.declaration import (
    INT,
    Attribute,
    Operand,
    Operands,
    OptionalOperand,
    dtype_of_result,
    optional,
)
from irc.ir.types import ScalarType, i32, ui8


def _nearest(x: Value, low: Value | float, high: Value | float) -> Value:
    """The nearest integer from `low` to `high`, in the low bits. Ties go to the even one."""
    # Floats of this size are whole, so the addition rounds, and leaves the integer in the mantissa.
    whole = 1.5 * 2.0 ** np.finfo(x.element.dtype).nmant
    return bits_of(smaller(larger(x, low), high) + whole)


def _check_narrow(op: Op, element: ScalarType) -> None:
    if not element.is_integer or element.bits > 16:
        op.fail(f"gives integers of 8 or 16 bits, not {element}")


class Quantize(Composite, name="graph.quantize"):
    """`round(x / scale) + zero`, saturated to the type of `zero`. NaN gives the lowest integer."""

    x = Operand()
    scale = Operand()
    zero = Operand()

    def expand(self) -> Value:
        _check_narrow(self, element := self.zero.element)
        steps = widened(self.x / self.scale)
        low, high = (limit - astype(self.zero, steps.element) for limit in element.limits)
        nearest = _nearest(steps, low, high)
        return astype(nearest + astype(self.zero, nearest.element), element)


class Dequantize(Composite, name="graph.dequantize"):
    """`(x - zero) * scale`. An op on the result may be done on the integers instead, which spares
    it some rounding."""

    x = Operand()
    scale = Operand()
    zero = OptionalOperand()

    def expand(self) -> Value:
        x, scale, zero = self.x, self.scale, self.zero
        if not (x.element.is_integer and x.element.bits <= 32 and scale.element.is_float):
            self.fail(f"needs integers of up to 32 bits and floats, not {x.type} and {scale.type}")
        if zero and zero.element is not x.element:
            self.fail(f"needs a zero point of {x.element}, not {zero.type}")
        steps, wide = astype(x, i32) - astype(zero, i32) if zero else x, widened(scale)
        return astype(astype(steps, wide.element) * wide, scale.element)


class Rescale(Composite, name="graph.rescale"):
    """From integers to integers: `round(x * factor + y * factor + ... + offset) + zero`, kept from
    `low` to `high`. The operands are pairs, and then the offset if there is one. Each step is one
    IEEE operation, so that every machine gives the same bits."""

    arguments = Operands()
    dtype = dtype_of_result(ui8)
    zero = Attribute(INT, 0)
    low = optional(INT)
    high = optional(INT)

    def expand(self) -> Value:
        _check_narrow(self, self.dtype)
        pairs = list(zip(self.operands[::2], self.operands[1::2], strict=False))
        if not pairs or not all(x.element.is_integer and y.element.is_float for x, y in pairs):
            self.fail("needs pairs of integers and their float factors")
        least, most = self.dtype.limits
        low, high = (
            least if self.low is None else self.low,
            most if self.high is None else self.high,
        )
        if not (least <= low <= high <= most and least <= self.zero <= most):
            self.fail(f"needs a zero point and low <= high that fit {self.dtype}")
        terms = [astype(x, widened(factor).element) * widened(factor) for x, factor in pairs]
        total = sum([*terms[1:], *map(widened, self.operands[2 * len(pairs) :])], terms[0])
        nearest = _nearest(total, low - self.zero, high - self.zero)
        return astype(nearest + self.zero if self.zero else nearest, self.dtype)
