"""What symbolic sizes are assumed to satisfy.

A check that cannot be decided passes, and leaves a condition with whoever is collecting them. Each
condition is a *gap*: a size that must not be negative.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from irc.ir.diagnostics import Error
from irc.ir.expr import FUNCTIONS, Expr, Size, bounds, evaluate, leaves, substitute, variable

Example = Mapping[str, int]
"""A value for each named size."""

_COLLECTED: ContextVar[dict[Size, None] | None] = ContextVar("conditions", default=None)


@contextmanager
def collecting() -> Iterator[dict[Size, None]]:
    """Gives the ordered set of the gaps that a block assumes. No outer collector sees them."""
    gaps: dict[Size, None] = {}
    token = _COLLECTED.set(gaps)
    try:
        yield gaps
    finally:
        _COLLECTED.reset(token)


@contextmanager
def not_collecting() -> Iterator[None]:
    """For a block whose sizes have names that the collector does not know."""
    token = _COLLECTED.set(None)
    try:
        yield
    finally:
        _COLLECTED.reset(token)


def is_collecting() -> bool:
    return _COLLECTED.get() is not None


def assume(*gaps: Size) -> None:
    """Only gaps over named sizes count: nobody could check one over `?` or a loop's index."""
    if (collected := _COLLECTED.get()) is not None:
        for gap in gaps:
            is_named = all(isinstance(leaf, str) and leaf != "?" for leaf in leaves(gap))
            if is_named and bounds(gap)[0] < 0:
                collected[gap] = None


def assume_equal(left: Size, right: Size) -> None:
    if left != right:
        assume(left - right, right - left)


def assume_different(left: Size, right: Size) -> None:
    assume(different(left, right))


def different(left: Size, right: Size) -> Size:
    """The gap that is negative just where the two are equal."""
    return (left - right) * (left - right) - 1


def may_be_nonnegative(*gaps: Size) -> bool:
    """False only when one of them is known to be negative. Otherwise it is assumed that none is."""
    if any(bounds(gap)[1] < 0 for gap in gaps):
        return False
    assume(*gaps)
    return True


def describe(gap: Size) -> str:
    """The condition as people write it, such as `n >= m + 1`."""
    terms = gap.terms if isinstance(gap, Expr) else {}
    added = {atom: factor for atom, factor in terms.items() if factor > 0}
    left = Expr(added) if added else gap.constant if isinstance(gap, Expr) else gap
    return f"{left} >= {left - gap}"


def value_at(size: Size, example: Example) -> int:
    value = substitute(size, example)
    if not isinstance(value, int):
        raise Error(f"the size {size} is not that of any input")
    return value


def decided(size: Size, example: Example) -> Size:
    """`size` without `min` and `max`, on the condition that each goes as it does in `example`."""

    def in_order(*pair: Size) -> list[Size]:
        low, high = sorted(pair, key=lambda each: value_at(each, example))
        assume(high - low)
        return [low, high]

    if not all(leaf in example for leaf in leaves(size)):
        return size
    choices = {"min": lambda *pair: in_order(*pair)[0], "max": lambda *pair: in_order(*pair)[1]}
    result: Size = evaluate(size, variable, FUNCTIONS | choices)
    return result
