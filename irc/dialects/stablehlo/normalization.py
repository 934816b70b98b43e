"""Batch normalisation. The features lie along `feature_index`."""

from __future__ import annotations

from irc.dialects.functions import rsqrt
from irc.dialects.graph.reduction import reduce
from irc.dialects.graph.statistics import mean
from irc.dialects.stablehlo.base import StableHlo, others
from irc.dialects.stablehlo.shapes import aligned
from irc.ir import Value
from irc.ir.declaration import COUNT, NUMBER, Attribute, Operand


class _BatchNorm(StableHlo):
    x = Operand()
    scale = Operand()
    epsilon = Attribute(NUMBER)
    feature_index = Attribute(COUNT)

    @property
    def batch_axes(self) -> list[int]:
        return others(self.x.rank, [self.feature_index])

    def spread(self, features: Value) -> Value:
        return aligned(features, [self.feature_index], self.x.rank)

    def normalized(self, centre: Value, variance: Value, offset: Value) -> Value:
        factor = self.scale * rsqrt(variance + self.epsilon)
        return (self.x - self.spread(centre)) * self.spread(factor) + self.spread(offset)


class BatchNormInference(_BatchNorm, name="stablehlo.batch_norm_inference"):
    offset = Operand()
    centre = Operand()
    variance = Operand()

    def convert(self) -> Value:
        return self.normalized(self.centre, self.variance, self.offset)


class BatchNormTraining(_BatchNorm, name="stablehlo.batch_norm_training"):
    offset = Operand()

    def convert(self) -> list[Value]:
        centre = mean(self.x, self.batch_axes)
        centred = self.x - self.spread(centre)
        variance = mean(centred * centred, self.batch_axes)
        return [self.normalized(centre, variance, self.offset), centre, variance]


class BatchNormGrad(_BatchNorm, name="stablehlo.batch_norm_grad"):
    centre = Operand()
    variance = Operand()
    gradient = Operand()

    def convert(self) -> list[Value]:
        g, axes, factor = self.gradient, self.batch_axes, rsqrt(self.variance + self.epsilon)
        standard = (self.x - self.spread(self.centre)) * self.spread(factor)
        drift, stretch = (self.spread(mean(each, axes)) for each in (g, g * standard))
        of_x = (g - drift - standard * stretch) * self.spread(self.scale * factor)
        return [of_x, reduce(g * standard, "add", axes), reduce(g, "add", axes)]
