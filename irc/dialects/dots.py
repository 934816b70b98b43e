"""What dot-product instructions compute: `z` plus the products of the parts of two i32 words."""

import numpy as np

from irc.dialects.elementwise import ElementwiseFunction
from irc.ir import Value
from irc.ir.types import Array, ScalarType, VectorType, i8, i16, ui8

DOTS: dict[tuple[ScalarType, ScalarType], ElementwiseFunction] = {}
"""By the types of the parts of `x` and of `y`."""


def _part(word: Value, number: int, element: ScalarType) -> Value:
    raised = word << (32 - element.bits * (number + 1))
    part = raised >> (32 - element.bits)
    return part & (2**element.bits - 1) if element.kind == "u" else part


def _define(name: str, left: ScalarType, right: ScalarType) -> None:
    def numpy(x: Array, y: Array, z: Array) -> Array:
        first, second = (
            np.array(word)[..., None].copy().view(element.dtype).astype(np.int32)
            for word, element in ((x, left), (y, right))
        )
        total: Array = z + (first * second).sum(-1, np.int32)
        return total

    def expansion(x: Value, y: Value, z: Value) -> Value | None:
        if isinstance(x.type, VectorType) and x.type.lanes in (4, 8, 16):
            return None
        for number in range(32 // left.bits):
            z = z + _part(x, number, left) * _part(y, number, right)
        return z

    c = f"{name}_{{type}}({{0}}, {{1}}, {{2}})"
    remark = f"`z` plus the products of the {left} that make up the i32 `x` and the {right} of `y`."
    DOTS[left, right] = ElementwiseFunction(
        name, 3, "i", numpy, (None,) * 3, c, expansion, bits=32, remark=remark
    )


_define("dot_i16", i16, i16)
_define("dot_i8", i8, i8)
_define("dot_ui8", ui8, i8)
