"""Cases for the graph ops that are defined by their expansion."""

from functools import partial

import numpy as np

from irc.ir.types import i8, i64, ui64
from tests.ops import references
from tests.ops.cases import case, family


@family
def matmul(draw):
    (i, k, j), floats = draw.sizes(3), draw.floats
    for left, right in (
        ((i, k), (k, j)),
        ((k,), (k,)),
        ((k,), (2, k, j)),
        ((3, i, k), (k,)),
        ((2, 1, i, k), (3, k, j)),
        ((1, 2, i, k), (1, 1, k, j)),
    ):
        yield case("graph.matmul", floats(*left), floats(*right), gives=np.matmul)
    left, right = draw.bits(i, k, dtype="uint8"), draw.bits(k, j, dtype="int8")
    yield case("graph.matmul", left, right, gives=lambda a, b: a.astype(int) @ b)


@family
def statistics(draw):
    shape = draw.sizes(3, least=2)
    axes, keepdims = draw.choice((0,), (1,), (-1,), (0, 2), (1, 2)), draw.choice(False, True)
    for name, x in (
        ("sum", draw.positives(*draw.sizes(3))),
        ("sum", draw.anything(*shape)),
        ("prod", draw.positives(3, 2, 2)),
        ("max", draw.anything(*shape)),
        ("min", draw.anything(*shape)),
        ("any", draw.anything(*draw.sizes(3))),
        ("all", draw.anything(*draw.sizes(3))),
        ("mean", draw.anything(*shape)),
        ("var", draw.floats(*shape)),
        ("std", draw.floats(*shape)),
    ):
        op, function = f"graph.{name}", getattr(np, name)
        gives = partial(function, axis=axes, keepdims=keepdims)
        yield case(op, x, axes=axes, keepdims=keepdims, gives=gives)
    x = draw.positives(*shape)
    yield case("graph.sum", x, gives=np.sum)
    yield case("graph.sum", x, axes=(), gives=lambda x: x)
    yield case("graph.std", x, axis=1, correction=1, gives=partial(np.std, axis=1, ddof=1))
    x = draw.bits(*shape, dtype="int8")
    yield case("graph.sum", x, axis=0, dtype=i8, gives=partial(np.sum, axis=0, dtype="int8"))


@family
def running_totals(draw):
    x, axis = draw.anything(*draw.sizes(2)), draw.choice(0, -1)
    yield case("graph.cumulative_sum", x, axis=axis, gives=partial(np.cumsum, axis=axis))
    yield case(
        "graph.cumulative_prod", draw.positives(*draw.sizes(1), 4), include_initial=True,
        gives=lambda x: np.hstack([np.ones((len(x), 1)), np.cumprod(x, 1)]),
    )  # fmt: skip


@family
def ordering(draw):
    def descending_order(x, axis):
        return np.flip(x.shape[axis] - 1 - np.argsort(np.flip(x, axis), axis, "stable"), axis)

    x, axis = draw.anything(*draw.sizes(2, least=1)), draw.choice(0, -1)
    yield case("graph.argmax", x, axis=axis, gives=partial(np.argmax, axis=axis))
    yield case("graph.argmin", x, keepdims=True, gives=partial(np.argmin, keepdims=True))
    yield case("graph.argmax", draw.floats(), dtype=i64, gives=np.argmax)
    x = draw.anything(*draw.sizes(2))
    yield case(
        "graph.sort", draw.floats(*draw.sizes(2)), axis=axis, gives=partial(np.sort, axis=axis)
    )
    yield case("graph.sort", x, descending=True, gives=lambda x: np.sort(x)[:, ::-1])
    yield case("graph.argsort", x, axis=axis, gives=partial(np.argsort, axis=axis, kind="stable"))
    gives = partial(descending_order, axis=axis)
    yield case("graph.argsort", x, axis=axis, descending=True, gives=gives)


@family
def selection(draw):
    (n, m), (size,) = draw.sizes(2), draw.sizes(1, least=1)
    x, low = draw.floats(n, size, 2), draw.choice(0, -size)
    yield case("graph.take", x, draw.integers(low, size, m, 2), axis=1, gives=lambda x, i: x[:, i])
    yield case(
        "graph.take", draw.anything(size, m), draw.integers(low, size), gives=lambda x, i: x[i]
    )
    yield case(
        "graph.take_along_axis", x, draw.integers(low, size, n, m, 1), axis=1,
        gives=lambda x, i: np.take_along_axis(x, i.astype(int), 1),
    )  # fmt: skip
    picks = draw.integers(0, size, n, m)
    yield case("graph.one_hot", picks, depth=size, gives=lambda i: np.eye(size)[i])
    yield case("graph.clip", x, -draw.positives(), draw.positives(2), gives=np.clip)


@family
def convolution(draw):
    def transposed(x, w):
        spread = np.zeros((len(x), 2 * x.shape[1] - 1, x.shape[2]))
        spread[:, ::2] = x
        return references.convolution(spread, w, (1,), [(2, -1)])

    (length,), (channels, outputs) = draw.sizes(1, least=3), draw.sizes(2)
    x, w = draw.floats(2, length, channels), draw.floats(3, channels, outputs)
    yield case("graph.convolution", x, w, input_dilation=2, padding=((2, -1),), gives=transposed)
    yield case(
        "graph.convolution", draw.floats(1, 3, 4, length, 2), draw.floats(2, 1, 3, 1, 4),
        groups=2, stride=(1, 2, 1), padding="valid",
        gives=lambda x, w: references.convolution(x, w, (1, 2, 1), [(0, 0)] * 3, groups=2),
    )  # fmt: skip
    for combine, function in (("add", np.sum), ("minimum", np.min)):
        yield case(
            "graph.reduce_window", x, combine=combine, size=2, axes=(1,), dilation=2, padding=1,
            gives=lambda x, f=function: references.pool(x, f, (2,), (1,), [(1, 1)], (2,)),
        )  # fmt: skip


@family
def random(draw):
    key, shape = draw.bits(2, dtype="uint32"), tuple(draw.sizes(2))
    bits = partial(references.random_bits, shape=shape)
    width = {"f16": 10, "bf16": 7, "f32": 23, "f64": 52}[draw.type.name]

    def uniform(key):
        return (bits(key, width=width) >> (-width % 32)) / 2**width * 4 - 1

    yield case("graph.random_bits", key, shape=shape, gives=bits)
    yield case("graph.random_bits", key, shape=shape, dtype=ui64, gives=partial(bits, width=64))
    yield case(
        "graph.random_uniform", key, shape=shape, dtype=draw.type, low=-1, high=3, gives=uniform
    )
    gives = partial(references.random_normal, shape=shape)
    yield case("graph.random_normal", key, shape=shape, dtype=draw.type, gives=gives)
    yield case("graph.random_split", key, count=3, gives=lambda k: references.threefry(k, range(3)))
    yield case("graph.random_fold_in", key, draw.bits(dtype="uint64"), gives=references.threefry)


@family
def quantization(draw):
    (rows, columns), dtype = draw.sizes(2), draw.choice("int8", "uint8")
    x, zero = draw.bits(rows, columns, dtype=dtype), draw.bits(dtype=dtype)
    # With powers of two, nothing is rounded but the result.
    scale = (2.0 ** draw.generator.integers(-5, -1, columns)).astype(draw.type.dtype)
    limits = np.iinfo(dtype)
    yield case(
        "graph.quantize", draw.floats(rows, columns), scale, zero,
        gives=lambda x, scale, zero: np.clip(np.rint(x / scale) + zero, limits.min, limits.max),
    )  # fmt: skip
    yield case("graph.dequantize", x, scale, zero, gives=lambda x, s, z: (x - np.int32(z)) * s)
    yield case(
        "graph.rescale", x, scale, zero, scale, scale, dtype=i8, zero=3, low=-9,
        gives=lambda x, s, y, t, offset: np.clip(np.rint(x * s + y * t + offset) + 3, -9, 127),
    )  # fmt: skip
