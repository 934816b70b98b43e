"""Along which axis threads should divide a kernel."""

from __future__ import annotations

from collections.abc import Iterable

from irc.dialects import kernel
from irc.ir import Op, Region, Value
from irc.ir.expr import Expr, Size, stride
from irc.ir.ranges import proves
from irc.passes.graph.common.typical import typical, typical_count
from irc.passes.kernel.analysis import (
    Dependence,
    accessed_tensors,
    extent,
    footprint,
    has_independent_points,
    independent_axes,
    point_count,
    reads_weights,
    run_count,
    size_of,
    typical_stride,
    work,
)
from irc.passes.kernel.axes import join_first_axes, reorder_axes, split_axis
from irc.passes.kernel.storage import overwritten
from irc.target import CACHE_LINE, Target

FEWEST_ROWS = 8
"""Sharing a loop is not worth leaving fewer rows than this to divide among threads."""
_FEW_USES = 32
_BLOCKS, _BEST_BLOCK = range(16, 257), 72
_HEAVY_ROW = 1 << 23
"""In scalar instructions: too much to leave to one thread if a call brings just that row."""


def are_few(rows: Size, op: kernel.Generic) -> bool:
    """Whether dividing the kernel into these rows could leave threads idle."""
    expected = typical(rows, op)
    is_open = isinstance(rows, Expr) and not proves(rows - FEWEST_ROWS)
    return expected < FEWEST_ROWS or (is_open and work(op) > _HEAVY_ROW * expected)


def widen_rows(kernels: Iterable[kernel.Generic], updated: set[Value]) -> None:
    """Gives kernels whose first axis is short enough rows to share a loop with their neighbours."""
    widened: set[Op | None] = set()
    for op in kernels:
        if len(op.axes) > 1 and has_independent_points(op):
            axes = op.axes
            _lead_with_batch(op)
            follows = isinstance(op.sizes[0], Expr) and any(
                x.tensor.op in widened for x in op.loads
            )
            while len(op.axes) > 1 and (follows or are_few(op.sizes[0], op)):
                if _has_operand_for_each_row(op):
                    # A thread should keep to its own part of what it will update.
                    if updated.isdisjoint(load.tensor for load in op.loads):
                        _join_in_blocks(op)
                    break
                if not _can_join(op):
                    break
                join_first_axes(op)
                follows = False
            if len(op.axes) < len(axes):
                widened.add(op)


def _factors(op: kernel.Generic) -> list[kernel.Load]:
    """The loads in its sums, which may be of products."""
    sums = (x for x in op.body if isinstance(x, kernel.Reduce) and x.combine == "add")
    return [load for each in sums for load in each.body if isinstance(load, kernel.Load)]


def _can_join(op: kernel.Generic) -> bool:
    """Whether the first two axes would be one but for a mask or the like, which neither vectors
    nor a product's tiles would miss."""
    first, second = op.axes[:2]

    def moves_together(access: kernel.Access) -> bool:
        step = stride(access.address, second)
        return step is not None and stride(access.address, first) == step * size_of(second)

    steps = [stride(load.address, second) for load in op.loads]
    inner = [x for x in _factors(op) if stride(x.address, second) != 0]
    is_joined = all(map(moves_together, [*inner, *op.stores]))
    return is_joined and any(steps) and (len(op.axes) > 2 or 1 not in steps)


def _has_operand_for_each_row(op: kernel.Generic) -> bool:
    """Whether a product's tiles share an operand along the second axis, but not along the first."""
    first, second = op.axes[:2]
    inner = [load.address for load in _factors(op)]
    has_one = any(stride(each, second) == 0 and stride(each, first) != 0 for each in inner)
    return has_one and extent(second) >= 2 * _BLOCKS.start


def _join_in_blocks(op: kernel.Generic) -> None:
    size = op.sizes[1]
    fitting = (n for n in _BLOCKS if isinstance(size, int) and size % n == 0 and n < size)
    if block := min(fitting, key=lambda n: abs(n - _BEST_BLOCK), default=None):
        split_axis(op, 1, block)
        join_first_axes(op)


def _lead_with_batch(op: kernel.Generic) -> None:
    """Gives a batch of products, such as attention's heads, one row for each product, if an operand
    is laid out so. The kernel can then share that with its neighbours."""
    loads = [load for load in op.loads if load.region is not op.body]
    batch = [axis for axis in op.axes if all(typical_stride(x.address, axis) for x in loads)]
    if len(loads) != 2 or not 0 < len(batch) <= len(op.axes) - 2:
        return
    if op.axes[-1] in batch or (op.axes[0] in batch and not are_few(op.sizes[0], op)):
        return
    # A small operand's layout is not worth leaving that of the large ones for.
    count = point_count(op.axes)
    large = (x for x in loads if not reads_weights(x) and 4 * typical_count(x.tensor) > count)
    for access in (*op.stores, *large):
        steps = {axis: typical_stride(access.address, axis) or 0 for axis in op.axes}
        leading = sorted(op.axes, key=steps.__getitem__, reverse=True)[: len(batch)]
        if set(leading) == set(batch):
            order = leading + [axis for axis in op.axes if axis not in batch]
            reorder_axes(op, list(map(op.axes.index, order)))
            for _ in batch[1:]:
                join_first_axes(op)
            return


class Division:
    """It aims to have each thread fetch little, and least of all what another has just written."""

    def __init__(self, region: Region, target: Target) -> None:
        self.target = target
        olds = {old for op in region for old in overwritten(op).values()}
        self.updated = olds.intersection(region.arguments)
        """What every call, or every trip of a loop, changes in place."""
        self.is_cut_by_rows: dict[Value, bool] = {}
        """For each of those, how the first kernel to read it was divided."""

    def rows(self, op: kernel.Generic) -> Size:
        """How many rows the kernel has to share a loop with; 0 if it is better off alone."""
        if not op.axes or op.axes[0] not in independent_axes(op):
            return 0
        dependence = Dependence(op)
        sizes = {each: footprint(each, dependence[each]) for each in [*op.loads, *op.stores]}
        own = sum(size for each, size in sizes.items() if typical_stride(each.address, op.axes[0]))
        for load in op.loads:
            # Divided another way, each thread would fetch only its part of this.
            if typical_stride(load.address, op.axes[0]) == 0 and sizes[load] > self.target.l1_bytes:
                uses = run_count(load) * load.result.element.bytes // sizes[load]
                if sizes[load] > self.target.l2_bytes and 1 < uses < _FEW_USES:
                    return 0
                if load.tensor in self.updated and 2 * sizes[load] > own:
                    return 0
        return op.sizes[0]

    def lead_with_best_axis(self, op: kernel.Generic) -> Size:
        """Moves the axis that is best divided to the front, and gives its size; 0 for none."""
        dependence = Dependence(op)
        accesses: list[kernel.Access] = [*op.loads, *op.stores]
        sizes = {each: footprint(each, dependence[each]) for each in accesses}

        def moved(axis: Value) -> float:
            """How many bytes would go from one core to another."""
            updated = (x for x in accesses if accessed_tensors(x)[0] in self.updated)
            shared = sum(
                sizes[x] * self.share_moved(x, axis)
                for x in updated
                if sizes[x] > self.target.l1_bytes
            )
            # What a scatter adds to again and again goes to and fro each time.
            revisited = (
                x
                for x in op.stores
                if x.combines
                and any(leaf.op for leaf in x.operands[len(x.arguments) :])
                and typical_stride(x.address, axis) == 1
            )
            return shared + sum(
                run_count(x) * x.values[0].element.bytes * _share_cut(x, axis) for x in revisited
            )

        def drawbacks(axis: Value) -> tuple[float, ...]:
            pieces = extent(axis) / (self.target.vector_bits // 16 if axis is op.axes[-1] else 2)
            if isinstance(size_of(axis), Expr) and are_few(size_of(axis), op):
                pieces = 1
            # What runs along the vectors is also packed, by every thread that reads it.
            shared = sum(
                sizes[load] * (2 if op.axes[-1] in dependence[load] else 1)
                for load in op.loads
                if axis not in dependence[load]
            )
            fetched = 4 * moved(axis) + max(shared, self.target.l2_bytes // 4)
            fetched *= 1.1 if axis is op.axes[-1] else 1  # It cuts every row of memory in two.
            return pieces < 2, fetched * (1 + 1 / min(pieces, FEWEST_ROWS))

        best = min(independent_axes(op), key=drawbacks, default=None)
        if best is None or moved(best) > work(op) * 32 / self.target.vector_bits:
            return 0
        for load in op.loads:
            self.is_cut_by_rows.setdefault(load.tensor, _is_outermost(load, best))
        reorder_axes(op, sorted(range(len(op.axes)), key=lambda axis: op.axes[axis] is not best))
        return op.sizes[0]

    def share_moved(self, access: kernel.Access, axis: Value) -> float:
        tensor, step = accessed_tensors(access)[0], typical_stride(access.address, axis)
        by_rows = _is_outermost(access, axis)
        if not step or self.is_cut_by_rows.get(tensor, by_rows) != by_rows:
            return 1
        return 0 if by_rows else _share_cut(access, axis)


def _share_cut(access: kernel.Access, axis: Value) -> float:
    """Two cores write to each cache line that a cut goes through."""
    step = abs(typical_stride(access.address, axis) or 0)
    row_bytes = step * extent(axis) * accessed_tensors(access)[0].element.bytes
    return 0 if row_bytes % CACHE_LINE == 0 else min(4 * CACHE_LINE / row_bytes, 1)


def _is_outermost(access: kernel.Access, axis: Value) -> bool:
    span = abs(typical_stride(access.address, axis) or 0) * extent(axis)
    return 2 * span > typical_count(accessed_tensors(access)[0])
