"""The code for one register tile of a kernel.

Each op of the body is built once for every combination of the tile's units along the axes that it
depends on. In a matrix product that gives a broadcast for each row, a load for each vector of
columns and an `fma` for each pair, without anything here knowing what a matrix product is.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from irc.dialects import functions, kernel, loop
from irc.dialects.constant import ConstantOp, constant_like
from irc.dialects.elementwise import Elementwise
from irc.ir import Op, Value, builder
from irc.ir.expr import Bounds, Size, leaves, stride, substitute, variable
from irc.ir.types import Type, VectorType, i32, i64
from irc.passes.kernel.analysis import Dependence, extent, results_by_store
from irc.passes.kernel.building import address, as_index
from irc.passes.kernel.workload import is_fused_multiply
from irc.passes.loop.building import Storage, allocate, for_range


@dataclass(frozen=True)
class Unit:
    """A scalar at `start`, or the `count` lanes of a vector that begins there."""

    start: Size
    count: int = 1

    def bounds(self) -> Bounds:
        """In an expression, a unit stands for the number of a lane."""
        return 0, self.count - 1


Place = Mapping[Value, Unit]
"""A unit for each axis."""


def units(start: Size, length: int, lanes: int) -> list[Unit]:
    return [Unit(start + at, min(lanes, length - at)) for at in range(0, length, lanes)]


@dataclass
class RegisterTile:
    storage: Mapping[Value, Storage]
    dependence: Dependence
    units: dict[Value, list[Unit]]
    vector_axis: Value | None
    lanes: int
    panels: dict[Op, Storage] = field(default_factory=dict)
    """Where packed loads find their vectors."""
    built: dict[Any, Value] = field(default_factory=dict)

    def inner(self, more: dict[Value, list[Unit]], **changes: Any) -> RegisterTile:
        """The tile inside a loop, which sees what is built so far and keeps to itself the rest."""
        built, panels = dict(self.built), dict(self.panels)
        return replace(self, units=self.units | more, built=built, panels=panels, **changes)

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

    def lane_positions(self, position: Size, place: Place) -> tuple[list[Size], int | None]:
        """An address at `place`: the first lane's with a step if there is one, or every lane's."""
        unit = place.get(self.vector_axis) if self.vector_axis else None
        known: dict[Any, Size] = {}
        varying = {}
        for leaf in leaves(position):
            if leaf in self.units:
                known[leaf] = place[leaf].start + (
                    variable(unit) if leaf is self.vector_axis else 0
                )
            elif self.is_vector(leaf):
                varying[leaf] = self.get(leaf, place)
            else:
                known[leaf] = as_index(self.get(leaf, place))
        position = substitute(position, known)
        step = None if varying else stride(position, unit)
        if step is not None:
            return [position - variable(unit) * step], step
        assert unit is not None
        positions = []
        for lane in range(unit.count):
            picked = {x: variable(loop.Extract.emit(v, lane=lane)) for x, v in varying.items()}
            positions.append(substitute(position, {**picked, unit: lane}))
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

    def spacing(self, step: int, place: Place) -> dict[str, int | None]:
        assert self.vector_axis
        count = place[self.vector_axis].count
        return {"stride": step if count > 1 else 1, "count": count if count < self.lanes else None}

    def read(self, tensor: Value, position: Size, place: Place, is_vector: bool) -> Value:
        storage = self.storage[tensor]
        positions, step = self.lane_positions(position, place)
        if step is None:
            return self.vector_of([storage.load(each) for each in positions])
        if not is_vector:
            return storage.load(positions[0])
        type_ = VectorType([self.lanes], tensor.element)
        across = self.axis_to_transpose(position) if step != 1 else None
        if across is None:
            return storage.load(positions[0], type_, **self.spacing(step, place))
        assert self.vector_axis
        column = self.units[across].index(place[across])
        corner, count = positions[0] - column, place[self.vector_axis].count
        key = (tensor, corner, step, count)
        if (key, column) not in self.built:
            rows = [storage.load(corner + row * step, type_) for row in range(count)]
            columns = _transposed(rows + rows[-1:] * (self.lanes - count))
            self.built.update(((key, number), each) for number, each in enumerate(columns))
        return self.built[key, column]

    def axis_to_transpose(self, position: Size) -> Value | None:
        """An axis along which the tile has a vector's worth of neighbours in memory."""
        for axis, along in self.units.items():
            is_direct = all(axis not in self.dependence[x] for x in leaves(position) if x.op)
            is_square = len(along) == self.lanes and axis is not self.vector_axis
            if is_square and is_direct and stride(position, axis) == 1:
                return axis
        return None

    def write(self, value: Value, tensor: Value, position: Size, place: Place) -> None:
        storage = self.storage[tensor]
        positions, step = self.lane_positions(position, place)
        if step is None:
            for lane, each in enumerate(positions):
                storage.store(loop.Extract.emit(value, lane=lane), each)
        else:
            is_vector = isinstance(value.type, VectorType)
            storage.store(value, positions[0], **self.spacing(step, place) if is_vector else {})

    # Ops.

    def build(self, ops: Sequence[Op], place: Place) -> None:
        for op in ops:
            if (
                not isinstance(op, ConstantOp)
                and (key := self.key(op.results[0], place)) not in self.built
            ):
                with builder.located(op.location):
                    self.built[key] = self.build_one(op, place).named(op.result.name)

    def build_one(self, op: Op, place: Place) -> Value:
        is_vector = self.is_vector(op)
        if isinstance(op, Elementwise):
            return op.rebuild(*(self.get(operand, place, is_vector) for operand in op.operands))
        if isinstance(op, loop.Index):
            return self.index(op.indices[0], place, op.result)
        assert isinstance(op, kernel.Load)
        if op in self.panels:
            type_ = self.type_for(op.result, True)
            return self.panels[op].load(self.panel_position(op, place), type_)
        return self.read(op.tensor, op.address, place, is_vector)

    def build_body(
        self, nest: kernel.Nest, finish: Callable[[Place], None], without: Op | None = None
    ) -> None:
        """Builds the nest's reductions, each after what it needs, then the rest place by place."""
        ops = [op for op in nest.body if op.results and op is not without]
        for position, op in enumerate(ops):
            if isinstance(op, kernel.Reduce):
                needed = _needed_by(op, ops[:position])
                for place in self.places(self.dependence[op]):
                    self.build(needed, place)
                with builder.located(op.location):
                    self.reduce(op)
        places = self.places(self.dependence[nest] | set(nest.axes))
        if isinstance(nest, kernel.Generic) and not any(op.regions for op in ops):
            # Chains that are interleaved hide each other's latency.
            for op, place in itertools.product(ops, places):
                self.build([op], place)
        for place in places:
            self.build(ops, place)
            finish(place)

    def build_kernel(self, op: kernel.Generic) -> None:
        def store_all(place: Place) -> None:
            # Only now, since the body may read what it overwrites.
            for store, results in results_by_store(op).items():
                with builder.located(store.location):
                    self.store(store, results, place)

        self.build_body(op, store_all)

    def combine(
        self, op: Any, left: Sequence[Value], right: Sequence[Value], place: Place
    ) -> list[Value]:
        region, is_vector = op.combining_region, isinstance(left[0].type, VectorType)
        captured = [x for each in region or () for x in each.operands if x.region is not region]
        known = {value: self.get(value, place, is_vector) for value in captured}
        combined: list[Value] = op.build_combination(left, right, known)
        return combined

    def store(self, op: kernel.Store, results: list[Value], place: Place) -> None:
        is_vector = self.vector_axis is not None
        values = [self.get(value, place, is_vector) for value in op.values]
        if op.combines:
            old = [self.read(each, op.address, place, is_vector) for each in results]
            values = self.combine(op, old, values, place)
        for value, result in zip(values, results, strict=True):
            self.write(value, result, op.address, place)

    # Reductions.

    def reduce(self, op: kernel.Reduce) -> None:
        places = self.places(self.dependence[op])
        own_axis = None
        if (
            op.vector_axis is not None
            and self.vector_axis is None
            and op.may_reorder
            and op.lanes > 1
        ):
            own_axis = op.axes[op.vector_axis]
        wide = self.inner({}, vector_axis=own_axis, lanes=op.lanes) if own_axis else self
        is_vector = own_axis is not None or self.is_vector(op)

        def initial(position: int, place: Place) -> Value:
            if op.operands:
                return wide.get(op.operands[position], place, is_vector)
            return constant_like(
                op.identity(op.result.element), wide.type_for(op.result, is_vector)
            )

        count = len(op.results)
        totals = [
            initial(n, place).named("sum" if op.combine == "add" else "best")
            for place in places
            for n in range(count)
        ]
        totals = list(
            wide.sweep(op.axes, lambda tile, carried: tile.accumulate(op, places, carried), totals)
        )
        for number, place in enumerate(places):
            values = totals[number * count : (number + 1) * count]
            if own_axis:
                values = wide.across_lanes(op, values, place)
            for result, value in zip(op.results, values, strict=True):
                value.name = result.name or value.name
                self.built[self.key(result, place)] = value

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
        whole, rest = divmod(extent(axis), width)

        def step(number: Size, carried: Sequence[Value], count: int = width) -> Sequence[Value]:
            return self.inner({axis: [Unit(number * width, count)]}).sweep(axes[1:], body, carried)

        carried = for_range(0, whole, step, carried, axis.name)
        return step(whole, carried, rest) if rest else carried

    def accumulate(
        self, op: kernel.Reduce, places: list[Place], carried: Sequence[Value]
    ) -> list[Value]:
        count, following = len(op.results), list(carried)
        product = op.body.yielded[0].op if is_fused_multiply(op) else None
        terms = product.operands if product else op.body.yielded
        is_vector = isinstance(carried[0].type, VectorType)

        def finish(place: Place) -> None:
            first = count * places.index({axis: place[axis] for axis in places[0]})
            old = following[first : first + count]
            new = [self.get(term, place, is_vector) for term in terms]
            new = [functions.fma(*new, old[0])] if product else self.combine(op, old, new, place)
            if (
                self.vector_axis in op.axes
                and self.vector_axis
                and place[self.vector_axis].count < self.lanes
            ):
                counter = i32 if old[0].element.bits <= 32 else i64
                lane = loop.Index.emit(at=[0], types=[VectorType([self.lanes], counter)])
                is_used = lane < place[self.vector_axis].count
                new = [functions.where(is_used, *pair) for pair in zip(new, old, strict=True)]
            following[first : first + count] = new

        self.build_body(op, finish, without=product)
        return following

    def across_lanes(self, op: kernel.Reduce, values: Sequence[Value], place: Place) -> list[Value]:
        distance = self.lanes // 2
        while distance:
            partners = tuple(lane ^ distance for lane in range(self.lanes))
            swapped = [loop.Shuffle.emit(value, value, lanes=partners) for value in values]
            values, distance = self.combine(op, values, swapped, place), distance // 2
        return [loop.Extract.emit(value, lane=0) for value in values]

    # Packing.

    def panel_axes(self, load: Op) -> tuple[list[Value], list[Value]]:
        """The axes of the reduction and of the tile along which a packed load moves."""
        reduce, axes = load.region.op, self.dependence[load]
        assert isinstance(reduce, kernel.Reduce)
        return [a for a in reduce.axes if a in axes], [
            a for a in reduce.region.arguments if a in axes
        ]

    def panel_position(self, load: Op, place: Place) -> Size:
        reduced, tiled = self.panel_axes(load)
        point = [place[a].start for a in reduced] + [self.units[a].index(place[a]) for a in tiled]
        return address(self.panel_shape(load), [*point, 0])

    def panel_shape(self, load: Op) -> list[int]:
        reduced, tiled = self.panel_axes(load)
        return [*map(extent, reduced), *(len(self.units[axis]) for axis in tiled), self.lanes]

    def pack(self, load: kernel.Load) -> None:
        reduced, tiled = self.panel_axes(load)
        panel = Storage(allocate(math.prod(self.panel_shape(load)), load.tensor.element, "panel"))

        def copy(tile: RegisterTile, carried: Sequence[Value]) -> None:
            for place in tile.places(reduced + tiled):
                vector = tile.read(load.tensor, load.address, place, True).named(load.result.name)
                panel.store(vector, tile.panel_position(load, place))

        def copy_squares(tile: RegisterTile, carried: Sequence[Value]) -> None:
            def square(number: Size, length: int) -> None:
                copy(tile.inner({reduced[-1]: units(number * self.lanes, length, 1)}), ())

            whole = extent(reduced[-1]) // self.lanes
            for_range(0, whole, lambda number, _: square(number, self.lanes), name="k")
            for_range(
                whole * self.lanes,
                extent(reduced[-1]),
                lambda k, _: copy(tile.inner({reduced[-1]: [Unit(k)]}), ()),
                name="k",
            )

        is_large = math.prod(self.panel_shape(load)) >= 4 * self.lanes**2
        if reduced and is_large and stride(load.address, reduced[-1]) == 1:
            self.sweep(reduced[:-1], copy_squares)
        else:
            self.sweep(reduced, copy)
        self.panels[load] = panel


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


def _needed_by(user: Op, ops: Sequence[Op]) -> list[Op]:
    wanted, needed = set(user.inputs()), []
    for op in reversed(ops):
        if wanted.intersection(op.results):
            wanted.update(op.inputs())
            needed.append(op)
    return needed[::-1]
