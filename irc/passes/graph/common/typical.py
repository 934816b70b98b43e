"""Choosing between ways to compute when sizes are only known at the call."""

from irc.dialects.func import ASSUMED, TYPICAL, Function, function_of
from irc.ir import Op, Value
from irc.ir.declaration import plain
from irc.ir.expr import Expr, Size, leaves, substitute
from irc.ir.ranges import proves

_DEFAULT = 64


def _function_near(subject: Op | Value) -> Function:
    op = subject if isinstance(subject, Op) else subject.op or subject.region.op
    assert op is not None
    return op if isinstance(op, Function) else function_of(op)


def typical(size: Size, near: Op | Value) -> int:
    """What to expect of a size. It may steer speed, never a result. For a symbolic size it is
    never 0 or 1, which stand for certainties."""
    if not isinstance(size, Expr):
        return size
    hints = _function_near(near).attributes.get(TYPICAL, {})
    value = substitute(size, {name: plain(hints.get(name, _DEFAULT)) for name in leaves(size)})
    assert isinstance(value, int)
    return min(value, -2) if value < 0 else max(value, 2)


def typical_count(tensor: Value) -> int:
    return typical(tensor.shaped.count, tensor)


def assume(gap: Size, near: Op | Value) -> None:
    """Makes the function valid only for calls in which `gap` is not negative."""
    if not proves(gap):
        attributes = _function_near(near).attributes
        attributes[ASSUMED] = tuple(dict.fromkeys([*attributes.get(ASSUMED, ()), gap]))


def stays_within(size: Size, limit: int, near: Op | Value) -> bool:
    """Whether code may count on `size` being at most `limit`, which is then assumed."""
    if typical(size, near) > limit:
        return False
    assume(limit - size, near)
    return True
