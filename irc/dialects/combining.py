"""What reductions, scatters and sorts share: a scalar function, given by name or as a region."""

from __future__ import annotations

from collections.abc import Sequence

from irc.dialects.constant import ConstantOp, constant_like
from irc.dialects.elementwise import ELEMENTWISE_FUNCTIONS, Elementwise, ElementwiseFunction
from irc.ir import Op, Region, Value
from irc.ir.declaration import STRING, optional
from irc.ir.diagnostics import suggestion
from irc.ir.types import ScalarType, Type
from irc.ir.verifier import check_yield


class Combining(Op):
    """An op that merges two tuples of elements into one. Its last region says how, taking the
    left tuple and then the right; `combine` names a function instead, such as "add"."""

    combine = optional(STRING)

    @property
    def function(self) -> ElementwiseFunction | None:
        return ELEMENTWISE_FUNCTIONS[self.combine] if self.combine else None

    @property
    def combining_region(self) -> Region | None:
        return self.regions[-1] if len(self.regions) == len(self.region_fields) else None

    def check_combiner(self, types: Sequence[Type], required: bool = True) -> None:
        if self.combine is not None:
            choices = [name for name, each in ELEMENTWISE_FUNCTIONS.items() if each.identity]
            if self.combine not in choices:
                self.fail(f"cannot combine by '{self.combine}'{suggestion(self.combine, choices)}")
            if self.combining_region or len(types) != 1:
                self.fail("combines one operand by name, or any number by a region")
            if types[0].element.kind not in ELEMENTWISE_FUNCTIONS[self.combine].kinds:
                self.fail(f"cannot combine {types[0].element} by '{self.combine}'")
        elif self.combining_region:
            check_scalar_region(self, list(types))
        elif required:
            self.fail("needs a 'combine' attribute or a region")

    def identity(self, element: ScalarType) -> float:
        assert self.function and self.function.identity
        return self.function.identity(element)

    def build_combination(
        self, left: Sequence[Value], right: Sequence[Value], known: dict[Value, Value] | None = None
    ) -> list[Value]:
        """Builds the combination of values of any level. With no combiner, the right side wins."""
        if self.combining_region:
            return build_scalar_region(self.combining_region, [*left, *right], known)
        return [self.function(left[0], right[0])] if self.function else list(right)


def check_scalar_region(op: Op, results: list[Type]) -> None:
    """Fails unless the last region of `op` is elementwise on single elements."""
    region = op.regions[-1]
    for inner in region:
        if not (inner.is_terminator or isinstance(inner, Elementwise | ConstantOp)):
            inner.fail(f"cannot be in the region of '{op.name}', which must be elementwise")
        for operand in inner.operands:
            is_captured = operand.region is not region and not isinstance(operand.op, ConstantOp)
            if getattr(operand.type, "sizes", ()) or (is_captured and op.name.startswith("graph.")):
                inner.fail(f"can only use single elements from the region of '{op.name}'")
    check_yield(op, len(op.regions) - 1, results)


def build_scalar_region(
    region: Region, arguments: Sequence[Value], known: dict[Value, Value] | None = None
) -> list[Value]:
    """Builds the ops of an elementwise region anew, at the level and width of `arguments`."""
    values = {**(known or {}), **dict(zip(region.arguments, arguments, strict=True))}

    def value_of(value: Value) -> Value:
        if value not in values and isinstance(value.op, ConstantOp):
            like = arguments[0].type.with_element(value.element)
            values[value] = constant_like(value.op.dense.array, like)
        return values.get(value, value)

    for op in region:
        if isinstance(op, Elementwise):
            values[op.result] = op.rebuild(*map(value_of, op.operands))
        elif op.results and not isinstance(op, ConstantOp):
            op.fail("is not elementwise, so it cannot be in a region on single elements")
    return [value_of(value) for value in region.yielded]
