"""Applies rewrite patterns until none matches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

from irc.ir import builder
from irc.ir.op import Effect, Op
from irc.ir.values import Region, Value

Replacement: TypeAlias = Value | Sequence[Value] | None
Pattern: TypeAlias = Callable[[Any], Replacement]
"""Looks at one op. It returns None and builds nothing, or builds and returns the values that
replace the op's results. To report a change made in place, it returns the op's own results."""

AnyPattern = TypeVar("AnyPattern", bound=Pattern)

_LASTING = Effect.WRITE | Effect.FAIL


class Patterns:
    """A set of patterns, each for some op classes and their subclasses."""

    def __init__(self) -> None:
        self._by_class: dict[type, list[Pattern]] = defaultdict(list)

    def on(self, *kinds: type[Op]) -> Callable[[AnyPattern], AnyPattern]:
        def register(pattern: AnyPattern) -> AnyPattern:
            for kind in kinds:
                self._by_class[kind].append(pattern)
            return pattern

        return register

    def matching(self, op: Op) -> list[Pattern]:
        return [pattern for kind in type(op).__mro__ for pattern in self._by_class.get(kind, ())]


def is_dead(op: Op) -> bool:
    for result in op.results:
        if result.uses:
            return False
    return bool(op.results or op.regions) and not (op.is_isolated or op.effects() & _LASTING)


def erase_dead(region: Region) -> None:
    """Erases every op whose work nothing needs. One backward sweep catches whole chains."""
    for op in reversed(list(region)):
        if is_dead(op):
            op.erase()
        else:
            for inner in op.regions:
                erase_dead(inner)


def rewrite(region: Region, patterns: Patterns) -> None:
    """Rewrites all in `region` to a fixed point, erasing ops that fall dead on the way."""
    worklist = dict.fromkeys(reversed(list(region.walk())))  # An ordered set, used as a stack.

    def revisit_definitions(values: Sequence[Value]) -> None:
        worklist.update((value.op, None) for value in values if value.op and not value.uses)

    while worklist:
        op, _ = worklist.popitem()
        if op.parent is None:
            continue
        if is_dead(op):
            inputs = op.inputs()
            op.erase()
            revisit_definitions(inputs)
            continue
        for pattern in patterns.matching(op):
            previous, parent = op.previous, op.region
            with builder.before(op):
                replacement = pattern(op)
            if replacement is None:
                continue
            values = [replacement] if isinstance(replacement, Value) else list(replacement)
            worklist.update((user, None) for result in op.results for user in result.uses)
            built: list[Op] = []
            new = previous.next if previous else parent.first
            while new is not None and new is not op:
                built += new.walk()
                new = new.next
            if values and values == op.results:
                built += op.walk()
            else:
                inputs = op.inputs()
                op.replace(values)
                revisit_definitions(inputs)
            worklist.update(dict.fromkeys(reversed(built)))
            break
