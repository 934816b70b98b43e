"""Reading constants, and working out the ops that have no other operands."""

from collections.abc import Sequence

import numpy as np

from irc.dialects.constant import TensorConstant, constant, uniform_value
from irc.dialects.elementwise import OnTensors, astype
from irc.dialects.graph.contraction import Windows
from irc.dialects.graph.primitive import Primitive
from irc.dialects.graph.reduction import reduce
from irc.dialects.graph.shape import Broadcast
from irc.interpreter import Interpreter
from irc.ir import Error, Op, Value
from irc.ir.attributes import DenseElements
from irc.ir.types import Array, i32
from irc.passes.graph.common.matching import before_broadcast


def known(value: Value) -> Array | None:
    """The elements of a constant, in a shape that broadcasts to its own."""
    op = before_broadcast(value).op
    is_known = isinstance(op, TensorConstant) and isinstance(op.value, DenseElements)
    return op.dense.array if isinstance(op, TensorConstant) and is_known else None


def elements(value: Value) -> Array:
    """Those of a constant, in its own shape."""
    array = known(value)
    assert array is not None
    return np.broadcast_to(array, value.shaped.static_shape)


def scalar_value(value: Value) -> Array | None:
    """The number, if `value` is a constant of rank 0."""
    return uniform_value(value) if value.shaped.sizes == () else None


def number(value: Value) -> float | None:
    """The number, if `value` is a constant with one element, or a broadcast of one."""
    array = known(value)
    return float(array.reshape(())) if array is not None and array.size == 1 else None


def is_finite(value: Value) -> bool:
    array = known(value)
    return array is not None and bool(np.isfinite(array).all())


def is_zero(value: Value) -> bool:
    array = known(value)
    return array is not None and not array.any()


def known_operands(op: Op) -> list[Array] | None:
    """What each is `known` to hold, if they are all constants and every size is static."""
    arrays = []
    for operand in op.operands:
        if (array := known(operand)) is None:
            return None
        arrays.append(array)
    return arrays if all(x.shaped.is_static for x in (*op.operands, *op.results)) else None


def evaluated(op: Op) -> list[Value] | None:
    """Constants for the results of an op with `known_operands`."""
    try:
        results = Interpreter().evaluate(op, list(map(elements, op.operands)))
    except Error:
        return None  # It fails if, and when, the program gets there.
    return [constant(np.asarray(result, order="C")) for result in results]


def folded(value: Value, may_grow: bool = False) -> Value:
    """`value` as a constant of any size, if its op only has those. Copies are made on request."""
    op = value.op
    if not isinstance(op, Primitive | OnTensors) or op.regions or len(op.results) > 1:
        return value
    if not (arrays := known_operands(op)):
        return value
    is_copying = isinstance(op, Windows | Broadcast) or any(
        isinstance(x.op, Broadcast) for x in op.operands
    )
    grows = np.prod(value.shaped.static_shape) > max(x.size for x in arrays)
    if (is_copying and grows and not may_grow) or not (results := evaluated(op)):
        return value
    return results[0].named(None if isinstance(op, OnTensors) else op.operands[0].name)


def summed(x: Value, axes: Sequence[int]) -> Value:
    """Sums of integers in i32, with the axes kept. Those of weights are worked out at once."""
    array = known(x)
    if array is not None and array.shape == x.shape:
        return constant(np.asarray(array.sum(tuple(axes), np.int32, keepdims=True)))
    return reduce(astype(x, i32), "add", axes, keepdims=True)
