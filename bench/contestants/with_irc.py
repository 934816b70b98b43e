from types import SimpleNamespace

from rows import plain_attention

import irc
from contestants.functional import prepare_jit

OPS = SimpleNamespace(
    array=irc.asarray,
    zeros=irc.zeros,
    reshape=irc.reshape,
    permute=irc.permute_dims,
    sum=lambda x, axis: irc.sum(x, axis=axis),
    take=lambda table, ids: irc.take(table, ids, axis=0),
    tanh=irc.tanh,
    relu=irc.nn.relu,
    sigmoid=irc.nn.sigmoid,
    gelu=irc.nn.gelu,
    softmax=irc.nn.softmax,
    layer_norm=irc.nn.layer_norm,
    dense=lambda x, w, b: x @ w + b,
    conv=lambda x, w, b, padding: irc.nn.conv2d(x, w, padding=padding) + b,
    max_pool=lambda x: irc.nn.max_pool2d(x, 2),
    attention=lambda q, k, v: plain_attention(OPS, q, k, v),
    fold=lambda step, state, xs: irc.scan(lambda s, x: (step(s, x), None), state, xs)[0],
    mean_cross_entropy=lambda z, y: irc.mean(irc.nn.softmax_cross_entropy(z, y)),
)


def prepare(row, weights, inputs):
    return prepare_jit(irc, OPS, row, weights, inputs)


def prepare_undonated(row, weights, inputs):
    return prepare_jit(irc, OPS, row, weights, inputs, donate_argnums=())


def prepare_symbolic(row, weights, inputs):
    """The batch, where it is the first axis, is only known at the call."""
    if "batch" not in row.sizes or "steps" in row.sizes:
        return None
    return prepare_jit(irc, OPS, row, weights, inputs, sizes={"inputs": 0})
