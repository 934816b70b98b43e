"""Fetching what a product's next tiles need while this one runs."""

from __future__ import annotations

import math
from dataclasses import dataclass

from irc.dialects import kernel
from irc.ir import Module, Pass, Value, builder
from irc.ir.expr import Size, leaves, stride, substitute, variable
from irc.passes.graph.common.typical import typical, typical_count
from irc.passes.kernel.analysis import extent, reads_weights, thread_share
from irc.passes.kernel.building import address
from irc.target import CACHE_LINE, DEFAULT_TARGET, target_named

_ROWS_AHEAD = 24


@dataclass(frozen=True)
class StreamOperands(Pass, name="stream-operands"):
    """The first tile that uses a panel of packed weights would wait for memory, and the others not
    at all. So each tile asks for its share of the next panel, a little at every step:

        %w = kernel.load %w_packed[3072 * (%j floordiv 8) + 8 * %k + (%j mod 8)]
        kernel.prefetch %w_packed[6144 * (%j floordiv 16) + 1536 * (%i floordiv 6) + 4 * %k + 6144]

    A tile that walks down the columns of a large operand asks for a row further down:

        %a = kernel.load %x[700 * %k + %i]
        kernel.prefetch %x[700 * %k + %i + 16804]
    """

    target: str = DEFAULT_TARGET

    def run(self, module: Module) -> None:
        cache = target_named(self.target).l2_bytes
        for load in module.walk():
            if isinstance(load, kernel.Load) and not isinstance(load.next, kernel.Prefetch):
                size = typical_count(load.tensor) * load.result.element.bytes
                match kernel.nests_around(load):
                    case [reduce, kernel.Generic() as op] if reduce.axes and size > cache // 4:
                        if reads_weights(load):
                            _fetch_next_panel(load, reduce, op)
                        elif size > 2 * cache:
                            _fetch_further_down(load, reduce, op)


def _fetch_further_down(load: kernel.Load, reduce: kernel.Nest, op: kernel.Generic) -> None:
    """It also looks a tile to the side, so that a new column of cache lines comes early."""
    if not op.tile or op.vector_axis is None or stride(load.address, op.axes[op.vector_axis]) != 0:
        return
    row = stride(load.address, reduce.axes[-1])
    widths = [
        n for axis, n in zip(op.axes, op.tile, strict=True) if stride(load.address, axis) == 1
    ]
    is_tall = extent(reduce.axes[-1]) > 4 * _ROWS_AHEAD
    if widths and is_tall and row and typical(row, op) * load.result.element.bytes > 4 * CACHE_LINE:
        with builder.after(load):
            kernel.Prefetch.create(load.tensor, at=[load.address + _ROWS_AHEAD * row + widths[0]])


def _fetch_next_panel(load: kernel.Load, reduce: kernel.Nest, op: kernel.Generic) -> None:
    if not (op.tile and op.order and op.vector_axis is not None):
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
