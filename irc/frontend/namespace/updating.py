"""`x.at[index].set(value)`: the copy of an array that an assignment would have made of it."""

from __future__ import annotations

from typing import Any

from irc.dialects.graph.indexing import Scatter, UpdateSlice
from irc.dialects.graph.shape import Pad
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import ArrayLike, as_array, fitted
from irc.frontend.arrays.locations import fail
from irc.frontend.arrays.program import apply
from irc.frontend.namespace.elementwise import where
from irc.frontend.namespace.indexing import Selection
from irc.frontend.namespace.manipulation import broadcast_to, flip, moveaxis, reshape
from irc.frontend.tracing.trace import Tracer
from irc.ir import OPS
from irc.ir.expr import maximum
from irc.ir.types import format_shape, i64


class Updater:
    def __init__(self, x: Array) -> None:
        self.x = x

    def __getitem__(self, key: Any) -> Update:
        return Update(self.x, key)


class Update:
    """Each method gives a new array. Repeated indices all count; for `set`, the last wins."""

    def __init__(self, x: Array, key: Any) -> None:
        self.x = x
        self.key = key

    def set(self, value: ArrayLike) -> Array:
        return self._combined(value, None)

    def add(self, value: ArrayLike) -> Array:
        return self._combined(value, "add")

    def multiply(self, value: ArrayLike) -> Array:
        return self._combined(value, "multiply")

    def min(self, value: ArrayLike) -> Array:
        return self._combined(value, "minimum")

    def max(self, value: ArrayLike) -> Array:
        return self._combined(value, "maximum")

    def _combined(self, value: ArrayLike, combine: str | None) -> Array:
        x, key = self.x, self.key
        new = fitted(value, x.type.with_shape(None), "the array to update")
        if isinstance(key, Tracer) and key.dtype == bool and new.ndim <= x.ndim - key.ndim:
            # Every chosen slice gets the same value, so their number need not be known.
            if key.shape != x.shape[: key.ndim]:
                fail(f"a mask of {format_shape(key.shape)} does not fit axis 0 of {x.type}")
            new = broadcast_to(new, x._sizes[key.ndim :])
            new = apply(OPS[f"graph.{combine}"], x, new) if combine else new
            return where(key[(..., *[None] * (x.ndim - key.ndim))], new, x)
        selection = Selection(x, key)
        view = selection.view(x)
        new = broadcast_to(new, selection.picked_shape(view))
        if selection.picks:
            picks, axis = selection.checked_picks(view), selection.axis
            new = apply(
                Scatter, view, new, *picks, combine=combine, axis=axis, out_of_range="clamp"
            )
        elif combine:
            new = apply(OPS[f"graph.{combine}"], view, new)
        return self._put_back(new, selection)

    def _put_back(self, view: Array, selection: Selection) -> Array:
        """Undoes `Selection.view`."""
        x = self.x
        if selection.is_parted:
            view = moveaxis(view, range(len(selection.picked)), selection.picked)
        box = reshape(view, selection.box)
        box = flip(box, selection.reversed) if selection.reversed else box
        if selection.is_whole(x):
            return box
        starts, _, steps = zip(*selection.spans, strict=True)
        if max(steps) == 1:
            return apply(UpdateSlice, x, box, *(as_array(start, i64) for start in starts))
        lengths = (
            maximum((n - 1) * step + 1, 0) for n, step in zip(box._sizes, steps, strict=True)
        )
        high = tuple(n - at - span for n, at, span in zip(x._sizes, starts, lengths, strict=True))

        def spread(part: Array) -> Array:
            fill, gaps = as_array(0, part.type.element), tuple(step - 1 for step in steps)
            return apply(Pad, part, fill, low=starts, high=high, interior=gaps)

        return where(spread(broadcast_to(True, box._sizes)), spread(box), x)
