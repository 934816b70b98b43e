"""Adds up the gradients that reach each value."""

from irc.dialects.constant import uniform_value
from irc.dialects.graph.shape import Concat, Pad, cast, known
from irc.ir import Value


class GradientSums:
    """The gradient of a slice is padded with zeros. Where slices cut a value into parts, as for
    the gates of a recurrent cell, their gradients are joined instead, and no zeros are built."""

    def __init__(self) -> None:
        self._totals: dict[Value, Value] = {}
        self._padded: dict[Value, list[Pad]] = {}

    def add(self, value: Value, gradient: Value) -> None:
        pad = gradient.op
        if isinstance(pad, Pad) and uniform_value(pad.fill) == 0 and gradient.shaped.is_static:
            self._padded.setdefault(value, []).append(pad)
        else:
            self._add_now(value, gradient)

    def total(self, value: Value) -> Value | None:
        if pads := self._padded.pop(value, None):
            joined = _joined(pads)
            for gradient in [joined] if joined else [pad.result for pad in pads]:
                self._add_now(value, gradient)
        return self._totals.get(value)

    def _add_now(self, value: Value, gradient: Value) -> None:
        total = self._totals[value] + gradient if value in self._totals else gradient
        self._totals[value] = cast(total, value.type)


def _joined(pads: list[Pad]) -> Value | None:
    """The sum as a concatenation, if the padded parts lie side by side and fill an axis."""
    shape = pads[0].result.shape
    axes = {axis for pad in pads for axis, size in enumerate(pad.x.shape) if size != shape[axis]}
    if len(axes) != 1 or any(pad.interior or not pad.x.shaped.is_static for pad in pads):
        return None
    (axis,), end = axes, 0
    ordered = sorted(pads, key=lambda pad: known(pad, pad.low)[axis])
    for pad in ordered:
        if pad.low[axis] != end:
            return None
        end += pad.x.shaped.static_shape[axis]
    return Concat.emit(*(pad.x for pad in ordered), axis=axis) if end == shape[axis] else None
