from types import SimpleNamespace

import jax
import jax.numpy as jnp
from jax import lax
from rows import plain_attention

from contestants.functional import prepare_jit


def layer_norm(x, scale, bias):
    centred = x - x.mean(-1, keepdims=True)
    return centred * lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5) * scale + bias


def conv(x, w, b, padding):
    layout = ("NHWC", "HWIO", "NHWC")
    pads = [(padding, padding)] * 2
    return lax.conv_general_dilated(x, w, (1, 1), pads, dimension_numbers=layout) + b


def mean_cross_entropy(logits, labels):
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()


OPS = SimpleNamespace(
    array=jnp.array,
    zeros=jnp.zeros,
    reshape=jnp.reshape,
    permute=jnp.transpose,
    sum=jnp.sum,
    take=lambda table, ids: table[ids],
    tanh=jnp.tanh,
    relu=jax.nn.relu,
    sigmoid=jax.nn.sigmoid,
    gelu=lambda x: x * (lax.erf(x * 0.5**0.5) + 1) / 2,
    softmax=jax.nn.softmax,
    layer_norm=layer_norm,
    dense=lambda x, w, b: x @ w + b,
    conv=conv,
    max_pool=lambda x: lax.reduce_window(x, -jnp.inf, lax.max, *[(1, 2, 2, 1)] * 2, "VALID"),
    attention=lambda q, k, v: plain_attention(OPS, q, k, v),
    fold=lambda step, state, xs: lax.scan(lambda s, x: (step(s, x), None), state, xs)[0],
    mean_cross_entropy=mean_cross_entropy,
)


def prepare(row, weights, inputs):
    # Handing a call to another thread only costs time when the caller waits for it anyway.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    return prepare_jit(jax, OPS, row, weights, inputs, wait=lambda x: x.block_until_ready())
