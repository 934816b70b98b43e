"""Joins parts that are padded with zeros and then added up, as JAX's gradients of slices are.

%a = graph.pad %x, 0.0 {low = [0], high = [4]}
%b = graph.pad %y, 0.0 {low = [4], high = [0]}
%s = graph.add %a, %b

becomes `graph.concat %x + 0.0, %y + 0.0`. Adding zero still turns -0.0 into 0.0.
"""

from irc.dialects.elementwise import operands_of
from irc.dialects.functions import add
from irc.dialects.graph.shape import Pad
from irc.ir import OPS, Op, Value, builder
from irc.passes.graph.common.axes import sum_as_concat
from irc.passes.graph.common.constants import scalar_value
from irc.passes.graph.common.matching import has_exact_shapes, is_used_only_by
from irc.passes.graph.optimize.canonicalize.patterns import simplifies

_MOST_PARTS = 16


@simplifies(OPS["graph.add"])
def _sum_of_pads(op: Op) -> Value | None:
    pads, waiting = list[Pad](), [(x, op) for x in op.operands]
    while waiting:
        value, user = waiting.pop()
        inner = value.op
        if not inner or value.type != op.result.type or not is_used_only_by(value, user):
            return None
        if isinstance(inner, Pad) and _adds_zeros(inner):
            pads.append(inner)
        elif (terms := operands_of(value, add)) and len(pads) + len(waiting) < _MOST_PARTS:
            waiting += [(x, inner) for x in terms]
        else:
            return None
    whole = sum_as_concat(pads)
    if whole and whole.op:
        with builder.before(whole.op):
            whole.op.set_operands([part + 0.0 for part in whole.op.operands])
    return whole


def _adds_zeros(pad: Pad) -> bool:
    fill = scalar_value(pad.fill)
    return has_exact_shapes(pad.result) and fill is not None and not any(fill.tobytes())
