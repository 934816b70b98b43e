"""Gradients of elementwise ops, which come from each function's own record."""

from collections.abc import Sequence

from irc.dialects.elementwise import FunctionOp, TensorAsType, astype
from irc.ir import Value
from irc.passes.graph.autodiff.reverse import Flow, ReverseWalk, fail_without_rule, step_across
from irc.passes.graph.autodiff.rules import Gradients, gradient_rule, unbroadcast


@step_across(FunctionOp)
def _function(walk: ReverseWalk, op: FunctionOp, given: Gradients, inputs: Sequence[Value]) -> Flow:
    if op.function.derivative is None:
        fail_without_rule(op)
    return [
        (x, unbroadcast(derivative(given[0], op.result, *op.operands), x.shape))
        for x, derivative in zip(op.operands, op.function.derivative, strict=True)
        if derivative and x in inputs
    ]


@gradient_rule(TensorAsType)
def _astype(op: TensorAsType, gradient: Value) -> Value:
    return astype(gradient, op.operands[0].element)
