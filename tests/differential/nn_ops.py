"""One step of a program for each kind of layer and loss."""

import math

import numpy as np

from irc.dialects import functions
from irc.ir.expr import substitute
from irc.ir.types import i1, i32
from tests.differential.graph_ops import (
    SOME_AXES,
    columns,
    factor,
    filters_for,
    index_shape,
    key,
    maker,
    positions,
    window,
)
from tests.differential.program import emit, require


def _some(p, *makers):
    """The optional operands, of which any number from the front may be given."""
    return [make() for make in makers[: p.choose.below(len(makers) + 1)]]


def _vector(p, x, size):
    return lambda: p.like([size], x.element)


@maker(4)
def activation(p):
    names = ("relu", "relu", "leaky_relu", "elu", "sigmoid", "tanh", "gelu", "silu", "softplus")
    name = p.choose.one_of(*names)
    return emit(f"nn.{name}", p.operand("fiu" if name == "relu" else "f"))


@maker(3)
def softmax(p):
    x = p.operand("f", SOME_AXES)
    name, axis = p.choose.one_of("softmax", "log_softmax"), p.choose.one_of(-1, p.axis(x))
    return emit(f"nn.{name}", x, axis=axis)


@maker(4)
def dense(p):
    x = p.operand("f", SOME_AXES)
    flatten = x.rank > 1 and p.choose.one_in(2)
    rows = math.prod(x.shape[1:]) if flatten else x.shape[-1]
    weights = factor(p, x, [rows, units := columns(p, x, rows)])
    return emit("nn.dense", x, weights, *_some(p, _vector(p, x, units)), flatten=flatten)


@maker(2)
def conv2d(p):
    x = p.operand("f", [4], 30_000)
    sizes, sliding = window(p, x.shape[1:3])
    filters, groups = filters_for(p, x, sizes)
    bias = _some(p, _vector(p, x, filters.shape[-1]))
    return emit("nn.conv2d", x, filters, *bias, groups=groups, **sliding)


@maker(2)
def pooling(p):
    is_mean = p.choose.one_in(2)
    x = p.operand("f" if is_mean else "fiu", [4], 30_000)
    sizes, sliding = window(p, x.shape[1:3], dilates=False)
    if is_mean:
        return emit("nn.avg_pool2d", x, size=sizes, count_padding=p.choose.one_in(2), **sliding)
    return emit("nn.max_pool2d", x, size=sizes, **sliding)


@maker(2)
def normalization(p):
    x = p.operand("f", SOME_AXES)
    vector = _vector(p, x, x.shape[-1])
    if not p.choose.one_in(2):
        return emit("nn.layer_norm", x, *_some(p, vector, vector))
    operands = [vector(), vector(), vector(), functions.abs_(vector())]
    return emit("nn.batch_norm", x, *operands, training=p.choose.one_in(2))


@maker()
def dropout(p):
    x = p.operand("f", most=6000)
    return emit("nn.dropout", x, *_some(p, lambda: key(p)), rate=p.choose.one_of(0.5, 0.1, 0, 1))


@maker()
def attention(p):
    queries = p.operand("f", range(2, 5))
    (*batch, rows, depth), element = queries.shape, queries.element
    count = p.size([*batch, max(p.at(rows), p.at(depth))])
    width = p.size([*batch, max(p.at(rows), p.at(count))])
    keys, values = (p.like([*batch, count, size], element) for size in (depth, width))
    mask = _some(p, lambda: p.like([rows, count], p.choose.one_of(i1, element)))
    options = {"causal": p.choose.one_in(2), "scale": p.choose.one_of(None, 0.5)}
    return emit("nn.attention", queries, keys, values, *mask, **options)


@maker(2)
def embedding(p):
    table = p.operand("f", range(1, 4))
    rows, *rest = table.shape
    if not p.choose.one_in(2):
        return emit("nn.embedding", table, positions(p, index_shape(p, rest), rows))
    count, bags = p.size(rest), p.size(rest, least=1)

    def lengths(sizes):
        numbers, shares = np.random.default_rng(p.seed), np.ones(substitute(bags, sizes))
        return numbers.multinomial(substitute(count, sizes), shares / len(shares)).astype(np.int32)

    operands = [positions(p, [count], rows), p.parameter([bags], i32, lengths)]
    return emit("nn.bag_sum", table, *operands, *_some(p, _vector(p, table, count)))


@maker()
def cell(p):
    x = p.operand("f", range(1, 4))
    name, gates = p.choose.one_of(("rnn", 1), ("gru", 3), ("lstm", 4))
    *rows, inputs = x.shape
    units = p.size([gates, max(p.count(rows), p.at(inputs))], most=math.sqrt(p.most / gates))
    states = [p.like([*rows, units], x.element) for _ in range(1 + (name == "lstm"))]
    weights = [factor(p, x, [size, gates * units]) for size in (inputs, units)]
    biases = _some(p, *[_vector(p, x, gates * units)] * (1 + (name == "gru")))
    return emit(f"nn.{name}_cell", x, *states, *weights, *biases)


@maker(2)
def loss(p):
    x = p.operand("f", SOME_AXES)
    trailing = [1] * p.choose.below(2)
    if p.choose.one_in(2):
        (each,) = emit("nn.squared_error", x, p.like([*x.shape, *trailing], x.element))
    else:
        require(p.at(x.shape[-1]))
        labels = positions(p, [*x.shape[:-1], *trailing], x.shape[-1])
        (each,) = emit("nn.softmax_cross_entropy", x, labels)
    return emit("nn.mean", each) if p.choose.one_in(2) else each
