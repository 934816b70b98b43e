"""Algebra on elementwise ops."""

import math

import numpy as np

from irc.dialects import functions
from irc.dialects.constant import constant
from irc.dialects.elementwise import (
    ElementwiseFunction,
    OnTensors,
    TensorAsType,
    TensorBitcast,
    function_of_result,
    operands_of,
)
from irc.dialects.graph.shape import broadcast_to, full
from irc.ir import OPS, Op, Value
from irc.passes.graph.common.constants import scalar_value
from irc.passes.graph.common.matching import (
    before_broadcast,
    has_exact_shapes,
    row_reduction,
    subtracted_maximum,
)
from irc.passes.graph.optimize.canonicalize.patterns import simplifies


def _ops_of(*chosen: ElementwiseFunction) -> list[type[Op]]:
    return [OPS[f"graph.{function.name}"] for function in chosen]


@simplifies(OnTensors)
def _sink_broadcasts(op: OnTensors) -> Value | None:
    """Computes on what was broadcast, and broadcasts the result if that is still needed."""
    sources = tuple(map(before_broadcast, op.operands))
    if sources == op.operands or not has_exact_shapes(op.result, *sources, *op.operands):
        return None
    return broadcast_to(op.rebuild(*sources), op.result.shape)


def _is_number(value: Value, number: float) -> bool:
    """Whether it is that constant. Among floats, the sign of a zero counts."""
    known = scalar_value(value)
    if known is None or known != number:
        return False
    return not value.element.is_float or math.copysign(1, known) == math.copysign(1, number)


_NEUTRAL = {
    functions.add: -0.0,  # -0.0 + 0.0 is 0.0.
    functions.subtract: 0.0,
    functions.multiply: 1.0,
    functions.divide: 1.0,
    functions.pow_: 1.0,
    functions.logical_and: 1.0,
    functions.logical_or: 0.0,
    functions.maximum: -math.inf,
    functions.minimum: math.inf,
}


@simplifies(*_ops_of(*_NEUTRAL))
def _neutral_operand(op: Op) -> Value | None:
    function, (left, right) = function_of_result(op.result), op.operands
    assert function is not None
    if _is_number(right, _NEUTRAL[function]):
        return left
    return right if function.is_commutative and _is_number(left, _NEUTRAL[function]) else None


@simplifies(*_ops_of(functions.negative, functions.logical_not, functions.bitwise_invert))
def _twice_is_nothing(op: Op) -> Value | None:
    inner = op.operands[0].op
    return inner.operands[0] if inner and inner.name == op.name else None


@simplifies(*_ops_of(functions.divide))
def _divide_by_power_of_two(op: Op) -> Value | None:
    x, divisor = op.operands[0], scalar_value(op.operands[1])
    if divisor is None or abs(math.frexp(float(divisor))[0]) != 0.5:
        return None
    with np.errstate(over="ignore"):
        reciprocal = np.array(1 / float(divisor), divisor.dtype)
    return x * constant(reciprocal) if float(reciprocal) * float(divisor) == 1 else None


@simplifies(*_ops_of(functions.divide))
def _divide_by_softmax_total(op: Op) -> Value | None:
    """One division a row. A sum of `exp(x - max(x))` is at least 1, so has a safe reciprocal."""
    x, total = op.operands
    summing = row_reduction(total, "add")
    if not summing or x.type != summing.xs[0].type or x.element.is_half or x.type == total.type:
        return None
    for exponent in operands_of(summing.xs[0], functions.exp):
        largest = subtracted_maximum(exponent)
        if (
            largest
            and largest.xs[0].type == x.type
            and largest.reduced_axes == summing.reduced_axes
        ):
            return x * (1 / total)
    return None


@simplifies(*_ops_of(functions.pow_))
def _small_power(op: Op) -> Value | None:
    x, exponent = op.operands[0], scalar_value(op.operands[1])
    match None if exponent is None else float(exponent):
        case -1 if x.element.is_float:
            return 1 / x
        case 0 if has_exact_shapes(x):
            return full(x.shaped, 1)
        case 2:
            return x * x
        case 3:
            return x * x * x
        case 4:
            square = x * x
            return square * square
    return None


@simplifies(*_ops_of(functions.where))
def _known_choice(op: Op) -> Value | None:
    condition, if_true, if_false = op.operands
    known = scalar_value(condition)
    if (known is None and if_true is not if_false) or not has_exact_shapes(op.result):
        return None
    return broadcast_to(if_true if known else if_false, op.result.shape)


@simplifies(TensorAsType, TensorBitcast)
def _same_element(op: Op) -> Value | None:
    return op.operands[0] if op.operands[0].element is op.result.element else None
