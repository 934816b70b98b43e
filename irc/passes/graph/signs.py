"""What the graph says of a tensor's sign."""

from irc.dialects import functions
from irc.dialects.elementwise import function_of_result
from irc.dialects.graph.control import StopGradient
from irc.dialects.graph.reduction import Reduce
from irc.dialects.graph.shape import Reshape
from irc.ir import Value
from irc.passes.graph.canonicalize.patterns import before_broadcast


def is_never_positive(difference: Value) -> bool:
    """Whether it is a tensor less its own maximum along some axes, as in a softmax."""
    if difference.op is None or function_of_result(difference) is not functions.subtract:
        return False
    x, shift = difference.op.operands[0], before_broadcast(difference.op.operands[1])
    largest = _source(shift).op
    if not isinstance(largest, Reduce) or largest.combine != "maximum":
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
