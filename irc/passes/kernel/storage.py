"""Which tensors share a buffer: a result takes over that of the tensor that it overwrites."""

from __future__ import annotations

from collections import Counter

from irc.dialects import kernel
from irc.dialects.graph.control import Cond, While
from irc.ir import Op, Region, Value
from irc.passes.kernel.analysis import is_fresh


def passed_through(branch: Region) -> dict[int, Value]:
    """What the first branch of a `cond` yields from outside, and nothing else uses. It stays where
    it is, and the other branch writes over it."""
    cond, yielded = branch.op, branch.yielded
    assert cond is not None
    counts = Counter(yielded)
    return {
        position: value
        for position, value in enumerate(yielded if branch is cond.regions[0] else ())
        if isinstance(value.op, kernel.Generic | kernel.Tiles)
        and value.region is cond.region
        and len(value.uses) == counts[value] == 1
    }


def overwritten(op: Op) -> dict[Value, Value]:
    """The results of `op` that take over a buffer, each with the tensor that had it."""
    if isinstance(op, kernel.Tiles):
        sources = list(op.body.yielded)
    elif isinstance(op, kernel.Generic):
        sources = op.destinations
    elif isinstance(op, Cond):
        return {op.results[at]: value for at, value in passed_through(op.regions[0]).items()}
    else:
        sources = list(op.operands) if isinstance(op, While) else []
    return {new: old for new, old in zip(op.results, sources, strict=False) if not is_fresh(old)}


class Origins:
    """For each tensor, the first that lived in its buffer. Tell it of each op, in order."""

    def __init__(self) -> None:
        self._first: dict[Value, Value] = {}

    def add(self, op: Op) -> None:
        for inner in op.body if isinstance(op, kernel.Tiles) else ():
            self.add(inner)
        self._first.update((new, self[old]) for new, old in overwritten(op).items())

    def __getitem__(self, value: Value) -> Value:
        return self._first.get(value, value)
