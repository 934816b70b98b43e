"""One register tile of a kernel: its values, and how they are read and written."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, cast

from irc.dialects import functions, loop
from irc.dialects.constant import ConstantOp, constant_like
from irc.ir import Op, Value
from irc.ir.expr import (
    Apply,
    Bounds,
    Expr,
    Size,
    bounds,
    leaves,
    maximum,
    minimum,
    stride,
    substitute,
    variable,
)
from irc.ir.types import Type, VectorType, i32
from irc.passes.kernel.analysis import Dependence, size_of
from irc.passes.kernel.building import as_index
from irc.passes.kernel.workload import SHUFFLED_STEPS
from irc.passes.loop.building import Storage, for_range, if_positive


@dataclass(frozen=True)
class Unit:
    """A scalar at `start`, or the `count` lanes of a vector that begins there."""

    start: Size
    count: Size = 1

    def bounds(self) -> Bounds:
        """In an expression, a unit stands for the number of a lane."""
        return 0, bounds(self.count)[1] - 1

    def lane_numbers(self) -> list[Size]:
        """Where a symbolic count leaves lanes over, they repeat the last."""
        return [minimum(n, self.count - 1) for n in range(int(bounds(self.count)[1]))]


Place = Mapping[Value, Unit]
"""A unit for each axis."""


def units(start: Size, length: Size, lanes: int) -> list[Unit]:
    """A symbolic length is less than one vector."""
    if not isinstance(length, int):
        return [Unit(start, length)]
    return [Unit(start + at, min(lanes, length - at)) for at in range(0, length, lanes)]


@dataclass
class RegisterTile:
    storage: Mapping[Value, Storage]
    dependence: Dependence
    units: dict[Value, list[Unit]]
    vector_axis: Value | None
    lanes: int
    packed: dict[Op, Callable[[RegisterTile, Place], Value]] = field(default_factory=dict)
    """For each packed load, what reads its vector."""
    built: dict[Any, Value] = field(default_factory=dict)

    def inner(self, more: dict[Value, list[Unit]], **changes: Any) -> RegisterTile:
        """The tile inside a loop, which sees what is built so far and keeps to itself the rest."""
        built, packed = dict(self.built), dict(self.packed)
        return replace(self, units=self.units | more, built=built, packed=packed, **changes)

    def places(self, axes: Iterable[Value]) -> list[Place]:
        # With the shorter side innermost, its operands stay in registers and the others pass by.
        ordered = sorted((a for a in self.units if a in axes), key=lambda a: -len(self.units[a]))
        combinations = itertools.product(*(self.units[axis] for axis in ordered))
        return [dict(zip(ordered, each, strict=True)) for each in combinations]

    # Values.

    def key(self, value: Value, place: Place) -> tuple[Any, ...]:
        return (value, *(place[axis] for axis in self.dependence[value]))

    def is_vector(self, subject: Value | Op) -> bool:
        return self.vector_axis in self.dependence[subject]

    def type_for(self, value: Value, is_vector: bool) -> Type:
        return VectorType([self.lanes], value.element) if is_vector else value.type

    def get(self, value: Value, place: Place, as_vector: bool = False) -> Value:
        if isinstance(value.op, ConstantOp):
            key: tuple[Any, ...] = (value, as_vector and self.lanes)
            if key not in self.built:
                self.built[key] = constant_like(
                    value.op.dense.array, self.type_for(value, as_vector)
                )
            return self.built[key]
        key = self.key(value, place)
        if key not in self.built and value in self.units:
            self.built[key] = self.index(variable(value), place, value)
        if not as_vector or self.is_vector(value):
            return self.built[key]
        if (key, self.lanes) not in self.built:
            wide = loop.Broadcast.emit(self.built[key], types=[self.type_for(value, True)])
            self.built[key, self.lanes] = wide
        return self.built[key, self.lanes]

    def lane_positions(self, position: Size, place: Place) -> tuple[list[Size], Size | None]:
        """An address at `place`: the first lane's with a step if there is one, or every lane's."""
        unit = place.get(self.vector_axis) if self.vector_axis else None
        known: dict[Any, Size] = {}
        varying = {}
        for leaf in leaves(position):
            if isinstance(leaf, str):
                continue
            if leaf in self.units:
                lane = variable(unit) if leaf is self.vector_axis else 0
                known[leaf] = place[leaf].start + lane
            elif self.is_vector(leaf):
                varying[leaf] = self.get(leaf, place)
            else:
                known[leaf] = as_index(self.get(leaf, place))
        position = substitute(position, known)
        step = None if varying else stride(position, unit)
        if step is not None:
            return [position - variable(unit) * step], step
        assert unit is not None
        position, positions = _clamp_at_once(position, varying), []
        for lane, n in enumerate(unit.lane_numbers()):
            picked = {x: variable(loop.Extract.emit(v, lane=lane)) for x, v in varying.items()}
            positions.append(substitute(position, {**picked, unit: n}))
        return positions, None

    def index(self, position: Size, place: Place, like: Value) -> Value:
        positions, step = self.lane_positions(position, place)
        if step is None:
            return self.vector_of([loop.Index.emit(at=[at], types=[like.type]) for at in positions])
        type_ = self.type_for(like, self.is_vector(like))
        return loop.Index.emit(
            at=positions, types=[type_], stride=step if self.is_vector(like) else 1
        )

    def vector_of(self, scalars: list[Value]) -> Value:
        return loop.Vector.emit(*scalars, *scalars[-1:] * (self.lanes - len(scalars)))

    def spacing(self, step: Size, place: Place) -> dict[str, Size | None]:
        assert self.vector_axis
        count = place[self.vector_axis].count
        return {
            "stride": 1 if count == 1 else step,
            "count": None if count == self.lanes else count,
        }

    def read(
        self, tensor: Value, position: Size, place: Place, is_vector: bool, is_fixed: bool = True
    ) -> Value:
        """If the tensor `is_fixed` while the tile runs, other places' elements may come along."""
        storage = self.storage[tensor]
        positions, step = self.lane_positions(position, place)
        if step is None:
            return self.vector_of([storage.load(each) for each in positions])
        if not is_vector:
            return storage.load(positions[0])
        type_ = VectorType([self.lanes], tensor.element)
        across = self.axis_to_transpose(position) if step != 1 and is_fixed else None
        if across is None:
            if step in SHUFFLED_STEPS and self.spacing(step, place)["count"] is None:
                return _by_shuffle(storage, positions[0], cast(int, step), type_)
            return storage.load(positions[0], type_, **self.spacing(step, place))
        assert self.vector_axis
        column = self.units[across].index(place[across])
        corner, unit = positions[0] - column, place[self.vector_axis]
        key = (tensor, corner, step, unit.count)
        if (key, column) not in self.built:
            rows = [storage.load(corner + row * step, type_) for row in unit.lane_numbers()]
            columns = _transposed(rows + rows[-1:] * (self.lanes - len(rows)))
            self.built.update(((key, number), each) for number, each in enumerate(columns))
        return self.built[key, column]

    def read_words(self, tensor: Value, position: Size, place: Place, is_vector: bool) -> Value:
        positions, step = self.lane_positions(position, place)
        if is_vector and step is not None and self.vector_axis:
            positions = [positions[0] + n * step for n in place[self.vector_axis].lane_numbers()]
        type_ = VectorType([32 // tensor.element.bits], tensor.element)
        words = [loop.Word.emit(self.storage[tensor].load(each, type_)) for each in positions]
        return self.vector_of(words) if is_vector else words[0]

    def axis_to_transpose(self, position: Size) -> Value | None:
        """An axis along which the tile has a vector's worth of neighbours in memory."""
        for axis, along in self.units.items():
            is_direct = all(
                axis not in self.dependence[x] for x in leaves(position) if x is not axis
            )
            is_square = len(along) == self.lanes and axis is not self.vector_axis
            if is_square and is_direct and stride(position, axis) == 1:
                return axis
        return None

    def prefetch(self, tensor: Value, position: Size) -> None:
        storage, starts = self.storage[tensor], {axis: x[0].start for axis, x in self.units.items()}
        if all(isinstance(leaf, str) or leaf in starts for leaf in leaves(position)):
            loop.Prefetch.create(storage.buffer, at=[substitute(position, starts) - storage.start])

    def write(self, value: Value, tensor: Value, position: Size, place: Place) -> None:
        storage = self.storage[tensor]
        positions, step = self.lane_positions(position, place)
        if step is None:
            for lane, each in enumerate(positions):
                storage.store(loop.Extract.emit(value, lane=lane), each)
        else:
            is_vector = isinstance(value.type, VectorType)
            storage.store(value, positions[0], **self.spacing(step, place) if is_vector else {})

    def sweep(
        self,
        axes: Sequence[Value],
        body: Callable[[RegisterTile, Sequence[Value]], Sequence[Value] | None],
        carried: Sequence[Value] = (),
    ) -> Sequence[Value]:
        """Loops over the axes of a reduction, one unit at a time."""
        if not axes:
            return body(self, carried) or ()
        axis = axes[0]
        width = self.lanes if axis is self.vector_axis else 1
        whole, rest = size_of(axis) // width, size_of(axis) % width

        def step(number: Size, carried: Sequence[Value], count: Size = width) -> Sequence[Value]:
            return self.inner({axis: [Unit(number * width, count)]}).sweep(axes[1:], body, carried)

        carried = for_range(0, whole, step, carried, axis.name)
        return if_positive(rest, lambda *old: step(whole, old, rest), carried)


def _clamp_at_once(position: Size, vectors: dict[Value, Value]) -> Size:
    """Keeps a gather's indices in range while they are still a vector, which joins `vectors`."""
    for atom, factor in position.terms.items() if isinstance(position, Expr) else ():
        if isinstance(atom, Apply) and (x := atom.leaves[0]) in vectors and x.element is i32:
            last = atom.arguments[1]
            if isinstance(last, int) and variable(atom) == minimum(maximum(variable(x), 0), last):
                inside = functions.minimum(functions.maximum(vectors[x], 0), last)
                vectors[inside] = inside
                position += factor * (variable(inside) - variable(atom))
    return position


def _by_shuffle(storage: Storage, start: Size, step: int, type_: VectorType) -> Value:
    """Lanes that are mirrored, or every other one, out of whole vectors that reach no further."""
    last = type_.lanes - 1
    if step < 0:
        whole = storage.load(start - last, type_)
        return loop.Shuffle.emit(whole, whole, lanes=tuple(range(last, -1, -1)))
    picks = tuple(2 * lane + (2 * lane > last) for lane in range(type_.lanes))
    return loop.Shuffle.emit(*(storage.load(start + at, type_) for at in (0, last)), lanes=picks)


def _transposed(rows: list[Value]) -> list[Value]:
    """Swaps the blocks off the diagonal, then does the same inside every block."""
    lanes = size = len(rows)
    while size := size // 2:
        upper = tuple(n + lanes - size if n & size else n for n in range(lanes))
        lower = tuple(n + lanes if n & size else n + size for n in range(lanes))
        rows = [
            loop.Shuffle.emit(rows[n & ~size], rows[n | size], lanes=lower if n & size else upper)
            for n in range(lanes)
        ]
    return rows
