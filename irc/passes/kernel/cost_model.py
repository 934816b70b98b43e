"""How many cycles a kernel takes with a given vector axis and register tile.

The machine in mind starts two loads and two arithmetic instructions a cycle, and takes four cycles
to finish an addition. The figures only have to rank schedules.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

from irc.target import Target

LATENCY = 4
LOOP_OVERHEAD = 3
_FETCH = 1.25
"""Cycles for a vector's worth of bytes from the second-level cache."""
_SUSTAINED_LOADS = 1.6
"""For each cycle of a reduction, since some loads miss the first cache."""
_WINDOW = 24
"""How many instructions of one chain the processor can look past."""
_CODE_WEIGHT = 1 / 4000
"""The share of its time that a kernel is charged for each instruction, which takes compiling."""
_THREAD_COUNTS = {2: 0.7, 4: 0.2, 8: 0.07, 16: 0.03}
"""Machines to divide rows well for, with their weight. The real number is not known yet."""
_SHORTEST_SHARE = 50_000
"""In cycles. More threads than give each this much gain nothing."""
_UNROLLS = (2, 3, 4, 5, 6, 8, 12, 16, 24)

Counts = tuple[tuple[frozenset[int], float], ...]
"""Amounts, each with the kernel's axes along which a tile multiplies it."""
Units = tuple[tuple[int, int], ...]
"""For each unrolled axis, how many scalars or vectors a tile has along it."""


@dataclass(frozen=True)
class Level:
    """The body of the kernel, or of one of its reductions."""

    trips: int
    """How often it runs for a tile, of which `own_trips` are in a row."""
    own_trips: int
    loads: Counts
    bytes: Counts
    arithmetic: Counts
    accumulators: Counts
    operands: tuple[frozenset[int], ...]


@dataclass(frozen=True)
class Workload:
    """All that the model needs to know of a kernel, so that kernels alike are ranked just once."""

    extents: tuple[int, ...]
    vector_axis: int | None
    lanes: int
    unrollable: tuple[int, ...]
    square: int | None
    """An axis that has to be as long as a vector in the tile, for a load to be transposed."""
    levels: tuple[Level, ...]
    fixed_cycles: float
    target: Target

    def width(self, axis: int) -> int:
        return self.lanes if axis == self.vector_axis else 1

    def unit_count(self, axis: int) -> int:
        return -(-self.extents[axis] // self.width(axis))


def imbalance(rows: int, step: int, cycles: float = math.inf) -> float:
    """How much longer the busiest thread takes than it would with an even share of the rows."""
    steps, useful = -(-rows // step), max(cycles / _SHORTEST_SHARE, 2)
    counts = [(int(min(n, useful)), weight) for n, weight in _THREAD_COUNTS.items()]
    return sum(weight * n * -(-steps // n) for n, weight in counts) * step / rows


@lru_cache(maxsize=1024)
def ranked_tiles(load: Workload) -> list[tuple[float, tuple[int, ...]]]:
    """The tiles worth trying, each with the cycles that the kernel then takes, best first."""
    tile_cycles = cache(lambda units: _tile_cycles(load, units))
    all_units = math.prod(map(load.unit_count, range(len(load.extents))))
    ranked = []
    for units in _candidates(load):
        others = all_units // math.prod(load.unit_count(axis) for axis, _ in units)
        total, code = load.fixed_cycles, 0.0
        for kinds in itertools.product(*(_kinds(load, *each) for each in units)):
            cycles, instructions = tile_cycles(tuple(kind for kind, _ in kinds))
            total += others * math.prod(count for _, count in kinds) * cycles
            code += instructions
        tile = [dict(units).get(axis, 1) * load.width(axis) for axis in range(len(load.extents))]
        ranked.append((total * (1 + code * _CODE_WEIGHT) + code / 2, tuple(tile)))
    return sorted(ranked, key=lambda choice: choice[0])


def _candidates(load: Workload) -> Iterator[Units]:
    if load.square is not None and load.vector_axis is not None:
        yield ((load.square, load.lanes), (load.vector_axis, max(16 // load.lanes, 1)))
        return
    yield ()
    if len(load.levels) == 1:
        if load.vector_axis is not None:
            # More than four chains spill, which only the longest repay.
            is_long = sum(amount for _, amount in load.levels[0].arithmetic) > _WINDOW
            yield from (((load.vector_axis, count),) for count in (2, 4, 6)[: 2 + is_long])
        return
    axes = load.unrollable[::-1]  # Among equals, inner axes keep a tile's accesses closer together.
    pairs = [pair for pair in itertools.combinations(axes, 2) if load.vector_axis in (None, *pair)]
    for chosen in [*zip(axes), *pairs]:
        options = [[n for n in _UNROLLS if n <= load.unit_count(axis)] for axis in chosen]
        for counts in itertools.product(*options):
            if math.prod(counts) < load.target.registers:
                yield tuple(zip(chosen, counts, strict=True))


def _kinds(load: Workload, axis: int, units: int) -> list[tuple[tuple[int, int], int]]:
    """The sizes of the tiles along an axis, each with how many there are."""
    whole, rest = divmod(load.extents[axis], units * load.width(axis))
    kinds = [((axis, units), whole), ((axis, -(-rest // load.width(axis))), int(rest > 0))]
    return [kind for kind in kinds if kind[1]]


def _tile_cycles(load: Workload, units: Units) -> tuple[float, float]:
    """The cycles and the instructions of one tile."""

    def copies(axes: frozenset[int]) -> int:
        return math.prod([count for axis, count in units if axis in axes])

    def total(counts: Counts) -> float:
        return sum([amount * copies(axes) for axes, amount in counts])

    cycles = instructions = 0.0
    for level in load.levels:
        loads, arithmetic, held = map(total, (level.loads, level.arithmetic, level.accumulators))
        if held:
            # Of two operands that are each used several times, the smaller set stays in registers.
            reused = sorted(n for axes in level.operands if (n := copies(axes)) < held)
            loads += 4 * max(held + sum(reused[:-1]) + 1 - load.target.registers, 0)
            # The processor overlaps a short chain of additions with the next tile's.
            waiting = LATENCY * 1.1 * min(level.own_trips / _WINDOW, 1)
        else:
            chain = sum(amount for _, amount in level.arithmetic)
            is_long = chain > _WINDOW * 0.8 and len(load.levels) == 1
            waiting = arithmetic / 2 + chain / 4 if is_long else 0
        fetching = total(level.bytes) / load.target.vector_bits * 8 * _FETCH
        busiest = max(loads / (_SUSTAINED_LOADS if held else 2), arithmetic / 2, fetching, waiting)
        friction = (loads + arithmetic + 2 * fetching + (LOOP_OVERHEAD if held else 0)) / 16
        cycles += level.trips * (busiest + friction)
        instructions += loads + arithmetic
    return cycles, instructions
