"""A computation that brings its own gradient."""

from __future__ import annotations

from irc.ir import Error, Op, Value
from irc.ir.declaration import POSITIVE, Attribute, Body, Operands
from irc.ir.types import Type
from irc.ir.verifier import check_yield

LOST_GRADIENT = "irc.lost_gradient"
"""Marks a function with the name of an op that was expanded in it, and whose own gradient is not
that of the expansion. The function can no longer be differentiated."""


def inherit_lost_gradient(function: Op, heir: Op) -> None:
    """For when the code of `function` goes into the function `heir`."""
    if LOST_GRADIENT in function.attributes:
        heir.attributes[LOST_GRADIENT] = function.attributes[LOST_GRADIENT]


def check_differentiable(function: Op) -> None:
    if lost := function.attributes.get(LOST_GRADIENT):
        raise Error(
            "this function cannot be differentiated, because lowering has dropped the gradient of "
            f"a '{lost}' in it; differentiate before --lower-to-graph",
            function.location,
        )


class CustomGradient(Op, name="graph.custom_gradient"):
    """Gives what `forward` yields for the operands: `count` outputs, and then any residuals.

    `backward` takes all of those and a gradient for each output, and yields a gradient for each
    operand. Gradients that belong to integers are zeros, and are ignored. The residuals, and values
    that `forward` uses from around it, are differentiated in the ordinary way.
    """

    arguments = Operands()
    count = Attribute(POSITIVE, 1)
    forward = Body()
    backward = Body()

    @property
    def outputs(self) -> list[Value]:
        return self.results[: self.count]

    def argument_types(self, region: int) -> list[Type]:
        if region == 0:
            return [operand.type for operand in self.operands]
        types = [value.type for value in self.forward.yielded]
        return types + types[: self.count]

    def infer(self) -> list[Type]:
        if len(self.forward.yielded) < self.count:
            self.fail(f"needs its forward to yield at least {self.count} values")
        check_yield(self, 1, self.argument_types(0))
        return [value.type for value in self.forward.yielded]
