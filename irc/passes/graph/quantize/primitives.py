"""The form in which quantisation sees a function: primitives, with all constants worked out."""

from __future__ import annotations

from collections.abc import Iterable

from irc.dialects import functions
from irc.dialects.composite import Composite
from irc.dialects.graph.contraction import Windows
from irc.dialects.graph.control import Cond, Scan, While
from irc.dialects.graph.custom_gradient import CustomGradient
from irc.dialects.graph.shape import Broadcast, Cast, Reshape, Reverse, Transpose
from irc.dialects.nn.activations import Relu
from irc.ir import Op, Region, Value
from irc.passes.graph.common.constants import folded
from irc.passes.graph.common.regions import build_expansion

VIEWS = (Reshape, Transpose, Reverse, Broadcast, Windows, Cast)
"""Their results hold the same numbers as their operands."""

_KEPT_WHOLE = {
    *("graph.quantize", "graph.dequantize", "graph.rescale", "graph.argmax", "graph.argmin"),
    *("nn.softmax", "nn.log_softmax", "nn.layer_norm", "nn.softmax_cross_entropy"),
}
"""Nothing in the expansions of these could be done on 8 bits."""


def is_ranked(op: Op) -> bool:
    return all(getattr(x.type, "sizes", None) is not None for x in (*op.operands, *op.results))


def simplified(op: Op) -> list[Value] | None:
    """One step towards the form."""
    if isinstance(op, Composite | CustomGradient) and op.name not in _KEPT_WHOLE and is_ranked(op):
        return [functions.maximum(op.x, 0)] if isinstance(op, Relu) else build_expansion(op)
    if len(op.results) == 1 and (value := folded(op.result)) is not op.result:
        return [value]
    return None


def ops_of(region: Region) -> Iterable[Op]:
    """Those on whole tensors: in branches and loops, but not in the region of a reduction."""
    for op in region:
        yield op
        if isinstance(op, Cond | Scan | While):
            for inner in op.regions:
                yield from ops_of(inner)
