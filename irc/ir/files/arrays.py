"""Reads arrays from NumPy's `.npy` and `.npz`, safetensors, and the IDX format of MNIST.

A header is only a claim, so memory is taken as the data arrives. Nothing is ever unpickled.
"""

from __future__ import annotations

import gzip
import io
import lzma
import math
import struct
import zipfile
import zlib
from collections.abc import Collection, Container, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from irc.ir.diagnostics import Error, Location, memory_errors
from irc.ir.files import file_error, read_tensors
from irc.ir.types import Array, TensorType, scalar_type, type_of

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_LONGEST_HEADER = 1 << 14
_CHUNK = 1 << 20
_DAMAGE = (
    *(ValueError, TypeError, SyntaxError, TokenError, struct.error, EOFError),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile, gzip.BadGzipFile, RuntimeError),
)
"""What NumPy's header parser and the decompressors raise."""


def read_arrays(path: Path, wanted: Container[str | None] = ()) -> dict[str, Array]:
    """The arrays in a file by name. The name is empty in formats that hold just one. If an archive
    has any that are `wanted`, the rest are passed over, whatever they hold."""
    suffix = path.suffix.lower()
    try:
        with memory_errors():
            arrays = _read(path, suffix, wanted)
        for array in arrays.values():
            type_of(array)
        if not arrays:
            raise Error("the file holds no arrays")
    except _DAMAGE as error:
        raise Error(f"cannot read it as {suffix or 'IDX'}: {error}", Location(str(path))) from None
    except OSError as error:
        raise file_error(error, path) from None
    except Error as error:
        error.location = Location(str(path))
        raise
    return arrays


def _read(path: Path, suffix: str, wanted: Container[str | None]) -> dict[str, Array]:
    def chosen(names: Collection[str]) -> Collection[str]:
        return [name for name in names if name in wanted] or names

    if suffix == ".safetensors":
        return read_tensors(path, chosen)
    if suffix == ".npz":
        with zipfile.ZipFile(path) as archive:
            members = {name.removesuffix(".npy"): name for name in archive.namelist()}
            return {name: _npy(archive.open(members[name])) for name in chosen(members)}
    opener: Any = gzip.open if suffix == ".gz" else open
    with opener(path, "rb") as file:
        return {"": _npy(file) if suffix == ".npy" else _idx(file)}


def _npy(file: IO[bytes]) -> Array:
    start, npy = io.BytesIO(file.read(_LONGEST_HEADER)), np.lib.format
    is_first = npy.read_magic(start) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(start)
    if dtype.hasobject:
        raise ValueError("it holds pickled Python objects, which could run code")
    array = _elements(file, shape[::-1] if is_fortran else shape, dtype, start.read())
    return array.T if is_fortran else array


def _idx(file: IO[bytes]) -> Array:
    magic = file.read(4)
    if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _IDX_TYPES:
        raise Error("this is no IDX file, nor does its name end in .npy, .npz or .safetensors")
    if len(sizes := file.read(4 * magic[3])) < 4 * magic[3]:
        raise ValueError("its header is cut short")
    return _elements(file, struct.unpack(f">{magic[3]}I", sizes), np.dtype(_IDX_TYPES[magic[2]]))


def _elements(file: IO[bytes], shape: Sequence[int], dtype: Any, first: bytes = b"") -> Array:
    """All that is left of the file, after the `first` bytes that have been read from it."""
    type_, data = TensorType(shape, scalar_type(dtype)), bytearray(first)
    size = math.prod(shape) * dtype.itemsize
    while len(data) <= size and (chunk := file.read(_CHUNK)):
        data += chunk
    if len(data) != size or min(shape, default=0) < 0:
        found = f"only {len(data):,}" if len(data) < size else "more"
        raise ValueError(f"its header promises {size:,} bytes for {type_}, but there are {found}")
    return np.frombuffer(data, dtype).reshape(shape)
