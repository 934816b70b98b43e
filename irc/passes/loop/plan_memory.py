"""Where each buffer lies in the one block of memory that a call works in."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

from irc.dialects import loop
from irc.dialects.func import Function
from irc.ir import Module, Op, Pass, Value
from irc.target import CACHE_LINE

WORKSPACE = "irc.workspace_bytes"
"""On a function: the size of the memory that all threads of a call share."""
SCRATCH = "irc.scratch_bytes"
"""On a function: the size of each thread's own memory."""


@dataclass(frozen=True)
class PlanMemory(Pass, name="plan-memory"):
    """Gives each `loop.alloc` an offset. Buffers that are never alive together share memory.

    %h = loop.alloc {offset = 32768} : memref<8192xf32>
    """

    def run(self, module: Module) -> None:
        for function in module.all(Function):
            if function.works_on_buffers and not function.is_private:
                shared, own = _Arena(), _Arena()
                _plan(function, shared, own)
                function.attributes |= {WORKSPACE: shared.size, SCRATCH: own.size}


class _Arena:
    def __init__(self) -> None:
        self.size = 0
        self.blocks: list[tuple[int, int, int]] = []
        """The start, the end and the last use of each block that is alive, by start."""

    def take(self, size: int, now: int, last_use: int) -> int:
        self.blocks = [block for block in self.blocks if block[2] >= now]
        start = position = 0
        for other_start, other_end, _ in self.blocks:
            if other_start - start >= size:
                break
            start, position = other_end, position + 1
        self.blocks.insert(position, (start, start + size, last_use))
        self.size = max(self.size, start + size)
        return start


def _users(buffer: Value) -> Iterator[Op]:
    for user in buffer.uses:
        yield from _users(user.result) if isinstance(user, loop.View) else [user]


def _plan(function: Function, shared: _Arena, own: _Arena) -> None:
    ops = list(function.body.walk())
    ends: dict[Op, int] = {}
    for time, op in enumerate(ops):
        ends[op] = time
        if not op.next:
            ends.update(dict.fromkeys(op.ancestors(), time))
    for time, op in enumerate(ops):
        if isinstance(op, loop.Alloc):
            # A use inside a loop lasts for as long as the loop does.
            holders = (user.ancestor_in(op.region) or user for user in _users(op.result))
            last_use = max((ends[holder] for holder in holders), default=time)
            size = math.prod(op.result.shaped.static_shape) * op.result.element.bytes
            is_own = any(isinstance(each, loop.Parallel) for each in op.ancestors())
            rounded = -(-size // CACHE_LINE) * CACHE_LINE
            op.offset = (own if is_own else shared).take(rounded, time, last_use)
