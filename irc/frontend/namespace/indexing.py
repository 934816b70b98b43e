"""NumPy's indexing, as a slice followed by a gather."""

from __future__ import annotations

import operator
from contextlib import suppress
from typing import Any

import numpy as np

from irc.dialects.elementwise import broadcast_shapes
from irc.dialects.graph.indexing import Gather
from irc.dialects.graph.selection import Take
from irc.dialects.graph.shape import Slice
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import as_array
from irc.frontend.arrays.locations import fail
from irc.frontend.arrays.program import apply
from irc.frontend.arrays.scope import SCOPE, is_tracked
from irc.frontend.namespace.axes import known_contents
from irc.frontend.namespace.manipulation import flip, moveaxis, reshape
from irc.frontend.tracing.trace import Tracer
from irc.frontend.tracing.traced_size import as_in_this_call, as_size
from irc.ir import Value
from irc.ir.conditions import assume, may_be_nonnegative
from irc.ir.expr import Expr, Size, bounds, maximum, minimum
from irc.ir.types import Shape, format_shape, i32


def select(x: Array, key: Any) -> Array:
    items = key if type(key) is tuple else (key,)
    if type(x) is Array and all(map(_is_basic, items)) and not (SCOPE.get().trace or is_tracked(x)):
        # A loop over batches meets a new slice each time, and making an op of it is slow.
        with suppress(IndexError, TypeError):  # What follows says what is wrong.
            return Array.of_data(x._contents()[items if ... in items else (*items, ...)])
    selection = Selection(x, key)
    view = selection.view(x)
    if not selection.picks:
        return view
    if len(selection.picks) == 1:
        return apply(Take, view, *selection.picks, axis=selection.axis)
    picks = selection.checked_picks(view)
    return apply(Gather, view, *picks, axis=selection.axis, out_of_range="clamp")


def _is_basic(item: Any) -> bool:
    if type(item) is slice:
        return item.step is None
    return type(item) is int or item is None or item is ... or isinstance(item, np.integer)


class Selection:
    """What an index does to an array. Slices, integers and None make a view; then index arrays
    pick from the `picked` axes of that."""

    def __init__(self, x: Array, key: Any) -> None:
        self.spans: list[tuple[Size, Size, int]] = []
        """For each axis of the array, a start, a stop and a positive step."""
        self.reversed: list[int] = []
        self.box: list[Size] = []
        """The shape that the spans cut out."""
        self.shape: list[Size] = []
        """The same, without the axes that integers remove, and with those that None adds."""
        self.picks: list[Array] = []
        self.picked: list[int] = []

        items = _items(x, key)
        sizes = iter(x._sizes)
        for item in items:
            if item is None:
                self.shape.append(1)
            elif isinstance(item, slice):
                self._add_slice(item, next(sizes))
            elif isinstance(item, Array):
                self.picks.append(item)
                self.picked.append(len(self.shape))
                self._add_slice(slice(None), next(sizes))
            elif item is not Ellipsis:
                self._add_integer(item, next(sizes))
        # NumPy counts integers among the arrays, and puts their axes first if anything parts them.
        places = [k for k, item in enumerate(items) if isinstance(item, Array | int | Expr)]
        self.is_parted = bool(self.picks) and places[-1] - places[0] >= len(places)
        self.axis = 0 if self.is_parted or not self.picks else self.picked[0]
        """Where the picked axes are in the view, side by side."""

    def _add_integer(self, position: Size, size: Size) -> None:
        if not may_be_nonnegative(size - 1 - position, size + position):
            fail(f"index {position} is out of range for an axis of {size}")
        start = _from_front(position, size)
        self.spans.append((start, start + 1, 1))
        self.box.append(1)

    def _add_slice(self, item: slice, size: Size) -> None:
        step = 1 if item.step is None else _bound(item.step)
        if not isinstance(step, int) or step == 0:
            fail(f"a slice cannot have the step {step}")

        def position(given: Any, default: Size) -> Size:
            """Going backwards, positions are one more than the index, so they stay in [0, size]."""
            if given is None:
                return default
            index = _from_front(_bound(given), size)
            return as_in_this_call(maximum(minimum(index + int(step < 0), size), 0))

        first, last = (item.start, item.stop)[:: 1 if step > 0 else -1]
        start = position(first, 0)
        stop = as_in_this_call(maximum(position(last, size), start))
        count = (stop - start + abs(step) - 1) // abs(step)
        if step < 0:
            self.reversed.append(len(self.spans))
            start = stop - maximum((count - 1) * -step + 1, 0)
        self.spans.append((start, stop, abs(step)))
        self.box.append(count)
        self.shape.append(count)

    def is_whole(self, x: Array) -> bool:
        return tuple(self.box) == x._sizes

    def view(self, x: Array) -> Array:
        if not self.is_whole(x):
            start, stop, step = zip(*self.spans, strict=True)
            x = apply(Slice, x, start=start, stop=stop, step=step if max(step) > 1 else None)
        x = reshape(flip(x, self.reversed) if self.reversed else x, self.shape)
        return moveaxis(x, self.picked, range(len(self.picked))) if self.is_parted else x

    def checked_picks(self, view: Array) -> list[Array]:
        """The index arrays, in range and counted from the front."""
        return [apply(_checked, view, p, axis=k) for k, p in enumerate(self.picks, self.axis)]

    def picked_shape(self, view: Array) -> Shape:
        common = broadcast_shapes(*(pick._sizes for pick in self.picks))
        if common is None:
            shapes = " and ".join(format_shape(pick._sizes) for pick in self.picks)
            fail(f"cannot broadcast indices of the shapes {shapes}")
        return view._sizes[: self.axis] + common + view._sizes[self.axis + len(self.picks) :]


def _checked(x: Value, picks: Value, axis: int) -> Value:
    """The indices as `graph.take` understands them."""
    take = Take.create(x, picks, axis=axis)
    checked = take.checked_picks(axis)
    take.erase()
    return checked


def _from_front(index: Size, size: Size) -> Size:
    """A symbolic index that could have either sign is taken to count from the front."""
    is_from_end = index != 0 and bounds(index)[1] <= 0
    assume(-1 - index if is_from_end else index)
    return index + size if is_from_end else index


def _bound(given: Any) -> Size:
    given = as_size(given)
    if isinstance(given, Tracer):
        fail("a slice needs known bounds; for a traced start, write x[start + irc.arange(size)]")
    try:
        return given if isinstance(given, Expr) else operator.index(given)
    except TypeError:
        fail(f"a slice needs integers, not {given!r}")


def _items(x: Array, key: Any) -> list[Any]:
    """None, a slice, an integer or an integer array for each axis. An ellipsis stays as a mark."""
    items = [_item(each) for each in (key if isinstance(key, tuple) else (key,))]
    widths = [
        getattr(i, "ndim", 0) if _is_mask(i) else i is not None and i is not ... for i in items
    ]
    if sum(widths) > x.ndim or sum(item is Ellipsis for item in items) > 1:
        fail(f"too many indices for {x.type}")
    spare: list[Any] = [slice(None)] * (x.ndim - sum(widths))
    found: list[Any] = []
    axis = 0
    for item, width in zip(items, widths, strict=True):
        if item is Ellipsis:
            found += spare or [item]
            axis, spare = axis + len(spare), []
        elif _is_mask(item):
            if not width or item.shape != x.shape[axis : axis + width]:
                fail(f"a mask of {format_shape(item.shape)} does not fit axis {axis} of {x.type}")
            found += map(as_array, np.nonzero(known_contents(item, "a boolean index")))
        else:
            found.append(item)
        axis += width
    return found + spare


def _item(item: Any) -> Any:
    item = as_size(item)
    if item is None or item is Ellipsis or type(item) in (int, slice, Expr):
        return item
    if isinstance(item, np.integer):
        return int(item)
    array = as_array(item, i32 if isinstance(item, list) and not item else None)
    if array.type.element.is_float:
        fail(f"an index must hold integers or booleans, not {array.type}")
    return array


def _is_mask(item: Any) -> bool:
    return isinstance(item, Array) and item.dtype == bool
