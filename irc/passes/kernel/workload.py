"""What a kernel asks of the processor once it has a vector axis."""

from __future__ import annotations

import math
from collections import defaultdict

from irc.dialects import functions, kernel
from irc.dialects.constant import uniform_value
from irc.dialects.dots import DOTS
from irc.dialects.elementwise import ElementwiseFunction, function_of_result
from irc.dialects.graph.control import While
from irc.ir import Op, Value
from irc.ir.expr import Size, bounds, leaves, stride
from irc.ir.types import i16, index
from irc.passes.kernel.analysis import (
    Dependence,
    accessed_tensors,
    extent,
    extents,
    footprint,
    keeps_order,
    op_cost,
    point_count,
    reads_weights,
    reorderable_axes,
    row_bytes,
    size_of,
    typical_stride,
)
from irc.passes.kernel.cost_model import LOOP_OVERHEAD, Counts, Level, Workload
from irc.target import CACHE_LINE, Target

SHUFFLED_STEPS = (-1, 2)
"""Lanes at these distances are shuffled out of whole vectors."""
_TRANSPOSING = 3
"""Instructions for each vector of a square that is transposed in registers."""
_USES_TO_REPAY_TRANSPOSING = 32
_COPYING_FIRST = 10
"""Cycles for each element that one thread transposes while the others wait."""
_CONFLICT, _FAR = 2.5, 1.4
"""What loading a scalar costs if its rows evict each other, or if no cache near holds them."""


def accumulating_function(op: kernel.Reduce) -> ElementwiseFunction | None:
    """For a sum of products, what adds the product of its first two operands to the third."""
    term = op.body.yielded[0]
    function = function_of_result(term)
    if not (op.combine == "add" and term.op and term.region is op.body and len(term.uses) == 1):
        return None
    if function in DOTS.values() and uniform_value(term.op.operands[2]) == 0:
        return function
    return functions.fma if function is functions.multiply and term.element.is_float else None


def is_fused_multiply(op: kernel.Reduce) -> bool:
    return accumulating_function(op) is not None


def lane_step(access: kernel.Access, axis: Value, dependence: Dependence) -> Size | None:
    """How far apart an access's elements are along `axis`; None if they are at no even spacing."""
    is_computed = any(axis in dependence[x] for x in leaves(access.address) if x is not axis)
    return None if is_computed else stride(access.address, axis)


def can_pack(load: Op, axis: Value | None, dependence: Dependence) -> bool:
    """Whether a load is a vector that several tiles of a reduction need."""
    reduce = load.region.op
    op = reduce.region.op if isinstance(reduce, kernel.Reduce) else None
    if not (isinstance(load, kernel.Load) and isinstance(op, kernel.Generic)):
        return False
    is_shared = not dependence[load].issuperset(op.axes)
    return _is_direct(load) and is_shared and axis in op.axes and axis in dependence[load]


def can_transpose_first(load: Op, axis: Value, dependence: Dependence) -> bool:
    """Whether a load that is strided along a summed `axis` repays a copy in front of its tiles."""
    op = kernel.nests_around(load)[-1]
    is_summed = axis.region is load.region and axis.region is not op.body
    if not (is_summed and isinstance(load, kernel.Load) and is_linear(load, dependence)):
        return False
    is_ready = isinstance(op.region.op, kernel.Tiles) and load.tensor.region is not op.region
    uses = point_count(each for each in op.axes if each not in dependence[load])
    is_strided = stride(load.address, axis) not in (0, 1)
    return is_strided and is_ready and _is_direct(load) and uses >= _USES_TO_REPAY_TRANSPOSING


def is_linear(load: kernel.Load, dependence: Dependence) -> bool:
    return all(stride(load.address, axis) is not None for axis in dependence[load])


def _is_direct(load: kernel.Load) -> bool:
    """Whether it reads one element, at an address that depends on no other."""
    return not load.word and all(isinstance(x, str) or x.op is None for x in leaves(load.address))


def loop_around_only(load: Op) -> Op | None:
    """The innermost loop that holds a load, if its tensor comes from outside that."""
    around = next((each for each in load.ancestors() if isinstance(each, While)), None)
    maker = load.operands[0].op or load.operands[0].region.op
    return around if around and maker and around not in (maker, *maker.ancestors()) else None


def can_pack_ahead(load: Op) -> bool:
    return reads_weights(load) or loop_around_only(load) is not None


class Vectorized:
    """One kernel, with vectors along `axis`, or along each reduction's own axis if that is None."""

    def __init__(self, op: kernel.Generic, axis: Value | None, target: Target) -> None:
        self.op, self.axis, self.target = op, axis, target
        self.dependence = Dependence(op)
        self.lanes = self.lanes_along(op, axis) if axis else 1
        self.reduction_axes: dict[kernel.Reduce, Value] = {}
        self._packing_cycles = 0.0
        self._square: Value | None = None
        self._levels: list[Level] = []
        self._add_level(op, 1, axis, self.lanes)

    @property
    def workload(self) -> Workload:
        op = self.op
        free = reorderable_axes(op)
        return Workload(
            extents(op),
            op.axes.index(self.axis) if self.axis else None,
            self.lanes,
            tuple(map(op.axes.index, free)),
            op.axes.index(self._square) if self._square else None,
            tuple(self._levels),
            self._packing_cycles,
            self.target,
        )

    def lanes_along(self, nest: kernel.Nest, axis: Value) -> int:
        ops = [op for op in nest.body.walk() if axis in self.dependence[op]]
        moved = [
            x for op in ops for x in (op.values if isinstance(op, kernel.Store) else op.results)
        ]
        # Halves compute in f32. Bytes would gain little from twice the lanes, and cost more code.
        elements = [value.element for value in moved if value.type is not index]
        widest = max((max(x.bits, 32 if x.is_float else 16) for x in elements), default=32)
        if any(map(_divides_by_variable, moved)):
            widest = max(widest, 32)  # Narrow integers are divided as i32.
        most = self.target.vector_bits // widest
        return min(most, 1 << (int(min(bounds(size_of(axis))[1], most)) - 1).bit_length())

    def _access_cost(self, access: kernel.Access, axis: Value | None, lanes: int) -> float:
        if axis is None or axis not in self.dependence.of_size(access.address):
            is_far = footprint(access, self.dependence[access]) > 4 * self.target.l2_bytes
            return _CONFLICT if self._evicts_itself(access) else _FAR if is_far and axis else 1
        step, used = lane_step(access, axis, self.dependence), min(lanes, extent(axis))
        if can_transpose_first(access, axis, self.dependence):
            return 1
        if step in SHUFFLED_STEPS and isinstance(access, kernel.Load):
            return min(used * 1.5, _TRANSPOSING)
        return 1 if step == 1 else used * (1.5 if step else 3)

    def _evicts_itself(self, access: kernel.Access) -> bool:
        """Whether a reduction walks down so many rows that fall in a few sets of the cache that
        none is left there for the next tile."""
        reduce = access.region.op
        if not (isinstance(reduce, kernel.Reduce) and reduce.axes and self.axis):
            return False
        apart = row_bytes(access)
        return (apart & -apart) * point_count(reduce.axes) > self.target.l2_bytes

    def _can_transpose(self, load: kernel.Access) -> bool:
        """Also books the axis along which it is contiguous."""
        op = self.op
        if any(each.regions for each in op.body) or not isinstance(load, kernel.Load):
            return False
        if self.axis and lane_step(load, self.axis, self.dependence) and not keeps_order(op):
            for axis in [self._square] if self._square else op.axes:
                if lane_step(load, axis, self.dependence) == 1 and extent(axis) >= self.lanes:
                    self._square = axis
                    return True
        return False

    def _best_reduction_axis(self, reduce: kernel.Reduce) -> Value | None:
        def cycles(axis: Value | None) -> float:
            lanes = self.lanes_along(reduce, axis) if axis else 1
            loads = [op for op in reduce.body if isinstance(op, kernel.Load)]
            each = sum(self._access_cost(load, axis, lanes) for load in loads) + 2
            return each * _trips(reduce, axis, lanes) + 3 * math.log2(lanes)

        is_leaf = not any(isinstance(op, kernel.Reduce) for op in reduce.body)
        axes = [axis for axis in reduce.axes if extent(axis) > 1 and reduce.may_reorder and is_leaf]
        return min([None, *axes], key=cycles)

    def _add_level(self, nest: kernel.Nest, trips: int, axis: Value | None, lanes: int) -> None:
        loads, moved, arithmetic, held = (
            defaultdict[frozenset[int], float](float) for _ in range(4)
        )
        operands = []

        def positions(op: Op) -> frozenset[int]:
            return frozenset(
                n for n, each in enumerate(self.op.axes) if each in self.dependence[op]
            )

        for op in nest.body:
            axes = positions(op)
            if isinstance(op, kernel.Reduce):
                inner, inner_lanes = axis, lanes
                if axis is None and (inner := self._best_reduction_axis(op)):
                    self.reduction_axes[op], inner_lanes = inner, self.lanes_along(op, inner)
                    arithmetic[axes] += 3 * len(op.results) * inner_lanes.bit_length()
                arithmetic[frozenset()] += LOOP_OVERHEAD * point_count(op.axes[:-1])
                self._add_level(op, trips * _trips(op, inner, inner_lanes), inner, inner_lanes)
            elif isinstance(op, kernel.Access):
                cost = self._access_cost(op, axis, lanes)
                if cost > 1 and can_pack(op, axis, self.dependence):
                    if not can_pack_ahead(op):
                        self._packing_cycles += point_count(self.dependence[op]) / lanes * cost / 2
                    cost = 1
                elif axis and can_transpose_first(op, axis, self.dependence):
                    self._packing_cycles += _COPYING_FIRST * point_count(self.dependence[op])
                elif cost > _TRANSPOSING and self._can_transpose(op):
                    cost = _TRANSPOSING
                loads[axes] += cost * (2 if isinstance(op, kernel.Store) else 1)
                width = lanes if axis in self.dependence[op] else 1
                moved[axes] += width * accessed_tensors(op)[0].element.bytes
                if width == 1 and nest is not self.op and row_bytes(op) >= CACHE_LINE:
                    # Every step needs new lines, which only neighbours in memory share.
                    apart = (n for n in axes if typical_stride(op.address, self.op.axes[n]) != 1)
                    moved[frozenset(apart)] += CACHE_LINE / 2
                operands.append(axes)
            else:
                arithmetic[axes] += op_cost(op)
        if isinstance(nest, kernel.Reduce):
            held[positions(nest)] += len(nest.results)
            if accumulating_function(nest) is DOTS[i16, i16] and not self.target.byte_dot:
                held[frozenset()] += 1  # It is a product and a sum, with a register in between.
            if not is_fused_multiply(nest):
                named = nest.function.cost if nest.function else 0
                arithmetic[positions(nest)] += named + sum(
                    map(op_cost, nest.combining_region or ())
                )
        counts: list[Counts] = [tuple(each.items()) for each in (loads, moved, arithmetic, held)]
        own_trips = _trips(nest, axis, lanes)
        self._levels.append(
            Level(trips, own_trips, counts[0], counts[1], counts[2], counts[3], tuple(operands))
        )


def _divides_by_variable(x: Value) -> bool:
    is_division = function_of_result(x) in functions.DIVISIONS
    return is_division and x.op is not None and uniform_value(x.op.operands[1]) is None


def _trips(nest: kernel.Nest, axis: Value | None, lanes: int) -> int:
    return math.prod(-(-extent(a) // lanes) if a is axis else extent(a) for a in nest.axes)
