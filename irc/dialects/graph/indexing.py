"""Ops that read or write at positions which are only known at run time."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from irc.dialects.checks import RangeCheck
from irc.dialects.combining import Combining
from irc.dialects.elementwise import broadcast_shapes
from irc.dialects.graph.primitive import Primitive, normal_axis
from irc.dialects.graph.shape import known, scalar_tensor
from irc.ir import Effect, Op, Value
from irc.ir.conditions import may_be_nonnegative
from irc.ir.declaration import INT, POSITIVE, SIZES, Attribute, Body, Operand, Operands, one_of
from irc.ir.types import Array, ScalarType, Shape, Type, format_shape, shapes_may_agree


def _check_integers(op: Op, indices: Sequence[Value]) -> None:
    for each in indices:
        if not each.element.is_integer:
            op.fail(f"needs integer indices, not {each.type}")


def clamped(indices: Array, highest: int) -> Array:
    ceiling = min(highest, np.iinfo(indices.dtype).max)
    return np.asarray(np.clip(indices, 0, max(ceiling, 0)), np.int64)


class CheckRange(RangeCheck, name="graph.check_range"):
    """Stops the program with an error unless every element is in `[low, high)`."""

    x = Operand()

    def infer(self) -> list[Type]:
        _check_integers(self, [self.x])
        return []


class _Window(Primitive):
    """A box inside `x` at run-time offsets, which are clamped so that it fits."""

    def check_window(self, x: Value, sizes: Shape, offsets: Sequence[Value]) -> None:
        _check_integers(self, offsets)
        if not len(sizes) == len(offsets) == x.rank or any(offset.rank for offset in offsets):
            self.fail(f"needs a size and an offset of rank 0 for each axis of {x.type}")
        for size, whole in zip(sizes, x.shape, strict=True):
            if not may_be_nonnegative(whole - size, size):
                self.fail(f"cannot fit {format_shape(sizes)} inside {x.type}")

    @staticmethod
    def box(x: Array, sizes: Sequence[int], offsets: Sequence[Array]) -> tuple[slice, ...]:
        spans = zip(offsets, x.shape, sizes, strict=True)
        starts = [int(clamped(offset, whole - size)) for offset, whole, size in spans]
        return tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))


class DynamicSlice(_Window, name="graph.dynamic_slice"):
    """The box of `sizes` that starts at `offsets`, moved inside `x` if it sticks out."""

    x = Operand()
    offsets = Operands()
    sizes = Attribute(SIZES)

    def result_shape(self) -> Shape:
        self.check_window(self.x, self.sizes, self.offsets)
        return self.sizes

    def evaluate(self, *operands: Array) -> Array:
        x, *offsets = operands
        return np.asarray(x[self.box(x, known(self, self.sizes), offsets)])


class UpdateSlice(_Window, name="graph.update_slice"):
    """`x`, with `update` in place of the box that `dynamic_slice` would take."""

    x = Operand()
    update = Operand()
    offsets = Operands()

    def result_elements(self) -> list[ScalarType]:
        return [self.same_element(self.x, self.update)]

    def result_shape(self) -> Shape:
        self.check_window(self.x, self.update.shape, self.offsets)
        return self.x.shape

    def evaluate(self, *operands: Array) -> Array:
        x, update, *offsets = operands
        result = x.copy()
        result[self.box(x, update.shape, offsets)] = update
        return result


class Indexing(Primitive):
    """NumPy's `x[:, i, j]`: index tensors, broadcast together, pick along the axes from `axis` on.

    An index outside `[0, size)` is an `error`, or is moved inside (`clamp`), or is passed over
    (`skip`), in which case a gather gives 0.
    """

    axis = Attribute(INT, 0)
    out_of_range = Attribute(one_of("error", "clamp", "skip"), "error")

    @property
    def index_tensors(self) -> tuple[Value, ...]:
        raise NotImplementedError

    @property
    def indexed_axes(self) -> range:
        first = normal_axis(self, self.axis, self.operands[0].rank)
        return range(first, first + len(self.index_tensors))

    @property
    def index_shape(self) -> Shape:
        shape = broadcast_shapes(*(each.shape for each in self.index_tensors))
        if shape is None:
            self.fail(f"cannot broadcast {' with '.join(str(i.type) for i in self.index_tensors)}")
        return shape

    def picked_shape(self) -> Shape:
        x, axes = self.operands[0], self.indexed_axes
        _check_integers(self, self.index_tensors)
        if not axes or axes.stop > x.rank:
            self.fail(f"needs 1 to {x.rank - axes.start} index tensors for {x.type}")
        return x.shape[: axes.start] + self.index_shape + x.shape[axes.stop :]

    def effects(self) -> Effect:
        return Effect.FAIL if self.out_of_range == "error" else Effect.NONE

    def positions(self, shape: tuple[int, ...], indices: Sequence[Array]) -> tuple[Array, Array]:
        """Where each picked element is in a flattened tensor of `shape`, and which ones count."""
        axes, grid = self.indexed_axes, np.broadcast_shapes(*(each.shape for each in indices))
        before, after = shape[: axes.start], shape[axes.stop :]
        position, is_valid = np.zeros(grid, np.int64), np.ones(grid, bool)
        for each, size in zip(indices, shape[axes.start :], strict=False):
            if self.out_of_range == "error":
                RangeCheck.raise_outside(each, 0, size, "index", self.location)
            if self.out_of_range == "skip" or size == 0:
                is_valid = is_valid & (each >= 0) & (each < size)
            position = position * size + clamped(each, size - 1)
        picked, inner = math.prod(shape[axes.start : axes.stop]), math.prod(after)
        outer = np.arange(math.prod(before)).reshape(before + (1,) * len(grid))
        widen, offsets = (..., *(None,) * len(after)), np.arange(inner).reshape(after)
        flat = np.asarray(outer * picked + position)[widen] * inner + offsets
        return flat, np.broadcast_to(np.asarray(is_valid)[widen], np.shape(flat))


class Gather(Indexing, name="graph.gather"):
    __doc__ = Indexing.__doc__

    x = Operand()
    picks = Operands()

    @property
    def index_tensors(self) -> tuple[Value, ...]:
        return self.picks

    def result_shape(self) -> Shape:
        return self.picked_shape()

    def evaluate(self, *operands: Array) -> Array:
        x, *indices = operands
        positions, is_valid = self.positions(x.shape, indices)
        result = np.zeros(np.shape(positions), x.dtype)
        result[is_valid] = x.reshape(-1)[np.asarray(positions)[is_valid]]
        return result


class Scatter(Indexing, Combining, name="graph.scatter"):
    """Writes where `gather` would read. The operands are `count` tensors, as many updates, and the
    indices. Old and new elements are combined in the order of the indices; without a combiner,
    the last update wins."""

    arguments = Operands()
    count = Attribute(POSITIVE, 1)
    combiner = Body(optional=True)

    @property
    def targets(self) -> tuple[Value, ...]:
        return self.operands[: self.count]

    @property
    def updates(self) -> tuple[Value, ...]:
        return self.operands[self.count : 2 * self.count]

    @property
    def index_tensors(self) -> tuple[Value, ...]:
        return self.operands[2 * self.count :]

    def argument_types(self, region: int) -> list[Type]:
        return [scalar_tensor(target.element) for target in self.targets * 2]

    def result_elements(self) -> list[ScalarType]:
        if not self.index_tensors:
            self.fail("takes the tensors, their updates, and at least one index tensor")
        self.check_combiner(self.argument_types(0)[: self.count], required=False)
        return list(map(self.same_element, self.targets, self.updates))

    def result_shape(self) -> Shape:
        shape, picked = self.targets[0].shape, self.picked_shape()
        for target, update in zip(self.targets, self.updates, strict=True):
            if not shapes_may_agree(target.shape, shape):
                self.fail(f"needs one shape, not {self.targets[0].type} and {target.type}")
            if not shapes_may_agree(update.shape, picked):
                self.fail(f"needs updates of shape {format_shape(picked)}, not {update.type}")
        return shape
