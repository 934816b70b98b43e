"""Adds up the gradients that reach each value."""

from irc.dialects.constant import uniform_value
from irc.dialects.graph.shape import Pad, cast
from irc.ir import Value
from irc.passes.graph.common.axes import sum_as_concat


class GradientSums:
    """The gradient of a slice is padded with zeros. Where slices cut a value into parts, as for
    the gates of a recurrent cell, their gradients are joined instead, and no zeros are built."""

    def __init__(self) -> None:
        self._totals: dict[Value, Value] = {}
        self._padded: dict[Value, list[Pad]] = {}

    def add(self, value: Value, gradient: Value) -> None:
        pad = gradient.op
        if isinstance(pad, Pad) and uniform_value(pad.fill) == 0:
            self._padded.setdefault(value, []).append(pad)
        else:
            self._add_now(value, gradient)

    def total(self, value: Value) -> Value | None:
        if pads := self._padded.pop(value, None):
            whole = sum_as_concat(pads)
            for gradient in [whole] if whole else [pad.result for pad in pads]:
                self._add_now(value, gradient)
        return self._totals.get(value)

    def _add_now(self, value: Value, gradient: Value) -> None:
        total = self._totals[value] + gradient if value in self._totals else gradient
        self._totals[value] = cast(total, value.type)
