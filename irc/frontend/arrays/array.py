"""The array, and who may see or reuse its memory."""

from __future__ import annotations

import weakref
from functools import lru_cache
from typing import Any

import numpy as np

from irc.frontend.arrays.locations import fail, located
from irc.frontend.arrays.operators import Tensor
from irc.ir import Error
from irc.ir.types import Array as NumpyArray
from irc.ir.types import ScalarType, Shape, TensorType, scalar_type
from irc.runtime import Buffer
from irc.system.locks import Locking

_TYPES: weakref.WeakValueDictionary[tuple[Shape, ScalarType], TensorType]
_TYPES = weakref.WeakValueDictionary()
_NEW_TYPES = Locking()


@lru_cache(maxsize=1024)
def array_type(shape: Shape, dtype: np.dtype[Any]) -> TensorType:
    """The one object for this type that arrays with contents share, and nothing else has, so
    that a call checks an argument with a single `is`."""
    try:
        element = scalar_type(dtype)
    except Error as error:
        raise located(error) from None
    with _NEW_TYPES.lock:
        return _TYPES.setdefault((shape, element), TensorType(shape, element))


class Array(Tensor):
    """An immutable array. Make one with `irc.asarray`.

    Compiled code sees `_buffer` and NumPy sees `_data`; each is made from the other when first
    needed. An array with a buffer alone has never been looked at, so donation may overwrite it.
    One with neither has been donated.
    """

    __slots__ = ("__weakref__", "_buffer", "_data")

    def __init__(
        self, type_: TensorType, buffer: Buffer | None = None, data: NumpyArray | None = None
    ) -> None:
        self.type = type_
        self._buffer = buffer
        self._data = data

    @staticmethod
    def of_buffer(buffer: Buffer) -> Array:
        """Takes over a buffer that nothing else refers to."""
        return Array(array_type(buffer.array.shape, buffer.array.dtype), buffer)

    @staticmethod
    def of_data(data: NumpyArray) -> Array:
        """Shares memory that nobody will write to."""
        return Array(array_type(data.shape, data.dtype), None, data)

    def _as_array(self) -> Array:
        return self

    def _contents(self) -> NumpyArray:
        if self._data is None:
            if self._buffer is None:
                fail(f"this {self.type} was donated to a jitted call; use that call's result")
            self._data = _traceable_view(self._buffer.array)
        return self._data

    def _row_major(self) -> NumpyArray:
        """The contents, in the layout that compiled code and every other library take."""
        if not self._contents().flags.carray:
            self._buffer, self._data = Buffer.copy_of(self._contents()), None
        return self._contents()

    def _readable_buffer(self) -> Buffer:
        data = self._row_major()
        self._buffer = self._buffer or Buffer(data)
        return self._buffer

    def _writable_buffer(self) -> Buffer:
        """Its own buffer if no view of that is left anywhere, and otherwise a copy."""
        buffer = self._buffer
        if buffer and self._data is not None and self._data is not buffer.array:
            views: weakref.ref[Any] = weakref.ref(self._data.base)
            self._data = None
            if (base := views()) is not None:
                self._data = base.reshape(buffer.array.shape)
        return buffer if buffer and self._data is None else Buffer.copy_of(self._contents())

    def numpy(self) -> NumpyArray:
        view = self._row_major().view()
        view.flags.writeable = False
        return view

    def __dlpack__(self, **options: Any) -> Any:
        # DLPack could not say "read-only" before version 1.
        is_versioned = (options.get("max_version") or (0, 0)) >= (1, 0)
        return (self.numpy() if is_versioned else self._row_major()).__dlpack__(**options)

    def __copy__(self, memo: object = None) -> Array:
        """An op, so that gradients pass through it, and the copy outlives a donation."""
        copy: Array = self.__array_namespace__().asarray(self, copy=True)
        return copy

    __deepcopy__ = __copy__

    def __reduce__(self) -> tuple[Any, ...]:
        return Array.of_data, (self.numpy(),)

    def __repr__(self) -> str:
        if self._buffer is None and self._data is None:
            return f"Array(donated, {self.type})"
        numbers = np.array2string(self.numpy(), separator=", ", prefix="Array(")
        return f"Array({numbers}, dtype={self.dtype})"

    def __str__(self) -> str:
        return repr(self) if self._buffer is None and self._data is None else str(self.numpy())


def _traceable_view(array: NumpyArray) -> NumpyArray:
    """A view whose `base` lives exactly as long as it, or any view made from it, does."""
    return np.frombuffer(array.reshape(-1).view(np.uint8).data, array.dtype).reshape(array.shape)
