"""Loops whose rows never meet, so that threads need not wait for each other at every trip."""

from __future__ import annotations

from dataclasses import dataclass

from irc.dialects import kernel
from irc.dialects.constant import ConstantOp
from irc.dialects.graph.control import While
from irc.ir import Module, Op, Pass, Value
from irc.ir.attributes import UNIT
from irc.ir.expr import Size, divide_terms, stride, variable
from irc.ir.ranges import proves
from irc.passes.kernel.analysis import accessed_tensors
from irc.passes.kernel.storage import Origins

BY_ROWS = "irc.by_rows"
"""On a `graph.while`: each range of the rows of its `kernel.tiles` makes all trips on its own."""


@dataclass(frozen=True)
class ParallelizeLoops(Pass, name="parallelize-loops"):
    """Marks a loop whose body has one parallel `kernel.tiles`, if each row only touches its own
    part of what the loop changes, as each sequence of a batch does in a recurrent network.

        graph.while %step, %state (...) {irc.by_rows}

    Threads then share the rows once, and each keeps its own copy of the loop's counter.
    """

    def run(self, module: Module) -> None:
        for op in module.walk():
            if isinstance(op, While) and shared_tiles(op):
                op.attributes[BY_ROWS] = UNIT


def shared_tiles(loop: While) -> kernel.Tiles | None:
    """The loop's one `kernel.tiles` with rows, if those may each go through the loop alone."""
    ops = [op for region in loop.regions for op in region if not op.is_terminator]
    shared = [op for op in ops if isinstance(op, kernel.Tiles) and op.rows not in (None, 1)]
    is_plain = all(isinstance(op, kernel.Tiles | kernel.Empty | ConstantOp) for op in ops)
    if not is_plain or len(shared) != 1 or shared[0].region is not loop.body:
        return None
    (tiles,), origins = shared, Origins()
    for op in ops:
        origins.add(op)
    same_carry = dict(zip(loop.condition.arguments, loop.body.arguments, strict=True))

    def buffers_of(op: Op) -> set[Value]:
        return {origins[same_carry.get(value, value)] for value in op.inputs()}

    written = {origins[result] for op in tiles.kernels for result in op.results}
    rest = [loop.condition.terminator, *(op for op in ops if op is not tiles)]
    is_apart = all(written.isdisjoint(buffers_of(op)) for op in rest if op)
    pairs = zip(loop.body.arguments, loop.results, strict=True)
    counters = [result for carry, result in pairs if carry not in written]
    if not is_apart or any(each.uses or each.shaped.count != 1 for each in counters):
        return None
    return tiles if _keeps_rows_apart(tiles, origins, written) else None


def _keeps_rows_apart(tiles: kernel.Tiles, origins: Origins, written: set[Value]) -> bool:
    """Whether each address is `step * (rows * anything + row) + within`, with one step a buffer."""
    steps: dict[Value, Size] = {}
    for op in tiles.kernels:
        for access in (*op.loads, *op.stores):
            for buffer in written.intersection(origins[x] for x in accessed_tensors(access)):
                step = stride(access.address, op.axes[0]) or 0
                if steps.setdefault(buffer, step) != step or not proves(step - 1):
                    return False
                rest = access.address - variable(op.axes[0]) * step
                _, within = divide_terms(rest, step * op.sizes[0])
                if not (proves(within) and proves(step - 1 - within)):
                    return False
    return True
