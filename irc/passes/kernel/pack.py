"""Laying out an operand in the order in which register tiles read it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from irc.dialects import kernel
from irc.dialects.constant import TensorConstant, constant
from irc.dialects.func import function_of
from irc.ir import Module, Op, Pass, Value, builder
from irc.ir.expr import Size, bounds, evaluate, leaves, minimum, stride, substitute, variable
from irc.ir.rewriter import erase_dead
from irc.ir.types import TensorType
from irc.passes.graph.common.typical import typical_count
from irc.passes.kernel import building
from irc.passes.kernel.analysis import (
    Dependence,
    extent,
    footprint,
    keeps_order,
    reads_weights,
    row_bytes,
    size_of,
    thread_share,
)
from irc.passes.kernel.axes import divisions, merge_axes, reorder_axes
from irc.passes.kernel.building import address
from irc.passes.kernel.parallelize import enclose
from irc.passes.kernel.precompute import put_ahead
from irc.passes.kernel.workload import (
    can_pack,
    can_pack_ahead,
    can_transpose_first,
    is_linear,
    loop_around_only,
)
from irc.target import DEFAULT_TARGET, Target, target_named

_USES_TO_REPAY_COPY = 8
_PAGE, _USES_ACROSS_PAGES = 4096, 4
_CONFLICTING_BYTES = 512
_MANY_WEIGHTS = 1 << 15


@dataclass(frozen=True)
class Pack(Pass, name="pack"):
    """Makes the vectors that a reduction loads again and again lie side by side.

    A constant is rearranged now, a frozen parameter ahead of all calls, and what a loop does not
    change in front of it. For anything else the load is marked, and the kernel's loops are ordered
    so that a panel is copied once and then used by all tiles that need it:

        kernel.generic %i, %j in [256, 1024] with {order = [1, 0], tile = [4, 24], ...} {
          ... kernel.load %w[1024 * %k + %j] {pack = true}
    """

    target: str = DEFAULT_TARGET

    def run(self, module: Module) -> None:
        for op in [op for op in module.walk() if isinstance(op, kernel.Generic)]:
            if op.tile and op.vector_axis is not None:
                _pack(op, op.axes[op.vector_axis], target_named(self.target))
            elif op.tile:
                _pack_along_reductions(op)
        erase_dead(module.body)


def _pack(op: kernel.Generic, vector_axis: Value, target: Target) -> None:
    dependence = Dependence(op)
    tile = dict(zip(op.axes, op.tile or (), strict=True))
    loads = [load for load in op.loads if can_pack(load, vector_axis, dependence)]
    if not loads or keeps_order(op):
        return
    # All panels have to be ready at the same depth of the loop nest.
    outer = dependence[max(loads, key=lambda x: footprint(x, dependence[x]))] & set(op.axes)
    uses = math.prod(
        -(-thread_share(op, axis) // tile[axis]) for axis in op.axes if axis not in outer
    )
    wants_panels = False
    for load in loads:
        is_large = (
            footprint(load, dependence[load] - (outer - {vector_axis})) > target.l1_bytes // 2
        )
        is_strided = stride(load.address, vector_axis) != 1
        is_whole = tile[vector_axis] >= bounds(size_of(vector_axis))[1]
        costs_nothing = reads_weights(load) and extent(vector_axis) > op.lanes
        cuts = [variable(atom) for atom in divisions(load.address)]
        if vector_axis in leaves(*cuts) or not (
            costs_nothing or is_strided or (is_large and not is_whole)
        ):
            continue
        wants_panels |= is_large or is_strided or typical_count(load.tensor) > _MANY_WEIGHTS
        if can_pack_ahead(load) and is_linear(load, dependence):
            # One layout suits every tile, so that specialisations can share their weights.
            width = op.lanes if reads_weights(load) else tile[vector_axis]
            _pack_whole(load, vector_axis, width, op.lanes)
        elif dependence[load] & set(op.axes) <= outer and (
            is_strided
            or uses >= (_USES_ACROSS_PAGES if row_bytes(load) >= _PAGE else _USES_TO_REPAY_COPY)
        ):
            load.pack = True
    if wants_panels:
        for load in op.loads:
            _pack_scalars(load, op, vector_axis, dependence, target)
        for reduce in op.body:
            if isinstance(reduce, kernel.Reduce) and len(reduce.axes) > 1:
                merge_axes(reduce)
        order = op.order or range(len(op.axes))
        op.order = tuple(sorted(order, key=lambda axis: op.axes[axis] not in outer))


def _pack_along_reductions(op: kernel.Generic) -> None:
    """A product with few columns has its vectors along the sum, and needs those transposed."""
    dependence = Dependence(op)
    for load in op.loads:
        reduce = load.region.op
        if isinstance(reduce, kernel.Reduce) and reduce.vector_axis is not None:
            axis, before = reduce.axes[reduce.vector_axis], loop_around_only(load) or op.region.op
            if before and can_transpose_first(load, axis, dependence):
                copy = _pack_whole(load, axis, reduce.lanes, reduce.lanes, before)
                if copy:
                    before.region.insert(enclose([copy], 0), before)


def _pack_scalars(
    load: kernel.Load,
    op: kernel.Generic,
    vector_axis: Value,
    dependence: Dependence,
    target: Target,
) -> None:
    """For the other operand, if it is read down its columns. That is worst where its rows all fall
    in a few sets of the cache."""
    tiles, reduce = op.region.op, load.region.op
    if not (isinstance(tiles, kernel.Tiles) and isinstance(reduce, kernel.Reduce) and op.tile):
        return
    apart = row_bytes(load)
    uses = extent(vector_axis) // op.tile[op.axes.index(vector_axis)]
    is_ready = load.tensor.region is not tiles.body and vector_axis not in dependence[load]
    is_large = footprint(load, dependence[load]) > 2 * target.l2_bytes
    fewest_uses = _USES_TO_REPAY_COPY * (2 if apart % _CONFLICTING_BYTES else 1)
    if not (is_ready and is_large and apart >= _CONFLICTING_BYTES and uses >= fewest_uses):
        return
    for axis, width in zip(op.axes, op.tile, strict=True):
        is_along = stride(load.address, axis) == 1 and 1 < width < extent(axis)
        if is_along and can_pack(load, axis, dependence) and is_linear(load, dependence):
            if copy := _pack_whole(load, axis, width, 1 << (width - 1).bit_length(), tiles):
                # It goes through the operand row by row, and threads share the rows.
                last = len(copy.axes) - 1
                reorder_axes(copy, [*range(1, last), 0, last])
                tiles.region.insert(enclose([copy], copy.sizes[0]), tiles)
            return


def _pack_whole(
    load: kernel.Load, vector_axis: Value, width: int, lanes: int, before: Op | None = None
) -> kernel.Generic | None:
    """Gives the kernel that makes the copy, if that still needs a place among the tiles."""
    axes = [axis for nest in kernel.nests_around(load)[::-1] for axis in nest.axes]
    others = [axis for axis in axes if axis is not vector_axis and stride(load.address, axis)]
    length, source, position = size_of(vector_axis), load.tensor, load.address
    # The kernel's other axes come first, so that one panel follows the other in memory.
    cut = sum(axis.region is vector_axis.region for axis in others)
    cut = len(others) if vector_axis.region is load.region else cut
    sizes = list(map(size_of, others))
    shape = [*sizes[:cut], (length + width - 1) // width, *sizes[cut:], width]
    is_weights, copy = reads_weights(load), None

    def coordinates(point: Sequence[Any], lesser: Callable[[Any, Any], Any]) -> dict[Value, Any]:
        # The last panel is filled up with its last element.
        along = lesser(point[cut] * width + point[-1], length - 1)
        rest = [*point[:cut], *point[cut + 1 : -1]]
        return {vector_axis: along, **dict(zip(others, rest, strict=True))}

    packed_type = TensorType(shape, source.element)
    if is_weights and isinstance(source.op, TensorConstant):
        grid = coordinates(np.indices(packed_type.static_shape, sparse=True), np.minimum)
        with builder.after(source.op):
            elements = source.op.dense.array.reshape(-1)
            packed = constant(elements[evaluate(position, grid.__getitem__, {})])
    else:
        before = load.ancestor_in(function_of(load).body) if is_weights else before
        with builder.before(before or loop_around_only(load) or load, load.location):
            (packed,) = building.tabulate(
                [packed_type],
                lambda at: [building.load(source, substitute(position, coordinates(at, minimum)))],
            )
        assert isinstance(packed.op, kernel.Generic)
        copy = packed.op
        copy.vector_axis, copy.lanes = len(copy.axes) - 1, lanes
    along = variable(vector_axis)
    point: list[Size] = [*map(variable, others), along % width]
    point.insert(cut, along // width)
    load.set_operands([packed.named(f"{source.name or 'operand'}_packed"), *load.operands[1:]])
    load.set_indices(address(shape, point))
    if copy and is_weights:
        put_ahead(copy)
    return None if is_weights else copy
