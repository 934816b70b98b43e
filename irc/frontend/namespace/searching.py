"""Sorting, searching and picking.

`nonzero` and the `unique` functions give shapes that depend on data, so a trace refuses them.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from irc.dialects.graph import ordering, selection
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import ArrayLike, as_array, promote
from irc.frontend.arrays.locations import fail
from irc.frontend.arrays.program import apply
from irc.frontend.arrays.signature import plain
from irc.frontend.namespace.axes import known_contents
from irc.frontend.namespace.creation import zeros_like
from irc.frontend.namespace.elementwise import isnan, minimum, where
from irc.frontend.namespace.manipulation import reshape
from irc.ir.types import i32

__all__ = [
    "argsort", "nonzero", "searchsorted", "sort", "take", "take_along_axis", "unique_all",
    "unique_counts", "unique_inverse", "unique_values",
]  # fmt: skip


def sort(
    x: ArrayLike, /, axis: int = -1, *, descending: bool = False, stable: bool = True
) -> Array:
    """It is always stable, and NaN counts as larger than any number."""
    return apply(ordering.Sort, as_array(x), axis=plain(axis), descending=bool(descending))


def argsort(
    x: ArrayLike, /, axis: int = -1, *, descending: bool = False, stable: bool = True
) -> Array:
    return apply(ordering.Argsort, as_array(x), axis=plain(axis), descending=bool(descending))


def take(x: ArrayLike, indices: ArrayLike, /, axis: int | None = None) -> Array:
    """The slices along `axis` at `indices`; without an axis, those along the first.
    A negative index counts from the end, and one out of range raises."""
    return apply(selection.Take, as_array(x), as_array(indices), axis=plain(axis))


def take_along_axis(x: ArrayLike, indices: ArrayLike, /, axis: int = -1) -> Array:
    return apply(selection.TakeAlongAxis, as_array(x), as_array(indices), axis=plain(axis))


def searchsorted(
    x1: ArrayLike, x2: ArrayLike, /, side: str = "left", sorter: ArrayLike = None
) -> Array:
    """Where each of `x2` would go in the sorted vector `x1`: before its equals, or after them."""
    table, wanted = promote(x1 if sorter is None else take(x1, sorter), x2)
    if table.ndim != 1 or side not in ("left", "right"):
        fail(f"searchsorted needs a vector and 'left' or 'right', not {table.type} and {side!r}")

    def precedes(a: Array, b: Array) -> Array:
        return (a < b) | (isnan(b) & ~isnan(a)) if a.type.element.is_float else a < b

    count, passed = len(table), zeros_like(wanted, i32)
    for bit in reversed(range(count.bit_length())):
        further = passed + 2**bit
        probe = take(table, minimum(further, count) - 1)
        is_passed = precedes(probe, wanted) if side == "left" else ~precedes(wanted, probe)
        passed = where(is_passed & (further <= count), further, passed)
    return passed


def _positions(positions: np.ndarray[Any, Any]) -> Array:
    return as_array(positions.astype(np.int32) if positions.max(initial=0) < 2**31 else positions)


def nonzero(x: ArrayLike, /) -> tuple[Array, ...]:
    contents = known_contents(x, "irc.nonzero")
    if not contents.ndim:
        fail("nonzero needs an array with an axis")
    return tuple(map(_positions, np.nonzero(contents)))


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def unique_all(x: ArrayLike, /) -> UniqueAll:
    _, indices, inverse, counts = np.unique_all(known_contents(x, "irc.unique_*"))
    return UniqueAll(take(reshape(x, -1), indices), *map(_positions, (indices, inverse, counts)))


def unique_counts(x: ArrayLike, /) -> UniqueCounts:
    found = unique_all(x)
    return UniqueCounts(found.values, found.counts)


def unique_inverse(x: ArrayLike, /) -> UniqueInverse:
    found = unique_all(x)
    return UniqueInverse(found.values, found.inverse_indices)


def unique_values(x: ArrayLike, /) -> Array:
    return unique_all(x).values
