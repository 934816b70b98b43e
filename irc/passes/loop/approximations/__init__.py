"""Float functions as arithmetic, which vectorises where libm's functions do not."""

from irc.dialects import functions
from irc.dialects.elementwise import ElementwiseFunction
from irc.ir import Value
from irc.ir.types import f32
from irc.passes.loop.approximations import algebraic, logarithms, trigonometry  # noqa: F401
from irc.passes.loop.approximations.building import APPROXIMATIONS
from irc.passes.loop.approximations.exponentials import exp_of_nonpositive
from irc.target import Target

__all__ = ["approximate", "exp_of_nonpositive"]

_WITHOUT_FMA = {getattr(functions, x) for x in ("exp", "expm1", "log", "log1p", "tanh", "erf")}
"""In f32, these stay within their bounds if an `fma` rounds twice."""


def approximate(
    function: ElementwiseFunction, operands: list[Value], target: Target
) -> Value | None:
    element = operands[0].element
    if function not in APPROXIMATIONS or not element.is_float:
        return None
    is_accurate = target.has_fma or (element is f32 and function in _WITHOUT_FMA)
    return APPROXIMATIONS[function](*operands) if is_accurate else None
