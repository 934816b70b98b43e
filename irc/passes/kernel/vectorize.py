"""Which axis of each kernel goes into the lanes of a vector."""

from __future__ import annotations

import math
from dataclasses import dataclass

from irc.dialects import kernel
from irc.dialects.graph.reduction import Cumulative, Sort
from irc.ir import Module, Pass, Value
from irc.passes.graph.common.sort_keys import LANES, suits_network
from irc.passes.graph.common.typical import typical
from irc.passes.kernel.analysis import (
    Dependence,
    extent,
    reorderable_axes,
)
from irc.passes.kernel.cost_model import imbalance, ranked_tiles
from irc.passes.kernel.division import FEWEST_ROWS
from irc.passes.kernel.workload import Vectorized, lane_step
from irc.target import DEFAULT_TARGET, Target, target_named


@dataclass(frozen=True)
class Vectorize(Pass, name="vectorize"):
    """Gives each kernel, or else its reductions, the vector axis that the cost model likes best.

        kernel.generic %i, %j in [64, 128]

    becomes

        kernel.generic %i, %j in [64, 128] with {lanes = 8, vector_axis = 1}
    """

    target: str = DEFAULT_TARGET

    def run(self, module: Module) -> None:
        target = target_named(self.target)
        for op in module.walk() if target.has_vectors else ():
            if isinstance(op, kernel.Generic) and not _has_lanes_or_tile(op):
                _vectorize(op, target)
            elif isinstance(op, Sort) and suits_network(op):
                op.attributes.setdefault(LANES, target.vector_bits // op.result.element.bits)
            elif isinstance(op, Cumulative) and op.combine and op.along < op.result.rank - 1:
                op.attributes.setdefault(LANES, target.vector_bits // 64)  # Totals may be f64.


def _has_lanes_or_tile(op: kernel.Generic) -> bool:
    return op.tile is not None or any("lanes" in each.attributes for each in op.walk())


def _vector_axes(op: kernel.Generic) -> list[Value]:
    """The axes along which lanes never store to one place, and some access is contiguous."""
    dependence = Dependence(op)
    axes = reorderable_axes(op)
    safe = [
        a for a in axes if extent(a) > 1 and all(lane_step(s, a, dependence) for s in op.stores)
    ]
    accesses = [*op.stores, *op.loads]
    contiguous = [a for a in safe if any(lane_step(each, a, dependence) == 1 for each in accesses)]
    # Narrow rows may do better with the longest axis, even if that has to be gathered.
    is_narrow = all(extent(axis) < 4 for axis in contiguous)
    return [*contiguous, max(safe, key=extent)] if safe and is_narrow else contiguous


def _coarseness(model: Vectorized) -> float:
    """What it costs that threads can then only divide the rows in whole vectors."""
    tiles = model.op.region.op
    if not (isinstance(tiles, kernel.Tiles) and tiles.rows and model.axis is model.op.axes[0]):
        return 1
    rows = typical(tiles.rows, tiles)
    is_alone, is_fine = len(tiles.kernels) == 1, rows >= FEWEST_ROWS * model.lanes
    return imbalance(rows, model.lanes) if is_alone or is_fine else math.inf


def _vectorize(op: kernel.Generic, target: Target) -> None:
    models = [Vectorized(op, axis, target) for axis in [*_vector_axes(op), None]]
    best = min(models, key=lambda model: ranked_tiles(model.workload)[0][0] * _coarseness(model))
    if best.axis:
        op.vector_axis, op.lanes = op.axes.index(best.axis), best.lanes
    for reduce, axis in best.reduction_axes.items():
        reduce.vector_axis, reduce.lanes = reduce.axes.index(axis), best.lanes_along(reduce, axis)
