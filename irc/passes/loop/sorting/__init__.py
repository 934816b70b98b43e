"""Loops that sort, each in the quickest way that its comparison and its length allow."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from irc.dialects.graph.reduction import Sort
from irc.passes.graph.common.sort_keys import key_type, network_lanes
from irc.passes.graph.common.typical import typical
from irc.passes.loop.building import Storage, when
from irc.passes.loop.sequences import Line, for_each_line
from irc.passes.loop.sorting.merge import merge_sort
from irc.passes.loop.sorting.network import Network
from irc.passes.loop.sorting.radix import RadixSort

_FEWEST_FOR_DIGITS = 64


def build_sort(op: Sort, xs: Sequence[Storage], results: Sequence[Storage]) -> None:
    key = key_type(op)
    is_long = typical(op.xs[0].shape[op.along], op) >= _FEWEST_FOR_DIGITS
    radix = RadixSort(op, key.bits) if key and is_long else None
    is_chunked = radix is not None and radix.chunks > 1

    def sort(line: Line) -> None:
        stably = partial(radix.sort if radix else partial(merge_sort, op), xs, results, line)
        if (lanes := network_lanes(op)) and not is_chunked:
            when(Network(op, lanes).try_sort(xs[0], results[0], line), stably)
        else:
            stably()

    for_each_line(op, 30, sort, is_shared=not is_chunked)
