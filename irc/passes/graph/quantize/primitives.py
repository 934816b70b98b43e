"""The form in which quantisation sees a function: primitives, with all constants worked out."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from irc.dialects import functions
from irc.dialects.composite import Composite
from irc.dialects.constant import TensorConstant, constant
from irc.dialects.elementwise import OnTensors, astype
from irc.dialects.graph.contraction import Windows
from irc.dialects.graph.custom_gradient import CustomGradient
from irc.dialects.graph.primitive import Primitive
from irc.dialects.graph.reduction import reduce
from irc.dialects.graph.shape import Broadcast, Cast, Reshape, Reverse, Transpose, cast
from irc.dialects.nn.activations import Relu
from irc.interpreter import Interpreter
from irc.ir import Error, Op, Region, Value, builder
from irc.ir.attributes import DenseElements
from irc.ir.types import Array, i32
from irc.passes.graph.common.regions import build_expansion
from irc.passes.graph.optimize.canonicalize.patterns import before_broadcast

VIEWS = (Reshape, Transpose, Reverse, Broadcast, Windows, Cast)
"""Their results hold the same numbers as their operands."""

_KEPT_WHOLE = {
    *("graph.quantize", "graph.dequantize", "graph.rescale", "graph.argmax", "graph.argmin"),
    *("nn.softmax", "nn.log_softmax", "nn.layer_norm", "nn.softmax_cross_entropy"),
}
"""Nothing in the expansions of these could be done on 8 bits."""


def sweep(region: Region, replacement_for: Callable[[Op], Sequence[Value] | None]) -> None:
    """Visits each op once, after all that it uses. The ops of a replacement are visited next."""
    op = region.first
    while op is not None:
        previous = op.previous
        with builder.before(op):
            values = replacement_for(op)
            if values is not None:
                pairs = zip(values, op.results, strict=True)
                op.replace([cast(value, result.type) for value, result in pairs])
        if values is None:
            for inner in op.regions:
                sweep(inner, replacement_for)
        op = op.next if values is None else previous.next if previous else region.first


def is_ranked(op: Op) -> bool:
    return all(getattr(x.type, "sizes", None) is not None for x in (*op.operands, *op.results))


def can_expand(op: Op) -> bool:
    is_defined = isinstance(op, Composite | CustomGradient)
    return is_defined and op.name not in _KEPT_WHOLE and is_ranked(op)


def expansion(op: Op) -> list[Value]:
    return [functions.maximum(op.x, 0)] if isinstance(op, Relu) else build_expansion(op)


def known(value: Value) -> Array | None:
    """The elements of a constant, in a shape that broadcasts to its own."""
    op = before_broadcast(value).op
    is_known = isinstance(op, TensorConstant) and isinstance(op.value, DenseElements)
    return op.dense.array if isinstance(op, TensorConstant) and is_known else None


def number(value: Value) -> float | None:
    array = known(value)
    return float(array.reshape(())) if array is not None and array.size == 1 else None


def folded(value: Value, may_grow: bool = False) -> Value:
    """`value` as a constant of any size, if its op only has those. Copies are made on request."""
    op = value.op
    if not isinstance(op, Primitive | OnTensors) or op.regions or len(op.results) > 1:
        return value
    arrays = [array for x in op.operands if (array := known(x)) is not None]
    if not 0 < len(arrays) == len(op.operands):
        return value
    if not all(x.shaped.is_static for x in (value, *op.operands)):
        return value
    is_copying = isinstance(op, Windows | Broadcast) or any(
        isinstance(x.op, Broadcast) for x in op.operands
    )
    grows = np.prod(value.shaped.static_shape) > max(x.size for x in arrays)
    if is_copying and grows and not may_grow:
        return value
    shapes = (x.shaped.static_shape for x in op.operands)
    try:
        (array,) = Interpreter().evaluate(op, list(map(np.broadcast_to, arrays, shapes)))
    except Error:
        return value  # It fails if, and when, the program gets there.
    name = None if isinstance(op, OnTensors) else op.operands[0].name
    return constant(np.asarray(array, order="C")).named(name)


def summed(x: Value, axes: Sequence[int]) -> Value:
    """Sums of integers in i32, with the axes kept. Those of weights are worked out at once."""
    array = known(x)
    if array is not None and array.shape == x.shape:
        return constant(np.asarray(array.sum(tuple(axes), np.int32, keepdims=True)))
    return reduce(astype(x, i32), "add", axes, keepdims=True)


def simplified(op: Op) -> list[Value] | None:
    """One step towards the form."""
    if can_expand(op):
        return expansion(op)
    if len(op.results) == 1 and (value := folded(op.result)) is not op.result:
        return [value]
    return None
