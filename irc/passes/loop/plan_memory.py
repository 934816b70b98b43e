"""Where each buffer lies in the one block of memory that a call works in."""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from heapq import heappop, heappush

from irc.dialects import loop
from irc.dialects.func import Function
from irc.ir import Module, Op, Pass, Value
from irc.ir.expr import Size, maximum
from irc.passes.graph.common.typical import typical
from irc.target import CACHE_LINE

WORKSPACE = "irc.workspace_bytes"
"""On a function: the size of the memory that all threads of a call share."""
SCRATCH = "irc.scratch_bytes"
"""On a function: the size of each thread's own memory."""


@dataclass(frozen=True)
class PlanMemory(Pass, name="plan-memory"):
    """Gives each `loop.alloc` an offset. Buffers that are never alive together share memory.

        %h = loop.alloc : memref<8192xf32>

    becomes

        %h = loop.alloc {offset = 32768} : memref<8192xf32>
    """

    def run(self, module: Module) -> None:
        for function in module.all(Function):
            is_lowered = function.works_on_buffers or not (function.parameters or function.returned)
            if is_lowered and not function.is_private:
                shared, own = _Arena(), _Arena()
                _plan(function, shared, own)
                function.attributes |= {WORKSPACE: shared.finish(), SCRATCH: own.finish()}


class _Arena:
    """Buffers of known size fill the gaps at its front. Each other one takes a free slot after
    those, and a slot is as large as the largest buffer that it ever holds."""

    def __init__(self) -> None:
        self.front = 0
        self.gaps: list[tuple[int, float]] = [(0, math.inf)]
        """The start and the end of each, in order."""
        self.blocks: list[tuple[int, int, int]] = []
        """A heap of the last use, the start and the end of each block that is alive."""
        self.slots: list[_Slot] = []
        self.busy: list[tuple[int, int]] = []
        """A heap of the last use and the number of each slot that is in use."""
        self.free: dict[int, list[int]] = {}
        """By their typical size, a heap of the numbers of the other slots."""

    def take(self, op: loop.Alloc, now: int, last_use: int) -> None:
        size = (op.result.shaped.count * op.result.element.bytes + CACHE_LINE - 1) // CACHE_LINE
        if isinstance(size, int):
            op.offset = self.take_gap(size * CACHE_LINE, now, last_use)
        else:
            self.take_slot(op, size * CACHE_LINE, now, last_use)

    def take_gap(self, size: int, now: int, last_use: int) -> int:
        while self.blocks and self.blocks[0][0] < now:
            self.release(*heappop(self.blocks)[1:])
        at = next(at for at, (start, end) in enumerate(self.gaps) if end - start >= size)
        start, end = self.gaps[at]
        self.gaps[at : at + 1] = [(start + size, end)] if start + size < end else []
        if size:
            heappush(self.blocks, (last_use, start, start + size))
        self.front = max(self.front, start + size)
        return start

    def release(self, start: int, end: float) -> None:
        at = bisect(self.gaps, (start, end))
        if self.gaps[at][0] == end:
            end = self.gaps.pop(at)[1]
        if at and self.gaps[at - 1][1] == start:
            start = self.gaps.pop(at := at - 1)[0]
        self.gaps.insert(at, (start, end))

    def take_slot(self, op: loop.Alloc, size: Size, now: int, last_use: int) -> None:
        while self.busy and self.busy[0][0] < now:
            _, number = heappop(self.busy)
            heappush(self.free.setdefault(typical(self.slots[number].size, op), []), number)
        wanted = typical(size, op)
        fits = [(abs(held - wanted), numbers[0], held) for held, numbers in self.free.items()]
        if fits:
            number = heappop(self.free[held := min(fits)[2]])
            if not self.free[held]:
                del self.free[held]
        else:
            number = len(self.slots)
            self.slots.append(_Slot())
        heappush(self.busy, (last_use, number))
        self.slots[number].sizes[size] = None
        self.slots[number].tenants.append(op)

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
