"""How many cycles a kernel takes with a given vector axis and register tile.

The machine in mind starts two loads and two arithmetic instructions a cycle, and takes four cycles
to finish an addition. The figures only have to rank schedules.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from irc.dialects import functions, kernel
from irc.dialects.constant import TensorConstant
from irc.dialects.elementwise import function_of_result
from irc.dialects.graph.control import While
from irc.ir import Op, Value
from irc.ir.expr import leaves, stride
from irc.ir.types import ScalarType, index
from irc.passes.kernel.analysis import (
    Axes,
    Dependence,
    accessed_tensors,
    extent,
    independent_axes,
    keeps_order,
    op_cost,
    point_count,
)
from irc.target import Target

LATENCY = 4
LOOP_OVERHEAD = 3
FETCH = 1.25
"""Cycles for a vector's worth of bytes from the second-level cache."""
WINDOW = 24
CODE_WEIGHT = 1 / 4000
"""The share of its time that a kernel is charged for each instruction, which takes compiling."""
THREAD_COUNTS = {2: 0.7, 4: 0.2, 8: 0.07, 16: 0.03}
"""Machines to divide rows well for, with their weight. The real number is not known yet."""
UNROLLS = (1, 2, 3, 4, 5, 6, 8, 12, 16, 24)

Units = dict[Value, int]
"""For each unrolled axis, how many scalars or vectors a tile has along it."""


def imbalance(rows: int, step: int) -> float:
    """How much longer the busiest thread takes than it would with an even share of the rows."""
    steps = -(-rows // step)
    return sum(weight * n * -(-steps // n) for n, weight in THREAD_COUNTS.items()) * step / rows


def is_fused_multiply(op: kernel.Reduce) -> bool:
    """Whether the reduction sums products, and so takes one `fma` for each."""
    term = op.body.yielded[0]
    is_product = function_of_result(term) is functions.multiply and term.region is op.body
    return op.combine == "add" and term.element.is_float and is_product and len(term.uses) == 1


def lane_step(access: kernel.Access, axis: Value, dependence: Dependence) -> int | None:
    """How far apart an access's elements are along `axis`; None if they are at no even spacing."""
    is_computed = any(axis in dependence[x] for x in leaves(access.address) if x is not axis)
    return None if is_computed else stride(access.address, axis)


def can_pack(load: Op, axis: Value | None, dependence: Dependence) -> bool:
    """Whether a load is a vector that several tiles of a reduction need."""
    reduce = load.region.op
    op = reduce.region.op if isinstance(reduce, kernel.Reduce) else None
    if not (isinstance(load, kernel.Load) and isinstance(op, kernel.Generic)):
        return False
    is_direct = all(leaf.op is None for leaf in leaves(load.address))
    is_shared = not dependence[load].issuperset(op.axes)
    return is_direct and is_shared and axis in op.axes and axis in dependence[load]


def loop_around_only(load: Op) -> Op | None:
    """The innermost loop that holds a load, if its tensor comes from outside that."""
    around = next((each for each in load.ancestors() if isinstance(each, While)), None)
    maker = load.operands[0].op or load.operands[0].region.op
    return around if around and maker and around not in (maker, *maker.ancestors()) else None


def can_pack_ahead(load: Op) -> bool:
    return isinstance(load.operands[0].op, TensorConstant) or loop_around_only(load) is not None


@dataclass(frozen=True)
class _Level:
    """The instructions of one loop body, counted by the axes that multiply them."""

    trips: float
    own_trips: int
    loads: Counter[Axes]
    bytes: Counter[Axes]
    arithmetic: Counter[Axes]
    accumulators: Counter[Axes]
    operands: list[Axes]


class CostModel:
    """One kernel, with vectors along `axis`, or along each reduction's own axis if that is None."""

    def __init__(self, op: kernel.Generic, axis: Value | None, target: Target) -> None:
        self.op, self.axis, self.target = op, axis, target
        self.dependence = Dependence(op)
        self.lanes = self.lanes_along(op, axis) if axis else 1
        self.reduction_axes: dict[kernel.Reduce, Value] = {}
        self.fixed_cycles = 0.0
        self.levels: list[_Level] = []
        self._add_level(op, 1, axis, self.lanes)

    def lanes_along(self, nest: kernel.Nest, axis: Value) -> int:
        varying = [r for op in nest.body.walk() if axis in self.dependence[op] for r in op.results]
        types = (value.type for value in varying)
        widest = max(
            (t.bits for t in types if isinstance(t, ScalarType) and t is not index), default=0
        )
        return min(self.target.vector_bits // max(widest, 32), 1 << (extent(axis) - 1).bit_length())

    def _access_cost(self, access: kernel.Access, axis: Value | None, lanes: int) -> float:
        if axis is None or axis not in self.dependence.of_size(access.address):
            return 1
        step, used = lane_step(access, axis, self.dependence), min(lanes, extent(axis))
        return 1 if step == 1 else used * (1.5 if step else 3)

    def _best_reduction_axis(self, reduce: kernel.Reduce) -> Value | None:
        def cycles(axis: Value | None) -> float:
            lanes = self.lanes_along(reduce, axis) if axis else 1
            loads = [op for op in reduce.body if isinstance(op, kernel.Load)]
            each = sum(self._access_cost(load, axis, lanes) for load in loads) + 2
            return each * _trips(reduce, axis, lanes) + 3 * math.log2(lanes)

        is_leaf = not any(isinstance(op, kernel.Reduce) for op in reduce.body)
        axes = [axis for axis in reduce.axes if extent(axis) > 1 and reduce.may_reorder and is_leaf]
        return min([None, *axes], key=cycles)

    def _add_level(self, nest: kernel.Nest, trips: float, axis: Value | None, lanes: int) -> None:
        level = _Level(
            trips, _trips(nest, axis, lanes), Counter(), Counter(), Counter(), Counter(), []
        )
        self.levels.append(level)
        own = frozenset(self.op.axes)
        for op in nest.body:
            axes = self.dependence[op] & own
            if isinstance(op, kernel.Reduce):
                inner = axis or self._best_reduction_axis(op)
                inner_lanes = self.lanes_along(op, inner) if inner and not axis else lanes
                if inner and not axis:
                    self.reduction_axes[op] = inner
                    level.arithmetic[axes] += 3 * len(op.results) * inner_lanes.bit_length()
                level.arithmetic[frozenset()] += LOOP_OVERHEAD * point_count(op.axes[:-1])
                self._add_level(op, trips * _trips(op, inner, inner_lanes), inner, inner_lanes)
            elif isinstance(op, kernel.Access):
                cost = self._access_cost(op, axis, lanes)
                if cost > 1 and can_pack(op, axis, self.dependence):
                    if not can_pack_ahead(op):
                        self.fixed_cycles += point_count(self.dependence[op]) / lanes * cost
                    cost = 1
                is_store = isinstance(op, kernel.Store)
                level.loads[axes] += math.ceil(cost * (2 if is_store else 1))
                width = lanes if axis in self.dependence[op] else 1
                level.bytes[axes] += width * accessed_tensors(op)[0].element.bytes
                level.operands.append(axes)
            else:
                level.arithmetic[axes] += op_cost(op)
        if isinstance(nest, kernel.Reduce):
            axes = self.dependence[nest] & own
            level.accumulators[axes] += len(nest.results)
            combiner = sum(map(op_cost, nest.combining_region or ()))
            combiner += nest.function.cost if nest.function else 0
            level.arithmetic[axes] += 0 if is_fused_multiply(nest) else combiner

    def unit_count(self, axis: Value) -> int:
        return -(-extent(axis) // self.lanes) if axis is self.axis else extent(axis)

    def _tile_cycles(self, units: Units) -> tuple[float, float]:
        """The cycles and the instructions of one tile."""

        def copies(axes: Axes) -> int:
            return math.prod(count for axis, count in units.items() if axis in axes)

        def total(counts: Counter[Axes]) -> int:
            return sum(count * copies(axes) for axes, count in counts.items())

        cycles = instructions = 0.0
        for level in self.levels:
            loads, arithmetic = total(level.loads), total(level.arithmetic)
            held = total(level.accumulators)
            # Of two operands that are each used several times, the smaller set stays in registers.
            reused = sorted(n for axes in level.operands if (n := copies(axes)) < held)
            spilled = max(held + sum(reused[:-1]) + 1 - self.target.registers, 0) if held else 0
            loads += 4 * spilled
            fetching = total(level.bytes) / self.target.vector_bits * 8 * FETCH
            # The processor overlaps a short chain of additions with the next tile's.
            waiting = LATENCY * 1.1 * min(level.own_trips / WINDOW, 1) if held else 0
            busiest = max(loads / 2, arithmetic / 2, fetching, waiting)
            friction = (loads + arithmetic + LOOP_OVERHEAD + 2 * fetching) / 16
            cycles += level.trips * (busiest + friction)
            instructions += loads + arithmetic
        return cycles, instructions

    def cycles(self, units: Units) -> float:
        others = math.prod(self.unit_count(axis) for axis in self.op.axes if axis not in units)
        total, code = self.fixed_cycles, 0.0
        for kinds in itertools.product(*(self._tile_kinds(*item) for item in units.items())):
            cycles, instructions = self._tile_cycles(
                dict(zip(units, (n for n, _ in kinds), strict=True))
            )
            total += others * math.prod(count for _, count in kinds) * cycles
            code += instructions
        return total * (1 + code * CODE_WEIGHT)

    def _tile_kinds(self, axis: Value, units: int) -> list[tuple[int, int]]:
        """The sizes of the tiles along an axis, each with how many there are."""
        width = self.lanes if axis is self.axis else 1
        whole, rest = divmod(extent(axis), units * width)
        return [kind for kind in ((units, whole), (-(-rest // width), 1)) if all(kind)]

    def candidates(self) -> Iterator[Units]:
        """The tiles worth trying. Only reductions gain from more than one vector at a time."""
        yield {}
        if len(self.levels) == 1:
            return
        axes = independent_axes(self.op) if keeps_order(self.op) else self.op.axes
        pairs: list[tuple[Value, ...]] = [(axis,) for axis in axes[::-1]]
        pairs += [
            pair for pair in itertools.combinations(axes[::-1], 2) if self.axis in (None, *pair)
        ]
        for pair in pairs:
            options = [[n for n in UNROLLS[1:] if n <= self.unit_count(axis)] for axis in pair]
            for counts in itertools.product(*options):
                if math.prod(counts) < self.target.registers:
                    yield dict(zip(pair, counts, strict=True))

    def ranked_tiles(self) -> list[tuple[float, Units]]:
        return sorted(
            ((self.cycles(units), units) for units in self.candidates()), key=lambda c: c[0]
        )


def _trips(nest: kernel.Nest, axis: Value | None, lanes: int) -> int:
    return math.prod(-(-extent(a) // lanes) if a is axis else extent(a) for a in nest.axes)
