"""Questions that passes ask about how a value is made."""

from irc.dialects import functions
from irc.dialects.elementwise import operands_of
from irc.dialects.graph.control import Scan, StopGradient
from irc.dialects.graph.reduction import Reduce
from irc.dialects.graph.shape import Broadcast, Reshape
from irc.ir import Op, Value
from irc.ir.types import DYNAMIC


def has_exact_shapes(*values: Value) -> bool:
    """Whether equal sizes in their types mean equal sizes at run time."""
    shapes = (getattr(x.type, "sizes", ()) for x in values)
    return all(sizes is not None and DYNAMIC not in sizes for sizes in shapes)


def before_broadcast(value: Value) -> Value:
    return value.op.x if isinstance(value.op, Broadcast) else value


def is_used_only_by(value: Value, user: Op) -> bool:
    return len(value.uses) == 1 and value.region is user.region and user.operands.count(value) == 1


def _same_elements(value: Value) -> Value:
    """The earliest value with the same elements in the same order."""
    while isinstance(value.op, Reshape | StopGradient):
        value = value.op.operands[0]
    return value


def row_reduction(value: Value, combine: str) -> Reduce | None:
    """The reduction, if each element of `value` broadcasts over those that it combines."""
    op = _same_elements(value).op
    if not isinstance(op, Reduce) or op.combine != combine or not has_exact_shapes(*op.xs, value):
        return None
    kept = [1 if axis in op.reduced_axes else size for axis, size in enumerate(op.xs[0].shape)]
    return op if kept == [1] * (len(kept) - value.rank) + list(value.shape) else None


def subtracted_maximum(value: Value) -> Reduce | None:
    """The reduction, if `value` is a tensor less its own maximum along some axes."""
    terms = operands_of(value, functions.subtract)
    if terms and (largest := row_reduction(before_broadcast(terms[1]), "maximum")):
        x, reduced = terms[0], largest.xs[0]
        if x.type == reduced.type and _same_elements(x) is _same_elements(reduced):
            return largest
    return None


def summand(scan: Scan, carry: int) -> Value | None:
    """What a carry adds up, if nothing else looks at the running total."""
    old, new = scan.body.arguments[carry], scan.body.yielded[carry]
    terms = [each for each in operands_of(new, functions.add) if each is not old]
    is_unseen = list(old.uses) == [new.op] and len(new.uses) == scan.body.yielded.count(new) == 1
    return terms[0] if len(terms) == 1 and is_unseen else None
