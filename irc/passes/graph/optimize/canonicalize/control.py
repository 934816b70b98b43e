"""Branches that are decided, and loop carries that never change."""

from irc.dialects.graph.control import Cond, Scan, While
from irc.dialects.graph.shape import cast
from irc.ir.rewriter import Replacement
from irc.passes.graph.common.regions import build_region
from irc.passes.graph.optimize.canonicalize.patterns import PATTERNS, scalar_value


@PATTERNS.on(Cond)
def _known_branch(op: Cond) -> Replacement:
    known = scalar_value(op.condition)
    if known is None:
        return None
    values = build_region(op.if_true if known else op.if_false)
    return [cast(value, result.type) for value, result in zip(values, op.results, strict=True)]


@PATTERNS.on(Scan, While)
def _unchanging_carries(op: Scan | While) -> Replacement:
    """Their users take the initial value, which leaves the carries for `--dce`."""
    has_changed, end = False, op.body.terminator
    for position, initial in enumerate(op.carries):
        own = op.body.arguments[position]
        if op.body.yielded[position] is own and own.type == initial.type:
            for value in (op.results[position], *(r.arguments[position] for r in op.regions)):
                if value.type == initial.type and any(user is not end for user in value.uses):
                    value.replace_uses(initial)
                    has_changed = True
    return op.results if has_changed else None
