"""The set of canonical rewrites, and what they share."""

from collections.abc import Callable
from typing import Any

from irc.dialects.graph.shape import cast
from irc.ir import Op, Value
from irc.ir.rewriter import Patterns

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
