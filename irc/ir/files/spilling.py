"""Large weights in a mapped temporary file, so that their pages can go back to the system."""

from __future__ import annotations

import mmap
import tempfile
from collections.abc import Iterable

import numpy as np

from irc.ir.files.plain import file_error
from irc.ir.types import Array

_ALIGNMENT = 128


class _Spilled(mmap.mmap):
    """A mapping whose pages can be dropped, since its file keeps what they hold."""


def spill(arrays: Iterable[Array]) -> list[Array]:
    """Read-only, aligned copies in one unlinked temporary file, which take memory only while they
    are in use. The arrays are taken one at a time, so a generator need never hold them all."""
    places = []
    try:
        with tempfile.TemporaryFile(prefix="irc-weights-") as file:
            for array in arrays:
                places.append((array.shape, array.dtype, file.tell()))
                file.write(np.ravel(array).view(np.uint8).data)
                file.write(bytes(-array.nbytes % _ALIGNMENT))
            file.write(bytes(_ALIGNMENT))  # An empty file cannot be mapped.
            file.flush()
            mapping = _Spilled(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise file_error(error, tempfile.gettempdir()) from None
    return [np.ndarray(shape, dtype, mapping, offset) for shape, dtype, offset in places]


def _mapping_of(array: Array) -> _Spilled | None:
    owner: object = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return owner if isinstance(owner, _Spilled) else None


def is_spilled(array: Array) -> bool:
    """Whether `array` comes from `spill`, so that nothing can ever change it."""
    return _mapping_of(array) is not None


def release(array: Array) -> None:
    """Gives the pages of a spilled array back to the system. They return when it is next read."""
    if array.size and (mapping := _mapping_of(array)):
        first = np.frombuffer(mapping, np.uint8).ctypes.data
        start, stop = (end - first for end in np.lib.array_utils.byte_bounds(array))
        start -= start % mmap.PAGESIZE
        mapping.madvise(mmap.MADV_DONTNEED, start, stop - start)
