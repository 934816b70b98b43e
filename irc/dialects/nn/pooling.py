"""Pooling over images of `[batch, height, width, channels]`."""

from __future__ import annotations

import math

from irc.dialects.composite import Composite
from irc.dialects.graph.convolution import reduce_windows
from irc.dialects.graph.shape import full
from irc.dialects.graph.windowing import PADDING, PER_AXIS, Windowing, per_axis
from irc.dialects.nn.layer import Layer
from irc.ir import Value
from irc.ir.conditions import may_be_nonnegative
from irc.ir.declaration import BOOL, Attribute, Operand, optional


class _Pooling(Composite):
    x = Operand()
    size = Attribute(PER_AXIS)
    stride = optional(PER_AXIS)
    padding = Attribute(PADDING, 0)

    @property
    def windowing(self) -> Windowing:
        if self.x.rank != 4:
            self.fail(f"needs images of [batch, height, width, channels], not {self.x.type}")
        sizes = per_axis(self, "size", self.size, 2)
        stride = sizes if self.stride is None else self.stride
        windowing = Windowing.over(self, self.x, (1, 2), sizes, stride, self.padding)
        for size, amounts in zip(sizes, windowing.padding, strict=True):
            if not may_be_nonnegative(*(size - 1 - amount for amount in amounts)):
                self.fail(f"needs padding smaller than its windows of {list(sizes)}")
        return windowing


class MaxPool2d(_Pooling, name="nn.max_pool2d"):
    """The largest element of each window of `size`. `stride` is `size` by default. Among equal
    elements, the first gets the gradient."""

    def expand(self) -> Value:
        return reduce_windows(self.x, "maximum", self.windowing)


class AvgPool2d(Layer, _Pooling, name="nn.avg_pool2d"):
    """The mean of each window of `size`. `stride` is `size` by default. Padding is left out of
    the mean, or taken as zeros with `count_padding`."""

    count_padding = Attribute(BOOL, False)

    def compute(self, x: Value) -> Value:
        windowing = self.windowing
        total = reduce_windows(x, "add", windowing)
        if self.count_padding or set(windowing.padding) == {(0, 0)}:
            return total * (1 / math.prod(per_axis(self, "size", self.size, 2)))
        ones = full(x.shaped.with_shape((1, *x.shape[1:3], 1)), 1)
        return total * (1 / reduce_windows(ones, "add", windowing))
