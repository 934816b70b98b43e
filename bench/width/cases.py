"""The broad benchmark's cases, written once over a library `xp`. One that a library has no
function for is left out for it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

CASES = {}
POWERS_OF_TWO = 2
"""The seed that gives round sizes, whose rows collide in the caches."""


@dataclass(frozen=True)
class Input:
    """A size is a number, or a pair for the small and the large case."""

    shape: tuple
    dtype: str = "float32"
    low: float | None = None
    high: float | tuple | None = None
    """Without these, the elements are normally distributed."""


@dataclass(frozen=True)
class Case:
    bind: Callable
    """From a library to the function of the arrays."""
    inputs: tuple[Input, ...]
    is_random: bool = False

    def arrays(self, is_large, seed):
        def size(n):
            if not isinstance(n, tuple):
                return n
            if seed == POWERS_OF_TWO:
                return 2 ** round(np.log2(n[is_large]))
            factor = np.random.default_rng([seed, *n]).uniform(0.7, 1.4)
            return max(round(n[is_large] * factor), 1)

        def draw(each):
            shape = tuple(map(size, each.shape))
            if each.low is None:
                return rng.standard_normal(shape, np.float32).astype(each.dtype)
            return rng.uniform(each.low, size(each.high), shape).astype(each.dtype)

        rng = np.random.default_rng(seed)
        return list(map(draw, self.inputs))


def case(name, function, *inputs, **options):
    CASES[name] = Case(lambda xp: partial(function, xp), inputs, **options)


def call(name, function, *inputs, **keywords):
    CASES[name] = Case(lambda xp: partial(getattr(xp, function), **keywords), inputs)


def with_gradient(name, function, *inputs):
    def loss(xp, *arrays):
        return xp.sum(xp.square(function(xp, *arrays)))

    case(name, function, *inputs)
    case(f"{name}, gradient", lambda xp, *xs: xp.grad(lambda xs: loss(xp, *xs))(list(xs)), *inputs)


def floats(*shape, dtype="float32"):
    return Input(shape, dtype)


def between(low, high, *shape, dtype="float32"):
    return Input(shape, dtype, low, high)


def indices(limit, *shape):
    return between(0, limit, *shape, dtype="int32")


M, N, LONG = (29, 900), (53, 1100), (1500, 1_000_000)
X, X64, POSITIVE = floats(M, N), floats(M, N, dtype="float64"), between(0.1, 9, M, N)
INTEGERS, MASK = between(-999, 999, M, N, dtype="int32"), between(0, 2, M, N, dtype="uint8")

# Elementwise functions.

ON_ANY = """abs negative square sign round floor ceil trunc isnan exp expm1 tanh erf erfc sigmoid
    sin cos tan atan sinh cosh asinh cbrt relu gelu silu softplus"""
for name in ON_ANY.split():
    call(name, name, X)
for name in ("sqrt", "rsqrt", "reciprocal", "log", "log1p", "log2", "log10"):
    call(name, name, POSITIVE)
for name in ("asin", "acos", "atanh"):
    call(name, name, between(-0.99, 0.99, M, N))
call("acosh", "acosh", between(1, 9, M, N))
for name in ("add", "divide", "maximum", "less", "atan2", "hypot", "logaddexp", "copysign"):
    call(name, name, X, X)
for name in ("pow", "remainder", "floor_divide"):
    call(name, name, POSITIVE, POSITIVE)
for name in ("exp", "tanh", "erf", "sin", "sigmoid"):
    call(f"{name} f64", name, X64)
for name in ("log", "sqrt"):
    call(f"{name} f64", name, between(0.1, 9, M, N, dtype="float64"))
for name in ("multiply", "bitwise_xor", "maximum", "floor_divide", "remainder"):
    call(f"{name} i32", name, INTEGERS, between(1, 99, M, N, dtype="int32"))
for dtype in ("int8", "int64", "float16", "float64"):
    call(f"multiply {dtype}", "multiply", *[between(-9, 9, M, N, dtype=dtype)] * 2)
for dtype in ("int8", "int32", "float16", "float64"):
    case(f"f32 to {dtype}", lambda xp, x, to=dtype: xp.astype(x, getattr(xp, to)), POSITIVE)
case("u8 to f32", lambda xp, x: xp.astype(x, xp.float32) / 255, MASK)
case("cube", lambda xp, x: x**3, X)
case("where", lambda xp, mask, x, y: xp.where(mask > 0, x, y), MASK, X, X)
case("logical", lambda xp, x, y: (x > 0) & ~(y > 0), MASK, MASK)
case("add a row", lambda xp, x, y: x + y, X, floats(N))
case("add a column", lambda xp, x, y: x + y, X, floats(M, 1))
case("scale 3 channels", lambda xp, x, y: x * y, floats((500, 300_000), 3), floats(3))

# Reductions.

BOX = floats((7, 60), (11, 130), (19, 170))
for axis in (0, 1, 2, None):
    for name in ("sum", "max", "argmax"):
        call(f"{name} axis {axis}", name, BOX, axis=axis)
for axis in (0, 1):
    for name in ("var", "softmax", "log_softmax", "cumulative_sum"):
        call(f"{name} axis {axis}", name, X, axis=axis)
    call(f"sum of 3 columns axis {axis}", "sum", floats((500, 300_000), 3), axis=axis)
    case(f"any axis {axis}", lambda xp, x, axis=axis: xp.any(x > 3, axis=axis), X)
call("sum axes 0 and 2", "sum", BOX, axis=(0, 2))
call("sum f64", "sum", X64, axis=1)
call("sum i32", "sum", INTEGERS, axis=1)
call("cumulative_sum long", "cumulative_sum", between(0, 1, LONG), axis=0)
call("cumulative_sum i32", "cumulative_sum", INTEGERS, axis=1)
with_gradient("layer_norm", lambda xp, *xs: xp.layer_norm(*xs), X, floats(N), floats(N))

# Moving elements.

call("transpose", "permute_dims", X, axes=(1, 0))
call("transpose f64", "permute_dims", X64, axes=(1, 0))
call("transpose u8", "permute_dims", MASK, axes=(1, 0))
for axes in ((0, 2, 1), (1, 0, 2), (2, 1, 0), (2, 0, 1)):
    call(f"permute {axes}", "permute_dims", BOX, axes=axes)
call("channels first", "permute_dims", floats((2, 8), (300, 40_000), 3), axes=(0, 2, 1))
call("channels last", "permute_dims", floats((2, 8), 3, (300, 40_000)), axes=(0, 2, 1))
for axis in (0, 1):
    case(f"concat axis {axis}", lambda xp, x, y, axis=axis: xp.concat([x, y], axis=axis), X, X)
    call(f"flip axis {axis}", "flip", X, axis=(axis,))
case("stack", lambda xp, x, y: xp.stack([x, y], axis=2), X, X)
case("pad", lambda xp, x: xp.pad(x, ((1, 2), (3, 4))), X)
case("every other", lambda xp, x: x[::2, ::2] + 1, X)
case("roll", lambda xp, x: xp.roll(x, 5, 1), X)
case("repeat", lambda xp, x: xp.repeat(x, 2, axis=1), X)
case("stencil", lambda xp, x: x[1:-1, 2:] + x[1:-1, :-2] + x[2:, 1:-1] + x[:-2, 1:-1], X)
case("tril", lambda xp, x: xp.tril(x), X)

# Indexing and sorting.

TABLE, PICKS, WIDTH = (200, 30_000), (60, 10_000), (20, 90)
case("gather rows", lambda xp, x, at: x[at], floats(TABLE, WIDTH), indices(TABLE, PICKS))
case("gather elements", lambda xp, x, at: x[at], floats(TABLE), indices(TABLE, LONG))
case("gather columns", lambda xp, x, at: x[:, at], X, indices(N, M))
call("take_along_axis", "take_along_axis", X, indices(N, M, N), axis=1)
call("scatter rows", "add_at", floats(TABLE, WIDTH), indices(TABLE, PICKS), floats(PICKS, WIDTH))
call("scatter elements", "add_at", floats(TABLE), indices(TABLE, LONG), floats(LONG))
call("sort long", "sort", floats(LONG), axis=0)
call("sort i32", "sort", indices(1 << 30, LONG), axis=0)
call("sort f64", "sort", X64, axis=1)
call("sort short rows", "sort", floats((100, 50_000), 10), axis=1)
call("argsort long", "argsort", floats(LONG), axis=0, stable=True)
call("argsort rows", "argsort", X, axis=1, stable=True)
for axis in (0, 1):
    call(f"sort axis {axis}", "sort", X, axis=axis)
case(
    "searchsorted",
    lambda xp, x, y: xp.searchsorted(xp.sort(x, axis=0), y),
    floats((100, 3000)),
    floats((1500, 200_000)),
)
for name in ("uniform", "normal"):
    case(name, lambda xp, x, name=name: getattr(xp, f"{name}_like")(x), X, is_random=True)

# Products.

P, Q, R, BATCH = (23, 500), (41, 700), (31, 600), (6, 300)
PRODUCTS = {
    "square": ((P, Q), (Q, R)),
    "matrix, vector": ((M, N), (N,)),
    "vector, matrix": ((M,), (M, N)),
    "vectors": ((LONG,), (LONG,)),
    "8 rows": ((8, M), (M, N)),
    "5 columns": (((200, 20_000), WIDTH), (WIDTH, 5)),
    "4 terms": ((M, 4), (4, N)),
    "long sums": ((12, (300, 50_000)), ((300, 50_000), 20)),
    "batch of 4×4": (((50, 40_000), 4, 4), ((50, 40_000), 4, 4)),
    "batch": ((BATCH, (9, 50), (12, 40)), (BATCH, (12, 40), (10, 60))),
    "batch of vectors": ((BATCH, (9, 50), WIDTH), (BATCH, WIDTH, 1)),
}
for name, (left, right) in PRODUCTS.items():
    call(f"product: {name}", "matmul", floats(*left), floats(*right))
case("product: left transposed", lambda xp, x, y: x.T @ y, floats(Q, P), floats(Q, R))
case("product: right transposed", lambda xp, x, y: x @ y.T, floats(P, Q), floats(R, Q))
case("product: 8 rows, transposed", lambda xp, x, y: x @ y.T, floats(8, N), X)
for dtype in ("float64", "int32"):
    operands = between(-9, 9, P, Q, dtype=dtype), between(-9, 9, Q, R, dtype=dtype)
    call(f"product: {dtype}", "matmul", *operands)

# Convolution and pooling.

IMAGES, SIDE, CHANNELS = (2, 8), (10, 36), (6, 48)
CONVOLUTIONS = {
    "3×3": (CHANNELS, (3, 3, CHANNELS, (10, 64)), 1, 1),
    "strided": (CHANNELS, (3, 3, CHANNELS, (10, 64)), 2, 1),
    "7×7 on colours": (3, (7, 7, 3, (10, 64)), 2, 1),
    "1×1": (CHANNELS, (1, 1, CHANNELS, (10, 64)), 1, 1),
    "grouped": (48, (3, 3, 12, 72), 1, 4),
    "grouped by 4": (64, (3, 3, 4, 64), 1, 16),
    "depthwise": (CHANNELS, (3, 3, 1, CHANNELS), 1, None),
    "depthwise, strided": (CHANNELS, (5, 5, 1, CHANNELS), 2, None),
}
for name, (channels, filters, stride, groups) in CONVOLUTIONS.items():

    def convolve(xp, x, w, stride=stride, groups=groups):
        return xp.conv2d(x, w, stride, w.shape[0] // 2, groups=groups or x.shape[-1])

    with_gradient(f"conv {name}", convolve, floats(IMAGES, SIDE, SIDE, channels), floats(*filters))
IMAGE = floats(IMAGES, SIDE, SIDE, CHANNELS)
with_gradient("max pool", lambda xp, x: xp.max_pool2d(x, 3, 2), IMAGE)
with_gradient("average pool", lambda xp, x: xp.avg_pool2d(x, 2, 2), IMAGE)

# Parts of models.

HEADS = floats((2, 4), (40, 1024), (16, 64))
with_gradient("attention", lambda xp, *xs: xp.attention(*xs), HEADS, HEADS, HEADS)
with_gradient("causal attention", lambda xp, *xs: xp.attention(*xs, causal=True), *[HEADS] * 3)


def gru(xp, xs, w, u):
    def step(h, x):
        reset, update = (xp.sigmoid(x @ w[n] + h @ u[n]) for n in range(2))
        return update * h + (1 - update) * xp.tanh(x @ w[2] + reset * (h @ u[2]))

    return xp.fold(step, xp.tanh(xs[0] @ w[0]), xs)


def adam(xp, w, g, mean, variance):
    mean, variance = 0.9 * mean + 0.1 * g, 0.999 * variance + 0.001 * g * g
    return [w - 0.001 * mean / (xp.sqrt(variance) + 1e-8), mean, variance]


def gradient_norms(xp, xs, w, v):
    def norm(x):
        gradients = xp.grad(lambda ws: xp.sum(xp.tanh(xp.tanh(x @ ws[0]) @ ws[1])))([w, v])
        return sum(xp.sum(each * each) for each in gradients)

    return xp.vmap(norm)(xs)


def distances(xp, xs, ys):
    return xp.vmap(lambda x: xp.vmap(lambda y: xp.sum(xp.abs(x - y)))(ys))(xs)


STEPS, ROWS, FEATURES, HIDDEN = (8, 50), (4, 32), (10, 60), (16, 128)
WEIGHTS = between(-0.1, 0.1, 3, FEATURES, HIDDEN), between(-0.1, 0.1, 3, HIDDEN, HIDDEN)
with_gradient("GRU", gru, floats(STEPS, ROWS, FEATURES), *WEIGHTS)
case("Adam", adam, X, X, X, POSITIVE)
LAYERS = between(-0.1, 0.1, FEATURES, HIDDEN), between(-0.1, 0.1, HIDDEN, 10)
case("vmap of a gradient", gradient_norms, floats((8, 256), FEATURES), *LAYERS)
case("vmap of vmap", distances, floats(P, FEATURES), floats(R, FEATURES))
