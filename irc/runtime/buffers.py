"""Arrays that compiled code can read and write."""

from __future__ import annotations

import math
from collections.abc import Callable
from sys import getrefcount
from typing import Any
from weakref import WeakValueDictionary

import cffi
import numpy as np

from irc.ir.diagnostics import OutOfMemoryError
from irc.ir.types import Array, ShapedType

ALIGNMENT = 128  # Cache lines are fetched in pairs.
_SMALLEST_ALIGNED_BYTES = 4096
_LARGEST_KEPT_BYTES = 8 << 20

ffi: Any = cffi.FFI()


class Buffer:
    """A row-major array in the machine's byte order."""

    __slots__ = ("__weakref__", "array")

    def __init__(self, array: Array) -> None:
        assert isinstance(array, np.ndarray) and array.flags.c_contiguous
        self.array = array

    @property
    def pointer(self) -> Any:
        return ffi.from_buffer(self.array.reshape(-1).view(np.uint8))  # bf16 has no buffer format.

    @staticmethod
    def of(array: Array) -> Buffer:
        """Shares the array's memory if its layout allows."""
        array = np.asarray(array)
        is_ready = (flags := array.flags).c_contiguous and flags.aligned and array.dtype.isnative
        return Buffer(array) if is_ready else Buffer.copy_of(array)

    @staticmethod
    def aligned(array: Array) -> Buffer:
        """Shares the array's memory only if it also starts on a cache line."""
        buffer = Buffer.of(array)
        return Buffer.copy_of(array) if buffer.array.ctypes.data % ALIGNMENT else buffer

    def shared(self) -> Buffer:
        """For a buffer that never changes: one with the same bytes, if there is one already."""
        content = self.array.reshape(-1).view(np.uint8)
        key = (content.size, content[:: content.size // 1024 | 1].tobytes())
        other = _SHARED.setdefault(key, self)
        is_same = other is self or np.array_equal(other.array.reshape(-1).view(np.uint8), content)
        return other if is_same else self

    @staticmethod
    def copy_of(array: Array) -> Buffer:
        buffer = Buffer.empty(array.shape, array.dtype.newbyteorder("="))
        buffer.array[...] = array
        return buffer

    @staticmethod
    def empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Buffer:
        """A large buffer starts on a cache line, so that no vector straddles two."""
        size = math.prod(shape) * dtype.itemsize
        try:
            if size < _SMALLEST_ALIGNED_BYTES:
                return Buffer(np.empty(shape, dtype))
            memory = np.empty(size + ALIGNMENT, np.uint8)
        except (MemoryError, ValueError):
            raise OutOfMemoryError(f"out of memory: cannot get {size:,} bytes") from None
        return Buffer(np.ndarray(shape, dtype, memory, -memory.ctypes.data % ALIGNMENT))

    @staticmethod
    def for_type(type_: ShapedType) -> Buffer:
        return Buffer.empty(type_.static_shape, type_.element.dtype)


_SHARED: WeakValueDictionary[tuple[int, bytes], Buffer] = WeakValueDictionary()


def result_buffers(type_: ShapedType) -> Callable[[], Buffer]:
    """A source of buffers for one result of a function.

    A new buffer takes longer than a small function does, so it hands out one of the last two again
    once nothing else refers to that. A view refers to the array or to the array's base.
    """
    shape, dtype = type_.static_shape, type_.element.dtype
    if math.prod(shape) * dtype.itemsize > _LARGEST_KEPT_BYTES:
        return lambda: Buffer.empty(shape, dtype)
    kept: list[tuple[Buffer, Any, int]] = []

    def take() -> Buffer:
        for entry in kept:  # Held, since another thread may drop it from the list.
            buffer, base, when_unused = entry
            if getrefcount(buffer) + getrefcount(buffer.array) + getrefcount(base) == when_unused:
                return buffer
        buffer = Buffer.empty(shape, dtype)
        base = object() if buffer.array.base is None else buffer.array.base
        now = getrefcount(buffer) + getrefcount(buffer.array) + getrefcount(base)
        kept[:] = [(buffer, base, now + 2), *kept[:1]]  # The tuple adds two references.
        return buffer

    return take
