"""Gradients of the nn ops for which that of the expansion would be dearer, or would differ.

They are built from ops that can be differentiated again. Where one repeats part of the forward
expansion, it builds the same ops, so that CSE computes them once.
"""

from irc.dialects.elementwise import astype
from irc.dialects.functions import equal, isnan, where
from irc.dialects.graph.precision import index_type, widened
from irc.dialects.graph.reduction import reduce
from irc.dialects.graph.shape import Iota, reshape
from irc.dialects.graph.statistics import mean
from irc.dialects.nn.activations import LogSoftmax, Relu, Softmax, shifted_exponentials
from irc.dialects.nn.losses import SoftmaxCrossEntropy
from irc.dialects.nn.normalization import LayerNorm
from irc.dialects.nn.pooling import MaxPool2d
from irc.ir import Value
from irc.passes.graph.autodiff.rules import Gradients, gradient_rule, unbroadcast


@gradient_rule(Relu)
def _relu(op: Relu, g: Value) -> Gradients:
    """From the result, which the next layer keeps anyway, so that the operand need not be."""
    return [where(op.result <= 0, 0, g)]


@gradient_rule(Softmax)
def _softmax(op: Softmax, g: Value) -> Gradients:
    g, y = widened(g), widened(op.result)
    return [astype(y * (g - reduce(g * y, "add", [op.along], keepdims=True)), op.x.element)]


def _softmax_times(x: Value, axis: int, per_row: Value) -> Value:
    _, exponentials, total = shifted_exponentials(widened(x), axis)
    return exponentials * (per_row / total)


@gradient_rule(LogSoftmax)
def _log_softmax(op: LogSoftmax, g: Value) -> Gradients:
    g = widened(g)
    total = reduce(g, "add", [op.along], keepdims=True)
    return [astype(g - _softmax_times(op.x, op.along, total), op.x.element)]


@gradient_rule(SoftmaxCrossEntropy)
def _softmax_cross_entropy(op: SoftmaxCrossEntropy, g: Value) -> Gradients:
    g = reshape(widened(g), (*g.shape, 1))
    gradient = _softmax_times(op.logits, op.logits.rank - 1, g) - where(op.is_label(), g, 0)
    return [astype(gradient, op.logits.element), None]


@gradient_rule(LayerNorm)
def _layer_norm(op: LayerNorm, g: Value) -> Gradients:
    """Two means that one pass over the row finds, where the expansion's wait for each other."""
    g, last = widened(g), [op.x.rank - 1]
    standard, inverse_deviation = op.standardized(widened(op.x))
    scaled = g * widened(op.scale_and_bias[0]) if op.scale_and_bias else g
    drift, stretch = (mean(each, last, keepdims=True) for each in (scaled, scaled * standard))
    gradients = [(scaled - drift - standard * stretch) * inverse_deviation]
    gradients += [unbroadcast(each, op.x.shape[-1:]) for each in (g * standard, g)]
    return [astype(each, x.element) for each, x in zip(gradients, op.operands, strict=False)]


SHORTCUTS = (_relu, _softmax, _log_softmax, _softmax_cross_entropy, _layer_norm)
"""The rules that give the same gradient as their op's expansion."""


@gradient_rule(MaxPool2d)
def _max_pool2d(op: MaxPool2d, g: Value) -> Gradients:
    """The first largest element of a window gets all of its gradient."""
    windowing, (_, height, width, _) = op.windowing, op.x.shape
    element = index_type(height * width)
    nowhere = element.limits[1]
    # Padding is nowhere, so it loses even to an element that is -inf too.
    pixels = reshape(Iota.emit(shape=(height * width,), dtype=element), (1, height, width, 1))
    positions = windowing.windows(pixels, nowhere)
    windows = windowing.windows(op.x, op.x.element.limits[0])
    largest, g = (reshape(each, (*each.shape, 1, 1)) for each in (op.result, g))
    candidates = where(equal(windows, largest) | isnan(windows), positions, nowhere)
    first = reduce(candidates, "minimum", [4, 5], keepdims=True)
    return [windowing.overlap_add(where(equal(positions, first), g, 0), op.x.shape)]
