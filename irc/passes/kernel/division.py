"""Along which axis threads should divide a kernel."""

from __future__ import annotations

from irc.dialects import kernel
from irc.ir import Region, Value
from irc.ir.expr import stride
from irc.passes.kernel.analysis import Dependence, extent, footprint, independent_axes, run_count
from irc.passes.kernel.axes import reorder_axes
from irc.passes.kernel.storage import overwritten
from irc.target import Target

FEWEST_ROWS = 8
"""Sharing a loop is not worth leaving fewer rows than this to divide among threads."""
_FEW_USES = 32


class Division:
    """It aims to have each thread fetch little, and least of all what another has just written."""

    def __init__(self, region: Region, target: Target) -> None:
        self.target = target
        olds = {old for op in region for old in overwritten(op).values()}
        self.updated = olds.intersection(region.arguments)
        """What every call, or every trip of a loop, changes in place."""
        self.cuts: dict[Value, int | None] = {}
        """For each of those, the stride of the axis along which it was first divided."""

    def rows(self, op: kernel.Generic) -> int:
        """How many rows the kernel has to share a loop with; 0 if it is better off alone."""
        if not op.axes or op.axes[0] not in independent_axes(op):
            return 0
        dependence = Dependence(op)
        sizes = {each: footprint(each, dependence[each]) for each in [*op.loads, *op.stores]}
        own = sum(size for each, size in sizes.items() if stride(each.address, op.axes[0]))
        for load in op.loads:
            # Divided another way, each thread would fetch only its part of this.
            if stride(load.address, op.axes[0]) == 0 and sizes[load] > self.target.l1_bytes:
                uses = run_count(load) * load.result.element.bytes // sizes[load]
                if sizes[load] > self.target.l2_bytes and 1 < uses < _FEW_USES:
                    return 0
                if load.tensor in self.updated and 2 * sizes[load] > own:
                    return 0
        return op.extents[0]

    def lead_with_best_axis(self, op: kernel.Generic) -> int:
        """Moves the axis that is best divided to the front, and gives its size; 0 for none."""
        dependence = Dependence(op)
        sizes = {load: footprint(load, dependence[load]) for load in op.loads}

        def drawbacks(axis: Value) -> tuple[float, ...]:
            pieces = extent(axis) / (self.target.vector_bits // 16 if axis is op.axes[-1] else 2)
            moved = shared = 0
            for load, size in sizes.items():
                step = stride(load.address, axis)
                if load.tensor in self.updated and size > self.target.l1_bytes:
                    moved += size * (not step or self.cuts.get(load.tensor, step) != step)
                if axis not in dependence[load]:
                    # What runs along the vectors is also packed, by every thread that reads it.
                    shared += size * (2 if op.axes[-1] in dependence[load] else 1)
            return pieces < 2, moved, -min(pieces, FEWEST_ROWS), max(shared, self.target.l2_bytes)

        best = min(independent_axes(op), key=drawbacks, default=None)
        if best is None:
            return 0
        for load in op.loads:
            self.cuts.setdefault(load.tensor, stride(load.address, best))
        reorder_axes(op, sorted(range(len(op.axes)), key=lambda axis: op.axes[axis] is not best))
        return op.extents[0]
