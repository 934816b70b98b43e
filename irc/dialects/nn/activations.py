"""Activation functions."""

from __future__ import annotations

import math

from irc.dialects import functions
from irc.dialects.composite import Composite
from irc.dialects.functions import where
from irc.dialects.graph.control import StopGradient
from irc.dialects.graph.primitive import normal_axis
from irc.dialects.graph.reduction import reduce
from irc.dialects.nn.layer import Layer
from irc.ir import Value
from irc.ir.declaration import INT, NUMBER, Attribute, Operand


class Relu(Composite, name="nn.relu"):
    """`max(x, 0)`. NaN stays, and the gradient at 0 is 0."""

    x = Operand()

    def expand(self) -> Value:
        return where(self.x <= 0, 0, self.x)


class _Activation(Layer):
    x = Operand()


class LeakyRelu(_Activation, name="nn.leaky_relu"):
    """`x` where it is positive, and `slope * x` elsewhere."""

    slope = Attribute(NUMBER, 0.01)

    def compute(self, x: Value) -> Value:
        return where(x > 0, x, x * self.slope)


class Elu(_Activation, name="nn.elu"):
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""

    alpha = Attribute(NUMBER, 1)

    def compute(self, x: Value) -> Value:
        is_positive = x > 0
        # An overflow in the unused branch would turn the gradient into NaN.
        return where(is_positive, x, functions.expm1(where(is_positive, 0, x)) * self.alpha)


class Sigmoid(_Activation, name="nn.sigmoid"):
    """`1 / (1 + exp(-x))`."""

    def compute(self, x: Value) -> Value:
        return functions.sigmoid(x)


class Tanh(_Activation, name="nn.tanh"):
    """The hyperbolic tangent."""

    def compute(self, x: Value) -> Value:
        return functions.tanh(x)


class Gelu(_Activation, name="nn.gelu"):
    """`x` times the standard normal distribution function at `x`, with no approximation."""

    def compute(self, x: Value) -> Value:
        return x * (functions.erf(x * math.sqrt(0.5)) * 0.5 + 0.5)


class Silu(_Activation, name="nn.silu"):
    """`x * sigmoid(x)`."""

    def compute(self, x: Value) -> Value:
        return x * functions.sigmoid(x)


class Softplus(_Activation, name="nn.softplus"):
    """`log(1 + exp(x))`."""

    def compute(self, x: Value) -> Value:
        return functions.logaddexp(x, 0)


def shifted_exponentials(x: Value, axis: int) -> tuple[Value, Value, Value]:
    """`x` less its maximum along `axis`, the exponentials of that, and their sum. Every user
    builds the very same ops, so that CSE computes them once."""
    # The shift cancels out of every result, so no gradient needs to go through it.
    shifted = x - reduce(StopGradient.emit(x), "maximum", [axis], keepdims=True)
    exponentials = functions.exp(shifted)
    return shifted, exponentials, reduce(exponentials, "add", [axis], keepdims=True)


class _AlongAxis(_Activation):
    axis = Attribute(INT, -1)

    @property
    def along(self) -> int:
        return normal_axis(self, self.axis, self.x.rank)


class Softmax(_AlongAxis, name="nn.softmax"):
    """`exp(x)`, scaled to sum to 1 along `axis`."""

    def compute(self, x: Value) -> Value:
        _, exponentials, total = shifted_exponentials(x, self.along)
        return exponentials * (1 / total)


class LogSoftmax(_AlongAxis, name="nn.log_softmax"):
    """The logarithm of `nn.softmax`, which stays finite where that rounds to 0."""

    def compute(self, x: Value) -> Value:
        shifted, _, total = shifted_exponentials(x, self.along)
        return shifted - functions.log(total)
