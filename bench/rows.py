"""The workloads, written once over the few operations that every contestant supplies."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

RATE = 0.01


@dataclass(frozen=True)
class Row:
    name: str
    sizes: dict[str, int]
    arrays: Callable
    """From a `Draw` and the sizes: the weights and the inputs."""
    forward: Callable
    """From the operations, the weights and the inputs: the result, or the logits in training."""
    flops: Callable
    """From the sizes: the arithmetic in the products and convolutions, done directly."""
    aim: float
    classes: int = 0
    """For a row that trains."""
    traffic: Callable = lambda **sizes: 0
    """From the sizes: the bytes that have to be read and written, where that is the bound."""

    def data(self):
        """The weights, and the inputs with any labels last."""
        draw = Draw()
        weights, inputs = self.arrays(draw, **self.sizes)
        if self.classes:
            inputs.append(draw.integers(self.classes, self.sizes["batch"]))
        return weights, inputs

    def resized(self, seed):
        """The same work at sizes from 0.7 to 1.4 times its own."""
        rng = np.random.default_rng([seed, *self.name.encode()])
        scaled = {key: n * rng.uniform(0.7, 1.4) for key, n in self.sizes.items()}
        return replace(self, sizes={key: max(round(n), 1) for key, n in scaled.items()})


class Draw:
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def normal(self, *shape):
        return self.rng.standard_normal(shape, np.float32)

    def weight(self, *shape):
        return self.normal(*shape) / np.float32(math.sqrt(math.prod(shape[:-1])))

    def layer(self, *shape):
        return [self.weight(*shape), self.normal(shape[-1]) / 10]

    def layers(self, *widths):
        return [x for pair in itertools.pairwise(widths) for x in self.layer(*pair)]

    def norm(self, width):
        return [1 + self.normal(width) / 10, self.normal(width) / 10]

    def integers(self, limit, *shape):
        return self.rng.integers(limit, size=shape, dtype=np.int32)


def perceptron(activation):
    def forward(ops, weights, x):
        for w, b in zip(weights[:-2:2], weights[1:-2:2], strict=True):
            x = getattr(ops, activation)(ops.dense(x, w, b))
        return ops.dense(x, *weights[-2:])

    return forward


def lstm_arrays(draw, steps, batch, inputs, hidden):
    weights = [draw.weight(inputs, 4 * hidden), *draw.layer(hidden, 4 * hidden)]
    return weights + draw.layer(hidden, 4), [draw.normal(steps, batch, inputs)]


def lstm(is_unrolled):
    def forward(ops, weights, xs):
        w_input, w_hidden, bias, w_out, b_out = weights
        n = w_hidden.shape[0]

        def step(state, x):
            h, c = state
            z = x @ w_input + h @ w_hidden + bias
            i, f, g, o = (z[:, k * n : (k + 1) * n] for k in range(4))
            c = ops.sigmoid(f) * c + ops.sigmoid(i) * ops.tanh(g)
            return ops.sigmoid(o) * ops.tanh(c), c

        start = ops.zeros((xs.shape[1], n))
        h, _ = (unrolled if is_unrolled else ops.fold)(step, (start, start), xs)
        return ops.dense(h, w_out, b_out)

    return forward


def lstm_flops(steps, batch, inputs, hidden):
    return 8 * steps * batch * hidden * (2 * inputs + 3 * hidden)


def unrolled(step, state, xs):
    for position in range(xs.shape[0]):
        state = step(state, xs[position])
    return state


def convnet_arrays(draw, batch, side, first, second):
    features = (((side - 4) // 2 - 4) // 2) ** 2 * second
    weights = draw.layer(5, 5, 1, first) + draw.layer(5, 5, first, second)
    return weights + draw.layer(features, 10), [draw.normal(batch, side, side, 1)]


def convnet(ops, weights, x):
    for w, b in (weights[0:2], weights[2:4]):
        x = ops.max_pool(ops.relu(ops.conv(x, w, b, 0)))
    return ops.dense(ops.reshape(x, (x.shape[0], -1)), *weights[4:])


def convnet_flops(batch, side, first, second):
    return 50 * batch * first * (2 * (side - 4) ** 2 + 3 * second * ((side - 4) // 2 - 4) ** 2)


def transformer_arrays(draw, batch, tokens, head):
    width = 4 * head
    weights = draw.norm(width) + [draw.weight(width, width) for _ in range(4)] + draw.norm(width)
    weights += draw.layers(width, 4 * width, width) + draw.layer(width, 10)
    return weights, [draw.normal(batch, tokens, width)]


def transformer(ops, weights, x):
    scale1, bias1, wq, wk, wv, wo, scale2, bias2, w1, b1, w2, b2, w_out, b_out = weights
    batch, tokens, width = x.shape
    y = ops.layer_norm(x, scale1, bias1)
    q, k, v = (
        ops.permute(ops.reshape(y @ w, (batch, tokens, 4, width // 4)), (0, 2, 1, 3))
        for w in (wq, wk, wv)
    )
    x = x + ops.reshape(ops.permute(ops.attention(q, k, v), (0, 2, 1, 3)), x.shape) @ wo
    x = x + ops.dense(ops.gelu(ops.dense(ops.layer_norm(x, scale2, bias2), w1, b1)), w2, b2)
    return ops.dense(ops.sum(x, 1) / tokens, w_out, b_out)


def plain_attention(ops, q, k, v):
    return ops.softmax(q @ ops.permute(k, (0, 1, 3, 2)) / math.sqrt(q.shape[-1])) @ v


def matmul(name, n, aim):
    return Row(
        name,
        {"m": n, "k": n, "n": n},
        lambda draw, m, k, n: ([], [draw.normal(m, k), draw.weight(k, n)]),
        lambda ops, weights, a, b: a @ b,
        lambda m, k, n: 2 * m * k * n,
        aim,
    )


_ROWS = [
    Row(
        "tiny_mlp",
        {"batch": 46, "hidden": 8},
        lambda draw, batch, hidden: (draw.layers(2, hidden, hidden, 2), [draw.normal(batch, 2)]),
        perceptron("tanh"),
        lambda batch, hidden: batch * hidden * (6 * hidden + 20),
        aim=7,
        classes=2,
    ),
    Row(
        "tiny_lstm",
        {"steps": 3, "batch": 1, "inputs": 4, "hidden": 5},
        lstm_arrays,
        lstm(is_unrolled=True),
        lstm_flops,
        aim=6,
        classes=4,
    ),
    Row(
        "mlp",
        {"batch": 64, "inputs": 784, "hidden": 128},
        lambda draw, batch, inputs, hidden: (
            draw.layers(inputs, hidden, 10),
            [draw.normal(batch, inputs)],
        ),
        perceptron("relu"),
        lambda batch, inputs, hidden: batch * hidden * (4 * inputs + 60),
        aim=3.5,
        classes=10,
    ),
    Row(
        "convnet",
        {"batch": 64, "side": 28, "first": 16, "second": 32},
        convnet_arrays,
        convnet,
        convnet_flops,
        aim=5,
        classes=10,
    ),
    Row(
        "lstm",
        {"steps": 32, "batch": 16, "inputs": 32, "hidden": 64},
        lstm_arrays,
        lstm(is_unrolled=False),
        lstm_flops,
        aim=5,
        classes=4,
    ),
    Row(
        "embedding",
        {"rows": 100_000, "width": 64, "batch": 256, "ids": 20},
        lambda draw, rows, width, batch, ids: (
            [draw.normal(rows, width) / 4, draw.weight(width, 10)],
            [draw.integers(rows, batch, ids)],
        ),
        lambda ops, weights, ids: ops.sum(ops.take(weights[0], ids), 1) @ weights[1],
        lambda rows, width, batch, ids: 60 * batch * width,
        traffic=lambda rows, width, batch, ids: 12 * batch * ids * width,
        aim=5,
        classes=10,
    ),
    Row(
        "transformer",
        {"batch": 8, "tokens": 64, "head": 32},
        transformer_arrays,
        transformer,
        lambda batch, tokens, head: 48 * batch * tokens * head * (24 * head + tokens),
        aim=3,
        classes=10,
    ),
    Row(
        "mlp_infer",
        {"inputs": 32, "hidden": 64, "outputs": 8},
        lambda draw, inputs, hidden, outputs: (
            draw.layers(inputs, hidden, hidden, outputs),
            [draw.normal(1, inputs)],
        ),
        perceptron("tanh"),
        lambda inputs, hidden, outputs: 2 * hidden * (inputs + hidden + outputs),
        aim=3.5,
    ),
    matmul("matmul_small", 64, aim=1.8),
    matmul("matmul_large", 1024, aim=1.05),
    Row(
        "conv3x3",
        {"side": 56, "inputs": 64, "outputs": 64},
        lambda draw, side, inputs, outputs: (
            draw.layer(3, 3, inputs, outputs),
            [draw.normal(1, side, side, inputs)],
        ),
        lambda ops, weights, x: ops.relu(ops.conv(x, *weights, 1)),
        lambda side, inputs, outputs: 18 * side * side * inputs * outputs,
        aim=2,
    ),
    Row(
        "softmax",
        {"rows": 512, "columns": 1024},
        lambda draw, rows, columns: ([], [draw.normal(rows, columns)]),
        lambda ops, weights, x: ops.softmax(x),
        lambda rows, columns: 0,
        traffic=lambda rows, columns: 8 * rows * columns,
        aim=1.5,
    ),
    Row(
        "norm_gelu",
        {"rows": 512, "columns": 768},
        lambda draw, rows, columns: (
            draw.norm(columns),
            [draw.normal(rows, columns), draw.normal(rows, columns)],
        ),
        lambda ops, weights, x, r: ops.gelu(ops.layer_norm(x + r, *weights)),
        lambda rows, columns: 0,
        traffic=lambda rows, columns: 12 * rows * columns,
        aim=1.5,
    ),
]
ROWS = {row.name: row for row in _ROWS}
