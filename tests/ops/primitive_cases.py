"""Cases for the graph primitives, other than the elementwise functions."""

from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from irc.ir.attributes import DenseElements
from irc.ir.types import type_of
from tests.ops.cases import case, family


@family
def views(draw):
    a, b, c = draw.sizes(3)
    x, order = draw.anything(a, b, c), draw.choice((0, 2, 1), (2, 0, 1), (1, 0, 2), (2, 1, 0))
    yield case("graph.transpose", x, permutation=order, gives=lambda x: x.transpose(order))
    yield case("graph.reshape", x, shape=(c, b * a), gives=lambda x: x.reshape(c, b * a))
    yield case("graph.reverse", x, axes=(0, 2), gives=lambda x: x[::-1, :, ::-1])
    yield case("graph.cast", x, to=type_of(x), gives=lambda x: x)
    yield case("graph.stop_gradient", draw.integers(0, 9, a), gives=lambda x: x)
    yield case(
        "graph.slice", x, start=(0, b // 2, 0), stop=(a // 2, b, c), step=(1, 1, 3),
        gives=lambda x: x[: a // 2, b // 2 :, ::3],
    )  # fmt: skip
    gives = partial(np.broadcast_to, shape=(c, a, b))
    yield case("graph.broadcast_to", draw.floats(a, 1), shape=(c, a, b), gives=gives)


@family
def creation(draw):
    a, b = draw.sizes(2)
    elements = draw.anything(a, b)
    yield case("graph.constant", value=DenseElements(elements), gives=lambda: elements)
    yield case(
        "graph.iota", shape=(a, b), axis=1, dtype=draw.type, gives=lambda: np.indices((a, b))[1]
    )
    yield case("graph.size", value=a, gives=lambda: a)


@family
def joining(draw):
    def padded(x, fill):
        result = np.full((a + 1, max(2 * b - 1, 0) + 5), fill)
        result[1:, 2:-3:2] = x
        return result

    a, b, c = draw.sizes(3)
    x = draw.floats(a, b)
    yield case(
        "graph.pad", x, draw.floats(), low=(1, 2), high=(0, 3), interior=(0, 1), gives=padded
    )
    yield case("graph.concat", x, draw.floats(a, c), x, axis=1, gives=lambda *xs: np.hstack(xs))
    yield case("graph.concat", draw.truths(a), draw.truths(c), gives=lambda *xs: np.hstack(xs))


@family
def contraction(draw):
    sizes = dict(zip("bijk", [2, *draw.sizes(3)], strict=True))
    for spec in ("ki,kj->ij", "ik,jk->ji", "bik,kbj->ibj", "i,j->ij", "ik,ik->i", "bik,bkj->ij"):
        shapes = [[sizes[letter] for letter in part] for part in spec.split("->")[0].split(",")]
        operands = [draw.floats(*shape) for shape in shapes]
        yield case("graph.contract", *operands, spec=spec, gives=partial(np.einsum, spec))
    dtype = draw.choice("int16", "int32", "uint64")
    left, right = (draw.bits(sizes["k"], sizes[letter], dtype=dtype) for letter in "ij")
    yield case("graph.contract", left, right, spec="ki,kj->ij", gives=lambda a, b: a.T @ b)


@family
def sliding(draw):
    def overlap_add(windows):
        result = np.zeros((a, 2 * b + 2))
        for offset in range(3):
            result[:, offset : offset + 2 * b : 2] += windows[..., offset]
        return result

    (a,), (b,) = draw.sizes(1), draw.sizes(1, least=1)
    yield case(
        "graph.windows", draw.floats(b + 4, a), axes=(0,), sizes=(3,), strides=(3,), dilations=(2,),
        gives=lambda x: sliding_window_view(x, 5, 0)[::3, :, ::2],
    )  # fmt: skip
    windows, extents = draw.floats(a, b, 3), (2 * b + 2,)
    yield case(
        "graph.overlap_add", windows, axes=(1,), strides=(2,), extents=extents, gives=overlap_add
    )


_DECAY = """({ ^bb0(%a, %b):
  %half = graph.multiply %a, 0.5
  %next = graph.add %half, %b
  graph.yield %next })"""
_BY_FIRST = """({ ^bb0(%a, %unused_a, %b, %unused_b):
  %is_less = graph.less %a, %b
  graph.yield %is_less })"""


def _decayed(rows):
    result = np.array(rows)
    for step in range(1, len(result)):
        result[step] += result[step - 1] / 2
    return result


@family
def combining(draw):
    def sorted_by_keys(keys, values):
        return np.sort(keys), np.take_along_axis(values, np.argsort(keys, kind="stable"), -1)

    shape, axis = draw.sizes(2), draw.choice(0, 1)
    x, words = draw.floats(*shape), draw.bits(*shape, dtype=draw.choice("int8", "uint16", "int64"))
    for name in ("add", "multiply", "bitwise_and", "bitwise_or", "bitwise_xor"):
        gives = partial(getattr(np, name).reduce, axis=axis, dtype=words.dtype)
        yield case("graph.reduce", words, combine=name, axes=(axis,), gives=gives)
    yield case("graph.reduce", x, combine="maximum", gives=partial(np.max, initial=-np.inf))
    yield case(
        "graph.reduce", x, draw.floats(), regions=_DECAY, axes=(0,),
        gives=lambda x, first: _decayed([np.full(shape[1], first), *x])[-1],
    )  # fmt: skip
    yield case("graph.cumulative", x, regions=_DECAY, axis=0, gives=_decayed)
    yield case(
        "graph.cumulative", words, combine="minimum", reverse=True,
        gives=lambda x: np.minimum.accumulate(x[:, ::-1], 1)[:, ::-1],
    )  # fmt: skip
    keys = draw.integers(0, 3, *shape)
    yield case("graph.sort_by", keys, x, regions=_BY_FIRST, gives=sorted_by_keys)


@family
def indexing(draw):
    (n, m), (size,) = draw.sizes(2), draw.sizes(1, least=1)
    x, inside, wild = (
        draw.floats(size, n),
        draw.integers(0, size, m),
        draw.integers(-2, size + 2, m),
    )

    def scattered(combine):
        def scatter(x, updates, picks):
            x = x.copy()
            for pick, update in zip(picks, updates, strict=True):
                if 0 <= pick < size:
                    x[pick] = combine(x[pick], update)
            return x

        return scatter

    def skipping(x, picks):
        return np.where(((picks >= 0) & (picks < size))[:, None], x[picks % size], 0)

    yield case("graph.check_range", inside, high=size, gives=lambda picks: ())
    yield case("graph.gather", x.T, inside, axis=1, gives=lambda x, i: x[:, i])
    yield case(
        "graph.gather", x, wild, out_of_range="clamp", gives=lambda x, i: x[i.clip(0, size - 1)]
    )
    yield case("graph.gather", x, wild, out_of_range="skip", gives=skipping)
    rows, columns = draw.integers(0, size, m, 1), draw.integers(0, 3, n)
    yield case("graph.gather", draw.anything(size, 3), rows, columns, gives=lambda x, i, j: x[i, j])
    updates = draw.floats(m, n)
    yield case("graph.scatter", x, updates, inside, gives=scattered(lambda old, new: new))
    gives = scattered(np.add)
    yield case("graph.scatter", x, updates, wild, combine="add", out_of_range="skip", gives=gives)
    gives = scattered(lambda old, new: old / 2 + new)
    yield case("graph.scatter", x, updates, inside, regions=_DECAY, gives=gives)


@family
def boxes(draw):
    a, b = draw.sizes(2)
    x, offsets = draw.floats(a + 2, b + 3), [draw.integers(-1, 5) for _ in range(2)]

    def box(i, j):
        i, j = int(np.clip(i, 0, 2)), int(np.clip(j, 0, 3))
        return slice(i, i + a), slice(j, j + b)

    def updated(x, update, i, j):
        x = x.copy()
        x[box(i, j)] = update
        return x

    yield case("graph.dynamic_slice", x, *offsets, sizes=(a, b), gives=lambda x, i, j: x[box(i, j)])
    yield case("graph.update_slice", x, draw.floats(a, b), *offsets, gives=updated)
