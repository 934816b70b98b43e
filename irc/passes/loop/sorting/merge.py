"""Sorting by any comparison."""

from __future__ import annotations

from collections.abc import Sequence

from irc.dialects.combining import build_scalar_region
from irc.dialects.constant import constant_like
from irc.dialects.functions import equal, minimum, where
from irc.dialects.graph.reduction import Sort
from irc.ir import Value
from irc.ir.expr import Size, variable
from irc.ir.types import index
from irc.passes.loop.building import Storage, allocate, for_range, index_value
from irc.passes.loop.sequences import Line


def _merge_rounds(length: Size) -> Size:
    if isinstance(length, int):
        return (length - 1).bit_length()

    def count_bit(bit: Size, carried: Sequence[Value]) -> list[Value]:
        is_needed = (index_value(length - 1) >> index_value(bit)) > 0
        return [where(is_needed, index_value(bit + 1), carried[0])]

    return variable(
        for_range(0, 63, count_bit, [constant_like(0, index).named("rounds")], "bit")[0]
    )


def merge_sort(op: Sort, xs: Sequence[Storage], results: Sequence[Storage], line: Line) -> None:
    """Bottom-up, on positions, which go to and fro between the halves of a buffer."""
    length = op.xs[0].shape[op.along]
    order, rounds = Storage(allocate(2 * length, index, "order")), _merge_rounds(length)

    def merge_runs(round_: Size, carried: Sequence[Value]) -> list[Value]:
        (run,), source, target = carried, round_ % 2 * length, (round_ + 1) % 2 * length

        def take_one(number: Size, state: Sequence[Value]) -> list[Value]:
            here = index_value(number)
            limit = length if isinstance(length, int) else index_value(length)
            is_new_pair = equal(here, state[3])
            middle = minimum(here + run, limit)
            fresh = here, middle, middle, minimum(middle + run, limit)
            left, middle, right, end = map(where, [is_new_pair] * 4, fresh, state)
            heads = [order.load(source + variable(minimum(at, limit - 1))) for at in (right, left)]
            elements = [x.load(line(variable(head))) for head in heads for x in xs]
            (right_precedes,) = build_scalar_region(op.precedes, elements)
            from_right = (left >= middle) | ((right < end) & right_precedes)
            order.store(where(from_right, *heads), target + number)
            return [
                where(from_right, left, left + 1),
                middle,
                where(from_right, right + 1, right),
                end,
            ]

        names = "left", "middle", "right", "end"
        for_range(0, length, take_one, [constant_like(0, index).named(n) for n in names], "k")
        return [run + run]

    def deliver(number: Size, carried: object) -> None:
        position = line(variable(order.load(rounds % 2 * length + number)))
        for x, result in zip(xs, results, strict=True):
            result.store(x.load(position), line(number))

    for_range(0, length, lambda number, _: order.store(index_value(number), number), name="k")
    for_range(0, rounds, merge_runs, [constant_like(1, index).named("run")], "round")
    for_range(0, length, deliver, name="k")
