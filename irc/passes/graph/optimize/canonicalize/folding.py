"""Constant folding, by the interpreter."""

import math

import numpy as np

from irc.dialects.composite import Composite
from irc.dialects.constant import TensorConstant, constant, uniform_value
from irc.dialects.elementwise import OnTensors
from irc.dialects.graph.contraction import Windows
from irc.dialects.graph.indexing import CheckRange
from irc.dialects.graph.primitive import Primitive
from irc.dialects.graph.quantization import Dequantize
from irc.dialects.graph.shape import Broadcast, Iota, broadcast_to
from irc.interpreter import Interpreter
from irc.ir import Error, Op, Value
from irc.ir.attributes import DenseElements
from irc.ir.expr import leaves
from irc.ir.rewriter import Replacement
from irc.ir.types import Array
from irc.passes.graph.optimize.canonicalize.patterns import PATTERNS, before_broadcast, simplifies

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


def _stored(value: Value) -> Array | None:
    op = before_broadcast(value).op
    is_known = isinstance(op, TensorConstant) and isinstance(op.value, DenseElements)
    return op.dense.array if isinstance(op, TensorConstant) and is_known else None


@PATTERNS.on(Primitive, OnTensors, Composite, CheckRange)
def _fold(op: Op) -> Replacement:
    # Some ops are smaller than their results, and layers may yet be switched to training.
    if isinstance(op, Broadcast | Iota | Windows | Dequantize) or not op.name.startswith("graph."):
        return None
    stored = []
    for operand in op.operands:
        if (array := _stored(operand)) is None:
            return None
        stored.append(array)
    if not all(value.shaped.is_static for value in (*op.operands, *op.results)):
        return None
    if isinstance(op, CheckRange) and leaves(op.low, op.high):
        return None
    most = _MOST_CREATED + sum(array.size for array in stored)
    if any(_count(x) > _MOST_READ for x in op.operands) or any(
        _count(x) > most for x in op.results
    ):
        return None
    shapes = (operand.shaped.static_shape for operand in op.operands)
    if op.regions and (
        len(op.inputs()) > len(set(op.operands)) or _count(op.operands[0]) > _MOST_STEPS
    ):
        return None  # A region is interpreted one element at a time, and needs what it captures.
    try:
        results = Interpreter().evaluate(op, list(map(np.broadcast_to, stored, shapes)))
    except Error:
        return None  # It fails if, and when, the program gets there.
    return [constant(np.array(result, order="C")) for result in results]


def _count(value: Value) -> int:
    return math.prod(value.shaped.static_shape)
