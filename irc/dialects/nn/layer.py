"""The base of the nn ops that work on floats."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from irc.dialects.composite import Composite
from irc.dialects.elementwise import astype
from irc.dialects.graph.precision import widened
from irc.ir import Value
from irc.ir.declaration import NUMBER, Kind
from irc.ir.types import ScalarType, Shape, format_shape, shapes_may_agree

FRACTION: Kind[float] = Kind("a number from 0 to 1", lambda v: NUMBER.accepts(v) and 0 <= v <= 1)


class Layer(Composite):
    """A subclass defines `compute`, which gets the operands with 16-bit floats widened to f32.
    Its results are rounded to `result_elements`."""

    def compute(self, *operands: Any, **unused: Any) -> Value | Sequence[Value]:
        """With `**unused`, a type checker lets a subclass name its operands."""
        raise NotImplementedError

    def result_elements(self) -> Sequence[ScalarType]:
        return [self.operands[0].element]

    def expand(self) -> list[Value]:
        if not self.operands[0].element.is_float:
            self.fail(f"takes floats, not {self.operands[0].type}; convert it with graph.astype")
        computed = self.compute(*map(widened, self.operands))
        values = [computed] if isinstance(computed, Value) else computed
        return [astype(x, to) for x, to in zip(values, self.result_elements(), strict=True)]

    def check_shape(self, what: str, given: Value, wanted: Shape, to_match: Value) -> None:
        if not shapes_may_agree(given.shape, wanted):
            self.fail(
                f"needs {what} of shape {format_shape(wanted)} for {to_match.type}, "
                f"not {given.type}"
            )
