"""Lowering of every op that is defined by its expansion."""

from dataclasses import dataclass
from functools import partial

from irc.dialects.composite import Composite
from irc.dialects.func import Function
from irc.dialects.graph.control import Grad
from irc.dialects.graph.custom_gradient import LOST_GRADIENT, CustomGradient
from irc.ir import Module, Op, Pass, Value
from irc.ir.types import DYNAMIC
from irc.passes.graph.autodiff import RULES
from irc.passes.graph.autodiff.nn_rules import SHORTCUTS
from irc.passes.graph.common.call_graph import callees_first, calls_in
from irc.passes.graph.common.regions import build_expansion, sweep
from irc.passes.graph.shapes.infer_shapes import name_sizes
from irc.passes.graph.shapes.sizes import sizes_of
from irc.passes.graph.stablehlo import LowerStablehlo


@dataclass(frozen=True)
class LowerToGraph(Pass, name="lower-to-graph"):
    """Expands layers, losses and the other composite ops into primitives.

    %z = nn.dense %x, %w, %b

    becomes

    %0 = graph.contract %x, %w {spec = "ik,kj->ij"}
    %z = graph.add %0, %b

    An op stays while an operand's rank is unknown, or while it has a gradient rule of its own
    that a `graph.grad` is yet to use. A function in which such a rule is lost gets the attribute
    `irc.lost_gradient`, which makes differentiating it later an error.
    """

    requires = (LowerStablehlo(),)

    def run(self, module: Module) -> None:
        functions = module.all(Function)
        grads = [call for each in functions for call in calls_in(each) if isinstance(call, Grad)]
        differentiated = set(callees_first(grad.function for grad in grads))
        for function in functions:
            operands = (
                x for op in function.walk() if isinstance(op, Composite) for x in op.operands
            )
            if any(DYNAMIC in sizes_of(operand.type) for operand in operands):
                name_sizes(function)
            sweep(function.body, partial(_expanded, function, function in differentiated))


def _expanded(function: Function, keeps_rules: bool, op: Op) -> list[Value] | None:
    is_custom = isinstance(op, CustomGradient)
    is_ready = isinstance(op, Composite) and all(x.shaped.sizes is not None for x in op.operands)
    if not (is_custom or is_ready):
        return None
    if is_custom or op.name in RULES:
        if keeps_rules:
            return None
        if RULES.get(op.name) not in SHORTCUTS:
            function.attributes[LOST_GRADIENT] = op.name
    return build_expansion(op)
