"""Loops for the ops that go through an axis in order, and so cannot be kernels."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from irc.dialects import loop
from irc.dialects.combining import build_scalar_region
from irc.dialects.constant import constant_like
from irc.dialects.elementwise import astype
from irc.dialects.functions import equal, minimum, where
from irc.dialects.graph.indexing import CheckRange
from irc.dialects.graph.reduction import Cumulative, Sort
from irc.ir import Value
from irc.ir.expr import Size, product, variable
from irc.ir.types import f64, index, ui64
from irc.passes.graph.typical import typical_count
from irc.passes.kernel.parallelize import WORTH_THREADS
from irc.passes.loop.building import Storage, allocate, for_range, index_value, parallel

Line = Callable[[Size], Size]
"""The address of each element of one line along the op's axis."""


def build_check(op: CheckRange, x: Storage) -> None:
    def check(position: Size, carried: object) -> None:
        value = x.load(position).named(op.x.name)
        if value.element is ui64:  # Indices are signed.
            value = minimum(value, 2**63 - 1)
        loop.Check.create(at=[variable(value)], **op.attributes)

    for_range(0, op.x.shaped.count, check)


def _for_each_line(op: Cumulative | Sort, cost: int, body: Callable[[Line, Size], None]) -> None:
    shape = op.xs[0].shape
    length, inner = shape[op.along], product(shape[op.along + 1 :])
    if 0 in shape:
        return
    lines = product(shape[: op.along]) * inner
    group = 1 if typical_count(op.xs[0]) * cost >= WORTH_THREADS else lines

    def line(number: Size, carried: object) -> None:
        body(lambda at: (number // inner * length + at) * inner + number % inner, length)

    def share(begin: Size, end: Size) -> None:
        for_range(begin * group, end * group, line, name="line")

    parallel(lines // group, None, share)


def build_cumulative(op: Cumulative, xs: Sequence[Storage], results: Sequence[Storage]) -> None:
    def accumulate(line: Line, length: Size) -> None:
        def step(number: Size, totals: Sequence[Value]) -> list[Value]:
            position = line(length - 1 - number if op.reverse else number)
            values = [x.load(position) for x in xs]
            if op.combine and values[0].element.is_float:
                values = [astype(values[0], f64)]  # A long running sum would stall in f32.
            values = op.build_combination(totals, values) if totals else values
            for value, result in zip(values, results, strict=True):
                result.store(astype(value, result.buffer.element), position)
            return values

        for_range(1, length, step, step(0, []), "k")

    _for_each_line(op, 4, accumulate)


def _merge_rounds(length: Size) -> Size:
    if isinstance(length, int):
        return (length - 1).bit_length()

    def count_bit(bit: Size, carried: Sequence[Value]) -> list[Value]:
        is_needed = (index_value(length - 1) >> index_value(bit)) > 0
        return [where(is_needed, index_value(bit + 1), carried[0])]

    return variable(
        for_range(0, 63, count_bit, [constant_like(0, index).named("rounds")], "bit")[0]
    )


def build_sort(op: Sort, xs: Sequence[Storage], results: Sequence[Storage]) -> None:
    """A bottom-up merge sort of positions, which go to and fro between the halves of a buffer."""

    def sort(line: Line, length: Size) -> None:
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
                heads = [
                    order.load(source + variable(minimum(at, limit - 1))) for at in (right, left)
                ]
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

    _for_each_line(op, 100, sort)
