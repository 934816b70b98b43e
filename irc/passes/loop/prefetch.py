"""Fetching what an epilogue needs while its reduction runs."""

from __future__ import annotations

from dataclasses import dataclass

from irc.dialects import loop
from irc.ir import Module, Op, Pass, builder
from irc.ir.expr import Expr, Size, bounds, is_fixed
from irc.ir.types import VectorType
from irc.passes.graph.common.typical import typical, typical_count
from irc.target import CACHE_LINE

_SMALLEST_BYTES = 24 * 1024
"""A smaller buffer is likely to be in the first-level cache."""
_FEWEST_TRIPS = 16


@dataclass(frozen=True)
class Prefetch(Pass, name="prefetch"):
    """Asks for the cache lines that follow a reduction before it starts. The processor cannot see
    that far ahead, and a tile's rows follow no pattern that it would notice.

        loop.prefetch %y[1024 * %i] {for_writing = true}
        %sum = loop.for %k = 0 to 256 carry(...) { ... }
        loop.store %sum, %y[1024 * %i]
    """

    def run(self, module: Module) -> None:
        for op in module.walk():
            is_done = isinstance(op.previous, loop.Prefetch)
            if (
                isinstance(op, loop.For)
                and op.results
                and not is_done
                and _trips(op) >= _FEWEST_TRIPS
            ):
                _prefetch_epilogue(op)


def _trips(op: loop.For) -> float:
    start, stop = op.indices
    inner = [_trips(each) for each in op.body if isinstance(each, loop.For)]
    length = typical(stop - start, op) if is_fixed(stop - start) else bounds(stop - start)[0]
    return length // op.step * max(inner, default=1)


def _prefetch_epilogue(reduction: loop.For) -> None:
    wanted: dict[object, tuple[loop.Access, Size]] = {}
    later: set[Op] = {reduction}
    op = reduction.next
    while op is not None and not op.regions:
        later.add(op)
        if isinstance(op, loop.Access) and _is_stream(op, later):
            (position,), size = op.indices, op.accessed.element.bytes
            assert isinstance(position, Expr)
            line = position.constant * size // CACHE_LINE
            wanted[op.accessed, position - position.constant, line] = op, position
        op = op.next
    with builder.before(reduction):
        for access, position in wanted.values():
            is_store = isinstance(access, loop.Store)
            loop.Prefetch.create(access.accessed, at=[position], for_writing=is_store)


def _is_stream(op: loop.Access, later: set[Op]) -> bool:
    """Whether it goes through a large buffer, at an address that is known ahead."""
    buffer, variables = op.accessed, op.operands[len(op.declared_operands) :]
    is_known = bool(variables) and not any(each.op in later for each in (buffer, *variables))
    is_large = typical_count(buffer) * buffer.element.bytes >= _SMALLEST_BYTES
    is_vector = isinstance(op.moved_type, VectorType) and op.stride == 1 and buffer.rank == 1
    return is_large and is_vector and is_known
