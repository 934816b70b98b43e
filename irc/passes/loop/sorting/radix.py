"""Sorting by the digits of an integer key."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from irc.dialects import loop
from irc.dialects.constant import constant_like
from irc.dialects.elementwise import astype, bitcast
from irc.dialects.graph.reduction import Sort
from irc.ir import Value, expr
from irc.ir.expr import Size, variable
from irc.ir.types import index, integer_type
from irc.passes.graph.common.sort_keys import build_key
from irc.passes.graph.common.typical import typical, typical_count
from irc.passes.loop.building import Storage, allocate, for_range, index_value, parallel
from irc.passes.loop.sequences import Line
from irc.target import CACHE_LINE

_FEWEST_FOR_WIDE_DIGITS = 8192
_SHORTEST_CHUNK, _CHUNKS = 16384, 16
_BATCH = 6


class _Lines(NamedTuple):
    """Where one line of each of the sorted tensors is."""

    tensors: Sequence[Storage]
    address: Line


class RadixSort:
    """Deals the elements out by each digit of their key in turn, from the lowest. Threads share
    the lines or, if those are few and long, the chunks of each."""

    def __init__(self, op: Sort, bits: int) -> None:
        self.op, self.bits, self.length = op, bits, op.xs[0].shape[op.along]
        expected = typical(self.length, op)
        self.width = 11 if expected >= _FEWEST_FOR_WIDE_DIGITS and self.bits > 16 else 8
        self.digits = 1 << self.width
        has_few_lines = typical_count(op.xs[0]) < _CHUNKS * expected
        self.chunks = max(min(_CHUNKS, expected // _SHORTEST_CHUNK // 2 * 2) * has_few_lines, 1)

    def sort(self, xs: Sequence[Storage], results: Sequence[Storage], line: Line) -> None:
        counts = Storage(allocate(self.chunks * self.digits, index, "counts"))
        spare = [
            [Storage(allocate(self.length, x.element, "dealt")) for x in self.op.xs]
            for _ in range(2)
        ]
        shifts = range(0, self.bits, self.width)
        between = (_Lines(spare[n % 2], lambda at: at) for n in range(len(shifts) - 1))
        stages = pairwise([_Lines(xs, line), *between, _Lines(results, line)])
        for shift, (source, target) in zip(shifts, stages, strict=True):
            self.deal(counts, shift, source, None)
            self.add_up(counts)
            self.deal(counts, shift, source, target)

    def digit(self, elements: Sequence[Value], shift: int) -> Size:
        key = build_key(self.op, elements)
        bits = bitcast(key, integer_type(self.bits, signed=False))
        if key.element.kind == "i" and shift + self.width >= self.bits:
            bits = bits ^ (1 << (self.bits - 1))
        return variable(astype((bits >> shift) & (self.digits - 1), index).named("digit"))

    def deal(self, counts: Storage, shift: int, source: _Lines, target: _Lines | None) -> None:
        """Gives each element the next place for its digit. Without a target, that counts them."""
        size = (self.length + self.chunks - 1) // self.chunks

        def batch(first: Size, numbers: Sequence[Size]) -> None:
            # Stage by stage, since a load may wait until all earlier stores know their address.
            rows = [[x.load(source.address(n)) for x in source.tensors] for n in numbers]
            places = []
            for counter in [first + self.digit(row, shift) for row in rows]:
                places.append(counts.load(counter).named("place"))
                counts.store(places[-1] + 1, counter)
            if target:
                for row, place in zip(rows, places, strict=True):
                    for element, tensor in zip(row, target.tensors, strict=True):
                        at = target.address(variable(place))
                        tensor.store(element, at)
                        if self.width > 8:  # The processor cannot follow that many streams.
                            ahead = at + CACHE_LINE // element.element.bytes
                            loop.Prefetch.create(tensor.buffer, at=[ahead], for_writing=True)

        def chunk(number: Size, carried: object = ()) -> None:
            first, start = number * self.digits, number * size
            count = expr.maximum(expr.minimum(size, self.length - start), 0)
            if not target:
                for_range(0, self.digits, lambda n, _: counts.store(index_value(0), first + n))

            def whole_batch(n: Size, carried: object) -> None:
                batch(first, [start + n * _BATCH + each for each in range(_BATCH)])

            for_range(0, count // _BATCH, whole_batch, name="k")
            for_range(count // _BATCH * _BATCH, count, lambda n, _: batch(first, [start + n]))

        if self.chunks == 1:
            return chunk(0)
        parallel(self.chunks, 1, lambda begin, end: for_range(begin, end, chunk, name="chunk"))

    def add_up(self, counts: Storage) -> None:
        """Turns each count into the place of the first such element."""

        def over_chunks(digit: Size, before: Sequence[Value]) -> Sequence[Value]:
            def add(chunk: Size, before: Sequence[Value]) -> list[Value]:
                own = counts.load(chunk * self.digits + digit)
                counts.store(before[0], chunk * self.digits + digit)
                return [before[0] + own]

            return for_range(0, self.chunks, add, before, "chunk")

        for_range(0, self.digits, over_chunks, [constant_like(0, index).named("before")], "digit")
