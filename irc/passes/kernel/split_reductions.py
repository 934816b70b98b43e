"""Long reductions, in two stages."""

from __future__ import annotations

from dataclasses import dataclass

from irc.dialects import kernel
from irc.dialects.func import TIED, function_of
from irc.ir import Module, Pass, Value, builder
from irc.ir.expr import Expr, Size, product, variable
from irc.ir.ranges import constant_factor
from irc.ir.rewriter import erase_dead
from irc.ir.types import TensorType
from irc.passes.graph.common.typical import assume, typical_count
from irc.passes.kernel import building
from irc.passes.kernel.analysis import (
    extent,
    is_free,
    point_count,
    reads_weights,
    tensor_regions,
    typical_stride,
)
from irc.passes.kernel.axes import normalize
from irc.passes.kernel.building import BodyCopier, Point, address, load
from irc.passes.kernel.workload import is_fused_multiply
from irc.target import CACHE_LINE

LONGEST_SUM = 8192
"""Rounding errors grow with the length of a sum."""
_SHORTEST_CHUNK = 512
_CHUNKS_FOR_THREADS = 16
_MAX_PARTIALS = 1 << 17
_LARGE_PARAMETER = 1 << 14
_LARGE_OPERAND, _WIDE_ROW, _FEW_USES = 1 << 19, 256, 16
_LONGEST_PANEL, _NARROWEST_PANEL = 1024, 8
_FINEST_SHARE = 8
"""How many times shorter than the best length a chunk may be."""


@dataclass(frozen=True)
class SplitReductions(Pass, name="split-reductions"):
    """Reduces chunks of a long axis on their own, and then their results.

        kernel.generic in [] { kernel.reduce %k in [65536] ... }

    becomes

        %partial = kernel.generic %i in [16] { kernel.reduce %k in [4096] ... }
        kernel.generic in [] { kernel.reduce %k in [16] { kernel.load %partial[%k] ... } }

    That keeps long sums accurate and gives threads something to share. The chunks follow from the
    shape alone, so the number of threads never changes a result.
    """

    def run(self, module: Module) -> None:
        for region in tensor_regions(module):
            waiting = [op for op in region if isinstance(op, kernel.Generic) and is_free(op)]
            while waiting:
                op = waiting.pop()
                for reduce in op.body:
                    if isinstance(reduce, kernel.Reduce) and (rows := _chunk_rows(op, reduce)):
                        waiting += [op, _split(op, reduce, rows)]
                        break


def _is_outermost(op: kernel.Generic, reduce: kernel.Reduce) -> bool:
    """Whether the reduction runs across rows of memory, rather than along them."""

    def step(load: kernel.Load, axis: Value) -> int:
        return abs(typical_stride(load.address, axis) or 0)

    return all(
        step(each, reduce.axes[0]) >= max((step(each, axis) for axis in op.axes), default=0)
        for each in reduce.body
        if isinstance(each, kernel.Load) and step(each, reduce.axes[0])
    )


def _reads_updated_rows(reduce: kernel.Reduce) -> bool:
    """Whether it runs down the rows of a large parameter that the call overwrites, and that cannot
    be cut into columns between cache lines. In chunks, a thread reads the rows that it updates."""
    function = function_of(reduce)
    for each in reduce.body:
        if isinstance(each, kernel.Load) and each.tensor.owner is function.body:
            row, count = (
                typical_stride(each.address, reduce.axes[0]) or 0,
                typical_count(each.tensor),
            )
            is_ragged = row * each.result.element.bytes % CACHE_LINE
            if is_ragged and row * extent(reduce.axes[0]) == count >= _LARGE_PARAMETER:
                ties = (attributes.get(TIED) for attributes in function.res_attrs)
                if each.tensor.position in ties:
                    return True
    return False


def _chunks_for_caches(op: kernel.Generic, reduce: kernel.Reduce) -> int:
    """For a product that walks down the columns of a large operand."""
    length, outputs = point_count(reduce.axes), point_count(op.axes)
    for each in reduce.body if is_fused_multiply(reduce) else ():
        if isinstance(each, kernel.Load) and not reads_weights(each):
            count = typical_count(each.tensor)
            uses, row = (
                length * outputs // count,
                typical_stride(each.address, reduce.axes[-1]) or 0,
            )
            if count >= _LARGE_OPERAND and row >= _WIDE_ROW and uses <= _FEW_USES:
                # Too few to repay packing: take so few rows that each is a stream.
                return length // max(2 * _FEW_USES, 8 * uses)
            most_panels = 2 if count >= _LARGE_OPERAND else 4
            is_tall = length > most_panels * _LONGEST_PANEL and row >= _NARROWEST_PANEL
            if is_tall and uses > _FEW_USES:
                return min(length // _LONGEST_PANEL, 32 * _MAX_PARTIALS // outputs)
    return 1


def _chunk_count(op: kernel.Generic, reduce: kernel.Reduce) -> int:
    length, outputs = point_count(reduce.axes), point_count(op.axes)
    chunks = 1
    is_across = outputs > 1 and length >= 4 * _SHORTEST_CHUNK and _is_outermost(op, reduce)
    is_across &= not any(isinstance(x, kernel.Load) and reads_weights(x) for x in reduce.body)
    if is_across or (outputs < _CHUNKS_FOR_THREADS and length > LONGEST_SUM):
        chunks = min(length // _SHORTEST_CHUNK, _CHUNKS_FOR_THREADS, _MAX_PARTIALS // outputs)
    elif len(op.axes) > 1 and _reads_updated_rows(reduce):
        # The partial sums must stay smaller than the parameter.
        most = length * extent(op.axes[-1]) // (2 * outputs)
        chunks = next((n for n in (16, 8, 4) if n <= most), 1)
    return max(chunks, _chunks_for_caches(op, reduce))


def _chunk_rows(op: kernel.Generic, reduce: kernel.Reduce) -> int | None:
    """How much of the reduction's first axis a chunk should have; None to leave it whole."""
    if not reduce.may_reorder or not reduce.axes:
        return None
    chunks, total = _chunk_count(op, reduce), reduce.sizes[0]
    is_sum = reduce.combine == "add" and reduce.result.element.is_float
    is_long = is_sum and point_count(reduce.axes) > LONGEST_SUM
    if is_long:
        chunks = max(chunks, -(-point_count(reduce.axes) // LONGEST_SUM))
    rows = max(extent(reduce.axes[0]) // chunks, 1)
    if chunks > 1 and isinstance(total, Expr):
        # Only a divisor of every value that the size may take leaves no rest.
        unit = constant_factor(total)
        even = next(n for n in range(min(rows, unit), 0, -1) if unit % n == 0)
        if even * _FINEST_SHARE >= rows:
            return even
        if is_long:
            assume(total - rows - 1, op)
            return rows
    if chunks < 2 or isinstance(total, Expr):
        if is_sum:
            assume(LONGEST_SUM - product(reduce.sizes), op)
        return None
    # Whole chunks let the first stage share a loop with kernels that make its rows.
    is_even = (n for n in range(rows, rows // 2, -1) if total % n == 0)
    return rows if len(reduce.axes) == 1 and total < 4 * _SHORTEST_CHUNK else next(is_even, rows)


def _split(op: kernel.Generic, reduce: kernel.Reduce, rows: int) -> kernel.Generic:
    """Returns the new kernel, which reduces the chunks."""
    (total, *inner), ops = reduce.sizes, list(op.body)
    chunks, rest = divmod(total, rows)
    if isinstance(rest, Expr):  # It must not be empty.
        chunks, rest = (total - 1) // rows, (total - 1) % rows + 1
    is_product = is_fused_multiply(reduce) and len(op.axes) > 1
    place = 0 if is_product or _is_outermost(op, reduce) else len(op.axes)
    sizes = [*op.sizes[:place], chunks, *op.sizes[place:]]

    def partial_totals(point: Point) -> list[Value]:
        copier = BodyCopier(op.axes, point[:place] + point[place + 1 :])
        copier.copy(each for each in ops[: ops.index(reduce)] if not isinstance(each, kernel.Store))
        return copier.copy_reduce(reduce, [rows, *inner], point[place] * rows)

    with builder.before(op, reduce.location):
        types = [TensorType(sizes, result.element) for result in reduce.results]
        partials = building.tabulate(types, partial_totals)

    def loaded_totals(chunk: Point) -> list[Value]:
        point: list[Size] = [variable(axis) for axis in op.axes]
        position = address(sizes, [*point[:place], *chunk, *point[place:]])
        return [load(partial.named("partial"), position) for partial in partials]

    with builder.before(reduce):
        copier = BodyCopier([], [])
        totals = copier.reduce_like(reduce, [chunks], loaded_totals)
        if rest:
            tail = copier.copy_reduce(reduce, [rest, *inner], chunks * rows)
            totals = reduce.build_combination(totals, tail)
    reduce.replace(totals)
    first_stage = partials[0].op
    assert isinstance(first_stage, kernel.Generic)
    for stage in (first_stage, op):
        erase_dead(stage.body)
        normalize(stage)
    return first_stage
