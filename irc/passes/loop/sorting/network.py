"""Sorting one tensor's values in vectors, with a bitonic network."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from irc.dialects import functions, loop
from irc.dialects.combining import build_scalar_region
from irc.dialects.constant import constant_like
from irc.dialects.elementwise import bitcast, function_of_result
from irc.dialects.functions import equal, where
from irc.dialects.graph.reduction import Sort
from irc.ir import Value
from irc.ir.expr import Size, variable
from irc.ir.types import VectorType, i1, integer_type
from irc.passes.loop.building import Storage, allocate, for_range, index_value, when
from irc.passes.loop.sequences import Line

_REGISTERS = 8


def _swapped(x: Value, mask: int) -> Value:
    lanes = range(x.shaped.static_shape[0])
    return loop.Shuffle.emit(x, x, lanes=tuple(n ^ mask for n in lanes)) if mask else x


def _in_order(a: Value, b: Value) -> tuple[Value, Value]:
    if a.element.kind != "u":
        return functions.smaller(a, b), functions.larger(b, a)
    return functions.minimum(a, b), functions.maximum(a, b)


def _exchange(vectors: list[Value], mask: int) -> None:
    """Puts each element in order with the one whose position differs by the bits of `mask`."""
    lanes = vectors[0].shaped.static_shape[0]
    across, within = divmod(mask, lanes)
    for n, x in enumerate(vectors):
        if not across:
            other = _swapped(x, within)
            picks = tuple(lane + lanes * (lane ^ within < lane) for lane in range(lanes))
            vectors[n] = loop.Shuffle.emit(
                _in_order(x, other)[0], _in_order(other, x)[1], lanes=picks
            )
        elif n < n ^ across:
            vectors[n], high = _in_order(x, _swapped(vectors[n ^ across], within))
            vectors[n ^ across] = _swapped(high, within)


def _clean(vectors: list[Value], size: int) -> None:
    """Sorts runs of `size` elements that first rise and then fall, or the other way round."""
    while size := size // 2:
        _exchange(vectors, size)


class Network:
    """It goes by the numbers themselves, and is not stable. So it checks that each element comes
    strictly after the last by the sort's own comparison, or has the same bits."""

    def __init__(self, op: Sort, lanes: int) -> None:
        self.op, self.lanes, self.length = op, lanes, cast(int, op.xs[0].shape[op.along])
        self.type = VectorType([lanes], op.result.element)
        self.is_descending = function_of_result(op.precedes.yielded[0]) is functions.greater
        self.block = lanes * min(1 << ((self.length - 1) // lanes).bit_length(), _REGISTERS)
        """How many elements are in registers together."""
        self.blocks = -(-self.length // self.block)
        self.work = Storage(allocate(self.blocks * self.block + lanes, self.type.element, "work"))

    def try_sort(self, x: Storage, result: Storage, line: Line) -> Value:
        """Gives whether that has failed."""
        is_wrong = self.fill(x, line)
        for_range(0, (self.blocks - 1).bit_length(), self.merge, name="level")
        count = -(-self.length // self.lanes)
        (is_wrong,) = for_range(0, count, self.check, [is_wrong], "k")

        def deliver(number: Size, count: int | None = None) -> None:
            at, step = number * self.lanes, line(1) - line(0)
            place, step = (self.length - 1 - at, -step) if self.is_descending else (at, step)
            result.store(self.work.load(at, self.type), line(place), stride=step, count=count)

        whole, rest = divmod(self.length, self.lanes)
        for_range(0, whole, lambda number, _: deliver(number), name="k")
        if rest:
            deliver(whole, rest)
        return loop.Any.emit(is_wrong)

    def fill(self, x: Storage, line: Line) -> Value:
        """Sorts each block, padded with the largest number. Gives the lanes that have met NaN."""
        largest = constant_like(self.type.element.limits[1], self.type)
        counter = VectorType([self.lanes], integer_type(self.type.element.bits))

        def read(at: Size, count: int) -> Value:
            if count <= 0:
                return largest
            part = count if count < self.lanes else None
            vector = x.load(line(at), self.type, stride=line(1) - line(0), count=part)
            return (
                where(loop.Index.emit(at=[-part], types=[counter]) < 0, vector, largest)
                if part
                else vector
            )

        def sort_block(
            number: Size, has_nan: Sequence[Value], count: int = self.block
        ) -> list[Value]:
            starts = range(0, self.block, self.lanes)
            vectors, (found,) = (
                [read(number * self.block + at, count - at) for at in starts],
                has_nan,
            )
            for vector in vectors if self.type.element.is_float else ():
                found = found | functions.isnan(vector)
            for level in range(1, self.block.bit_length()):
                _exchange(vectors, (1 << level) - 1)
                _clean(vectors, 1 << (level - 1))
            self.write(number, vectors)
            return [found]

        self.work.store(largest, self.blocks * self.block)
        whole, rest = divmod(self.length, self.block)
        none = constant_like(False, self.type.with_element(i1)).named("is_wrong")
        found = for_range(0, whole, sort_block, [none], "block")
        return (sort_block(whole, found, rest) if rest else found)[0]

    def write(self, block: Size, vectors: Sequence[Value]) -> None:
        for number, vector in enumerate(vectors):
            self.work.store(vector, block * self.block + number * self.lanes)

    def merge(self, level: Size, carried: object) -> None:
        """Joins sorted runs of 2 ** `level` blocks in pairs."""
        starts = range(0, self.block, self.lanes)

        def power_of_two(exponent: Size) -> Value:
            return index_value(1) << index_value(exponent)

        def exchange_blocks(mask: Value, is_mirrored: bool) -> None:
            def exchange(low: Size, high: Size) -> None:
                for at in starts:
                    other = starts[-1] - at if is_mirrored else at
                    places = low * self.block + at, high * self.block + other
                    pair = [self.work.load(place, self.type) for place in places]
                    _exchange(pair, 2 * self.lanes - 1 if is_mirrored else self.lanes)
                    for vector, place in zip(pair, places, strict=True):
                        self.work.store(vector, place)

            def visit(number: Size, carried: object) -> None:
                partner = (index_value(number) ^ mask).named("partner")
                # A partner past the end would hold only padding, and keep it.
                is_pair = (partner > index_value(number)) & (partner < self.blocks)
                when(is_pair, lambda: exchange(number, variable(partner)))

            for_range(0, self.blocks, visit, name="block")

        def clean_block(number: Size, carried: object) -> None:
            vectors = [self.work.load(number * self.block + at, self.type) for at in starts]
            _clean(vectors, self.block)
            self.write(number, vectors)

        exchange_blocks(power_of_two(level + 1) - 1, True)
        for_range(0, level, lambda n, _: exchange_blocks(power_of_two(level - 1 - n), False))
        for_range(0, self.blocks, clean_block, name="block")

    def check(self, number: Size, is_wrong: Sequence[Value]) -> list[Value]:
        pair = [self.work.load(number * self.lanes + n, self.type) for n in range(2)]
        (precedes,) = build_scalar_region(
            self.op.precedes, pair[:: -1 if self.is_descending else 1]
        )
        is_same = equal(*(bitcast(x, integer_type(x.element.bits)) for x in pair))
        return [is_wrong[0] | ~(precedes | is_same)]
