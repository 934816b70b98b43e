"""The sizes that a function has been called with, and which of them to take at run time."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, replace

from irc.ir.expr import Size, variable

Dimensions = tuple[int, ...]
"""The shapes of a call's arguments, end to end. A *place* is a position in that."""
Pattern = tuple[Size, ...]
"""Dimensions with a name at some places."""

_STATIC_SHAPES = 2
"""Whole batches and one short one are not yet sizes that keep changing."""
_LEAST_TYPICAL = 8


@dataclass(frozen=True)
class History:
    """It takes the same memory however many shapes it has seen."""

    count: int = 0
    largest: Dimensions = ()
    changed: frozenset[int] = frozenset()
    twins: tuple[int, ...] = ()
    """For each place, the first that has always had the same size."""

    def after(self, dimensions: Dimensions) -> History:
        largest = self.largest or dimensions
        firsts: dict[Hashable, int] = {}
        keys = zip(self.twins or [0] * len(dimensions), dimensions, strict=True)
        return replace(
            self,
            count=self.count + 1,
            largest=tuple(map(max, largest, dimensions)),
            changed=self.changed | {at for at, n in enumerate(dimensions) if n != largest[at]},
            twins=tuple(firsts.setdefault(key, at) for at, key in enumerate(keys)),
        )

    @property
    def keeps_changing(self) -> frozenset[int]:
        return self.changed if self.count > _STATIC_SHAPES else frozenset()

    def pattern(self, dimensions: Dimensions, places: Collection[int]) -> Pattern:
        """Twins share a name once they have changed together, which is seldom chance."""
        twins = {at: self.twins[at] for at in self.keeps_changing}
        return named(dimensions, {at: twins.get(at, at) for at in places})


def named(dimensions: Dimensions, numbers: Mapping[int, int]) -> Pattern:
    """The places in `numbers` get a name, which is the same for the same number."""
    return tuple(
        variable(f"n{numbers[at]}") if at in numbers else size for at, size in enumerate(dimensions)
    )


def values_in(pattern: Pattern, dimensions: Dimensions) -> dict[str, int]:
    pairs = zip(pattern, dimensions, strict=True)
    return {str(name): size for name, size in pairs if not isinstance(name, int)}


def typical(pattern: Pattern, dimensions: Dimensions) -> dict[str, int]:
    """The sizes to tune for, after a call with these."""
    return {n: max(x, _LEAST_TYPICAL) for n, x in values_in(pattern, dimensions).items()}
