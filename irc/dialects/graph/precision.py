"""The element types in which composite ops do their work."""

from irc.dialects.elementwise import astype
from irc.ir import Value
from irc.ir.conditions import may_be_nonnegative
from irc.ir.expr import Size
from irc.ir.types import ScalarType, f32, i32, i64


def widened(x: Value) -> Value:
    """`x` in f32 if it has 16-bit floats, so that only the final result is rounded to them."""
    return astype(x, f32) if x.element.is_half else x


def index_type(count: Size) -> ScalarType:
    """The narrowest usual type that holds `count` and every position before it."""
    return i32 if may_be_nonnegative(int(i32.limits[1]) - count) else i64
