"""Layer and batch normalisation."""

from __future__ import annotations

from collections.abc import Sequence

from irc.dialects import functions
from irc.dialects.graph.control import StopGradient
from irc.dialects.graph.shape import reshape, size_value
from irc.dialects.graph.statistics import count_along, mean
from irc.dialects.nn.layer import FRACTION, Layer
from irc.ir import Value
from irc.ir.declaration import BOOL, NUMBER, Attribute, Kind, Operand, Operands, optional
from irc.ir.types import ScalarType

_EPSILON: Kind[float] = Kind(
    "a number that is not negative", lambda v: NUMBER.accepts(v) and v >= 0
)


def _moments(x: Value, axes: Sequence[int]) -> tuple[Value, Value, Value]:
    """The mean, `x` less it, and the variance. Two passes, since a large mean swamps one."""
    centre = mean(x, axes, keepdims=True)
    centred = x - centre
    return centre, centred, mean(centred * centred, axes, keepdims=True)


class _Normalization(Layer):
    x = Operand()
    epsilon = Attribute(_EPSILON, 1e-5)

    def check_one_per_feature(self, names: Sequence[str]) -> None:
        if self.x.rank == 0:
            self.fail(f"needs an axis of features, which {self.x.type} lacks")
        for name, operand in zip(names, self.operands[1:], strict=False):
            self.check_shape(f"a {name}", operand, self.x.shape[-1:], self.x)


class LayerNorm(_Normalization, name="nn.layer_norm"):
    """Gives the last axis mean 0 and variance 1, then multiplies by a scale and adds a bias, if
    they are given."""

    scale_and_bias = Operands()

    def compute(self, x: Value, *affine: Value) -> Value:
        if len(affine) > 2:
            self.fail(f"takes 1 to 3 operands (x, scale, bias), not {len(self.operands)}")
        self.check_one_per_feature(("scale", "bias"))
        result, _ = self.standardized(x)
        for function, operand in zip((functions.multiply, functions.add), affine, strict=False):
            result = function(result, operand)
        return result

    def standardized(self, x: Value) -> tuple[Value, Value]:
        """`x` with mean 0 and variance 1, and the factor that gave it that variance."""
        _, centred, variance = _moments(x, [x.rank - 1])
        factor = functions.rsqrt(variance + self.epsilon)
        return centred * factor, factor


class BatchNorm(_Normalization, name="nn.batch_norm"):
    """`(x - mean) / sqrt(variance + epsilon) * scale + bias`, for each channel of the last axis.

    With `training = true` it uses the batch's own statistics, and has two more results: the
    running mean and (unbiased) variance, which keep `momentum` of their old values. A training
    step sets that attribute where it is left out.
    """

    scale = Operand()
    bias = Operand()
    mean = Operand()
    variance = Operand()
    momentum = Attribute(FRACTION, 0.9)
    training = optional(BOOL)

    def result_elements(self) -> list[ScalarType]:
        sources = (self.x, self.mean, self.variance) if self.training else (self.x,)
        return [source.element for source in sources]

    def compute(self, x: Value, scale: Value, bias: Value, *running: Value) -> list[Value]:
        self.check_one_per_feature(("scale", "bias", "mean", "variance"))

        def normalized(centred: Value, variance: Value) -> Value:
            return centred * (functions.rsqrt(variance + self.epsilon) * scale) + bias

        if not self.training:
            return [normalized(x - running[0], running[1])]
        axes = range(x.rank - 1)
        centre, centred, variance = _moments(x, axes)
        count = size_value(count_along(x, axes), x.element)
        unbiased = variance * (count / functions.maximum(count - 1, 1))
        updated = (
            old * self.momentum + reshape(new, x.shape[-1:]) * (1 - self.momentum)
            for old, new in zip(running, (centre, unbiased), strict=True)
        )
        return [normalized(centred, variance), *map(StopGradient.emit, updated)]
