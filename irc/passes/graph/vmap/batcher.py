"""The walk that rebuilds ops for a whole batch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

from irc.dialects.graph.control import Scan
from irc.dialects.graph.shape import broadcast_to, reshape
from irc.dialects.graph.variables import Assign
from irc.ir import Op, Region, Value, builder
from irc.ir.expr import Size
from irc.passes.graph.common.matching import has_exact_shapes
from irc.passes.graph.common.regions import set_yielded

Rule: TypeAlias = Callable[["Batcher", Any], Value | Sequence[Value] | None]
"""Builds the batches of the results of an op that has a batched input. It returns None, and builds
nothing, to have the op run once for each example instead. A rule that binds the results itself
returns the op's own."""
AnyRule = TypeVar("AnyRule", bound=Rule)

_RULES: dict[type, Rule] = {}


def batching_rule(*kinds: type[Op]) -> Callable[[AnyRule], AnyRule]:
    def register(rule: AnyRule) -> AnyRule:
        _RULES.update(dict.fromkeys(kinds, rule))
        return rule

    return register


class Batcher:
    """Knows the new value for each old one. A batched one has the batch as a new first axis, and
    the others are the same for every example."""

    def __init__(self, size: Size) -> None:
        self.size = size
        self.values: dict[Value, Value] = {}
        self.batched: set[Value] = set()

    def __getitem__(self, old: Value) -> Value:
        return self.values.get(old, old)

    def bind(
        self, olds: Sequence[Value], news: Iterable[Value], is_batched: Iterable[bool]
    ) -> None:
        for old, new, flag in zip(olds, news, is_batched, strict=True):
            self.values[old] = new.named(old.name)
            (self.batched.add if flag else self.batched.discard)(old)

    def flags(self, olds: Iterable[Value]) -> list[bool]:
        return [old in self.batched for old in olds]

    def batch_of(self, old: Value) -> Value:
        """The new value with a batch axis, even if all examples are alike."""
        return self[old] if old in self.batched else broadcast_to(self[old], self.shape_of(old))

    def shape_of(self, old: Value) -> tuple[Size, ...]:
        return (self.size, *old.shape)

    def aligned(self, old: Value, rank: int) -> Value:
        """The new value, ready to broadcast with examples of `rank`."""
        if old not in self.batched:
            return self[old]
        return reshape(self[old], (self.size, *(1,) * (rank - old.rank), *old.shape))

    def run(self, region: Region) -> None:
        for op in region:
            if not op.is_terminator:
                with builder.located(op.location or builder.current().location):
                    self._rebuild(op)

    def _rebuild(self, op: Op) -> None:
        if self.batched.isdisjoint(op.inputs()):
            builder.insert(op.clone(self.values))
            self.batched.difference_update(op.results)
            return
        for value in (*op.inputs(), *op.results):
            if not has_exact_shapes(value):
                op.fail(f"cannot be batched until the shape of {value.type} is known")
        rule = next((_RULES[kind] for kind in type(op).__mro__ if kind in _RULES), None)
        results = rule(self, op) if rule else None
        if results is None:
            results = self._one_by_one(op)
        if results is not op.results:
            news = [results] if isinstance(results, Value) else results
            self.bind(op.results, news, [True] * len(news))

    def _one_by_one(self, op: Op) -> list[Value]:
        """A scan over the examples, which is right for any op that assigns nothing."""
        for inner in op.walk():
            if isinstance(inner, Assign):
                inner.fail(f"cannot give @{inner.variable} a value that differs within a batch")
        mapping = {old: self[old] for old in op.inputs()}
        varying = [old for old in mapping if old in self.batched]
        body = Region()
        mapping.update({old: body.add_argument(old.type, old.name) for old in varying})
        with builder.at_end(body):
            set_yielded(body, builder.insert(op.clone(mapping)).results)
        return Scan.create(*(self[old] for old in varying), regions=[body], carry_count=0).results
