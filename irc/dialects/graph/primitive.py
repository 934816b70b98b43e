"""The base of the graph ops that every back end must know."""

from __future__ import annotations

from collections.abc import Sequence

from irc.ir import Op, Value
from irc.ir.types import Array, ScalarType, Shape, TensorType, Type


class Primitive(Op):
    """A subclass gives its result's shape, and its value on NumPy arrays."""

    def result_shape(self) -> Shape:
        """Only called once the ranks of all operands are known."""
        raise NotImplementedError

    def result_elements(self) -> Sequence[ScalarType]:
        return [self.operands[0].element]

    def evaluate(self, *operands: Array) -> Array:
        raise NotImplementedError

    def infer(self) -> Sequence[Type]:
        elements = self.result_elements()
        is_ranked = all(operand.shaped.sizes is not None for operand in self.operands)
        shape = self.result_shape() if is_ranked else None
        return [TensorType(shape, element) for element in elements]

    def same_element(self, *values: Value) -> ScalarType:
        if any(value.element is not values[0].element for value in values):
            self.fail(f"needs one element type, not {' and '.join(str(v.type) for v in values)}")
        return values[0].element


def normal_axis(op: Op, axis: int, rank: int) -> int:
    """An axis counted from the front."""
    if not -rank <= axis < rank:
        op.fail(f"has no axis {axis} in an operand of rank {rank}")
    return axis % rank


def normal_axes(op: Op, axes: Sequence[int] | None, rank: int) -> tuple[int, ...]:
    """Distinct axes counted from the front. None stands for all."""
    normal = tuple(range(rank) if axes is None else (normal_axis(op, each, rank) for each in axes))
    if len(set(normal)) != len(normal):
        op.fail(f"names an axis twice in {list(axes or ())}")
    return normal
