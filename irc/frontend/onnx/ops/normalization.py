"""Normalisations."""

from __future__ import annotations

from irc.dialects import functions
from irc.dialects.elementwise import astype
from irc.dialects.graph.precision import widened
from irc.dialects.graph.shape import reshape
from irc.frontend.onnx.ops.building import along, axis_in, channels_first, channels_last, emit
from irc.frontend.onnx.ops.elementwise import power
from irc.frontend.onnx.ops.reductions import norm
from irc.frontend.onnx.table import Node, converts
from irc.ir import Value
from irc.ir.expr import product


@converts("BatchNormalization")
def _batch_normalization(
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> list[Value]:
    """The statistics stay as the model has them, even in a training step. Whether they are
    `spatial` shows in their shape."""
    last = channels_last(x) if x.rank > 1 else reshape(x, (*x.shape, 1))
    statistics, running = [mean, variance], []
    if training_mode:
        axes = tuple(range(last.rank - 1))
        statistics = [emit(name, widened(last), axes=axes) for name in ("graph.mean", "graph.var")]
        for old, new in zip((mean, variance), statistics, strict=True):
            running.append(old * momentum + astype(new, old.element) * (1 - momentum))
    wide = widened(last).element
    operands = [astype(each, wide) for each in (scale, bias, *statistics)]
    y = emit("nn.batch_norm", last, *operands, epsilon=epsilon, training=False)
    return [channels_first(y) if x.rank > 1 else reshape(y, x.shape), *running]


def _standardized(x: Value, axis: int, epsilon: float, *affine: Value) -> Value:
    """Over all axes from `axis` on."""
    count = product(x.shape[axis:])
    rows, vectors = reshape(x, (*x.shape[:axis], count)), (reshape(v, [count]) for v in affine)
    return reshape(emit("nn.layer_norm", rows, *vectors, epsilon=epsilon), x.shape)


@converts("LayerNormalization")
def _layer_normalization(
    x: Value,
    scale: Value,
    bias: Value | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
    node: Node,
) -> Value | None:
    axis, affine = axis_in(x.rank, axis), [each for each in (scale, bias) if each is not None]
    is_plain = node.output_count == 1 and all(each.shape == x.shape[axis:] for each in affine)
    return _standardized(x, axis, epsilon, *affine) if is_plain else None


@converts("InstanceNormalization")
def _instance_normalization(x: Value, scale: Value, bias: Value, *, epsilon: float = 1e-5) -> Value:
    scale, bias = (along(widened(each), 1, x.rank) for each in (scale, bias))
    return astype(_standardized(widened(x), 2, epsilon) * scale + bias, x.element)


@converts("LpNormalization")
def _lp_normalization(x: Value, *, axis: int = -1, p: int = 2) -> Value:
    length = norm(p, wide := widened(x), [axis], True)
    return astype(wide / functions.where(functions.equal(length, 0), 1, length), x.element)


@converts("LRN")
def _lrn(
    x: Value, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Value:
    wide, padding = widened(x), (((size - 1) // 2, size // 2),)
    sums = emit(
        "graph.reduce_window", wide * wide, combine="add", size=size, axes=(1,), padding=padding
    )
    return astype(wide / power(sums * (alpha / size) + bias, beta), x.element)
