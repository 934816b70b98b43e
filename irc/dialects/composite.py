"""Ops that are defined by their expansion into other ops, and need no other code."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from irc.ir import Error, Op, Region, Value, builder
from irc.ir.attributes import attribute_key
from irc.ir.conditions import assume, collecting, not_collecting
from irc.ir.expr import Size
from irc.ir.limits import MAX_RANK
from irc.ir.types import DYNAMIC, ScalarType, TensorType, Type


class Composite(Op):
    """A subclass defines `expand`. Types, evaluation, gradients and code all follow from it."""

    def expand(self) -> Value | Sequence[Value]:
        """Builds the op's meaning from its operands. It calls `fail` if they do not fit."""
        self.fail("has no expand method")

    def result_elements(self) -> Sequence[ScalarType]:
        """The results' element types, for when a rank is unknown. They are those of the expansion
        for the least rank that it takes."""
        shaped = [operand.shaped for operand in self.operands]
        for rank in range(MAX_RANK + 1):
            types = [x.with_shape([DYNAMIC] * rank) if x.sizes is None else x for x in shaped]
            # An expansion need not fail politely on a rank that it was never meant for.
            with suppress(Exception), not_collecting():
                return [value.element for value in self.expansion(types)[1]]
        return [self.operands[0].element]

    def infer(self) -> Type | Sequence[Type]:
        if any(operand.shaped.sizes is None for operand in self.operands):
            return [TensorType(None, element) for element in self.result_elements()]
        return [value.type for value in self.expansion([x.type for x in self.operands])[1]]

    def expanded_values(self) -> list[Value]:
        values = self.expand()
        listed = list(values) if isinstance(values, Iterable) else [values]
        if not all(isinstance(value, Value) for value in listed):
            self.fail(f"has an expand method that returns {values!r}, not values")
        return listed

    def expansion(self, types: Sequence[Type]) -> tuple[Region, list[Value]]:
        """A shared region with the expansion for operands of `types`, and the values it gives.
        Its ops have no location."""
        try:
            key = attribute_key(self.attributes)
            request = _Request(type(self), tuple(types), key, dict(self.attributes))
            region, values, gaps = _expand(request)
        except Error as error:
            error.location = self.location
            if not error.message.startswith(f"'{self.name}'"):
                error.message = f"in '{self.name}': {error.message}"
            raise
        assume(*gaps)
        return region, values


@dataclass(frozen=True)
class _Request:
    kind: type[Composite]
    types: tuple[Type, ...]
    attribute_key: Hashable
    attributes: dict[str, Any] = field(compare=False)


@lru_cache(maxsize=1024)
def _expand(request: _Request) -> tuple[Region, list[Value], dict[Size, None]]:
    region = Region(request.types)
    stand_in = request.kind(region.arguments, request.attributes)
    with builder.at_end(region, stand_in.location), collecting() as gaps:
        return region, stand_in.expanded_values(), gaps
