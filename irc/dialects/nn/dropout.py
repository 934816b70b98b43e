"""Dropout."""

from __future__ import annotations

from irc.dialects.functions import where
from irc.dialects.graph.random import RandomBits, check_key
from irc.dialects.graph.shape import zeros_like
from irc.dialects.nn.layer import FRACTION, Layer
from irc.ir import Value
from irc.ir.declaration import Attribute, Operand, OptionalOperand


class Dropout(Layer, name="nn.dropout"):
    """With a random `key`, zeroes each element with the probability `rate`, and scales the others
    to keep the mean. Without one it gives `x`; a training step supplies a new key to each use."""

    x = Operand()
    key = OptionalOperand()
    rate = Attribute(FRACTION, 0.5)

    def compute(self, x: Value, key: Value | None = None) -> Value:
        if key is None:
            return x
        check_key(self, key)
        if self.rate in (0, 1):
            return zeros_like(x) if self.rate else x
        is_kept = RandomBits.emit(key, shape=x.shape) >= int(self.rate * 2**32)
        return where(is_kept, x * (1 / (1 - self.rate)), 0)
