"""Fetching the next panel of weights while the tiles use this one."""

from __future__ import annotations

import math
from dataclasses import dataclass

from irc.dialects import kernel
from irc.ir import Module, Pass, Value, builder
from irc.ir.expr import Size, leaves, substitute, variable
from irc.passes.graph.common.typical import typical_count
from irc.passes.kernel.analysis import extent, reads_weights, thread_share
from irc.passes.kernel.building import address
from irc.target import CACHE_LINE, DEFAULT_TARGET, target_named


@dataclass(frozen=True)
class StreamWeights(Pass, name="stream-weights"):
    """The first tile that uses a panel of packed weights would wait for memory, and the others not
    at all. So each tile asks for its share of the next panel, a little at every step:

        %w = kernel.load %w_packed[3072 * (%j floordiv 8) + 8 * %k + (%j mod 8)]
        kernel.prefetch %w_packed[6144 * (%j floordiv 16) + 1536 * (%i floordiv 6) + 4 * %k + 6144]
    """

    target: str = DEFAULT_TARGET

    def run(self, module: Module) -> None:
        smallest = target_named(self.target).l2_bytes // 4
        for op in module.walk():
            if isinstance(op, kernel.Load) and not isinstance(op.next, kernel.Prefetch):
                nests, size = (
                    kernel.nests_around(op),
                    typical_count(op.tensor) * op.result.element.bytes,
                )
                if len(nests) == 2 and size > smallest and reads_weights(op):
                    _stream(op, *nests)


def _stream(load: kernel.Load, reduce: kernel.Nest, op: kernel.Nest) -> None:
    if not (isinstance(op, kernel.Generic) and op.tile and op.order and op.vector_axis is not None):
        return
    tile, vector_axis = dict(zip(op.axes, op.tile, strict=True)), op.axes[op.vector_axis]
    used, width = leaves(load.address), tile[vector_axis]
    if load.tensor.shape[-1:] != (op.lanes,) or vector_axis not in used:
        return
    inner: list[Value] = []
    for axis in (op.axes[position] for position in reversed(op.order)):
        if axis in used:
            break
        inner.insert(0, axis)
    counts = [math.ceil(thread_share(op, axis) / tile[axis]) for axis in inner]
    pace = math.ceil(width / math.prod(counts))
    if math.prod(counts) < 2 or pace * load.result.element.bytes > CACHE_LINE:
        return
    numbers = [variable(axis) // tile[axis] % n for axis, n in zip(inner, counts, strict=True)]
    lengths = list(map(extent, reduce.axes))
    step = address([*counts, *lengths], [*numbers, *map(variable, reduce.axes)])
    following: dict[Value, Size] = dict.fromkeys(reduce.axes, 0)
    following[vector_axis] = variable(vector_axis) // width * width
    start = substitute(load.address, following) + width * math.prod(lengths)
    with builder.after(load):
        kernel.Prefetch.create(load.tensor, at=[start + pace * step])
