"""What can be proved of an expression in which loop indices run up to named sizes.

Code for named sizes only runs when each is at least 1, and so are the lengths of its loops.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from functools import reduce

from irc.ir.expr import (
    FUNCTIONS,
    Apply,
    Ends,
    Expr,
    Leaf,
    Size,
    bounds,
    divide_terms,
    factors,
    is_fixed,
    leaves,
    product,
    substitute,
    variable,
)

Floors = Mapping[Size, int]
"""The least that some named sizes, or functions of them, can be."""


def moving_parts(size: Size) -> tuple[dict[Size, Size], Size]:
    """`size` as a sum: each part that changes within a call with its step, and the fixed rest."""
    if not isinstance(size, Expr):
        return {}, size
    steps: dict[Size, Size] = {}
    for atom, scale in size.terms.items():
        if not isinstance(atom, (Apply, str)):  # The common case, three times as fast.
            moving: Size = variable(atom)
            steps[moving] = steps.get(moving, 0) + scale
            continue
        moving = product(each for each in factors(atom) if not is_fixed(each))
        steps[moving] = steps.get(moving, 0) + product(filter(is_fixed, factors(atom))) * scale
    return steps, steps.pop(1, 0) + size.constant


def proves(gap: Size, context: Size = 0) -> bool:
    """Whether `gap` is never negative, given that the loops in it and in `context` run."""
    low, high = bounds(gap)
    if low >= 0 or high < 0:
        return low >= 0
    floors = _floors(leaves(gap, context))
    least = _end(gap, False, floors)
    return least is not None and _is_nonnegative(least, floors)


def lowest(size: Size) -> Size | None:
    """A fixed size that `size` never goes below, if one can be found."""
    return _end(size, False, _floors(leaves(size)))


def highest(size: Size) -> Size | None:
    return _end(size, True, _floors(leaves(size)))


def _ends(leaf: Leaf) -> Ends:
    ends: Ends = leaf.ends() if hasattr(leaf, "ends") else bounds(variable(leaf))
    return ends


def _floors(indices: list[Leaf]) -> Floors:
    floors: dict[Size, int] = {}
    for leaf in indices:
        first, room = _ends(leaf)
        if isinstance(room, Expr) and first == 0 and len(room.terms) == 1:
            ((atom, scale),) = room.terms.items()
            parts, least = factors(atom), -(room.constant // scale)
            if scale > 0 and len(parts) == 1:
                floors[parts[0]] = max(floors.get(parts[0], least), least)
            elif scale > 0 and least > 0 and all(bounds(each)[0] >= 0 for each in parts):
                floors |= {each: max(floors.get(each, 1), 1) for each in parts}
    return floors


def _is_nonnegative(fixed: Size, floors: Floors) -> bool:
    """Counts each factor up from its least value, after which no term may be negative."""
    if not isinstance(fixed, Expr):
        return fixed >= 0
    raised = {x: variable(x) + max(floors.get(variable(x), 1), 1) for x in leaves(fixed)}
    if bounds(substitute(fixed, raised))[0] >= 0:
        return True
    total: Size = fixed.constant
    for atom, scale in fixed.terms.items():
        term: Size = scale
        for each in factors(atom):
            least = max(bounds(substitute(each, raised))[0], floors.get(each, -math.inf))
            if math.isinf(least):
                return False
            term *= variable(f"above {each}") + int(least)
        total += term
    return bounds(total)[0] >= 0


def _end(size: Size | float, is_upper: bool, floors: Floors) -> Size | None:
    if not isinstance(size, Expr):
        return None if math.isinf(size) else int(size)
    steps, total = moving_parts(size)
    for part, step in steps.items():
        rises = _is_nonnegative(step, floors)
        if not (rises or _is_nonnegative(-step, floors)):
            return None
        assert isinstance(part, Expr)
        end = _end_of_atom(next(iter(part.terms)), is_upper == rises, floors)
        if end is None:
            return None
        total += step * end
    return total


def _end_of_atom(atom: Leaf, is_upper: bool, floors: Floors) -> Size | None:
    if not isinstance(atom, Apply):
        return _end(_ends(atom)[is_upper], is_upper, floors)
    ends = [_end(each, is_upper, floors) for each in atom.arguments]
    known, last = [end for end in ends if end is not None], atom.arguments[-1]
    if atom.function in ("min", "max"):
        is_either_enough = is_upper == (atom.function == "min")
        is_known = len(known) == 2 or (known and is_either_enough)
        return reduce(FUNCTIONS[atom.function], known) if is_known else None
    if atom.function == "mul" or not (is_fixed(last) and _is_nonnegative(last - 1, floors)):
        return _end(atom.bounds()[is_upper], is_upper, floors)
    if atom.function == "mod":
        return last - 1 if is_upper else 0
    return None if ends[0] is None else ends[0] // last


def quotient(size: Size, divisor: Size) -> Size | None:
    """None unless the division leaves no remainder, whatever the named sizes are."""
    whole, rest = divide_terms(size, divisor)
    return whole if rest == 0 else None


def constant_factor(size: Size) -> int:
    return math.gcd(size.constant, *size.terms.values()) if isinstance(size, Expr) else abs(size)


def common_factor(left: Size, right: Size) -> Size:
    """As `math.gcd`, for fixed sizes."""
    if left == 0 or right == 0:
        return left + right
    number = math.gcd(constant_factor(left), constant_factor(right))
    if not (isinstance(left, Expr) and isinstance(right, Expr)):
        return number
    for one, other in ((left, right), (right, left)):
        if quotient(other, primitive := one // constant_factor(one)) is not None:
            return primitive * number
    if left.constant or right.constant:
        return number
    shared = reduce(Counter.__and__, (Counter(factors(x)) for x in (*left.terms, *right.terms)))
    return product(each for each in shared.elements() if proves(each - 1)) * number
