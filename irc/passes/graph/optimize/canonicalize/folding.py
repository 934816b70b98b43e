"""Constant folding, by the interpreter."""

import math

from irc.dialects.composite import Composite
from irc.dialects.constant import TensorConstant, constant, uniform_value
from irc.dialects.elementwise import OnTensors
from irc.dialects.graph.contraction import Windows
from irc.dialects.graph.indexing import CheckRange
from irc.dialects.graph.primitive import Primitive
from irc.dialects.graph.quantization import Dequantize
from irc.dialects.graph.shape import Broadcast, Iota, broadcast_to
from irc.ir import Op, Value
from irc.ir.expr import leaves
from irc.ir.rewriter import Replacement
from irc.passes.graph.common.constants import evaluated, known_operands
from irc.passes.graph.optimize.canonicalize.patterns import PATTERNS, simplifies

_MOST_READ = 1 << 16
"""Elements in an operand, beyond which compiled code is the better place for the work."""
_MOST_CREATED = 1 << 8
"""Elements that a result may have beyond those that its operands store."""
_MOST_STEPS = 1 << 8
"""Elements that an op with a region may be interpreted on."""


@simplifies(TensorConstant)
def _splat(op: TensorConstant) -> Value | None:
    """A constant that is one number all over becomes that number, broadcast."""
    number = uniform_value(op.result) if op.result.shaped.sizes else None
    return None if number is None else broadcast_to(constant(number), op.dense.type.shape)


@PATTERNS.on(Primitive, OnTensors, Composite, CheckRange)
def _fold(op: Op) -> Replacement:
    # Some ops are smaller than their results, and layers may yet be switched to training.
    if isinstance(op, Broadcast | Iota | Windows | Dequantize) or not op.name.startswith("graph."):
        return None
    stored = known_operands(op)
    if stored is None or (isinstance(op, CheckRange) and leaves(op.low, op.high)):
        return None
    most = _MOST_CREATED + sum(array.size for array in stored)
    if any(_count(x) > _MOST_READ for x in op.operands):
        return None
    if any(_count(x) > most for x in op.results):
        return None
    captures = len(op.inputs()) > len(set(op.operands))
    if op.regions and (captures or _count(op.operands[0]) > _MOST_STEPS):
        return None
    return evaluated(op)


def _count(value: Value) -> int:
    return math.prod(value.shaped.static_shape)
