"""JAX functions, each with its arguments."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, random

rng = np.random.default_rng(0)


def normal(*shape):
    return rng.standard_normal(shape, np.float32)


def integers(low, high, *shape, dtype=np.int32):
    return rng.integers(low, high, shape, dtype)


def gradients(f, count=1):
    def loss(*arguments):
        return jnp.sum(jnp.sin(f(*arguments)))

    return jax.value_and_grad(loss, tuple(range(count)))


def convolution(stride=(1, 1), padding="VALID", layout=("NHWC", "HWIO", "NHWC"), **options):
    options |= {"window_strides": stride, "padding": padding, "dimension_numbers": layout}
    return gradients(partial(lax.conv_general_dilated, **options), 2)


def pool(initial, combine, size, stride, padding):
    return lambda x: lax.reduce_window(x, initial, combine, size, stride, padding)


def recurrent(w, xs, reverse=False):
    def step(h, x):
        h = jnp.tanh(h @ w + x)
        return h, h * 2

    last, every = lax.scan(step, jnp.zeros(xs.shape[1:]), xs, reverse=reverse)
    return last + every.sum(0)


def collatz(n):
    def step(state):
        n, count = state
        return jnp.where(n % 2, 3 * n + 1, n // 2), count + 1

    return lax.while_loop(lambda state: state[0] > 1, step, (n, 0))


def branch(x, y):
    return lax.cond(x.sum() > 0, lambda: jnp.exp(x) * y, lambda: x - y)


def switch(indices, x):
    return [lax.switch(i, [jnp.sin, jnp.cos, lambda x: x * x], x) for i in indices]


def draws(seed):
    keys = random.split(random.key(seed), 4)
    return (
        random.bits(keys[0], (5,), np.uint8),
        random.normal(keys[1], (3, 4)),
        random.randint(keys[2], (6,), 0, 10),
        random.permutation(keys[3], 7),
    )


def sharded(x):
    mesh = jax.sharding.Mesh(jax.devices()[:1], ("x",))
    rows = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("x"))
    return lax.with_sharding_constraint(x * 2, rows)


@partial(lax.composite, name="my.scaled")
def scaled(x, *, factor):
    return x * factor


def updated(x, i, u):
    at = x.at[i]
    return at.set(u), at.add(u), at.multiply(u), at.min(u), at.max(u), at.apply(jnp.sin)


def bits(x):
    halves = lax.bitcast_convert_type(x, np.uint8)
    return halves, lax.bitcast_convert_type(halves, np.float32), lax.clz(x), lax.population_count(x)


SPECIAL = np.array([0.0, -0.0, 0.5, -1.5, 2.5, 0.49999997, np.inf, -np.inf, np.nan], np.float32)
MASK = rng.random((11, 13)) < 0.5
IMAGES = normal(2, 7, 6, 4)


def batch_loss(x, w, labels):
    pooled = pool(-np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "SAME")(jax.nn.relu(x))
    logits = pooled.reshape(x.shape[0], -1) @ w
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()


def batch_shapes(x, i):
    rows = x.shape[0]
    halves = x[: rows // 2].sum(0), jnp.pad(x, [(rows, 1), (0, 0)]), x.reshape(-1)[::2]
    return (
        *halves,
        x * jnp.arange(rows)[:, None],
        lax.dynamic_slice(x, (0, i), (rows, 2)),
        x[:, [1]],
    )


SYMBOLIC = {
    "loss": (
        jax.value_and_grad(batch_loss, (0, 1)),
        ["b, ...", None, "b"],
        lambda b: (normal(b, 3, 4, 2), normal(8, 5), integers(0, 5, b)),
    ),
    "shapes": (batch_shapes, ["b, 4", None], lambda b: (normal(b, 4), np.int32(1))),
    "scan": (recurrent, [None, "5, b, 4"], lambda b: (normal(4, 4), normal(5, b, 4))),
}
"""Functions, their symbolic shapes, and their arguments for a size of `b`."""

PROGRAMS = {
    "cond": (lambda x, y: (branch(x, y), branch(-x, y)), normal(3), normal(3)),
    "cond_gradient": (gradients(branch, 2), normal(3), normal(3)),
    "switch": (switch, np.array([-1, 0, 1, 2, 9], np.int32), normal(3)),
    "checkpoint": (gradients(jax.checkpoint(lambda x, w: jnp.tanh(x @ w)), 2), *normal(2, 3, 3)),
    "scan": (gradients(recurrent, 2), normal(4, 4), normal(5, 2, 4)),
    "scan_reversed": (gradients(partial(recurrent, reverse=True), 2), normal(4, 4), normal(5, 4)),
    "scan_unrolled": (
        lambda xs: lax.scan(lambda c, x: (c + x, c), xs[0], xs, unroll=2),
        normal(7, 2),
    ),
    "while": (collatz, np.int32(27)),
    "fori_loop": (
        lambda x: lax.fori_loop(1, 6, lambda i, x: x.at[i].add(x[i - 1] * i), x),
        normal(6),
    ),
    "fori_loop_open": (lambda n: lax.fori_loop(0, n, lambda i, s: s + i, 0), np.int32(5)),
    "conv": (convolution(), IMAGES, normal(3, 2, 4, 5)),
    "conv_strided": (convolution((2, 3), "SAME"), IMAGES, normal(3, 3, 4, 5)),
    "conv_leftover": (convolution((3, 2), rhs_dilation=(1, 2)), IMAGES, normal(2, 2, 4, 3)),
    "conv_grouped": (convolution(feature_group_count=2), IMAGES, normal(3, 3, 2, 6)),
    "conv_batch_groups": (convolution(batch_group_count=2), IMAGES, normal(3, 3, 4, 6)),
    "conv_transposed": (
        convolution(padding=[(2, -1), (0, 1)], lhs_dilation=(2, 3)),
        IMAGES,
        normal(3, 2, 4, 2),
    ),
    "conv_nchw": (convolution((1, 2), "SAME", None), IMAGES, normal(3, 7, 3, 2)),
    "max_pool": (
        gradients(pool(-np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")),
        IMAGES.round(),
    ),
    "max_pool_same": (
        gradients(pool(-np.inf, lax.max, (1, 3, 3, 1), (1, 2, 1, 1), "SAME")),
        IMAGES.round(),
    ),
    "min_pool": (gradients(pool(np.inf, lax.min, (2, 3), (1, 2), "SAME")), normal(4, 7).round()),
    "sum_pool": (gradients(pool(0.0, lax.add, (1, 3, 2, 1), (1, 2, 2, 1), "SAME")), IMAGES),
    "random": (draws, np.int32(7)),
    "sort": (lambda x: (jnp.sort(x), jnp.argsort(x), jnp.argsort(x, descending=True)), SPECIAL),
    "sort_keys": (lambda a, b: lax.sort((a, b), 0, num_keys=2), *integers(0, 3, 2, 6, 3)),
    "top_k": (gradients(lambda x: lax.top_k(x, 2)[0]), normal(3, 5)),
    "top_k_ties": (lambda x: (lax.top_k(x, 7), lax.top_k(x.astype(np.int32), 4)), SPECIAL),
    "approximate_top_k": (lambda x: (lax.approx_max_k(x, 2), lax.approx_min_k(x, 3)), normal(3, 9)),
    "arg_extremes": (lambda x: (x.argmax(1), x.argmin(0)), SPECIAL.reshape(3, 3)),
    "cumulative": (
        lambda x: (x.cumsum(0), x.cumprod(1), lax.cummax(x, 1, True), lax.cumlogsumexp(x, 1)),
        normal(4, 5),
    ),
    "take": (
        gradients(lambda x, i: x[i] + jnp.take(x, i, 0, fill_value=2)),
        normal(5, 3),
        integers(-8, 8, 4, 3),
    ),
    "take_along_axis": (
        gradients(lambda x, i: jnp.take_along_axis(x, i, 1)),
        normal(3, 5, 2),
        integers(-5, 5, 3, 4, 2),
    ),
    "batched_slices": (
        gradients(jax.vmap(lambda x, i: lax.dynamic_slice(x, i, (2, 3)))),
        normal(4, 5, 6),
        integers(-2, 8, 4, 2),
    ),
    "batched_updates": (
        jax.vmap(lambda x, u, i: lax.dynamic_update_slice(x, u, i)),
        *(normal(4, 5, 6), normal(4, 2, 3), integers(-2, 8, 4, 2)),
    ),
    "scatter": (updated, normal(5, 3), np.array([4, 7, -9, 1], np.int32), normal(4, 3)),
    "einsum": (
        gradients(partial(jnp.einsum, "bqhd,bkhd->bhqk", precision="highest"), 2),
        *normal(2, 2, 3, 4, 5),
    ),
    "wider_product": (
        partial(jnp.matmul, preferred_element_type=np.int32),
        *integers(-128, 128, 2, 4, 4, dtype=np.int8),
    ),
    "dot_algorithm": (partial(jnp.dot, precision="F32_F32_F32"), *normal(2, 3, 3)),
    "layers": (
        gradients(lambda x: jax.nn.softmax(jax.nn.gelu(x, False)) + jax.nn.standardize(x)),
        normal(3, 8),
    ),
    "rounding": (
        lambda x: (lax.round(x), jnp.round(x), 1 / lax.sign(x), jnp.nextafter(x + 1, x[::-1])),
        SPECIAL,
    ),
    "special_functions": (
        lambda x: [f(x) for f in (lax.erf, lax.erfc, lax.erf_inv, lax.acos, lax.tan, lax.square)],
        np.linspace(-1, 1, 21, dtype=np.float32),
    ),
    "bits": (bits, integers(-(2**20), 2**20, 6)),
    "division": (lambda x, y: (lax.div(x, y), lax.rem(x, y)), *integers(-3, 4, 2, 40)),
    "mask": (lambda x: jnp.where(MASK, x, 0), normal(11, 13)),
    "padding": (lambda x: lax.pad(x, 9.0, [(-1, 2, 1), (1, -2, 0)]), normal(3, 4)),
    "sharding": (sharded, normal(4, 2)),
    "composite": (partial(scaled, factor=1.5), normal(3)),
}
