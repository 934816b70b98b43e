"""What the graph says of a tensor's sign."""

from irc.dialects import functions
from irc.dialects.elementwise import OnTensors, function_of_result
from irc.dialects.graph.control import StopGradient
from irc.dialects.graph.reduction import Reduce
from irc.dialects.graph.shape import Reshape
from irc.ir import Op, Value, builder
from irc.ir.types import f32
from irc.passes.graph.optimize.canonicalize.patterns import before_broadcast, has_exact_shapes


def spell_out_signs(root: Op) -> None:
    """Writes `exp(x)` as `exp(-abs(x))` where that is the same, so that the passes that see only
    scalars can tell that it cannot overflow."""
    for op in root.walk():
        is_exp = isinstance(op, OnTensors) and function_of_result(op.result) is functions.exp
        if is_exp and op.result.element is f32 and _is_never_positive(op.operands[0]):
            with builder.before(op):
                op.set_operands([-abs(op.operands[0])])


def _is_never_positive(difference: Value) -> bool:
    """Whether it is a tensor less its own maximum along some axes, as in a softmax."""
    if difference.op is None or function_of_result(difference) is not functions.subtract:
        return False
    x, shift = difference.op.operands[0], before_broadcast(difference.op.operands[1])
    largest = _source(shift).op
    if not isinstance(largest, Reduce) or largest.combine != "maximum":
        return False
    if not has_exact_shapes(x, shift, *largest.operands):
        return False
    axes = largest.reduced_axes
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(largest.xs[0].shape))
    is_aligned = (1,) * (x.rank - shift.rank) + shift.shape == kept
    return is_aligned and x.shape == largest.xs[0].shape and _source(largest.xs[0]) is _source(x)


def _source(value: Value) -> Value:
    """What has the same elements in the same order."""
    while isinstance(value.op, Reshape | StopGradient):
        value = value.op.operands[0]
    return value
