"""JAX prints a scan as a `while` that counts, slices its inputs, and updates its outputs. As a
`graph.scan` again it has a gradient, and its products can be hoisted."""

from __future__ import annotations

import numpy as np

from irc.dialects import functions
from irc.dialects.constant import uniform_value
from irc.dialects.elementwise import OnTensors, operands_of
from irc.dialects.graph.control import Scan, While
from irc.dialects.graph.indexing import DynamicSlice, UpdateSlice
from irc.dialects.graph.shape import reshape
from irc.ir import Op, Value, builder
from irc.ir.types import Array
from irc.passes.graph.common.regions import bypass_unchanging_carries, set_yielded


def raise_to_scan(loop: While) -> None:
    """Leaves the loop as it is unless constants decide the number of its steps."""
    bypass_unchanging_carries(loop)
    if counted := _counter(loop):
        _build_scan(loop, *counted)


def _integer(value: Value) -> int | None:
    known = uniform_value(value) if value.element.is_integer else None
    return None if known is None else int(known)


def _counter(loop: While) -> tuple[Value, range] | None:
    """The body's argument that counts up to a limit, and the values that it takes."""
    compared = operands_of(loop.condition.yielded[0], functions.less)
    if not compared or compared[0].owner is not loop.condition:
        return None
    position = loop.condition.arguments.index(compared[0])
    counter = loop.body.arguments[position]
    terms = operands_of(loop.body.yielded[position], functions.add)
    increments = [each for each in terms if each is not counter]
    if counter not in terms or not increments or any(op.effects() for op in loop.condition):
        return None
    start, stop, step = map(_integer, (loop.carries[position], compared[1], *increments))
    if start is None or stop is None or step is None or step < 1:
        return None
    would_wrap = stop - 1 + step > counter.element.limits[1]
    return None if would_wrap or stop - start >= 2**63 else (counter, range(start, stop, step))


def _row_accesses(loop: While, counter: Value, steps: range) -> dict[Op, bool]:
    """The ops that take or write each row of a tensor in turn, and whether they go backwards."""
    rows = [op for op in loop.body if _accesses_row(op, len(steps))]
    if not rows:
        return {}
    known: dict[Value, Array] = {counter: np.array(steps, counter.element.dtype)}

    def at_every_step(value: Value) -> Array | None:
        return known.get(value, uniform_value(value))

    for op in loop.body:
        if isinstance(op, OnTensors) and op.result.shape == () and not op.result.element.is_float:
            operands = [x for x in map(at_every_step, op.operands) if x is not None]
            if len(operands) == len(op.operands):
                with np.errstate(all="ignore"):
                    known[op.result] = op.evaluate(*operands)
    forwards = np.arange(len(steps))
    return {
        op: is_backwards
        for op in rows
        for is_backwards, order in ((True, forwards[::-1]), (False, forwards))
        if np.array_equal(known.get(op.operands[-op.result.rank], ()), order)
    }


def _accesses_row(op: Op, count: int) -> bool:
    if not isinstance(op, DynamicSlice | UpdateSlice) or op.x.shape[:1] != (count,):
        return False
    body, row = op.region, (1, *op.x.shape[1:])
    if isinstance(op, DynamicSlice):
        return op.sizes == row and op.x.region is not body
    return (
        op.update.shape == row
        and op.x.owner is body
        and list(op.x.uses) == [op]
        and list(op.result.uses) == [body.terminator]
        and [at for at, value in enumerate(body.yielded) if value is op.result]
        == [body.arguments.index(op.x)]
    )


def _build_scan(loop: While, counter: Value, steps: range) -> None:
    body, accesses = loop.body, _row_accesses(loop, counter, steps)
    reverse = next(iter(accesses.values()), False)
    rows = [op for op, is_backwards in accesses.items() if is_backwards == reverse]
    sequences, stacked = [], {}
    for op in rows:
        with builder.before(op):
            if isinstance(op, UpdateSlice):
                stacked[body.arguments.index(op.x)] = reshape(op.update, op.x.shape[1:])
            else:
                sequences.append(x := op.operands[0])
                row = body.add_argument(x.shaped.with_shape(x.shape[1:]))
                op.replace([reshape(row, op.result.shape)])
    # The carries that never change have no uses left.
    carried = [
        position
        for position, result in enumerate(loop.results)
        if (result.uses or body.arguments[position].uses) and position not in stacked
    ]
    set_yielded(body, [*(body.yielded[position] for position in carried), *stacked.values()])
    for op in rows:
        op.erase()
    body.arguments = [body.arguments[at] for at in carried] + body.arguments[len(loop.carries) :]
    loop.regions.remove(body)
    with builder.before(loop):
        scan = Scan.create(
            *(loop.carries[position] for position in carried),
            *sequences,
            regions=[body],
            carry_count=len(carried),
            length=None if sequences else len(steps),
            reverse=reverse,
        )
    for position, result in zip([*carried, *stacked], scan.results, strict=True):
        loop.results[position].replace_uses(result)
    loop.erase()
