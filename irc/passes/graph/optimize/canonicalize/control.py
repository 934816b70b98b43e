"""Branches that are decided, and loop carries that never change."""

from irc.dialects.graph.control import Cond, Scan, While
from irc.dialects.graph.shape import cast
from irc.ir.rewriter import Replacement
from irc.passes.graph.common.constants import scalar_value
from irc.passes.graph.common.regions import build_region, bypass_unchanging_carries
from irc.passes.graph.optimize.canonicalize.patterns import PATTERNS


@PATTERNS.on(Cond)
def _known_branch(op: Cond) -> Replacement:
    known = scalar_value(op.condition)
    if known is None:
        return None
    values = build_region(op.if_true if known else op.if_false)
    return [cast(value, result.type) for value, result in zip(values, op.results, strict=True)]


@PATTERNS.on(Scan, While)
def _unchanging_carries(op: Scan | While) -> Replacement:
    """It leaves the carries themselves for `--dce`."""
    return op.results if bypass_unchanging_carries(op) else None
