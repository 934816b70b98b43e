"""Ops that combine many elements, on intervals.

`add_up` goes through an op's operands as the op does, but adds, and in f64. On masks it counts the
marked elements that reach each result.
"""

import math

import numpy as np

from irc.dialects.graph.contraction import Contract, Windows
from irc.dialects.graph.indexing import Scatter
from irc.dialects.graph.reduction import Sort
from irc.interpreter import Interpreter
from irc.ir import Region
from irc.ir.types import f32, f64
from tests.differential.intervals import (
    either_zero,
    give_or_take,
    has_zeros,
    hull,
    in_f64,
    is_loose,
    is_open,
    opened,
    rounded,
    working_info,
)

WINOGRAD = 1e-4
"""Of the largest output."""
LONGEST_CHAIN = 2 * 8192
"""How many roundings blocked summation may put a term through."""


def _may_use_winograd(op):
    windows = op.operands[0].op
    is_3x3 = isinstance(op, Contract) and isinstance(windows, Windows) and windows.sizes == (3, 3)
    return is_3x3 and op.result.element is f32 and sorted((0, 0, *op.right.shape))[-2] >= 24


def _share_of(parts, wholes, op, add_up):
    """What `parts` of the operands give to a sum."""
    if not any(part.any() for part in parts):
        return 0.0
    if isinstance(op, Contract):
        return add_up(parts[0], wholes[1]) + add_up(wholes[0], parts[1])
    return add_up(*parts)


def total(op, operands, add_up, count=None):
    """One rounding for each term, or none if every partial sum is a whole number that fits."""
    info, wide = working_info(op.result.element), list(map(in_f64, operands))
    looses = [is_loose(low, high) & (low != high) for low, high in wide]
    middles = [np.where(low == high, low, low / 2 + high / 2) for low, high in wide]
    finites, ones = list(map(np.isfinite, middles)), list(map(np.ones_like, middles))
    sizes, radii, fractions = [], [], []
    for (low, high), is_finite in zip(wide, finites, strict=True):
        sizes.append(np.where(is_finite, np.maximum(abs(low), abs(high)), 0))
        radii.append(np.where(is_finite, high - low, 0) / 2)
        fractions.append(is_finite & ((low != high) | (low != np.rint(low))))
    middle, size = add_up(*middles), add_up(*sizes)
    if isinstance(op, Contract):
        count = math.prod(
            n for letter, n in op.letter_sizes().items() if letter not in op.letters[2]
        )
    elif count is None:
        count = add_up(*ones)
    rounding = size * float(info.eps) + float(info.smallest_subnormal)
    error = np.minimum(count, LONGEST_CHAIN) * rounding + _share_of(radii, sizes, op, add_up)
    is_exact = (_share_of(fractions, ones, op, add_up) == 0) & (size <= 1 / float(info.eps))
    error = np.where(is_exact, 0, error)
    if _may_use_winograd(op):
        error = error + WINOGRAD * abs(middle[np.isfinite(middle)]).max(initial=0)
    may_overflow = ~(size + error < info.max)
    is_unsure = ~np.isfinite(middle) & (_share_of(looses, ones, op, add_up) > 0)
    bounds = rounded((middle - error, middle + error), op.result.element)
    return opened(either_zero(bounds, size == 0), may_overflow | is_unsure)


def _product(op, operands, add_up, multiply):
    """It is open if a partial product may overflow or underflow."""
    info, wide = working_info(op.result.element), list(map(in_f64, operands))
    inner = [np.where(np.signbit(low), high, low) for low, high in wide]
    outer = [np.where(np.signbit(low), low, high) for low, high in wide]
    powers = [np.nan_to_num(np.log2(abs(np.array(ends))), posinf=0, neginf=0) for ends in wide]
    growth = add_up(*(np.maximum(each.max(0), 0) for each in powers))
    decay = add_up(*(np.minimum(each.min(0), 0) for each in powers))
    unsure = add_up(*(is_loose(a, b) & ~((a * b > 0) & np.isfinite(a * b)) for a, b in wide))
    bounds = hull([multiply(*inner), multiply(*outer)])
    roundings = add_up(*((abs(a) != 1) | (a != b) for a, b in wide)) * (bounds[0] != 0)
    is_wild = (growth >= info.maxexp - 1) | (decay <= info.minexp) | (unsure > 0)
    return opened(give_or_take(bounds, 2 * roundings, op.result.element), is_wild)


def _extremum(operands, add_up, choose):
    bounds = [choose(*ends) for ends in zip(*operands, strict=True)]
    minus, plus = (add_up(*x) > 0 for x in zip(*(has_zeros(*x) for x in operands), strict=True))
    is_wild = add_up(*(is_open(*each) for each in operands)) > 0
    return opened(either_zero(bounds, minus & plus), is_wild)


def _touched(op, masks, add_up):
    """The results that a marked element has a part in."""
    if isinstance(op, Sort):
        return np.any(masks, 0).any(op.along, keepdims=True)
    if isinstance(op, Contract):
        return _share_of(masks, list(map(np.ones_like, masks)), op, add_up) > 0
    count = len(op.results)
    if isinstance(op, Scatter):
        return add_up(np.any(masks[:count], 0), np.any(masks[count:], 0)) > 0
    return (add_up(np.any(masks[:count], 0)) > 0) | np.any(masks[count:])


def _adder(op, indices):
    if isinstance(op, Contract):
        return lambda *xs: np.einsum(op.spec, *map(np.float64, xs), optimize=xs[0].size > 500)
    added, attributes = op.operands[:1], op.attributes | {"combine": "add"}
    if isinstance(op, Scatter):
        added, attributes["count"] = (op.targets[0], op.updates[0], *op.index_tensors), 1
    stand_ins = Region(each.type for each in added).arguments
    twin = type(op)(stand_ins, attributes, types=[op.results[0].type.with_element(f64)])
    return lambda *xs: Interpreter().evaluate(
        twin, [*(np.asarray(x, float) for x in xs), *indices]
    )[0]


def combination(op, operands, indices):
    def itself(*arrays):
        return Interpreter().evaluate(op, [*arrays, *indices])

    add_up, name = _adder(op, indices), op.attributes.get("combine", "add")
    if op.results[0].element.is_float and not op.regions:
        if name == "add":
            return [total(op, operands, add_up)]
        if name == "multiply":
            return [_product(op, operands, add_up, lambda *xs: itself(*xs)[0])]
        return [_extremum(operands, add_up, lambda *xs: itself(*xs)[0])]
    masks = [is_loose(*each) for each in operands]
    is_wild = any(mask.any() for mask in masks) and _touched(op, masks, add_up)
    return [opened((each, each), is_wild) for each in itself(*(low for low, _ in operands))]
