"""What the Rules allow each element of a result to be.

This is the interpreter on intervals. A value is a pair of arrays, its lowest and its highest
elements, and the two are one array wherever there is only one right answer. Only three things widen
an interval: a function that is within `ULPS`, a sum or product that may be reordered, and `maximum`
of opposite zeros. Every other op just maps the ends, so a comparison or a rounding is held to its
exact result unless its operand straddles the jump. Then the element is *open*: it may be anything.
"""

import itertools
import math

import numpy as np

from irc.dialects import functions
from irc.dialects.elementwise import Bitcast, Elementwise, convert
from irc.dialects.graph.contraction import Contract, OverlapAdd, Windows
from irc.dialects.graph.control import Cond, Scan, While
from irc.dialects.graph.indexing import CheckRange, DynamicSlice, Gather, Scatter, UpdateSlice
from irc.dialects.graph.reduction import Cumulative, Reduce, Sort
from irc.interpreter import Interpreter
from irc.ir import Region
from irc.ir.types import f32, f64, scalar_type

ULPS = 4
WINOGRAD = 1e-4
"""Of the largest output."""
LONGEST_CHAIN = 2 * 8192
"""How many roundings blocked summation may put a term through."""


class UndecidedError(Exception):
    """A branch, an index or a check depends on an open element."""


def _is_float(x):
    return x.dtype.kind not in "iub"


def _wide(x):
    return x.astype(np.float64)


def _rank(x):
    """Integers in the order of the floats, with -0.0 before 0.0. It is its own inverse."""
    bits = x.view(f"i{x.itemsize}")
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def is_open(low, high):
    return np.isnan(low) != np.isnan(high) if _is_float(low) else low != high


def is_loose(low, high):
    """Where there is more than one right answer."""
    if low is high:
        return np.zeros(low.shape, bool)
    if not _is_float(low):
        return low != high
    return (_rank(low) != _rank(high)) & ~(np.isnan(low) & np.isnan(high))


def admits(bounds, x):
    low, high = bounds
    if not _is_float(x):
        return (x == low) | (low != high)
    is_between = (_rank(low) <= _rank(x)) & (_rank(x) <= _rank(high)) & ~np.isnan(low)
    return np.where(np.isnan(x), np.isnan(low), is_between) | is_open(low, high)


def _opened(bounds, mask=False):
    """The same bounds, open at `mask`, and as one array if they are exact."""
    low, high = map(np.asarray, bounds)
    if np.any(mask := mask | is_open(low, high)):
        ends = (-np.inf, np.nan) if _is_float(low) else (0, 1)
        low, high = (
            np.where(mask, np.array(n, x.dtype), x) for n, x in zip(ends, (low, high), strict=True)
        )
    return (low, high) if is_loose(low, high).any() else (low, low)


def _hull(samples):
    if not _is_float(samples[0]):
        return _opened((samples[0],) * 2, np.any([x != samples[0] for x in samples], axis=0))
    ranks, nans = np.array(list(map(_rank, samples))), np.isnan(samples)
    ends = (_rank(np.asarray(x)).view(samples[0].dtype) for x in (ranks.min(0), ranks.max(0)))
    return _opened(ends, nans.any(0) != nans.all(0))


def _rounded(bounds, element):
    return [convert(np.asarray(each), element) for each in bounds]


def _working(element):
    return np.finfo((f32 if element.is_half else element).dtype)


# Elementwise ops.


def _samples(low, high):
    """Most functions are monotonic on each side of zero."""
    if low is high or not _is_float(low):
        return [low]
    has_zero = (_rank(low) < 0) & (_rank(high) >= 0)
    zeros = [np.where(has_zero, np.array(z, low.dtype), low) for z in (0.0, -0.0) if has_zero.any()]
    return [low, high, *zeros]


def _mapped(evaluate, operands):
    points = itertools.product(*(_samples(*each) for each in operands))
    samples = [np.asarray(evaluate(*point)) for point in points]
    return _hull(samples) if len(samples) > 1 else (samples[0],) * 2


def _give_or_take(bounds, ulps, info, least_size=0.0):
    """In f64. Rounding errors keep the sign, unless the terms were of `least_size`."""

    def moved(x, direction):
        size = np.clip(np.abs(x), max(least_size, float(info.tiny)), None)
        y = x + direction * ulps * np.ldexp(float(info.eps), np.frexp(size)[1] - 1)
        return y if least_size else np.where(np.signbit(y) == np.signbit(x), y, np.copysign(0, x))

    return moved(_wide(bounds[0]), -1), moved(_wide(bounds[1]), 1)


def _approximate(function, operands, element):
    wide = [
        (_wide(low),) * 2 if low is high else (_wide(low), _wide(high)) for low, high in operands
    ]
    bounds, is_wild = _mapped(function.evaluate, wide), False
    (low, high), *others = wide
    if function in (functions.sin, functions.cos) and low is not high:
        middle, reach = function.evaluate(low), np.where(low == high, 0, high - low)
        bounds = _opened((middle - reach, np.where(reach, middle + reach, middle)), reach > 1e30)
        is_wild = is_loose(low, high) & ~(middle != 0)
    elif function is functions.tan:
        is_wild = (high - low > 1) | (np.tan(low) > np.tan(high))
    elif function is functions.pow_:
        is_wild = np.signbit(low) & is_loose(*others[0])
    # In f64, NumPy's own function may be as far off.
    ulps, least = ULPS * (1 + (element.bits == 64)), float(function is functions.logaddexp)
    return _opened(
        _rounded(_give_or_take(bounds, ulps, _working(element), least), element), is_wild
    )


def _fma(operands, element):
    """A CPU without the instruction rounds the product."""
    x, y, z = (_opened(_rounded(each, f32)) if element.is_half else each for each in operands)
    product = _mapped(np.multiply, [x, y])
    near = _rounded(_give_or_take(product, 1, _working(element)), scalar_type(z[0].dtype))
    total = _mapped(np.add, [near, z])
    is_wild = np.isinf(near[0]) | np.isinf(near[1]) | is_open(*total)
    return _opened(_rounded(total, element), is_wild)


def _elementwise(op, operands):
    function, element = getattr(op, "function", None), op.result.element
    if function is functions.where:
        condition, *sides = operands
        ends = [np.where(condition[0], a, b) for a, b in zip(*sides, strict=True)]
        return _opened(ends, is_open(*condition))
    is_wild = np.zeros(op.result.shape, bool)
    for low, high in operands:
        is_wild = is_wild if low is high else is_wild | is_open(low, high)
    if not _is_float(operands[0][0]):
        return _opened(_mapped(op.evaluate, operands), is_wild)
    (low, high), (other_low, other_high) = operands[0], operands[-1]
    is_either_loose = is_loose(low, high) | is_loose(other_low, other_high)
    if function is functions.fma:
        bounds = _fma(operands, element)
    elif function in (functions.fmod, functions.remainder, functions.floor_divide):
        bounds, is_wild = (op.evaluate(low, other_low),) * 2, is_either_loose
    elif function in (functions.sigmoid, functions.logaddexp) or getattr(
        function, "is_lanewise", 0
    ):
        bounds = _approximate(function, operands, element)
    else:
        bounds = _mapped(op.evaluate, operands)
    if function in (functions.equal, functions.not_equal):
        is_wide = (low != high) | (other_low != other_high)
        is_wild = is_wild | (is_wide & (low <= other_high) & (other_low <= high))
    elif function in (functions.maximum, functions.minimum):
        signs = [np.signbit(x) for x in (low, high, other_low, other_high)]
        bounds = _either_zero(
            bounds,
            np.any(np.broadcast_arrays(*(s != signs[0] for s in signs)), 0)
            & (low <= 0)
            & (high >= 0)
            & (other_low <= 0)
            & (other_high >= 0),
        )
    elif function in (functions.signbit, functions.copysign):  # A NaN has any sign and payload.
        is_wild = is_wild | np.isnan(other_low)
    elif isinstance(op, Bitcast):
        is_wild = is_wild | np.isnan(low) | is_either_loose
    return _opened(bounds, is_wild)


def _either_zero(bounds, mask):
    low, high = bounds
    zeros = np.array([-0.0, 0.0], low.dtype)
    return np.where(mask & (low == 0), zeros[0], low), np.where(mask & (high == 0), zeros[1], high)


# Ops that combine many elements. `add_up` does what the op does, but adds, and in f64.


def _sum(op, operands, add_up):
    """An error of one rounding for each term, or none if all partial sums are whole and fit."""
    element = op.result.element
    info = _working(element)
    middles, sizes, radii, looses, fractions = [], [], [], [], []
    for low, high in operands:
        loose, low, high = is_loose(low, high), _wide(low), _wide(high)
        middle = np.where(low == high, low, low / 2 + high / 2)
        is_finite = np.isfinite(middle)
        middles.append(middle), looses.append(low != high if loose.any() else loose)
        looses[-1] = looses[-1] & loose
        sizes.append(np.where(is_finite, np.maximum(abs(low), abs(high)), 0))
        radii.append(np.where(is_finite, high - low, 0) / 2)
        fractions.append(looses[-1] | (is_finite & (middle != np.rint(middle))))
    total, size = add_up(*middles), add_up(*sizes)

    def through(parts, others):
        """What `parts` of the operands add to the result."""
        if not any(part.any() for part in parts):
            return 0.0
        if isinstance(op, Contract):
            return add_up(parts[0], others[1]) + add_up(others[0], parts[1])
        return add_up(*parts)

    ones = [np.ones(each.shape) for each in middles]
    if isinstance(op, Contract):
        count = math.prod(n for k, n in op.letter_sizes().items() if k not in op.letters[2])
    else:
        count = add_up(*ones)
    is_exact = (through(fractions, ones) == 0) & (size <= 1 / float(info.eps))
    rounding = np.minimum(count + 1, LONGEST_CHAIN) * (
        size * float(info.eps) + float(info.smallest_subnormal)
    )
    error = np.where(is_exact, 0, rounding + through(radii, sizes))
    if _may_use_winograd(op):
        error = error + WINOGRAD * abs(total[np.isfinite(total)]).max(initial=0)
    is_wild = ~(size + error < info.max) | (~np.isfinite(total) & (through(looses, ones) > 0))
    bounds = _rounded((total - error, total + error), element)
    return _opened(_either_zero(bounds, size == 0), is_wild)


def _may_use_winograd(op):
    windows = op.operands[0].op
    is_3x3 = isinstance(op, Contract) and isinstance(windows, Windows) and windows.sizes == (3, 3)
    return is_3x3 and op.result.element is f32 and sorted((0, 0, *op.right.shape))[-2] >= 24


def _product(op, operands, add_up, multiply):
    """It is open if a partial product may overflow or underflow."""
    info, element = _working(op.result.element), op.result.element
    wide = [(_wide(low), _wide(high)) for low, high in operands]
    inner = [np.where(np.signbit(low), high, low) for low, high in wide]
    outer = [np.where(np.signbit(low), low, high) for low, high in wide]
    powers = [np.nan_to_num(np.log2(abs(np.array(ends))), posinf=0, neginf=0) for ends in wide]
    growth = add_up(*(np.maximum(each.max(0), 0) for each in powers))
    decay = add_up(*(np.minimum(each.min(0), 0) for each in powers))
    unsure = [is_loose(a, b) & ~((a * b > 0) & np.isfinite(a * b)) for a, b in wide]
    is_wild = (growth >= info.maxexp - 1) | (decay <= info.minexp) | (add_up(*unsure) > 0)
    low, high = _hull([multiply(*inner), multiply(*outer)])
    roundings = add_up(*((abs(a) != 1) | (a != b) for a, b in wide))
    ends = _give_or_take((low, high), 2 * roundings * (low != 0), info)
    return _opened(_rounded(ends, element), is_wild)


def _extremum(operands, add_up, choose):
    bounds = [choose(*ends) for ends in zip(*operands, strict=True)]
    has_minus = add_up(*((low <= 0) & (high >= 0) & np.signbit(low) for low, high in operands))
    has_plus = add_up(*((low <= 0) & (high >= 0) & ~np.signbit(high) for low, high in operands))
    is_wild = add_up(*(is_open(*each) for each in operands)) > 0
    return _opened(_either_zero(bounds, (has_minus > 0) & (has_plus > 0)), is_wild)


def _evaluate(op, arrays):
    return Interpreter().evaluate(op, arrays)


def _adder(op, indices):
    if isinstance(op, Contract):
        return lambda *xs: np.einsum(op.spec, *map(_wide, xs), optimize=xs[0].size > 500)
    if isinstance(op, Sort):
        return lambda x: x.sum(op.along, keepdims=True)
    added, attributes = op.operands[:1], op.attributes | {"combine": "add"}
    if isinstance(op, Scatter):
        added, attributes["count"] = (op.targets[0], op.updates[0], *op.index_tensors), 1
    stand_ins = Region(each.type for each in added).arguments
    twin = type(op)(stand_ins, attributes, types=[op.results[0].type.with_element(f64)])
    return lambda *xs: _evaluate(twin, [*map(_wide, xs), *indices])[0]


def _combination(op, operands, indices):
    add_up, name = _adder(op, indices), op.attributes.get("combine")

    def itself(*arrays):
        return _evaluate(op, [*arrays, *indices])[0]

    if op.results[0].element.is_float and not op.regions:
        if name == "multiply":
            return [_product(op, operands, add_up, itself)]
        if name in ("maximum", "minimum"):
            return [_extremum(operands, add_up, itself)]
        return [_sum(op, operands, add_up)]
    results = _evaluate(op, [*(low for low, _ in operands), *indices])
    masks = [is_loose(*each) for each in operands]
    if not any(mask.any() for mask in masks):
        return [(each, each) for each in results]
    if isinstance(op, Contract):
        is_wild = add_up(masks[0], ~masks[1]) + add_up(np.ones_like(masks[0]), masks[1]) > 0
    elif isinstance(op, Scatter):
        is_wild = add_up(np.any(masks[: op.count], 0), np.any(masks[op.count :], 0)) > 0
    else:
        is_wild = add_up(np.any(np.broadcast_arrays(*masks), 0)) > 0
        is_wild = is_wild | any(mask.any() for mask in masks[len(op.results) :])
    return [_opened((each, each), is_wild) for each in results]


def _decided(bounds):
    if is_loose(*bounds).any():
        raise UndecidedError
    return bounds[0]


def _first_index(op):
    if isinstance(op, Scatter):
        return 2 * op.count
    return {CheckRange: 0, Gather: 1, DynamicSlice: 1, UpdateSlice: 2}.get(
        type(op), len(op.operands)
    )


def _results(op, operands, values):
    if isinstance(op, Elementwise):
        return [_elementwise(op, operands)]
    if isinstance(op, Cond):
        return _run(op.if_true if _decided(operands[0]) else op.if_false, [], values)
    if isinstance(op, While):
        while _decided(*_run(op.condition, operands, values)):
            operands = _run(op.body, operands, values)
        return operands
    if isinstance(op, Scan):
        return _scan(op, operands[: op.carry_count], operands[op.carry_count :], values)
    first = _first_index(op)
    operands, indices = operands[:first], list(map(_decided, operands[first:]))
    is_moving = isinstance(op, Scatter) and not (op.combine or op.regions)
    if (
        isinstance(op, Contract | OverlapAdd | Reduce | Cumulative | Sort | Scatter)
        and not is_moving
    ):
        return _combination(op, operands, indices)
    lows = _evaluate(op, [*(low for low, _ in operands), *indices])
    if all(low is high for low, high in operands):
        return [(each, each) for each in lows]
    highs = _evaluate(op, [*(high for _, high in operands), *indices])
    return list(map(_opened, zip(lows, highs, strict=True)))


def _scan(op, carries, sequences, values):
    stacks = [np.empty((2, *x.shape), x.element.dtype) for x in op.results[len(carries) :]]
    for step in range(op.step_count)[:: -1 if op.reverse else 1]:
        rows = [_opened((low[step], high[step])) for low, high in sequences]
        yielded = _run(op.body, carries + rows, values)
        carries = yielded[: len(carries)]
        for stack, bounds in zip(stacks, yielded[len(carries) :], strict=True):
            stack[0, step], stack[1, step] = bounds
    return carries + list(map(_opened, stacks))


def _run(region, arguments, values):
    values.update(zip(region.arguments, arguments, strict=True))
    for op in list(region)[:-1]:
        results = _results(op, [values[x] for x in op.operands], values)
        values.update(zip(op.results, results, strict=True))
    return [values[x] for x in region.yielded]


def bounds_of(function, arguments):
    """For each result of a function of primitives with known sizes."""
    with np.errstate(all="ignore"):
        return _run(function.body, [(x, x) for x in arguments], {})
