"""What the graph says of a tensor's sign."""

from irc.dialects import functions
from irc.dialects.elementwise import OnTensors, function_of_result
from irc.ir import Op, builder
from irc.ir.types import f32
from irc.passes.graph.common.matching import subtracted_maximum


def spell_out_signs(root: Op) -> None:
    """Writes `exp(x)` as `exp(-abs(x))` where that is the same, so that the passes that see only
    scalars can tell that it cannot overflow."""
    for op in root.walk():
        is_exp = isinstance(op, OnTensors) and function_of_result(op.result) is functions.exp
        if is_exp and op.result.element is f32 and subtracted_maximum(op.operands[0]):
            with builder.before(op):
                op.set_operands([-abs(op.operands[0])])
