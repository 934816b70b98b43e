"""Cases for the nn dialect."""

import math
from functools import partial

import numpy as np

from tests.ops import references
from tests.ops.cases import case, family
from tests.ops.references import sigmoid, softmax


@family
def activations(draw):
    x = draw.floats(*draw.sizes(draw.choice(0, 1, 2, 3)), scale=2)
    erf = np.vectorize(math.erf, otypes=[float])
    yield case("nn.relu", x, gives=lambda x: np.maximum(x, 0))
    yield case("nn.leaky_relu", x, slope=0.2, gives=lambda x: np.maximum(x, 0.2 * x))
    yield case("nn.elu", x, alpha=1.5, gives=lambda x: np.where(x > 0, x, 1.5 * (np.exp(x) - 1)))
    yield case("nn.sigmoid", x, gives=sigmoid)
    yield case("nn.tanh", x, gives=np.tanh)
    yield case("nn.gelu", x * 0.5, gives=lambda x: x * (1 + erf(x / math.sqrt(2))) / 2)
    yield case("nn.silu", x, gives=lambda x: x / (1 + np.exp(-x)))
    yield case("nn.softplus", x, gives=lambda x: np.log1p(np.exp(x)))


@family
def softmaxes(draw):
    x, axis = draw.floats(*draw.sizes(3), scale=2), draw.choice(0, 1, -1)
    yield case("nn.softmax", draw.floats(*draw.sizes(2)), gives=softmax)
    yield case("nn.softmax", x, axis=axis, gives=lambda x: softmax(x, axis))
    yield case("nn.log_softmax", x, axis=axis, gives=lambda x: np.log(softmax(x, axis)))


@family
def losses(draw):
    def cross_entropy(logits, labels):
        labels = labels.reshape(*logits.shape[:-1], 1).astype(int)
        return -np.log(np.take_along_axis(softmax(logits), labels, -1))[..., 0]

    (n, m), (classes,) = draw.sizes(2), draw.sizes(1, least=1)
    for rows, trailing in (((n,), ()), ((n,), (1,)), ((n, m), ()), ((), ())):
        logits, labels = draw.floats(*rows, classes), draw.integers(0, classes, *rows, *trailing)
        yield case("nn.softmax_cross_entropy", logits, labels, gives=cross_entropy)
    for output, target, gives in (
        ((n, m, 2), (n, m, 2), lambda y, t: ((y - t) ** 2).sum((1, 2)) / 2),
        ((n, 1), (n,), lambda y, t: (y[:, 0] - t) ** 2 / 2),
        ((n,), (n, 1), lambda y, t: (y - t[:, 0]) ** 2 / 2),
        ((), (), lambda y, t: (y - t) ** 2 / 2),
    ):
        yield case("nn.squared_error", draw.floats(*output), draw.floats(*target), gives=gives)
    yield case("nn.mean", draw.positives(n, m), gives=lambda x: x.sum() / np.float64(x.size))


@family
def dense(draw):
    (n, i, o), (t, c), floats = draw.sizes(3), draw.sizes(2, least=2), draw.floats
    yield case("nn.dense", floats(n, i), floats(i, o), floats(o), gives=lambda x, w, b: x @ w + b)
    yield case("nn.dense", floats(i), floats(i, o), gives=np.matmul)
    yield case("nn.dense", floats(n, t, c), floats(c, o), flatten=False, gives=np.matmul)
    yield case(
        "nn.dense", floats(n, t, c), floats(t * c, o), gives=lambda x, w: x.reshape(n, t * c) @ w
    )


@family
def conv2d(draw):
    (channels, outputs), (height, width) = draw.sizes(2), (n + 4 for n in draw.sizes(2))
    x, w = draw.floats(2, height, width, channels), draw.floats(3, 2, channels, outputs)
    convolve = references.convolution
    yield case(
        "nn.conv2d", x, w, draw.floats(outputs), padding=1,
        gives=lambda x, w, b: convolve(x, w, (1, 1), [(1, 1)] * 2) + b,
    )  # fmt: skip
    yield case(
        "nn.conv2d", x, w, stride=(2, 3), padding="same",
        gives=lambda x, w: convolve(x, w, (2, 3), "same"),
    )  # fmt: skip
    x, w = draw.floats(1, height, width, 6), draw.floats(2, 2, 2, 3 * draw.choice(1, 2))
    yield case(
        "nn.conv2d", x, w, dilation=(2, 1), groups=3, padding=((0, 2), 1),
        gives=lambda x, w: convolve(x, w, (1, 1), [(0, 2), (1, 1)], (2, 1), groups=3),
    )  # fmt: skip


@family
def pooling(draw):
    x = draw.floats(draw.choice(1, 2), *draw.sizes(2, least=3), *draw.sizes(1))

    def pooled(combine, sizes, strides, padding):
        return lambda x: references.pool(x, combine, sizes, strides, padding)

    def mean_of_nine(members, axis):
        return np.sum(members, axis) / 9

    for op, combine in (("nn.max_pool2d", np.max), ("nn.avg_pool2d", np.mean)):
        yield case(op, x, size=2, gives=pooled(combine, (2, 2), (2, 2), [(0, 0)] * 2))
        gives = pooled(combine, (3, 2), (2, 2), "same")
        yield case(op, x, size=(3, 2), stride=2, padding="same", gives=gives)
    gives = pooled(mean_of_nine, (3, 3), (1, 1), [(1, 1)] * 2)
    yield case("nn.avg_pool2d", x, size=3, stride=1, padding=1, count_padding=True, gives=gives)


@family
def normalization(draw):
    def standard(x, axis, epsilon=1e-5):
        return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + epsilon)

    def in_training(x, scale, bias, mean, variance):
        mean = 0.75 * mean + 0.25 * x.mean((0, 1))
        variance = 0.75 * variance + 0.25 * x.var((0, 1), ddof=1)
        return standard(x, (0, 1)) * scale + bias, mean, variance

    n, m, width = draw.sizes(3, least=3)
    x, scale, bias = draw.floats(n, m, width), draw.floats(width), draw.floats(width)
    yield case("nn.layer_norm", x, scale, bias, gives=lambda x, s, b: standard(x, -1) * s + b)
    yield case("nn.layer_norm", x[0], scale, gives=lambda x, s: standard(x, -1) * s)
    yield case("nn.layer_norm", x[0, 0], epsilon=0.1, gives=partial(standard, axis=-1, epsilon=0.1))
    operands = x, scale, bias, draw.floats(width), draw.positives(width)
    yield case(
        "nn.batch_norm", *operands,
        gives=lambda x, s, b, mean, variance: (x - mean) / np.sqrt(variance + 1e-5) * s + b,
    )  # fmt: skip
    yield case("nn.batch_norm", *operands, training=True, momentum=0.75, gives=in_training)


@family
def dropout(draw):
    def dropped(x, key):
        return np.where(references.random_bits(key, x.shape) < 2**30, 0, x / 0.75)

    x, key = draw.floats(*draw.sizes(2)), draw.bits(2, dtype="uint32")
    yield case("nn.dropout", x, gives=lambda x: x)
    yield case("nn.dropout", x, key, rate=0.25, gives=dropped)
    yield case("nn.dropout", x, key, rate=1, gives=lambda x, key: 0 * x)


@family
def attention(draw):
    (length, count, out), (width,) = draw.sizes(3), draw.sizes(1, least=1)
    queries, keys = draw.floats(2, 3, length, width), draw.floats(2, 1, count, width)
    operands, attend = (queries, keys, draw.floats(2, 1, count, out)), references.attention
    past, mask = np.tri(length, count, dtype=bool), draw.truths(2, 1, length, count)
    mask[0, :, :1] = False
    yield case("nn.attention", *operands, gives=attend)
    yield case("nn.attention", *operands, causal=True, gives=partial(attend, is_seen=past))
    yield case("nn.attention", *operands, mask, scale=0.25, gives=partial(attend, scale=0.25))
    yield case(
        "nn.attention", *operands, mask, causal=True,
        gives=lambda q, k, v, mask: attend(q, k, v, mask & past),
    )  # fmt: skip
    yield case(
        "nn.attention", *operands, draw.floats(length, count),
        gives=lambda q, k, v, mask: attend(q, k, v, added=mask),
    )  # fmt: skip


@family
def embeddings(draw):
    (rows,), (width, n, bags) = draw.sizes(1, least=1), draw.sizes(3)
    table, lengths = draw.floats(rows, width), draw.integers(0, 4, bags)
    ids = draw.integers(0, rows, int(lengths.sum()))
    yield case("nn.embedding", table, draw.integers(0, rows, n, 2), gives=lambda t, ids: t[ids])
    yield case("nn.bag_sum", table, ids, lengths, gives=references.bag_sum)
    yield case("nn.bag_sum", table, ids, lengths, draw.floats(len(ids)), gives=references.bag_sum)
    yield case("nn.bag_sum", draw.floats(rows), ids, lengths, gives=references.bag_sum)


@family
def cells(draw):
    n, inputs, units = draw.sizes(3)
    x, hidden, cell = draw.floats(n, inputs), draw.floats(n, units), draw.floats(n, units)

    def weights(gates, biases):
        shapes = [(inputs,), (units,)] + [()] * biases
        return [draw.floats(*shape, gates * units, scale=0.3) for shape in shapes]

    def rnn_cell(x, hidden, w, u, bias=0):
        return np.tanh(x @ w + hidden @ u + bias)

    yield case("nn.rnn_cell", x, hidden, *weights(1, draw.choice(0, 1)), gives=rnn_cell)
    yield case("nn.gru_cell", x, hidden, *weights(3, draw.choice(0, 1)), gives=references.gru_cell)
    yield case("nn.gru_cell", x, hidden, *weights(3, 2), gives=references.gru_cell)
    yield case("nn.lstm_cell", x, hidden, cell, *weights(4, 1), gives=references.lstm_cell)
