"""Loop-invariant code motion."""

from __future__ import annotations

from dataclasses import dataclass

from irc.dialects import loop
from irc.ir import Effect, Module, Op, Pass, Region
from irc.ir.expr import Expr, bounds, is_fixed


@dataclass(frozen=True)
class Hoist(Pass, name="hoist"):
    """Moves what does not change out of an innermost `loop.for`, loads included.

        loop.for %j = 0 to 128 { %s = loop.load %sums[%i]  %v = loop.broadcast %s  ... }

    becomes

        %s = loop.load %sums[%i]  %v = loop.broadcast %s  loop.for %j = 0 to 128 { ... }

    The C compiler could not do that, since it does not know which buffers are distinct.
    """

    def run(self, module: Module) -> None:
        _hoist_within(module.body)


def _hoist_within(region: Region) -> None:
    for op in region:
        for inner in op.regions:
            _hoist_within(inner)
        # Held across an inner loop, a value would take a register that the loop needs more.
        if isinstance(op, loop.For) and not any(isinstance(e, loop.For) for e in op.body.walk()):
            _hoist_from(op)


def _hoist_from(op: loop.For) -> None:
    inside = list(op.body.walk())
    written = {
        loop.underlying_buffer(each.buffer) for each in inside if isinstance(each, loop.Store)
    }
    start, stop = op.indices
    # A load that would not have run, or not before a check, may be out of range.
    fewest, most = bounds(stop - start)
    # A symbolic rest is only in range if it exists, but a whole axis's neighbours always are.
    would_run = fewest > 0 or (isinstance(stop, Expr) and is_fixed(stop - start) and most > 1)
    may_load = would_run and not any(isinstance(each, loop.Check) for each in inside)

    def is_movable(each: Op) -> bool:
        if isinstance(each, loop.Load):
            return may_load and loop.underlying_buffer(each.buffer) not in written
        return each.effect == Effect.NONE and bool(each.results) and not each.regions

    for each in op.body:
        if is_movable(each) and all(operand.region is not op.body for operand in each.operands):
            op.region.insert(each, op)
