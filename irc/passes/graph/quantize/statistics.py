"""What is known of the numbers that one value takes, and the range to give its integers."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from irc.ir.types import Array

_MOST_BINS = 1024
_LEAST_EXPONENT = -120
_SHRINKAGES = np.linspace(1, 1 / 16, 61)


@dataclass
class Statistics:
    """Bins are aligned to a power of two, so that two merge exactly when the range grows."""

    low: float = math.inf
    high: float = -math.inf
    exponent: int = _LEAST_EXPONENT
    first: int = 0
    counts: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    """Of the numbers other than 0, which is always exact. They start at `first * 2**exponent`."""

    @property
    def is_usable(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    def _bins(self) -> Array:
        return self.first + np.arange(len(self.counts))

    def add(self, array: Array) -> None:
        if not array.size or math.isnan(self.low):
            return
        low, high = float(array.min()), float(array.max())
        if not max(abs(low), abs(high)) <= np.finfo(np.float32).max:
            self.low, self.high, self.counts = math.nan, math.nan, self.counts[:0]
            return
        old = self._bins()
        self.low, self.high = min(self.low, low), max(self.high, high)
        span = max(self.high, 0) - min(self.low, 0)
        exponent = max(self.exponent, math.frexp(span / _MOST_BINS)[1] if span else self.exponent)
        first, last = (math.floor(math.ldexp(x, -exponent)) for x in (self.low, self.high))
        # Multiplying in f64 is exact, even for the smallest f32.
        bins = np.floor(np.multiply(array[array != 0], 2.0**-exponent, dtype=np.float64))
        counts = np.bincount(bins.astype(np.int64) - first, minlength=last - first + 1)
        np.add.at(counts, (old >> min(exponent - self.exponent, 63)) - first, self.counts)
        self.exponent, self.first, self.counts = exponent, first, counts

    def whole_range(self) -> tuple[float, float]:
        return min(self.low, 0), max(self.high, 0)

    def best_range(self, is_symmetric: bool) -> tuple[float, float]:
        """The one whose rounding and clipping together have the least squared error."""
        low, high = self.whole_range()
        if not self.counts.any():
            return low, high
        centres = np.clip((self._bins() + 0.5) * 2.0**self.exponent, self.low, self.high)
        lows, highs = np.unique(low * _SHRINKAGES)[:, None], np.unique(high * _SHRINKAGES)[None, :]
        spans = 2 * np.maximum(-lows, highs) if is_symmetric and low else highs - lows
        below = np.maximum(lows - centres, 0) ** 2 @ self.counts
        above = np.maximum(centres - highs.T, 0) ** 2 @ self.counts
        errors = below[:, None] + above + self.counts.sum() * (spans / 255) ** 2 / 12
        row, column = np.unravel_index(errors.argmin(), errors.shape)
        return float(lows[row, 0]), float(highs[0, column])
