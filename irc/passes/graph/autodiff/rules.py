"""The table of gradient rules.

A rule is called as `rule(op, *result_gradients)`. It builds ops at the insertion point, and returns
one gradient, or None, for each operand. A result that nothing differentiates has a gradient of
zeros, or None if it holds no floats. Whatever is built for an operand that needs no gradient is
erased again.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias, TypeVar

from irc.dialects.graph.reduction import reduce
from irc.dialects.graph.shape import reshape
from irc.ir import OPS, Error, Op, Value
from irc.ir.diagnostics import suggestion
from irc.ir.types import Shape

Gradients: TypeAlias = Sequence[Value | None]
Rule: TypeAlias = Callable[..., Value | Gradients | None]
AnyRule = TypeVar("AnyRule", bound=Rule)

RULES: dict[str, Rule] = {}
"""The rule for each op, by the op's name."""


def check_op_names(names: Iterable[str]) -> None:
    for name in names:
        if name not in OPS:
            raise Error(f"there is no op '{name}' to give a gradient rule{suggestion(name, OPS)}")


def gradient_rule(*kinds: type[Op] | str) -> Callable[[AnyRule], AnyRule]:
    """Adds or replaces the rule of ops, given by class or by name, for every differentiation."""
    names = [kind if isinstance(kind, str) else kind.name for kind in kinds]
    check_op_names(names)

    def register(rule: AnyRule) -> AnyRule:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


def unbroadcast(gradient: Value, shape: Shape) -> Value:
    """Sums `gradient` over the axes along which a tensor of `shape` was repeated."""
    extra = gradient.rank - len(shape)
    stretched = [
        axis for axis, size in enumerate(shape, extra) if size == 1 and gradient.shape[axis] != 1
    ]
    total = reduce(gradient, "add", [*range(extra), *stretched], keepdims=not extra)
    return reshape(total, shape) if extra and stretched else total
