"""Lowering of every op that is defined by its expansion."""

from dataclasses import dataclass

from irc.dialects.composite import Composite
from irc.dialects.func import Function
from irc.dialects.graph.control import Grad
from irc.dialects.graph.custom_gradient import LOST_GRADIENT, CustomGradient
from irc.dialects.graph.shape import cast
from irc.ir import Module, Op, Pass, Region, builder
from irc.ir.types import DYNAMIC
from irc.passes.graph.autodiff import RULES
from irc.passes.graph.autodiff.nn_rules import SHORTCUTS
from irc.passes.graph.common.call_graph import callees_first, calls_in
from irc.passes.graph.common.regions import build_expansion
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
            _lower(function, function.body, keeps_rules=function in differentiated)


def _lower(function: Function, region: Region, keeps_rules: bool) -> None:
    op = region.first
    while op is not None:
        if _can_expand(op) and not (keeps_rules and _has_rule(op)):
            if _has_rule(op) and RULES.get(op.name) not in SHORTCUTS:
                function.attributes[LOST_GRADIENT] = op.name
            previous = op.previous
            with builder.before(op):
                values = zip(build_expansion(op), op.results, strict=True)
                op.replace([cast(value, result.type) for value, result in values])
            op = previous.next if previous else region.first
        else:
            for inner in op.regions:
                _lower(function, inner, keeps_rules)
            op = op.next


def _can_expand(op: Op) -> bool:
    if isinstance(op, Composite):
        return all(operand.shaped.sizes is not None for operand in op.operands)
    return isinstance(op, CustomGradient)


def _has_rule(op: Op) -> bool:
    return isinstance(op, CustomGradient) or op.name in RULES
