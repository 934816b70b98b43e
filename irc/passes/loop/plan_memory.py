"""Where each buffer lies in the one block of memory that a call works in."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce

from irc.dialects import loop
from irc.dialects.func import Function
from irc.ir import Module, Op, Pass, Value
from irc.ir.expr import Size, maximum
from irc.passes.graph.typical import typical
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
                function.attributes |= {WORKSPACE: shared.finish(), SCRATCH: own.finish()}


class _Arena:
    """Buffers of known size fill the gaps at its front. Each other one takes a free slot after
    those, and a slot is as large as the largest buffer that it ever holds."""

    def __init__(self) -> None:
        self.front = 0
        self.blocks: list[tuple[int, int, int]] = []
        """The start, the end and the last use of each block that is alive, by start."""
        self.slots: list[_Slot] = []

    def take(self, op: loop.Alloc, now: int, last_use: int) -> None:
        size = (op.result.shaped.count * op.result.element.bytes + CACHE_LINE - 1) // CACHE_LINE
        if isinstance(size, int):
            op.offset = self.take_gap(size * CACHE_LINE, now, last_use)
        else:
            self.take_slot(op, size * CACHE_LINE, now, last_use)

    def take_gap(self, size: int, now: int, last_use: int) -> int:
        self.blocks = [block for block in self.blocks if block[2] >= now]
        start = position = 0
        for other_start, other_end, _ in self.blocks:
            if other_start - start >= size:
                break
            start, position = other_end, position + 1
        self.blocks.insert(position, (start, start + size, last_use))
        self.front = max(self.front, start + size)
        return start

    def take_slot(self, op: loop.Alloc, size: Size, now: int, last_use: int) -> None:
        def misfit(slot: _Slot) -> int:
            return abs(typical(slot.size, op) - typical(size, op))

        slot = min((each for each in self.slots if each.last_use < now), key=misfit, default=None)
        if slot is None:
            self.slots.append(slot := _Slot())
        slot.sizes[size], slot.last_use = None, last_use
        slot.tenants.append(op)

    def finish(self) -> Size:
        """Places the slots, and gives the size of it all."""
        end: Size = self.front
        for slot in self.slots:
            for op in slot.tenants:
                op.offset = end
            end += slot.size
        return end


@dataclass
class _Slot:
    sizes: dict[Size, None] = field(default_factory=dict)
    tenants: list[loop.Alloc] = field(default_factory=list)
    last_use: int = 0

    @property
    def size(self) -> Size:
        return reduce(maximum, self.sizes)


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
        if isinstance(op, loop.Alloc) and not op.kept:
            # A use inside a loop lasts for as long as the loop does.
            holders = (user.ancestor_in(op.region) or user for user in _users(op.result))
            last_use = max((ends[holder] for holder in holders), default=time)
            is_own = any(isinstance(each, loop.Parallel) for each in op.ancestors())
            (own if is_own else shared).take(op, time, last_use)
