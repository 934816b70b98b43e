"""The loops around a kernel's register tiles."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from irc.dialects import functions, kernel, loop
from irc.ir import Region, Value, builder
from irc.ir.expr import Size, bounds, minimum, stride
from irc.ir.ranges import constant_factor
from irc.passes.kernel.analysis import Dependence, has_independent_points, size_of
from irc.passes.kernel.workload import can_pack
from irc.passes.loop.building import Storage, for_range, if_positive, index_value, when
from irc.passes.loop.panel import Panel
from irc.passes.loop.register_tile import RegisterTile, Unit, units
from irc.passes.loop.tile_body import build_kernel


@dataclass(frozen=True)
class RowRange:
    """Steps `begin` to `end` of the `count` into which a kernel's first axis is divided."""

    begin: Size
    end: Size
    step: int
    count: Size
    most: int | None


def _remnants(size: Size, width: int, lanes: int) -> list[tuple[Size, Size, Size]]:
    """The narrower tiles after the last whole one: a size that is positive if the tile is needed,
    its start, and its length. A symbolic rest is made up of tiles that halve in width."""
    rest = size % width
    if isinstance(rest, int):
        return [(1, size - rest, rest)] * (rest > 0)
    vectors, in_tile = size // lanes, width // lanes
    left, grain = vectors % in_tile, math.gcd(constant_factor(vectors), in_tile)
    tiles: list[tuple[Size, Size, Size]] = []
    for count in (grain << n for n in reversed(range((in_tile // grain - 1).bit_length()))):
        start = vectors - left % (2 * count)
        tiles.append((left // count % 2, start * lanes, count * lanes))
    return [*tiles, (size % lanes, vectors * lanes, size % lanes)]


def _may_repeat(op: kernel.Generic, axis: Value) -> bool:
    """Whether a last, short vector can reach back over finished points, and so need no mask."""
    reads_own = any(load.tensor in op.destinations for load in op.loads)
    is_linear = all(stride(load.address, axis) is not None for load in op.loads)
    is_pure = not reads_own and not any(store.combines for store in op.stores)
    is_apart = has_independent_points(op)
    return bounds(size_of(axis))[0] >= op.lanes and is_linear and is_pure and is_apart


def build_loops(
    op: kernel.Generic, storage: Mapping[Value, Storage], rows: RowRange | None
) -> None:
    dependence = Dependence(op)
    vector_axis = op.axes[op.vector_axis] if op.vector_axis is not None and op.lanes > 1 else None
    lanes = {axis: op.lanes if axis is vector_axis else 1 for axis in op.axes}
    widths = dict(zip(op.axes, op.tile, strict=True)) if op.tile else lanes
    packed = [load for load in op.loads if load.pack and can_pack(load, vector_axis, dependence)]

    def nest(tile: RegisterTile, axes: list[Value]) -> None:
        due = [x for x in packed if x not in tile.packed and dependence[x].isdisjoint(axes)]
        panels = [Panel(tile, load) for load in due]
        tile.packed.update((panel.load, panel.read) for panel in panels)
        share = rows if rows and rows.count != 1 and axes[:1] == op.axes[:1] else None
        # A last, narrower tile has code of its own anyway. Going first, it fills them as it reads.
        fills = len(axes) == 1 and not share and bounds(size_of(axes[0]) % widths[axes[0]])[0] > 0
        fills = fills and all(stride(load.address, vector_axis) == 1 for load in due) and bool(due)
        for panel in () if fills else panels:
            panel.fill(tile)
        if not axes:
            return build_kernel(tile, op)
        axis, width = axes[0], widths[axes[0]]
        whole, remnants = size_of(axis) // width, _remnants(size_of(axis), width, lanes[axis])

        def enter(start: Size, length: Size, filled: Sequence[Panel] = ()) -> None:
            *along, last = units(start, length, lanes[axis])
            if last.count != lanes[axis] and not share and _may_repeat(op, axis):
                last = Unit(start + length - lanes[axis], lanes[axis])
            inner = tile.inner({axis: [*along, last]})
            inner.packed.update((panel.load, panel.copy) for panel in filled)
            nest(inner, axes[1:])

        def finish(filled: Sequence[Panel] = ()) -> None:
            for amount, start, length in remnants:
                if_positive(amount, partial(enter, start, length, filled))

        first: Size = 0
        last: Size = whole
        if share:
            first, last = (end * (share.step // width) for end in (share.begin, share.end))
            last = minimum(last, whole)
        if fills:
            finish(panels)
        for_range(first, last, lambda number, _: enter(number * width, width), name=axis.name)
        if remnants and share:
            when(functions.equal(index_value(share.end - share.count), 0), finish)
        elif not fills:
            finish()

    is_stream = not any(each.regions for each in op.body) and widths != lanes
    block = loop.Block.create(regions=[Region()], types=[], interleave=is_stream)
    with builder.at_end(block.body, op.location):
        tile = RegisterTile(storage, dependence, {}, vector_axis, op.lanes)
        nest(tile, [op.axes[axis] for axis in op.order or range(len(op.axes))])
    # Where a panel lies would otherwise be all that tells two blocks apart.
    for each in block.body.walk() if packed else ():
        if isinstance(each, loop.Alloc):
            block.region.insert(each, block)
