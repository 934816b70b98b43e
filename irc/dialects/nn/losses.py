"""Losses. Each gives one value a row and never broadcasts; `nn.mean` averages over the batch."""

from __future__ import annotations

from irc.dialects import functions
from irc.dialects.elementwise import astype
from irc.dialects.graph import statistics
from irc.dialects.graph.reduction import reduce
from irc.dialects.graph.selection import check_range, is_at
from irc.dialects.graph.shape import reshape
from irc.dialects.nn.activations import shifted_exponentials
from irc.dialects.nn.layer import Layer
from irc.ir import Effect, Value
from irc.ir.declaration import Operand
from irc.ir.types import Shape, format_shape, shapes_may_agree


class Mean(statistics.Mean, name="nn.mean"):
    """The mean of all elements, or along `axes`: the same as `graph.mean`."""


def _fitted(x: Value, shape: Shape) -> Value | None:
    """`x` with `shape`, if the two differ by a trailing 1 at most."""
    if shapes_may_agree(x.shape, shape):
        return x
    if shapes_may_agree(x.shape, (*shape, 1)):
        return reshape(x, x.shape[:-1])
    return reshape(x, (*x.shape, 1)) if shapes_may_agree((*x.shape, 1), shape) else None


class SquaredError(Layer, name="nn.squared_error"):
    """`½ Σ (output - target)²` over all axes but the first: one loss a row. The target has the
    output's shape, a trailing 1 aside."""

    output = Operand()
    target = Operand()

    def compute(self, output: Value, target: Value) -> Value:
        fitted = _fitted(target, output.shape)
        if fitted is None:
            self.fail(f"needs a target shaped like {self.output.type}, not {self.target.type}")
        difference = output - astype(fitted, output.element)
        return reduce(difference * difference, "add", range(1, output.rank)) * 0.5


class SoftmaxCrossEntropy(Layer, name="nn.softmax_cross_entropy"):
    """`-log(softmax(logits)[label])`: one loss for each row of `[..., classes]`. Labels are
    integers of `[...]` or `[..., 1]`, and one out of range is an error."""

    logits = Operand()
    labels = Operand()
    effect = Effect.FAIL

    def is_label(self) -> Value:
        """Checks the labels, and marks the class of each among the logits."""
        if self.logits.rank == 0:
            self.fail(f"needs logits with an axis of classes, not {self.logits.type}")
        rows, classes = self.logits.shape[:-1], self.logits.shape[-1]
        labels = self.labels
        if not any(shapes_may_agree(labels.shape, shape) for shape in (rows, (*rows, 1))):
            self.fail(
                f"needs labels of shape {format_shape(rows)} or {format_shape((*rows, 1))} "
                f"for {self.logits.type}, not {labels.type}"
            )
        check_range(self, labels, 0, classes, "label")
        return is_at(reshape(labels, labels.shape[: len(rows)]), classes)

    def compute(self, logits: Value, labels: Value) -> Value:
        is_label, axis = self.is_label(), logits.rank - 1
        shifted, _, total = shifted_exponentials(logits, axis)
        # Selecting, unlike multiplying by 0, keeps another class's -inf out of the sum.
        own = reduce(functions.where(is_label, shifted, 0), "add", [axis], keepdims=True)
        return reshape(functions.log(total) - own, own.shape[:-1])
