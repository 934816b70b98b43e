"""Softmax and its relatives."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from irc.dialects import functions
from irc.dialects.elementwise import astype, operands_of
from irc.dialects.graph.precision import widened
from irc.dialects.graph.reduction import Reduce, reduce
from irc.dialects.graph.shape import reshape
from irc.dialects.nn.activations import shifted_exponentials
from irc.frontend.onnx.ops.building import axis_in, emit, positions
from irc.frontend.onnx.table import Node, converts
from irc.ir import Value
from irc.ir.expr import product
from irc.ir.types import i64


def _softmax(x: Value, axis: int) -> Value:
    if not x.element.is_half:
        return emit("nn.softmax", x, axis=axis)
    # ONNX defines it by these steps, each of which rounds to 16 bits.
    _, exponentials, total = shifted_exponentials(x, axis)
    return exponentials / total


def _log_of_total(shifted: Value, axes: tuple[int, ...]) -> Value:
    """`log(sum(exp(shifted)))` where the largest element is 0. Its 1 is kept out of the sum, in
    which it would swamp the others."""
    ones = astype(functions.equal(shifted, 0), shifted.element)
    rest, ties = (reduce(x, "add", axes, True) for x in (functions.exp(shifted) - ones, ones))
    return functions.log1p(rest + (ties - 1))


def _log_softmax(x: Value, axis: int) -> Value:
    shifted, _, _ = shifted_exponentials(widened(x), axis)
    return astype(shifted - _log_of_total(shifted, (axis,)), x.element)


def _reduced(value: Value, combine: str) -> tuple[Value, tuple[int, ...]] | None:
    op = value.op
    if isinstance(op, Reduce) and op.combine == combine and op.keepdims:
        return op.operands[0], op.reduced_axes
    return None


@converts("Log")
def _log(x: Value) -> Value:
    """A log-softmax that is spelled out in primitives is as exact as the op."""
    if total := _reduced(x, "add"):
        for shifted in operands_of(total[0], functions.exp):
            pair = operands_of(shifted, functions.subtract)
            if pair and _reduced(pair[1], "maximum") == (pair[0], total[1]):
                return astype(_log_of_total(widened(shifted), total[1]), x.element)
    return functions.log(x)


def _hardmax(x: Value, axis: int) -> Value:
    first = emit("graph.argmax", x, axis=axis, keepdims=True, dtype=i64)
    return astype(functions.equal(first, positions(x.shape[axis], axis, x.rank)), x.element)


def _over_classes(
    function: Callable[[Value, int], Value], x: Value, *, axis: int | None = None, node: Node
) -> Value:
    """Before opset 13, all axes from `axis` on count as one."""
    if node.opset >= 13:
        return function(x, axis_in(x.rank, -1 if axis is None else axis))
    axis = axis_in(x.rank, 1 if axis is None else axis)
    joined = reshape(x, (*x.shape[:axis], product(x.shape[axis:])))
    return reshape(function(joined, axis), x.shape)


converts("Softmax")(partial(_over_classes, _softmax))
converts("LogSoftmax")(partial(_over_classes, _log_softmax))
converts("Hardmax")(partial(_over_classes, _hardmax))
