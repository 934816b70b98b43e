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
from irc.ir.declaration import plain
from irc.ir.expr import Size, product, variable
from irc.ir.types import VectorType, f64, ui64
from irc.passes.graph.common.sort_keys import LANES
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


def _cumulative_lanes(op: Cumulative) -> int:
    """More than 1 only where neighbouring lines lie side by side."""
    lanes, inner = plain(op.attributes.get(LANES)), product(op.xs[0].shape[op.along + 1 :])
    is_across = bool(op.combine) and isinstance(inner, int) and inner > 1
    return lanes if is_across and lanes in (2, 4, 8, 16) else 1


def build_cumulative(op: Cumulative, xs: Sequence[Storage], results: Sequence[Storage]) -> None:
    """Several lines go side by side, so that none waits for its own total."""
    length, lanes = op.xs[0].shape[op.along], _cumulative_lanes(op)

    def advance(position: Size, used: int, totals: Sequence[Value]) -> list[Value]:
        type_ = VectorType([lanes], op.xs[0].element) if used > 1 else None
        part = {"count": used} if 1 < used < lanes else {}
        values = [x.load(position, type_, **part) for x in xs]
        if op.combine and values[0].element.is_float:
            values = [astype(values[0], f64)]  # A long running sum would stall in f32.
        values = op.build_combination(totals, values) if totals else values
        for value, result in zip(values, results, strict=True):
            result.store(astype(value, result.buffer.element), position, **part)
        return values

    def accumulate(lines: list[Line]) -> None:
        units = [(lines[n], len(lines[n : n + lanes])) for n in range(0, len(lines), lanes)]

        def step(number: Size, totals: Sequence[Value]) -> list[Value]:
            at, count = length - 1 - number if op.reverse else number, len(xs)
            own = (totals[n * count : (n + 1) * count] for n in range(len(units)))
            pairs = zip(units, own, strict=True)
            return [x for (line, used), old in pairs for x in advance(line(at), used, old)]

        for_range(1, length, step, step(0, []), "k")

    is_last = product(op.xs[0].shape[op.along + 1 :]) == 1
    width = 1 if op.combining_region else 4 if is_last else 8 * lanes
    _for_each_group(op, 4, width, accumulate, True)
