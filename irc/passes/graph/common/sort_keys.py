"""Sorts whose comparison is that of one integer key, and so need not compare."""

from __future__ import annotations

from collections.abc import Sequence

from irc.dialects import functions
from irc.dialects.combining import build_scalar_region
from irc.dialects.constant import ConstantOp
from irc.dialects.elementwise import function_of_result
from irc.dialects.graph.reduction import Sort
from irc.ir import Value
from irc.ir.declaration import plain
from irc.ir.types import ScalarType

LANES = "irc.lanes"
"""On a sort or a cumulative op: how many of its elements go in a vector."""
_LONGEST_NETWORK = 1 << 17


def suits_network(op: Sort) -> bool:
    """Whether a sorting network, which only moves values, is likely to give the result."""
    length, is_plain = op.xs[0].shape[op.along], len(op.xs) == 1 and op.xs[0].element.bits >= 32
    return (
        is_plain and isinstance(length, int) and length <= _LONGEST_NETWORK and bool(key_type(op))
    )


def network_lanes(op: Sort) -> int | None:
    lanes = plain(op.attributes.get(LANES))
    return lanes if lanes in (2, 4, 8, 16) and suits_network(op) else None


def key_type(op: Sort) -> ScalarType | None:
    """If the region computes an integer from each side in the same way, and compares them."""
    (answer,), count = op.precedes.yielded, len(op.xs)
    if not answer.op or function_of_result(answer) not in (functions.less, functions.greater):
        return None
    arguments = op.precedes.arguments
    mirror = dict(zip(arguments[:count], arguments[count:], strict=True))
    pairs = {(answer.op.operands[0], answer.op.operands[1])}
    seen = set(pairs)
    while pairs:
        left, right = pairs.pop()
        if not (left.op and right.op):
            if mirror.get(left) is not right:
                return None
        elif (left.op.name, left.op.attributes) != (right.op.name, right.op.attributes):
            return None
        elif not isinstance(left.op, ConstantOp):
            pairs |= set(zip(left.op.operands, right.op.operands, strict=True)) - seen
            seen |= pairs
    element = answer.op.operands[0].element
    return element if element.is_integer else None


def build_key(op: Sort, elements: Sequence[Value]) -> Value:
    """For a sort that has one. Smaller keys come first."""
    (answer,) = build_scalar_region(op.precedes, [*elements, *elements])
    assert answer.op
    key = answer.op.operands[0]
    return key if function_of_result(answer) is functions.less else ~key
