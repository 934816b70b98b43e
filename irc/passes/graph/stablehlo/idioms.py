"""Functions that JAX spells out in primitives, in ways that irc has better forms for."""

import math

from irc.dialects import functions
from irc.dialects.constant import uniform_value
from irc.dialects.elementwise import ElementwiseFunction, operands_of
from irc.ir import OPS, Op, Value
from irc.ir.rewriter import Patterns
from irc.ir.types import f32
from irc.passes.graph.common.matching import before_broadcast

IDIOMS = Patterns()


def _is_number(value: Value, number: float) -> bool:
    known = uniform_value(before_broadcast(value))
    return known is not None and bool(known == known.dtype.type(number))


def _beside(value: Value, function: ElementwiseFunction, number: float) -> Value | None:
    """The `x` of `function(x, number)`, in either order."""
    operands = operands_of(value, function)
    pairs = zip(operands, operands[::-1], strict=True)
    return next((x for x, other in pairs if _is_number(other, number)), None)


@IDIOMS.on(OPS["graph.divide"])
def _sigmoid(op: Op) -> Value | None:
    """`1 / (1 + exp(-x))`, whose gradient would be NaN where the exponential overflows."""
    power = _beside(op.operands[1], functions.add, 1) if _is_number(op.operands[0], 1) else None
    for exponent in operands_of(power, functions.exp) if power else ():
        for x in operands_of(exponent, functions.negative):
            return functions.sigmoid(x) if x.type == op.result.type else None
    return None


@IDIOMS.on(OPS["graph.erfc"])
def _gelu(op: Op) -> Value | None:
    """`0.5 * x * erfc(-x / √2)` takes erf, as `nn.gelu` does, which is far cheaper."""
    negated = _beside(op.operands[0], functions.multiply, math.sqrt(0.5))
    if negated is None or negated.element is not f32:
        return None
    products = (each for user in op.result.uses for each in user.results)
    factors = [x for each in products for x in operands_of(each, functions.multiply)]
    for x in operands_of(negated, functions.negative):
        if any(_beside(factor, functions.multiply, 0.5) is x for factor in factors):
            return functions.erf(x * math.sqrt(0.5)) + 1
    return None
