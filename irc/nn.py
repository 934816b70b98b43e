"""The nn dialect: layers and losses. Each op's own documentation is in `irc.dialects.nn`.

Images are `[batch, height, width, channels]`. A loss gives one value a row and never broadcasts.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from irc.dialects.graph.random import key_from_seed
from irc.dialects.graph.selection import OneHot
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import ArrayLike, DTypeLike, as_array, element_type, promote
from irc.frontend.arrays.program import apply, apply_all
from irc.frontend.arrays.scope import IDLE, within
from irc.frontend.arrays.signature import plain
from irc.frontend.arrays.variable import Variable
from irc.frontend.namespace.axes import as_tuple
from irc.frontend.namespace.creation import ones
from irc.frontend.namespace.elementwise import exp, isfinite, log, where
from irc.frontend.transforms.grad import stop_gradient
from irc.ir import OPS
from irc.ir.types import f32, i1
from irc.passes.graph.training.training_mode import KEY_VARIABLE

__all__ = [
    "attention", "avg_pool2d", "bag_sum", "batch_norm", "conv2d", "dense", "dropout", "elu",
    "embedding", "gelu", "gru_cell", "layer_norm", "leaky_relu", "log_softmax", "logsumexp",
    "lstm_cell", "max_pool2d", "mean", "one_hot", "relu", "rnn_cell", "seed_dropout", "sigmoid",
    "silu", "softmax", "softmax_cross_entropy", "softplus", "squared_error", "tanh",
]  # fmt: skip


def _floats(*operands: ArrayLike, optional: ArrayLike = None) -> list[Array]:
    """In one type of float."""
    return promote(*operands, *([] if optional is None else [optional]), kinds="f")


def _results(name: str, *operands: Array, **options: Any) -> list[Array]:
    if isinstance(options.get("padding"), str):
        options["padding"] = options["padding"].lower()
    return apply_all(OPS[f"nn.{name}"], *operands, **{k: plain(v) for k, v in options.items()})


def _layer(name: str, *operands: Array, **options: Any) -> Array:
    return _results(name, *operands, **options)[0]


def relu(x: ArrayLike) -> Array:
    """`max(x, 0)`, with gradient 0 at 0."""
    return _layer("relu", as_array(x))


def leaky_relu(x: ArrayLike, slope: float = 0.01) -> Array:
    return _layer("leaky_relu", *_floats(x), slope=slope)


def elu(x: ArrayLike, alpha: float = 1.0) -> Array:
    return _layer("elu", *_floats(x), alpha=alpha)


def sigmoid(x: ArrayLike) -> Array:
    return _layer("sigmoid", *_floats(x))


def tanh(x: ArrayLike) -> Array:
    return _layer("tanh", *_floats(x))


def gelu(x: ArrayLike, approximate: bool = False) -> Array:
    """The exact one, with `erf`, or else the one with `tanh`."""
    (array,) = _floats(x)
    if approximate:
        return 0.5 * array * (1 + tanh((2 / np.pi) ** 0.5 * (array + 0.044715 * array**3)))
    return _layer("gelu", array)


def silu(x: ArrayLike) -> Array:
    return _layer("silu", *_floats(x))


def softplus(x: ArrayLike) -> Array:
    return _layer("softplus", *_floats(x))


def softmax(x: ArrayLike, axis: int = -1) -> Array:
    return _layer("softmax", *_floats(x), axis=axis)


def log_softmax(x: ArrayLike, axis: int = -1) -> Array:
    return _layer("log_softmax", *_floats(x), axis=axis)


def logsumexp(x: ArrayLike, axis: Any = None, *, keepdims: bool = False) -> Array:
    """`log(sum(exp(x)))`, without overflow."""
    (array,) = _floats(x)
    peak = stop_gradient(array).max(axis, keepdims=True)
    peak = where(isfinite(peak), peak, 0)
    total = log(exp(array - peak).sum(axis, keepdims=keepdims))
    return total + peak.reshape(total._sizes)


def dense(
    x: ArrayLike, weights: ArrayLike, bias: ArrayLike = None, *, flatten: bool | None = None
) -> Array:
    """`x @ weights + bias`. Each row of `x` is flattened only if its last axis does not fit the
    weights, so a sequence of one token keeps its axis. `flatten` forces the choice."""
    operands = _floats(x, weights, optional=bias)
    sizes, rows = (each.shape if each.type.sizes else () for each in operands[:2])
    if flatten is None and len(sizes) > 2 and sizes[-1:] == rows[:1]:
        flatten = False
    return _layer("dense", *operands, flatten=flatten)


def conv2d(
    x: ArrayLike,
    w: ArrayLike,
    stride: Any = 1,
    padding: Any = 0,
    *,
    dilation: Any = 1,
    groups: int = 1,
    bias: ArrayLike = None,
) -> Array:
    """`w` is `[height, width, channels / groups, outputs]`. `padding` is an amount, one for each
    axis, a `(before, after)` for each axis, "same" or "valid", in either case."""
    options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    return _layer("conv2d", *_floats(x, w, optional=bias), **options)


def max_pool2d(x: ArrayLike, size: Any, stride: Any = None, padding: Any = 0) -> Array:
    """`stride` is `size` by default."""
    return _layer("max_pool2d", as_array(x), size=size, stride=stride, padding=padding)


def avg_pool2d(
    x: ArrayLike, size: Any, stride: Any = None, padding: Any = 0, *, count_padding: bool = False
) -> Array:
    options = {"size": size, "stride": stride, "padding": padding, "count_padding": count_padding}
    return _layer("avg_pool2d", *_floats(x), **options)


def layer_norm(
    x: ArrayLike, scale: ArrayLike = None, bias: ArrayLike = None, *, epsilon: float = 1e-5
) -> Array:
    """Normalises the last axis."""
    if scale is None and bias is not None:
        x, bias = _floats(x, bias)
        scale = ones(bias.shape, bias.dtype)
    operands = _floats(x) if scale is None else _floats(x, scale, optional=bias)
    return _layer("layer_norm", *operands, epsilon=epsilon)


def batch_norm(
    x: ArrayLike,
    scale: ArrayLike,
    bias: ArrayLike,
    mean: ArrayLike,
    variance: ArrayLike,
    *,
    training: bool | None = None,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
) -> Array:
    """Normalises each channel of the last axis by the running `mean` and `variance`.

    With `training=True` it uses the batch's statistics, and updates the running ones if they are
    variables. Left at None with variables, it does so in the steps of `irc.train` only.
    """
    running = [each for each in (mean, variance) if isinstance(each, Variable)]
    if training is None and len(running) < 2:
        training = False
    operands = _floats(x, scale, bias, mean, variance)
    options = {"training": training, "momentum": momentum, "epsilon": epsilon}
    result, *updated = _results("batch_norm", *operands, **options)
    for statistic, value in zip((mean, variance), updated, strict=False):
        if isinstance(statistic, Variable):
            statistic.assign(value)
    return result


with within(IDLE):
    _dropout_key = Variable(key_from_seed(0), name=KEY_VARIABLE, trainable=False)
_NEXT_KEY = Array.of_data(np.array([0, 1], np.uint32))


def seed_dropout(seed: int) -> None:
    """Restarts the masks that `dropout` draws when it has no key."""
    # The second word counts the masks, so the seed goes in the first.
    _dropout_key.assign(key_from_seed(seed)[::-1])


def dropout(
    x: ArrayLike, rate: float = 0.5, *, training: bool | None = None, key: ArrayLike = None
) -> Array:
    """With `training=True`, zeroes elements with the probability `rate` and scales the rest. Each
    call draws a new mask, unless it has a `key`. Left at None, it does so with a key, and in the
    steps of `irc.train`."""
    if training is False:
        return as_array(x)
    if training and key is None:
        with Variable.lock:
            key = _dropout_key.read()
            _dropout_key.assign(key + _NEXT_KEY)
    return _layer("dropout", *_floats(x), *([] if key is None else [as_array(key)]), rate=rate)


def attention(
    queries: ArrayLike,
    keys: ArrayLike,
    values: ArrayLike,
    mask: ArrayLike = None,
    *,
    causal: bool = False,
    scale: float | None = None,
) -> Array:
    """For `[..., L, D]`, `[..., S, D]` and `[..., S, E]`. A mask of booleans says which keys a
    query sees; one of floats is added to the scores."""
    operands = _floats(queries, keys, values)
    if mask is not None:
        mask = as_array(mask)
        operands.append(
            as_array(mask, operands[0].type.element if mask.type.element.is_float else i1)
        )
    return _layer("attention", *operands, causal=causal, scale=scale)


def embedding(table: ArrayLike, ids: ArrayLike) -> Array:
    return _layer("embedding", as_array(table), as_array(ids))


def bag_sum(
    table: ArrayLike, ids: ArrayLike, lengths: ArrayLike, weights: ArrayLike = None
) -> Array:
    """The sum of the table's rows at `ids`, for each of the consecutive bags of `lengths`."""
    rows, *factors = _floats(table, optional=weights)
    return _layer("bag_sum", rows, as_array(ids), as_array(lengths), *factors)


def one_hot(indices: ArrayLike, depth: int, dtype: DTypeLike = f32) -> Array:
    return apply(OneHot, as_array(indices), depth=plain(depth), dtype=element_type(dtype))


def rnn_cell(
    x: ArrayLike,
    hidden: ArrayLike,
    input_weights: ArrayLike,
    hidden_weights: ArrayLike,
    bias: ArrayLike = None,
) -> Array:
    """The new hidden state."""
    return _layer("rnn_cell", *_floats(x, hidden, input_weights, hidden_weights, optional=bias))


def gru_cell(
    x: ArrayLike,
    hidden: ArrayLike,
    input_weights: ArrayLike,
    hidden_weights: ArrayLike,
    *biases: ArrayLike,
) -> Array:
    """The new hidden state. The gates are reset, update and candidate. A first bias is added to the
    input's product, and a second to the state's."""
    return _layer("gru_cell", *_floats(x, hidden, input_weights, hidden_weights, *biases))


def lstm_cell(
    x: ArrayLike,
    hidden: ArrayLike,
    cell: ArrayLike,
    input_weights: ArrayLike,
    hidden_weights: ArrayLike,
    bias: ArrayLike = None,
) -> tuple[Array, Array]:
    """The new hidden state and cell. The gates are input, forget, candidate and output."""
    operands = _floats(x, hidden, cell, input_weights, hidden_weights, optional=bias)
    new_hidden, new_cell = _results("lstm_cell", *operands)
    return new_hidden, new_cell


def squared_error(output: ArrayLike, target: ArrayLike) -> Array:
    """`½ Σ (output - target)²` over each row."""
    return _layer("squared_error", *_floats(output, target))


def softmax_cross_entropy(logits: ArrayLike, labels: ArrayLike) -> Array:
    """Labels are integers of `[N]` or `[N, 1]`, and one out of range raises."""
    return _layer("softmax_cross_entropy", *_floats(logits), as_array(labels))


def mean(x: ArrayLike, axis: Any = None, *, keepdims: bool = False) -> Array:
    axes = None if axis is None else as_tuple(axis)
    return _layer("mean", as_array(x), axes=axes, keepdims=keepdims)


if not TYPE_CHECKING:

    def __getattr__(name):
        """An op that needs no function of its own takes its operands, and then its attributes."""
        if f"nn.{name}" not in OPS:
            raise AttributeError(f"module 'irc.nn' has no attribute '{name}'", name=name)

        def layer(*operands, **attributes):
            first, *others = map(as_array, operands)
            results = _results(name, *_floats(first), *others, **attributes)
            return results[0] if len(results) == 1 else tuple(results)

        layer.__name__, layer.__doc__ = name, OPS[f"nn.{name}"].__doc__
        return layer
