"""Which rows each step takes: one endless sequence, in which epoch follows epoch."""

from __future__ import annotations

import numpy as np

from irc.ir.types import Array


class RowOrder:
    """The sequence depends only on the number of rows and the seed, so a run can resume anywhere.
    Without a seed, the rows stay in their order."""

    def __init__(self, row_count: int, seed: int | None) -> None:
        self.row_count, self.seed = row_count, seed
        self._epochs, self._rows = range(0), np.empty(0, np.int32)

    def take(self, position: int, count: int) -> Array:
        first, offset = divmod(position, self.row_count)
        epochs = range(first, (position + count - 1) // self.row_count + 1)
        if epochs != self._epochs:
            self._epochs, self._rows = epochs, self._order_of(epochs)
        return self._rows[offset : offset + count]

    def _order_of(self, epochs: range) -> Array:
        if self.seed is None:
            return np.tile(np.arange(self.row_count, dtype=np.int32), len(epochs))
        # NumPy keeps a bit generator's stream the same in every release, but not its shuffles.
        bits = np.random.PCG64(self.seed).advance(epochs.start * self.row_count)
        keys = bits.random_raw((len(epochs), self.row_count))
        # Each key carries its row in its low bits, so one plain sort shuffles many epochs.
        mask = np.uint64((1 << self.row_count.bit_length()) - 1)
        keys = (keys & ~mask) | np.arange(self.row_count, dtype=np.uint64)
        return (np.sort(keys) & mask).astype(np.int32).reshape(-1)
