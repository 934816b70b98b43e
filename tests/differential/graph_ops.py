"""One step of a program for each kind of graph op. Each gives the values that it made."""

import math

from irc.dialects import functions
from irc.dialects.constant import constant
from irc.dialects.elementwise import ELEMENTWISE_FUNCTIONS, astype, bitcast
from irc.dialects.graph.ordering import pairwise_region
from irc.dialects.graph.shape import broadcast_to, reshape
from irc.ir.types import ELEMENT_TYPES, TensorType, f32, i1, i8, i16, i32, i64, ui8, ui16, ui32
from tests.differential.program import SIZES, emit, require

MAKERS = []
SOME_AXES = range(1, 7)
LONGEST_LOOP = 40
"""Of elements that the interpreter takes one at a time."""


def maker(weight=1):
    def register(function):
        MAKERS.extend([function] * weight)
        return function

    return register


def _apply(p, function):
    x = p.operand(function.kinds, element=function.bits and i32)
    operands = p.choose.shuffled([x, *(p.beside(x) for _ in range(function.arity - 1))])
    if function is functions.where:
        operands[0] = p.beside(x, i1)
    return function(*operands)


@maker(14)
def arithmetic(p):
    names = ("add", "multiply", "subtract", "add", "multiply", "maximum", "minimum", "negative")
    return _apply(p, ELEMENTWISE_FUNCTIONS[p.choose.one_of(*names, "where", "divide")])


@maker(20)
def any_function(p):
    return _apply(p, p.choose.one_of(*ELEMENTWISE_FUNCTIONS.values()))


@maker(2)
def select(p):
    x = p.operand()
    compare = p.choose.one_of(functions.less, functions.greater_equal, functions.equal)
    tested = x
    if x.rank and p.choose.one_in(2):
        (tested,) = emit("graph.iota", shape=x.shape, axis=p.axis(x))
        tested = p.choose.one_of(lambda i: i, lambda i: i % 3, lambda i: i // 2 - 1)(tested)
    return functions.where(compare(tested, p.beside(tested)), x, p.beside(x))


@maker()
def clip(p):
    x = p.operand()
    return emit("graph.clip", x, p.beside(x), p.beside(x))


@maker(4)
def conversion(p):
    x = p.operand()
    if p.choose.one_in(4):
        return bitcast(x, p.choose.one_of(*(e for e in ELEMENT_TYPES if e.bits == x.element.bits)))
    return astype(x, p.choose.one_of(*ELEMENT_TYPES))


# Making and moving elements.


@maker()
def position(p):
    x = p.operand(ranks=SOME_AXES)
    if p.choose.one_in(3):
        return x + emit("graph.size", value=p.choose.one_of(*x.shape), dtype=x.element)[0]
    return x + emit("graph.iota", shape=x.shape, axis=p.axis(x), dtype=x.element)[0]


@maker()
def identity(p):
    x = p.operand()
    if p.choose.one_in(2):
        return emit("graph.stop_gradient", x)
    (vague,) = emit("graph.cast", x, to=TensorType(None, x.element))
    return emit("graph.cast", vague, to=x.type)


@maker(4)
def reshaping(p):
    x = p.operand()
    if not x.shaped.is_static or not x.shaped.count:
        axis = p.choose.below(max(x.rank - 1, 1))
        joined = (*x.shape[:axis], math.prod(x.shape[axis : axis + 2]), *x.shape[axis + 2 :])
        return reshape(x, p.choose.one_of(joined, x.shape[::-1], (1, *joined)))
    count, shape = x.shaped.count, []
    for _ in range(p.choose.below(4)):
        shape.append(p.choose.one_of(*(n for n in range(1, 131) if count % n == 0)))
        count //= shape[-1]
    return reshape(x, p.choose.shuffled([*shape, count]))


@maker(5)
def transpose(p):
    x = p.operand(ranks=range(2, 7))
    return emit("graph.transpose", x, permutation=tuple(p.choose.shuffled(range(x.rank))[::-1]))


@maker(2)
def reverse(p):
    x = p.operand(ranks=SOME_AXES)
    return emit("graph.reverse", x, axes=p.axes(x))


@maker(2)
def broadcast(p):
    x = p.operand(ranks=range(5))
    shape = list(x.shape)
    shape.insert(axis := p.choose.below(x.rank + 1), 1)
    return broadcast_to(reshape(x, shape), [*shape[:axis], p.size(shape), *shape[axis + 1 :]])


def _margin(p, size):
    return min(p.choose.one_of(0, 0, 0, 1, 2, 3, 8, 17), max(p.at(size) - 1 + p.has_empties, 0))


@maker(4)
def slicing(p):
    x = p.operand(ranks=SOME_AXES)
    start = tuple(_margin(p, size) for size in x.shape)
    stop = tuple(n - _margin(p, n - first) for n, first in zip(x.shape, start, strict=True))
    step = tuple(p.choose.one_of(1, 1, 1, 2, 3) for _ in x.shape)
    return emit("graph.slice", x, start=start, stop=stop, step=step)


@maker(3)
def pad(p):
    x = p.operand(ranks=SOME_AXES, most=p.most)
    axes, fill = p.axes(x)[:2], p.number(x.element) if p.choose.one_in(2) else p.like((), x.element)

    def amounts(*choices):
        return tuple(p.choose.one_of(*choices) * (axis in axes) for axis in range(x.rank))

    low, high, interior = amounts(1, 0, 2, 9), amounts(0, 1, 3), amounts(0, 0, 0, 1, 2)
    return emit("graph.pad", x, fill, low=low, high=high, interior=interior)


@maker(3)
def concat(p):
    x = p.operand(ranks=SOME_AXES, most=p.most)
    axis, parts = p.axis(x), [x]
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    for _ in range(p.choose.one_of(1, 1, 2, 0)):
        size = p.size(before + after) if p.choose.one_in(2) else x.shape[axis]
        parts.append(p.like((*before, size, *after), x.element))
    return emit("graph.concat", *p.choose.shuffled(parts), axis=axis)


# Products and windows.


def factor(p, x, shape):
    """What `x` is multiplied by in a sum of products."""
    element = p.choose.one_of(i8, ui8) if x.element in (i8, ui8) else x.element
    return p.like(shape, element, known_ahead=p.choose.one_in(3))


def columns(p, x, summed):
    """A size for the new axis of a product that sums over `summed` elements of `x`."""
    return p.size([summed], most=2 * p.most * max(p.at(summed), 1) // p.count(x.shape))


def multiplicand(p, ranks):
    return p.operand(ranks=ranks, element=p.choose.one_of(*[None] * 8, i8, ui8))


@maker(6)
def contract(p):
    x = multiplicand(p, range(6))
    sizes = dict(zip("abcde", x.shape, strict=False))
    left = "".join(sizes)
    summed = p.choose.shuffled(left[::-1])[: p.choose.one_of(1, 1, 1, 2, 0)]
    shared = summed + [letter for letter in left if letter not in summed and p.choose.one_in(5)]
    if not p.choose.one_in(6):
        room = p.count([sizes[letter] for letter in shared])
        sizes["z"] = p.size([room], p.at(columns(p, x, math.prod(sizes[k] for k in summed))))
    right = "".join(p.choose.shuffled([*shared, *"z" * ("z" in sizes)]))
    kept = [letter for letter in sizes if letter not in summed]
    kept = "".join(p.choose.shuffled(kept) if p.choose.one_in(3) else kept)
    y = factor(p, x, [sizes[letter] for letter in right])
    if p.choose.one_in(3):
        return emit("graph.contract", y, x, spec=f"{right},{left}->{kept}")
    return emit("graph.contract", x, y, spec=f"{left},{right}->{kept}")


@maker(4)
def matmul(p):
    x = multiplicand(p, SOME_AXES)
    batch = [1 if p.choose.one_in(3) else size for size in x.shape[:-2]] * p.choose.below(2)
    shape = [*batch, x.shape[-1], columns(p, x, x.shape[-1])]
    return emit("graph.matmul", x, factor(p, x, x.shape[-1:] if p.choose.one_in(6) else shape))


def window(p, extents, dilates=True, least_padding=0):
    """The sizes of a window that fits in `extents`, and attributes for how it slides."""
    sizes, padding, dilation = [], [], []
    for extent in map(p.at, extents):
        size, spacing = p.choose.one_of(2, 3, 3, 1, 4, 5), p.choose.one_of(1, 1, 1, 1 + dilates)
        ends = tuple(min(p.choose.one_of(0, 0, 1, 2, least_padding), size - 1) for _ in range(2))
        if (size - 1) * spacing >= extent + sum(ends) or extent + min(ends) < 1:
            require(extent)
            size, ends = 1, (0, 0)
        sizes.append(size), padding.append(ends), dilation.append(spacing)
    sliding = {"stride": tuple(p.choose.one_of(1, 1, 2, 3) for _ in sizes)}
    is_same = p.choose.one_in(4) and all(map(p.at, extents))
    sliding["padding"] = "same" if is_same else tuple(padding)
    return tuple(sizes), sliding | ({"dilation": tuple(dilation)} if dilates else {})


def filters_for(p, x, sizes):
    channels = x.shape[-1]
    divisors = [n for n in (2, 3, channels) if isinstance(channels, int) and n and not channels % n]
    groups = p.choose.one_of(1, 1, 1, *divisors)
    outputs = p.size([*sizes, channels], p.at(columns(p, x, channels // groups)) // groups)
    return factor(p, x, (*sizes, channels // groups, outputs * groups)), groups


@maker(2)
def convolution(p):
    x = multiplicand(p, range(3, 6))
    require(p.count(x.shape) <= 30_000)
    sizes, sliding = window(p, x.shape[1:-1], least_padding=-1)
    filters, groups = filters_for(p, x, sizes)
    spread = p.choose.one_of(1, 1, 1, 2)
    return emit("graph.convolution", x, filters, groups=groups, input_dilation=spread, **sliding)


@maker()
def wide_convolution(p):
    """As wide as Winograd's algorithm asks."""
    require(p.most > 6000)
    element = p.choose.one_of(f32, f32, i8, ui8)
    height, width, inputs, outputs = (p.choose.below(12) + least for least in (8, 8, 24, 24))
    x = p.fresh((p.size(most=3), height, width, inputs), element)
    filters = p.fresh((3, 3, inputs, outputs), f32 if element is f32 else i8, known_ahead=True)
    return emit("graph.convolution", x, filters, padding=p.choose.one_of(1, 0, 2))


def _combiner(p, x):
    names = [
        n for n, f in ELEMENTWISE_FUNCTIONS.items() if f.identity and x.element.kind in f.kinds
    ]
    return p.choose.one_of("add", "add", "maximum", *names)


def _check_gradient_is_short(p, combine, count):
    """All but these are differentiated one element at a time."""
    require("gradient" not in p.within or combine == "add" or count <= LONGEST_LOOP)


@maker(2)
def reduce_window(p):
    x = p.operand(ranks=SOME_AXES, most=30_000)
    axes = p.axes(x)[:2]
    sizes, sliding = window(p, [x.shape[axis] for axis in axes], least_padding=-1)
    return emit("graph.reduce_window", x, combine=_combiner(p, x), size=sizes, axes=axes, **sliding)


@maker(2)
def windows(p):
    x = p.operand(ranks=range(1, 5), most=min(p.most, 30_000))
    axes = p.axes(x)[:2]
    extents = tuple(x.shape[axis] for axis in axes)
    sizes, sliding = window(p, extents)
    spans = zip(sizes, sliding["dilation"], extents, strict=True)
    require(all((size - 1) * spacing < p.at(extent) for size, spacing, extent in spans))
    sliding = {"axes": axes, "strides": sliding["stride"], "dilations": sliding["dilation"]}
    (y,) = emit("graph.windows", x, sizes=sizes, **sliding)
    if p.choose.one_in(2):
        return y
    return emit("graph.overlap_add", y * p.beside(y), extents=extents, **sliding)


# Reductions and order.


def _along(p, x):
    axes = p.axes(x)
    return {"axes": axes, "keepdims": p.choose.one_in(2)}, math.prod(p.at(x.shape[k]) for k in axes)


def _and_back(p, x, total):
    """What normalisations do, and row fusion looks for."""
    if total.rank == x.rank and x.element is total.element is not i1 and p.choose.one_in(2):
        return [total, x - total]
    return [total]


@maker(5)
def reduction(p):
    x = p.operand(ranks=SOME_AXES)
    (along, count), combine = _along(p, x), _combiner(p, x)
    _check_gradient_is_short(p, combine if combine == "multiply" else "add", count)
    return _and_back(p, x, *emit("graph.reduce", x, combine=combine, **along))


@maker(7)
def statistic(p):
    x = p.operand(ranks=SOME_AXES)
    along, count = _along(p, x)
    choosing = ["max", "min", "argmax", "argmin"] * bool(count)
    name = p.choose.one_of("sum", "sum", "mean", "var", "std", "prod", "any", "all", *choosing)
    _check_gradient_is_short(p, "multiply" if name == "prod" else "add", count)
    if name in ("var", "std"):
        along["correction"] = p.choose.below(2)
    if name in ("sum", "prod", "argmax") and p.choose.one_in(4):
        along["dtype"] = i64 if name == "argmax" else p.any_element()
    return _and_back(p, x, *emit(f"graph.{name}", x, **along))


def _region(p, xs):
    """One that is exact, and in which the order of the elements shows."""

    def combine(*elements):
        left, right = elements[: len(xs)], elements[len(xs) :]
        if xs[0].element is not i1 and p.choose.one_in(2):
            return [right[0] - left[0], *left[1:]]
        wins = right[0] >= left[0]
        return [functions.where(wins, b, a) for a, b in zip(left, right, strict=True)]

    return pairwise_region(xs, combine)


def _in_step(p, x):
    return [x, *(p.like(x.shape, p.any_element()) for _ in range(p.choose.below(2)))]


@maker()
def fold(p):
    x = p.operand(ranks=SOME_AXES)
    (along, count), xs = _along(p, x), _in_step(p, x)
    require(count <= LONGEST_LOOP)
    initial = [p.like((), each.element) for each in xs]
    return emit("graph.reduce", *xs, *initial, regions=[_region(p, xs)], **along)


@maker(4)
def cumulative(p):
    x = p.operand(ranks=SOME_AXES)
    axis, kind = p.axis(x), p.choose.one_of("sum", "named", "prod", "region")
    combine = {"sum": "add", "named": _combiner(p, x)}.get(kind)
    _check_gradient_is_short(p, combine, p.at(x.shape[axis]))
    if kind in ("sum", "prod"):
        return emit(f"graph.cumulative_{kind}", x, axis=axis, include_initial=p.choose.one_in(3))
    along = {"axis": axis, "reverse": p.choose.one_in(2)}
    if kind == "named":
        return emit("graph.cumulative", x, combine=combine, **along)
    require(p.at(x.shape[axis]) <= LONGEST_LOOP)
    xs = _in_step(p, x)
    return emit("graph.cumulative", *xs, regions=[_region(p, xs)], **along)


@maker(4)
def sort(p):
    x = p.operand(ranks=SOME_AXES, most=8000)
    if p.most > 6000 and p.choose.one_in(3):  # The interpreter takes a second for the longest.
        x = p.fresh([p.choose.one_of(*(size for size in SIZES if size > 100))], x.element)
    axis, name = p.axis(x), p.choose.one_of("sort", "argsort", "sort_by")
    if name != "sort_by":
        return emit(f"graph.{name}", x, axis=axis, descending=p.choose.one_in(2))
    xs = [p.like(x.shape, p.any_element("iub")), x]
    region = pairwise_region(xs, lambda a, _, b, __: [a > b])
    return emit("graph.sort_by", *xs, regions=[region], axis=axis)


# Indexing.


def positions(p, shape, size, low=0):
    """Indices that are in range, but for a rare call that must fail."""
    require(p.at(size) or not math.prod(map(p.at, shape)))
    known = [x for x in p.values if x.shape == tuple(shape) and x.element in (i32, i64)]
    if known and isinstance(size, int) and size and p.choose.one_in(2):
        return known[-1] % size
    return p.indices(shape, low, size + p.choose.one_in(30))


def index_shape(p, beside):
    shape = []
    for _ in range(p.choose.one_of(1, 1, 2, 0)):
        shape.append(p.size([*beside, *shape]))
    return shape


def _indexing(p, x):
    """Index tensors for `x`, the shape that they pick, and the op's attributes."""
    axis, mode = p.axis(x), p.choose.one_of("clamp", "skip", "error")
    sizes = x.shape[axis : axis + p.choose.one_of(1, 1, 2)]
    before, after = x.shape[:axis], x.shape[axis + len(sizes) :]
    grid = index_shape(p, before + after)
    indices = [
        positions(p, grid[k:], size)
        if mode == "error"
        else p.like(grid[k:], p.any_element("iu"))
        if p.choose.one_in(4)
        else p.indices(grid[k:], -2, size + 2)
        for k, size in enumerate(sizes)
    ]
    return indices, (*before, *grid, *after), {"axis": axis, "out_of_range": mode}


@maker(3)
def gather(p):
    x = p.operand(ranks=range(1, 6))
    indices, _, attributes = _indexing(p, x)
    return emit("graph.gather", x, *indices, **attributes)


@maker(4)
def scatter(p):
    x = p.operand(ranks=range(1, 6))
    (indices, shape, attributes), kind = _indexing(p, x), p.choose.below(5)
    if kind == 4 and "gradient" not in p.within and p.count(indices[0].shape) <= LONGEST_LOOP:
        xs = _in_step(p, x)
        operands = [*xs, *(p.like(shape, each.element) for each in xs), *indices]
        return emit(
            "graph.scatter", *operands, regions=[_region(p, xs)], count=len(xs), **attributes
        )
    combine, updates = _combiner(p, x) if kind else None, p.like(shape, x.element)
    require("gradient" not in p.within or combine != "multiply")
    if kind == 3 and x.element is not i1:  # The step of an embedding.
        zeros = broadcast_to(constant(0, x.element), x.shape)
        (total,) = emit("graph.scatter", zeros, updates, *indices, combine="add", **attributes)
        return x - total * p.like((), x.element) if p.choose.one_in(2) else x + total
    return emit("graph.scatter", x, updates, *indices, combine=combine, **attributes)


@maker(2)
def take(p):
    x = p.operand(ranks=range(1, 6))
    axis = p.axis(x)
    size, others = x.shape[axis], x.shape[:axis] + x.shape[axis + 1 :]
    if p.choose.one_in(2):
        return emit("graph.take", x, positions(p, index_shape(p, others), size, -size), axis=axis)
    shape = [1 if p.choose.one_in(4) else each for each in others]
    shape.insert(axis, p.size(others))
    return emit("graph.take_along_axis", x, positions(p, shape, size, -size), axis=axis)


@maker()
def one_hot(p):
    shape = index_shape(p, [8])
    picks = positions(p, shape, depth := p.size(shape))
    if p.choose.one_in(3):
        return [*emit("graph.check_range", picks, high=depth), picks]
    return emit("graph.one_hot", picks, depth=depth, dtype=p.any_element())


@maker(3)
def box(p):
    x = p.operand(ranks=SOME_AXES)
    sizes = tuple(
        p.choose.one_of(size - _margin(p, size), *(n for n in SIZES[:3] if n <= p.at(size)), size)
        for size in x.shape
    )
    first, second = ([p.indices((), -1, size + 1) for size in x.shape] for _ in range(2))
    if p.choose.one_in(3):
        return emit("graph.update_slice", x, p.like(sizes, x.element), *first)
    (part,) = emit("graph.dynamic_slice", x, *first, sizes=sizes)
    return emit("graph.update_slice", x, part, *second) if p.choose.one_in(2) else part


# Quantisation and random numbers.


def _scale(p, element):
    return constant(p.choose.one_of(1.0, 0.25, 0.0371, 3.3), element)


@maker(2)
def quantization(p):
    kind, narrow = p.choose.below(3), p.choose.one_of(i8, ui8, i16, ui16)
    if kind == 0:
        x = p.operand("f")
        scale = p.beside(x) if p.choose.one_in(3) else _scale(p, x.element)
        return emit("graph.quantize", x, scale, p.beside(x, narrow))
    x = p.operand(element=narrow if kind == 1 else p.choose.one_of(i32, narrow))
    if kind == 1:
        zero = [p.beside(x)] * p.choose.below(2)
        return emit("graph.dequantize", x, _scale(p, p.any_element("f")), *zero)
    more = [p.beside(x), _scale(p, f32)] * p.choose.below(2) + [p.beside(x, f32)] * p.choose.below(
        2
    )
    limits = {"zero": p.choose.one_of(0, 5), "low": p.choose.one_of(None, 3)}
    return emit("graph.rescale", x, _scale(p, f32), *more, dtype=narrow, **limits)


def key(p):
    return p.like((2,), ui32)


@maker()
def randomness(p):
    name = p.choose.one_of("bits", "uniform", "normal", "split", "fold_in")
    if name == "split":
        return emit("graph.random_split", key(p), count=p.choose.one_of(2, 1, 9))
    if name == "fold_in":
        return emit("graph.random_fold_in", key(p), p.operand("iu", range(5), 6000))
    shape, dtype = p.operand(most=6000).shape, p.any_element("iu" if name == "bits" else "f")
    return emit(f"graph.random_{name}", key(p), shape=shape, dtype=dtype)
