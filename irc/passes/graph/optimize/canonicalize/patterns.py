"""The set of canonical rewrites, and what they share."""

from collections.abc import Callable
from typing import Any

from irc.dialects.constant import uniform_value
from irc.dialects.graph.shape import Broadcast, cast
from irc.ir import Op, Value
from irc.ir.rewriter import Patterns
from irc.ir.types import DYNAMIC, Array

PATTERNS = Patterns()

Simplification = Callable[[Any], Value | None]


def simplifies(*kinds: type[Op]) -> Callable[[Simplification], Simplification]:
    """Registers a pattern for ops with one result, whose type its replacement is given."""

    def register(simplify: Simplification) -> Simplification:
        @PATTERNS.on(*kinds)
        def pattern(op: Op) -> Value | None:
            value = simplify(op)
            return value and cast(value, op.result.type)

        return simplify

    return register


def has_exact_shapes(*values: Value) -> bool:
    """Whether equal sizes in their types mean equal sizes at run time."""
    return all(x.shaped.sizes is not None and DYNAMIC not in x.shape for x in values)


def before_broadcast(value: Value) -> Value:
    return value.op.x if isinstance(value.op, Broadcast) else value


def scalar_value(value: Value) -> Array | None:
    """The number, if `value` is a constant of rank 0."""
    return uniform_value(value) if value.shaped.sizes == () else None


def is_used_only_by(value: Value, user: Op) -> bool:
    return len(value.uses) == 1 and value.region is user.region and user.operands.count(value) == 1
