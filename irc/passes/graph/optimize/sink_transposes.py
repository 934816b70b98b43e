"""Layout: transposes move down the graph until they meet and cancel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from irc.dialects.elementwise import OnTensors
from irc.dialects.func import Function
from irc.dialects.graph.contraction import Windows
from irc.dialects.graph.reduction import Reduce
from irc.dialects.graph.shape import Broadcast, Concat, Pad, Slice, Transpose, reshape, transpose
from irc.ir import Module, Op, Pass, Value
from irc.ir.rewriter import Patterns, rewrite
from irc.passes.graph.common.axes import inverse_permutation
from irc.passes.graph.common.matching import before_broadcast, has_exact_shapes
from irc.passes.graph.common.typical import typical_count

T = TypeVar("T")
_PATTERNS = Patterns()


@dataclass(frozen=True)
class SinkTransposes(Pass, name="sink-transposes"):
    """Lets ops work on what was transposed, and transposes their result instead. So a network that
    is written with channels first keeps them last from its first convolution to its last.

        %t = graph.transpose %x {permutation = [0, 3, 1, 2]}
        %y = graph.tanh %t
        %z = graph.transpose %y {permutation = [0, 2, 3, 1]}

    becomes

        %z = graph.tanh %x
    """

    def run(self, module: Module) -> None:
        for function in module.all(Function):
            if any(isinstance(op, Transpose) for op in function.walk()):
                rewrite(function.body, _PATTERNS)


def _order(value: Value, user: Op) -> tuple[int, ...] | None:
    is_known = has_exact_shapes(*user.operands, *user.results)
    return value.op.order if isinstance(value.op, Transpose) and is_known else None


def _source(value: Value) -> Value:
    assert isinstance(value.op, Transpose)
    return value.op.x


def _before(per_axis: Sequence[T], order: Sequence[int]) -> tuple[T, ...]:
    return tuple(per_axis[axis] for axis in inverse_permutation(order))


def _slides_along_memory(op: Windows, order: Sequence[int]) -> bool:
    return order.index(len(order) - 1) in op.sliding_axes


@_PATTERNS.on(Transpose)
def _transpose(op: Transpose) -> Value | None:
    order = _order(op.x, op)
    return None if order is None else transpose(_source(op.x), [order[axis] for axis in op.order])


@_PATTERNS.on(OnTensors)
def _elementwise(op: OnTensors) -> Value | None:
    if not has_exact_shapes(op.result, *op.operands):
        return None
    large = [
        x for x in op.operands if typical_count(before_broadcast(x)) >= typical_count(op.result)
    ]
    orders = {_order(x, op) if x.shape == op.result.shape else None for x in large}
    if len(orders) != 1 or (order := orders.pop()) is None:
        return None

    def restored(x: Value) -> Value:
        if _order(x, op) == order:
            return _source(x)
        if isinstance(x.op, Broadcast) and has_exact_shapes(x.op.x):
            x = x.op.x
        whole = reshape(x, (1,) * (len(order) - x.rank) + x.shape) if x.rank else x
        return transpose(whole, inverse_permutation(order)) if x.rank else x

    return transpose(op.rebuild(*map(restored, op.operands)), order)


@_PATTERNS.on(Pad, Slice)
def _per_axis(op: Pad | Slice) -> Value | None:
    if (order := _order(op.x, op)) is None:
        return None
    if any(isinstance(x, Windows) and _slides_along_memory(x, order) for x in op.result.uses):
        return None  # Padding is a copy anyway, which may as well bring the channels together.
    lists = {
        name: _before(x, order) for name, x in op.attributes.items() if name in op.attribute_fields
    }
    return transpose(type(op).emit(_source(op.x), *op.operands[1:], **lists), order)


@_PATTERNS.on(Concat)
def _concat(op: Concat) -> Value | None:
    orders = {_order(part, op) for part in op.parts}
    if len(orders) != 1 or (order := orders.pop()) is None:
        return None
    return transpose(Concat.emit(*map(_source, op.parts), axis=order[op.joined_axis]), order)


@_PATTERNS.on(Windows)
def _windows(op: Windows) -> Value | None:
    if (order := _order(op.x, op)) is None or _slides_along_memory(op, order):
        return None
    axes = tuple(order[axis] for axis in op.sliding_axes)
    windows = Windows.emit(_source(op.x), **op.attributes | {"axes": axes})
    return transpose(windows, [*order, *range(len(order), windows.rank)])


@_PATTERNS.on(Reduce)
def _reduce(op: Reduce) -> Value | None:
    if not op.combine or (order := _order(op.xs[0], op)) is None:
        return None
    axes = tuple(sorted(order[axis] for axis in op.reduced_axes))
    total = Reduce.emit(_source(op.xs[0]), **op.attributes | {"axes": axes})
    kept = [axis for axis in order if op.keepdims or axis not in axes]
    return transpose(total, [sorted(kept).index(axis) for axis in kept])
