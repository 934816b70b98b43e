"""Loops for the ops that go through an axis in order, and so cannot be kernels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

from irc.dialects import loop
from irc.dialects.elementwise import astype
from irc.dialects.functions import minimum
from irc.dialects.graph.indexing import CheckRange
from irc.dialects.graph.reduction import Cumulative, Sort
from irc.ir import Value
from irc.ir.expr import Size, product, variable
from irc.ir.types import f64, ui64
from irc.passes.graph.common.typical import typical_count
from irc.passes.kernel.parallelize import WORTH_THREADS
from irc.passes.loop.building import Storage, for_range, if_positive, parallel

Line = Callable[[Size], Size]
"""The address of each element of one line along the op's axis."""


def build_check(op: CheckRange, x: Storage) -> None:
    def check(position: Size, carried: object) -> None:
        value = x.load(position).named(op.x.name)
        if value.element is ui64:  # Indices are signed.
            value = minimum(value, 2**63 - 1)
        loop.Check.create(at=[variable(value)], **op.attributes)

    for_range(0, op.x.shaped.count, check)


def _for_each_group(
    op: Cumulative | Sort,
    cost: int,
    width: int,
    body: Callable[[list[Line]], None],
    is_shared: bool,
) -> None:
    """`body` takes up to `width` neighbouring lines."""
    shape = op.xs[0].shape
    if 0 in shape:
        return
    outer, length, inner = (
        product(shape[: op.along]),
        shape[op.along],
        product(shape[op.along + 1 :]),
    )
    across, planes, step = (outer, 1, length) if inner == 1 else (inner, outer, 1)
    width = min(width, across) if isinstance(across, int) else 1
    whole, rest = across // width, across % width
    groups = whole + int(rest != 0)

    def group(number: Size, carried: object) -> None:
        plane, position = (0, number) if planes == 1 else (number // groups, number % groups)
        first = plane * length * inner + position * width * step
        lines = [
            partial(lambda start, at: start + at * inner, first + n * step) for n in range(width)
        ]
        if rest == 0:
            return body([*lines])
        if_positive(whole - position, lambda: body([*lines]))
        if_positive(position - whole + 1, lambda: body([*lines[: cast(int, rest)]]))

    count = planes * groups
    if not is_shared:
        for_range(0, count, group, name="line")
    elif typical_count(op.xs[0]) * cost < WORTH_THREADS:
        parallel(1, None, lambda *_: for_range(0, count, group, name="line"))
    else:
        parallel(count, None, lambda begin, end: for_range(begin, end, group, name="line"))


def for_each_line(
    op: Sort, cost: int, body: Callable[[Line], None], is_shared: bool = True
) -> None:
    """Unless the lines are shared among threads, `body` may start threads itself."""
    _for_each_group(op, cost, 1, lambda lines: body(*lines), is_shared)


def build_cumulative(op: Cumulative, xs: Sequence[Storage], results: Sequence[Storage]) -> None:
    """Several lines go side by side, so that none waits for its own total."""
    length = op.xs[0].shape[op.along]

    def advance(position: Size, totals: Sequence[Value]) -> list[Value]:
        values = [x.load(position) for x in xs]
        if op.combine and values[0].element.is_float:
            values = [astype(values[0], f64)]  # A long running sum would stall in f32.
        values = op.build_combination(totals, values) if totals else values
        for value, result in zip(values, results, strict=True):
            result.store(astype(value, result.buffer.element), position)
        return values

    def accumulate(lines: list[Line]) -> None:
        def step(number: Size, totals: Sequence[Value]) -> list[Value]:
            at, count = length - 1 - number if op.reverse else number, len(xs)
            own = (totals[n * count : (n + 1) * count] for n in range(len(lines)))
            return [x for line, old in zip(lines, own, strict=True) for x in advance(line(at), old)]

        for_range(1, length, step, step(0, []), "k")

    is_last = product(op.xs[0].shape[op.along + 1 :]) == 1
    _for_each_group(op, 4, 1 if op.combining_region else 4 if is_last else 12, accumulate, True)
