"""The ops that take sizes as operands, which `jax.export` prints for symbolic shapes. The sizes
must follow from constants and the shapes of other values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from irc.dialects import functions
from irc.dialects.constant import TensorConstant
from irc.dialects.elementwise import OnTensors, operands_of
from irc.dialects.graph import indexing, shape
from irc.dialects.graph.primitive import Primitive
from irc.dialects.stablehlo.attributes import integer_list
from irc.dialects.stablehlo.base import StableHlo
from irc.dialects.stablehlo.indexing import Gathering
from irc.dialects.stablehlo.products import Convolving
from irc.dialects.stablehlo.shapes import broadcast_in_dim, padded
from irc.ir import Error, Op, Value, expr
from irc.ir.declaration import INT, Attribute, Operand
from irc.ir.expr import Size
from irc.ir.types import DYNAMIC, Array, Shape

_ON_SYMBOLS: dict[str, Callable[..., Any]] = {
    "graph.add": np.add,
    "graph.subtract": np.subtract,
    "graph.multiply": np.multiply,
    "graph.maximum": np.frompyfunc(expr.maximum, 2, 1),
    "graph.minimum": np.frompyfunc(expr.minimum, 2, 1),
    "graph.astype": lambda x: x,
}


def _evaluate(op: Op, operands: list[Array]) -> Array:
    """Symbolic sizes are held in arrays of objects."""
    if isinstance(op, shape.SizeValue):
        return np.array(op.value, object)
    is_symbolic = any(each.dtype == object for each in operands)
    if is_symbolic and op.name in _ON_SYMBOLS and op.result.element.is_integer:
        return np.asarray(_ON_SYMBOLS[op.name](*(x.astype(object) for x in operands)), object)
    if not isinstance(op, shape.Reshape | shape.Concat | shape.Slice | shape.Broadcast):
        if is_symbolic:
            raise Error("the sizes of the arguments must be known; give the inputs with --input")
        if not isinstance(op, TensorConstant | OnTensors | Primitive) or op.regions:
            raise Error("shapes that depend on computed data are not supported")
    with np.errstate(all="ignore"):
        return op.evaluate(*operands)


def sizes_in(vector: Value) -> Shape:
    known: dict[Value, Array] = {}
    waiting = [vector]
    while waiting:
        if (op := waiting[-1].op) is None:
            raise Error("shapes that depend on computed data are not supported")
        if missing := [x for x in op.operands if x not in known]:
            waiting += missing
        else:
            known[waiting.pop()] = _evaluate(op, [known[x] for x in op.operands])
    sizes = tuple(known[vector].ravel().tolist())
    if DYNAMIC in sizes:
        raise Error("the sizes of the arguments must be known; give the inputs with --input")
    return sizes


class DynamicIota(StableHlo, name="stablehlo.dynamic_iota"):
    sizes = Operand()
    iota_dimension = Attribute(INT)

    def convert(self) -> Value:
        sizes, element = sizes_in(self.sizes), self.result.element
        return shape.Iota.emit(shape=sizes, axis=self.iota_dimension, dtype=element)


class DynamicReshape(StableHlo, name="stablehlo.dynamic_reshape"):
    x = Operand()
    sizes = Operand()

    def convert(self) -> Value:
        return shape.reshape(self.x, sizes_in(self.sizes))


class DynamicBroadcastInDim(StableHlo, name="stablehlo.dynamic_broadcast_in_dim"):
    x = Operand()
    sizes = Operand()
    broadcast_dimensions = integer_list()
    hints = ("known_expanding_dimensions", "known_nonexpanding_dimensions")

    def convert(self) -> Value:
        return broadcast_in_dim(self.x, self.broadcast_dimensions, sizes_in(self.sizes))


class RealDynamicSlice(StableHlo, name="stablehlo.real_dynamic_slice"):
    """The start may be data, if the limit is written as the start plus some sizes."""

    x = Operand()
    start = Operand()
    limit = Operand()
    strides = Operand()

    def convert(self) -> Value:
        steps, terms = sizes_in(self.strides), operands_of(self.limit, functions.add)
        if set(steps) != {1} or terms[:1] != (self.start,):
            start, stop = sizes_in(self.start), sizes_in(self.limit)
            return shape.Slice.emit(self.x, start=start, stop=stop, step=steps)
        pieces = (
            shape.Slice.emit(self.start, start=(k,), stop=(k + 1,)) for k in range(len(steps))
        )
        offsets = [shape.reshape(piece, ()) for piece in pieces]
        return indexing.DynamicSlice.emit(self.x, *offsets, sizes=sizes_in(terms[1]))


class DynamicPad(StableHlo, name="stablehlo.dynamic_pad"):
    x = Operand()
    fill = Operand()
    low = Operand()
    high = Operand()
    interior = Operand()

    def convert(self) -> Value:
        amounts = list(zip(sizes_in(self.low), sizes_in(self.high), strict=True))
        return padded(self.x, self.fill, amounts, shape.known(self, sizes_in(self.interior)))


class DynamicGather(Gathering, name="stablehlo.dynamic_gather"):
    sizes = Operand()

    def convert(self) -> Value:
        return self.gather(sizes_in(self.sizes))


class DynamicConvolution(Convolving, name="stablehlo.dynamic_conv"):
    padding_amounts = Operand()

    @property
    def ends(self) -> tuple[Size, ...]:
        return sizes_in(self.padding_amounts)
