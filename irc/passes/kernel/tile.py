"""Register tiles, and how many rows a thread takes at once."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from irc.dialects import kernel
from irc.ir import Module, Pass
from irc.passes.graph.common.typical import typical
from irc.passes.kernel.analysis import Dependence, footprint, point_count, run_count
from irc.passes.kernel.axes import output_order
from irc.passes.kernel.cost_model import imbalance, ranked_tiles
from irc.passes.kernel.workload import Vectorized
from irc.target import DEFAULT_TARGET, Target, target_named

_USES_TO_REPAY_FETCH = 96

_Choice = tuple[float, tuple[int, ...]]


@dataclass(frozen=True)
class Tile(Pass, name="tile"):
    """Chooses how many points of each kernel are computed at once in registers, and a `step` of
    rows that suits all kernels of a loop. `most` keeps a thread's rows in its cache.

        kernel.tiles with {most = 64, rows = 256, step = 4} {
          kernel.generic %i, %j in [256, 96] with {lanes = 8, tile = [4, 24], vector_axis = 1}
    """

    target: str = DEFAULT_TARGET

    def run(self, module: Module) -> None:
        target = target_named(self.target)
        for op in module.walk():
            if isinstance(op, kernel.Tiles) and op.rows and op.most is None:
                _tile_together(op, typical(op.rows, op), target)
            elif isinstance(op, kernel.Generic) and op.tile is None:
                op.tile = _choices(op, target)[0][1]
            if isinstance(op, kernel.Generic) and op.order is None:
                op.order = tuple(output_order(op))


def _choices(op: kernel.Generic, target: Target) -> list[_Choice]:
    """Tiles with their cycles, best first."""
    if op.tile is not None:
        return [(0, op.tile)]
    vector_axis = None if op.vector_axis is None else op.axes[op.vector_axis]
    return ranked_tiles(replace(Vectorized(op, vector_axis, target).workload, lanes=op.lanes))


def _tile_together(tiles: kernel.Tiles, rows: int, target: Target) -> None:
    choices = [_choices(op, target) for op in tiles.kernels]

    def best_for(step: int) -> list[_Choice]:
        never: _Choice = (math.inf, ())
        return [next((c for c in each if step % c[1][0] == 0), never) for each in choices]

    fewest = sum(each[0][0] for each in choices)
    counts = [rows] if tiles.rows == rows else [rows, rows // 2 + 1, rows // 5 + 1]

    def cycles(step: int) -> float:
        waiting = sum(imbalance(count, step, fewest) for count in counts)
        return (sum(cycles for cycles, _ in best_for(step)) + 1) * waiting

    smallest = math.lcm(*(min(tile[0] for _, tile in each) for each in choices))
    steps = {math.lcm(smallest, tile[0]) for each in choices for _, tile in each}
    tiles.step = min(sorted(steps), key=cycles)
    for op, (_, tile) in zip(tiles.kernels, best_for(tiles.step), strict=True):
        op.tile = tile
    steps_in_cache = max(_rows_in_cache(tiles, rows, target) // tiles.step, 1)
    all_steps = -(-rows // tiles.step) if tiles.rows == rows else steps_in_cache
    tiles.most = min(steps_in_cache, all_steps) * tiles.step


def _rows_in_cache(tiles: kernel.Tiles, rows: int, target: Target) -> int:
    """Few enough rows to stay in a cache, but enough to repay fetching what all rows share."""
    row_bytes, fewest = 1, 0
    for op in tiles.kernels:
        dependence, own = Dependence(op), 0
        for access in [*op.loads, *op.stores]:
            size = footprint(access, dependence[access])
            if op.axes[0] in dependence[access]:
                own += size
            elif size > target.l1_bytes // 2:
                uses = run_count(access) // point_count(dependence[access])
                fewest = max(fewest, _USES_TO_REPAY_FETCH * rows // uses, 1)
        row_bytes = max(row_bytes, own // rows)
    if fewest:
        return min(max(target.l2_bytes // 2 // row_bytes, fewest), 2 * target.l2_bytes // row_bytes)
    is_chain = len(tiles.kernels) > 1
    return (2 * target.l1_bytes if is_chain else target.l2_bytes // 2) // row_bytes
