"""Dense and convolutional layers."""

from __future__ import annotations

from irc.dialects.graph.convolution import Convolving
from irc.dialects.graph.matmul import Matmul
from irc.dialects.graph.shape import reshape
from irc.dialects.nn.layer import Layer
from irc.ir import Value
from irc.ir.conditions import assume_different
from irc.ir.declaration import BOOL, Operand, OptionalOperand, optional
from irc.ir.expr import Expr, product
from irc.ir.syntax import OpSyntax
from irc.ir.types import DYNAMIC, Shape, sizes_may_agree


def _only_last_axis_fits(x: Shape, weights: Shape) -> bool:
    return x[-1] == weights[0] and weights[0] not in (DYNAMIC, product(x[1:]))


class Dense(Layer, name="nn.dense"):
    """`x @ weights + bias`. If `weights` has a row for each element of an example, all axes of `x`
    but the first are flattened; otherwise it acts on the last axis. `flatten` forces the choice."""

    x = Operand()
    weights = Operand()
    bias = OptionalOperand()
    flatten = optional(BOOL)

    @classmethod
    def desugar(cls, syntax: OpSyntax) -> None:
        # A sequence of unknown length must keep its axis when that length turns out to be 1.
        shapes = [getattr(getattr(x, "type", None), "sizes", None) for x in syntax.operands[:2]]
        if len(shapes) == 2 and (x := shapes[0]) and (weights := shapes[1]):
            is_open = isinstance(product(x[1:-1]), Expr)
            if is_open and _only_last_axis_fits(x, weights):
                syntax.attributes.setdefault("flatten", False)

    def compute(self, x: Value, weights: Value, bias: Value | None = None) -> Value:
        problem = f"cannot multiply {self.x.type} by the weights {self.weights.type}"
        if weights.rank != 2 or x.rank == 0:
            self.fail(f"{problem}: they must be a matrix, and the input needs an axis")
        rows, flat = weights.shape[0], product(x.shape[1:])
        flatten = self.flatten
        if flatten is None and x.rank > 1:
            if _only_last_axis_fits(x.shape, weights.shape):
                assume_different(flat, rows)
            else:
                flatten = sizes_may_agree(flat, rows)
        if not sizes_may_agree(flat if flatten else x.shape[-1], rows):
            wanted = str(flat if flatten else x.shape[-1])
            if self.flatten is None and x.rank > 2:
                wanted = f"{flat} or {wanted}"
            self.fail(f"{problem}: they need {wanted} rows, not {rows}")
        result = Matmul.emit(reshape(x, (x.shape[0], rows)) if flatten else x, weights)
        if bias is None:
            return result
        self.check_shape("a bias", self.operands[2], weights.shape[1:], self.weights)
        return result + bias


class Conv2d(Layer, Convolving, name="nn.conv2d"):
    """Slides `filters` of `[height, width, channels / groups, outputs]` over images of `[batch,
    height, width, channels]`, and adds `bias`."""

    bias = OptionalOperand()

    def compute(self, x: Value, filters: Value, bias: Value | None = None) -> Value:
        if x.rank != 4 or filters.rank != 4:
            self.fail(
                "needs images of [batch, height, width, channels] and filters of [height, width, "
                f"channels, outputs], not {self.x.type} and {self.filters.type}"
            )
        self.check_operands()
        result = self.convolve(x, filters)
        if bias is None:
            return result
        self.check_shape("a bias", self.operands[2], filters.shape[3:], self.filters)
        return result + bias
