"""Gradients of elementwise ops, which come from each function's own record."""

from collections.abc import Sequence

from irc.dialects.elementwise import FunctionOp, TensorAsType, astype
from irc.dialects.graph.precision import widened
from irc.ir import Value
from irc.passes.graph.autodiff.reverse import Flow, ReverseWalk, fail_without_rule, step_across
from irc.passes.graph.autodiff.rules import Gradients, gradient_rule, unbroadcast

_CHEAP = 4


@step_across(FunctionOp)
def _function(walk: ReverseWalk, op: FunctionOp, given: Gradients, inputs: Sequence[Value]) -> Flow:
    if op.function.derivative is None:
        fail_without_rule(op)
    assert given[0] is not None
    values = [given[0], op.result, *op.operands]
    if op.function.cost > _CHEAP:  # The steps of its derivative could overflow in 16 bits.
        values = list(map(widened, values))
    return [
        (x, astype(unbroadcast(derivative(*values), x.shape), x.element))
        for x, derivative in zip(op.operands, op.function.derivative, strict=True)
        if derivative and x in inputs
    ]


@gradient_rule(TensorAsType)
def _astype(op: TensorAsType, gradient: Value) -> Value:
    return astype(gradient, op.operands[0].element)
