"""Factors and offsets after a layer, such as a batch norm's, go into its weights and its bias."""

from __future__ import annotations

from dataclasses import dataclass, replace

from irc.dialects import functions
from irc.dialects.elementwise import FunctionOp, operands_of
from irc.dialects.func import Function
from irc.dialects.graph.contraction import Contract, contract
from irc.dialects.graph.shape import Reshape, reshape
from irc.ir import Op, Value, builder
from irc.ir.rewriter import erase_dead
from irc.passes.graph.common.constants import folded, is_finite, known
from irc.passes.graph.common.regions import sweep
from irc.passes.graph.quantize.parameters import relabelled, reshaped, varies_only_along

_AFFINE = (functions.add, functions.subtract, functions.multiply, functions.divide)


@dataclass(frozen=True)
class Layer:
    """A float product of which one operand is constant, and the constant that is added to it."""

    product: Contract
    side: int
    bias: Value | None = None

    @staticmethod
    def giving(value: Value) -> Layer | None:
        op, terms = value.op, operands_of(value, functions.add)
        if terms and isinstance(terms[0].op, Contract) and len(terms[0].uses) == 1:
            layer = Layer.giving(terms[0])
            return (
                replace(layer, bias=terms[1]) if layer and layer.is_per_channel(terms[1]) else None
            )
        if not isinstance(op, Contract) or not value.element.is_float:
            return None
        sides = [side for side, x in enumerate(op.operands) if is_finite(x) and x.shaped.is_static]
        return Layer(op, sides[0]) if len(sides) == 1 else None

    @property
    def weights(self) -> Value:
        return self.product.operands[self.side]

    @property
    def letters(self) -> tuple[str, str]:
        """Those of the weights, and of the result."""
        return self.product.letters[self.side], self.product.letters[2]

    def is_per_channel(self, value: Value) -> bool:
        own, result = self.letters
        if not is_finite(value) or not varies_only_along(value, result, own):
            return False
        pairs = zip(value.shape[::-1], self.product.result.shape[::-1], strict=False)
        return value.shaped.is_static and all(size in (1, whole) for size, whole in pairs)


def fold_affine(function: Function) -> None:
    sweep(function.body, _absorbed)
    erase_dead(function.body)


def _absorbed(op: Op) -> list[Value] | None:
    if not isinstance(op, FunctionOp) or op.function not in _AFFINE:
        return None
    function, (x, amount) = op.function, op.operands
    if is_swapped := function.is_commutative and known(x) is not None:
        x, amount = amount, x
    inner = x.op.x if isinstance(x.op, Reshape) else x
    if known(amount) is None or len(x.uses) > 1 or len(inner.uses) > 1 or x.type != op.result.type:
        return None
    if not (layer := Layer.giving(inner)):
        return None
    if function is functions.add and isinstance(x.op, Contract) and not is_swapped:
        if layer.is_per_channel(amount):
            op.location = x.op.location  # A bias counts as a part of its layer.
        return None
    moved = amount if inner is x else reshaped(amount, x.shape, inner.shape)
    if moved and function in (functions.subtract, functions.divide):
        moved = folded(-moved if function is functions.subtract else 1 / moved)
    if not moved or not layer.is_per_channel(moved):
        return None
    with builder.located(layer.product.location):
        operands, bias = list(layer.product.operands), layer.bias
        if function in (functions.add, functions.subtract):
            bias = folded(bias + moved) if bias else moved
        else:
            factor = relabelled(moved, *layer.letters[::-1])
            scaled = folded(layer.weights * factor, may_grow=True)
            operands[layer.side] = scaled.named(layer.weights.name)
            bias = bias and folded(bias * moved)
        y = contract(layer.product.spec, *operands)
        y = (y + bias if bias else y).named(op.result.name)
        return [reshape(y, x.shape)]
