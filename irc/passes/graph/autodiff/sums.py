"""Adds up the gradients that reach each value."""

from irc.dialects.constant import uniform_value
from irc.dialects.graph.shape import Concat, Pad, cast
from irc.ir import Value
from irc.ir.expr import Size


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
            whole = joined(pads)
            for gradient in [whole] if whole else [pad.result for pad in pads]:
                self._add_now(value, gradient)
        return self._totals.get(value)

    def _add_now(self, value: Value, gradient: Value) -> None:
        total = self._totals[value] + gradient if value in self._totals else gradient
        self._totals[value] = cast(total, value.type)


def joined(pads: list[Pad]) -> Value | None:
    """The sum as a concatenation, if the padded parts lie side by side and fill an axis."""
    shape = pads[0].result.shape
    axes = {axis for pad in pads for axis, size in enumerate(pad.x.shape) if size != shape[axis]}
    if len(axes) != 1 or any(pad.interior for pad in pads):
        return None
    (axis,), parts = axes, []
    starting_at = {pad.low[axis]: pad.x for pad in pads}
    end: Size = 0
    while part := starting_at.pop(end, None):
        parts.append(part)
        end += part.shape[axis]
    is_filled = len(parts) == len(pads) and end == shape[axis]
    return Concat.emit(*parts, axis=axis) if is_filled else None
