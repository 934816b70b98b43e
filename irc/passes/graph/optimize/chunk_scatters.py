"""Many additions into few places, shared among threads."""

from __future__ import annotations

from dataclasses import dataclass

from irc.dialects.graph.indexing import Scatter
from irc.dialects.graph.reduction import reduce
from irc.dialects.graph.shape import Iota, full, reshape
from irc.ir import Module, Pass, Value, builder
from irc.ir.types import i1, i32
from irc.passes.graph.common.axes import slice_axis

_FEWEST_UPDATES = 1 << 15
_UPDATES_FOR_EACH_PARTIAL = 4
_MOST_CHUNKS = 1024
_CHUNK = 4096
"""Indices. Few enough that sums need no wider type."""


@dataclass(frozen=True)
class ChunkScatters(Pass, name="chunk-scatters"):
    """Adds each chunk of the updates into a target of its own, as a histogram on threads would.

        %y = graph.scatter %x, %updates, %ids {combine = "add"} : tensor<100x8xf32>

    becomes

        %partial = graph.scatter %zeros, %chunks, %chunk, %ids : tensor<16x100x8xf32>
        %y = graph.subtract %x, %sum_of_partial
    """

    def run(self, module: Module) -> None:
        for op in [op for op in module.walk() if isinstance(op, Scatter)]:
            if (chunks := _chunk_count(op)) > 1:
                with builder.before(op):
                    op.replace([_in_chunks(op, chunks)])


def _chunk_count(op: Scatter) -> int:
    is_plain = op.combine == "add" and len(op.index_tensors) == 1 and op.axis == 0
    if not (is_plain and all(x.shaped.is_static for x in op.operands)):
        return 1
    target, updates, ids = (x.shaped.count for x in op.operands)
    assert isinstance(target, int) and isinstance(updates, int) and isinstance(ids, int)
    element = op.result.element
    if updates < _FEWEST_UPDATES or not target or element is i1 or element.is_half:
        return 1
    worthwhile = updates // (_UPDATES_FOR_EACH_PARTIAL * target)
    return min(max(ids // _CHUNK, 16), worthwhile, _MOST_CHUNKS) // 2 * 2


def _in_chunks(op: Scatter, chunks: int) -> Value:
    target, row, count = op.targets[0], op.result.shape[1:], op.index_tensors[0].shaped.count
    updates, ids = reshape(op.updates[0], (count, *row)), reshape(op.index_tensors[0], (count,))
    length = count // chunks
    head = [
        reshape(slice_axis(x, 0, 0, chunks * length), (chunks, length, *x.shape[1:]))
        for x in (updates, ids)
    ]
    zeros = full(target.shaped.with_shape((chunks, *target.shape)), 0)
    chunk = Iota.emit(shape=(chunks, 1), dtype=i32)
    # Subtracting 0, unlike adding it, leaves -0.0 as it is.
    partial = Scatter.emit(zeros, -head[0], chunk, head[1], **op.attributes).named("partial")
    total = target - reduce(partial, "add", [0])
    if count % chunks == 0:
        return total
    rest = (slice_axis(x, 0, chunks * length, count) for x in (updates, ids))
    return Scatter.emit(total, *rest, **op.attributes)
