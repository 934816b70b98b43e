"""How scales and zero points are chosen."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from irc.ir import OPS, Error
from irc.ir.diagnostics import suggestion
from irc.ir.types import Array
from irc.passes.graph.quantize.statistics import Statistics

Scheme = Literal["asymmetric", "symmetric", "power-of-two"]
Granularity = Literal["per-channel", "per-tensor"]
Calibration = Literal["min-max", "histogram"]

_LEAST_SCALE = 2.0**-60
"""The product of two is still a normal f32."""
_LARGEST_SUM = 1e9
"""Rounding can double a weight, and the sum must still fit i32."""


@dataclass(frozen=True)
class Settings:
    scheme: Scheme = "asymmetric"
    granularity: Granularity = "per-channel"
    calibration: Calibration = "min-max"
    keep_float: tuple[str, ...] = ()
    strict: bool = False

    def check(self) -> None:
        options = {"scheme": Scheme, "granularity": Granularity, "calibration": Calibration}
        for name, choices in options.items():
            if (given := getattr(self, name)) not in get_args(choices):
                raise Error(f"'{given}' is no {name}; there are {', '.join(get_args(choices))}")
        names = [name for name in OPS if not name.startswith(("kernel.", "loop."))]
        names += [name.partition(".")[2] for name in names]
        for kind in self.keep_float:
            if kind not in names:
                raise Error(f"there is no op '{kind}' to keep in float{suggestion(kind, names)}")

    def keeps(self, kind: str) -> bool:
        """`tanh`, `nn.tanh` and `graph.tanh` all mean both."""
        return kind.rpartition(".")[2] in {each.rpartition(".")[2] for each in self.keep_float}

    def _usable(self, scale: Array, default: float) -> Array:
        """Where nothing is asked of a scale, it is `default`."""
        scale = np.maximum(np.where(scale > 0, scale, default), _LEAST_SCALE)
        return np.asarray(2 ** np.ceil(np.log2(scale)) if self.scheme == "power-of-two" else scale)

    def for_activation(self, statistics: Statistics) -> tuple[Array, Array]:
        """The scale and the zero point. What is never negative is unsigned in every scheme."""
        is_symmetric = self.scheme != "asymmetric"
        low, high = statistics.whole_range()
        if self.calibration == "histogram":
            low, high = statistics.best_range(is_symmetric)
        if is_symmetric and low < 0:
            return self._usable(np.array(max(-low, high) / 127), 1), np.array(0, np.int8)
        scale = self._usable(np.array((high - low) / 255), 1 / 255)
        return scale, np.array(np.rint(-low / scale), np.uint8)

    def for_weights(self, weights: Array, axes: tuple[int, ...], bias: Array | float = 0) -> Array:
        """The scales of weights that are summed along `axes`, with a `bias` in steps of the input.
        They are symmetric, so that no sums of the input are needed."""
        sizes = np.abs(weights)
        scale = sizes.max(axes, keepdims=True, initial=0).astype(np.float64) / 127
        reach = 255 * sizes.sum(axes, np.float64, keepdims=True)
        if self.granularity == "per-tensor":
            return self._usable(np.maximum(scale, reach / _LARGEST_SUM).max(initial=0), 1 / 127)
        return self._usable(np.maximum(scale, (reach + np.abs(bias)) / _LARGEST_SUM), 1 / 127)
