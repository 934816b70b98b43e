"""Arrays in files: NumPy's `.npy` and `.npz`, safetensors, and the IDX format of MNIST."""

from __future__ import annotations

import gzip
import math
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError

import numpy as np

from irc.ir import Error, Location
from irc.ir.files import file_error, read_tensors, replacing, write_tensors
from irc.ir.types import Array, scalar_type

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_DAMAGE = (ValueError, EOFError, SyntaxError, TokenError, zlib.error, zipfile.BadZipFile)


def read_arrays(path: Path) -> dict[str, Array]:
    """The arrays in a file by name. The name is empty in formats that hold just one."""
    suffix = path.suffix.lower()
    try:
        if suffix == ".safetensors":
            arrays = read_tensors(path)
        elif suffix == ".npy":
            with path.open("rb") as file:
                arrays = {"": np.lib.format.read_array(file, allow_pickle=False)}
        elif suffix == ".npz":
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                arrays = {name: np.asarray(archive[name]) for name in archive.files}
        else:
            contents = path.read_bytes()
            arrays = {"": _from_idx(gzip.decompress(contents) if suffix == ".gz" else contents)}
        for array in arrays.values():
            scalar_type(array.dtype)
    except OSError as error:
        raise file_error(error, path) from None
    except _DAMAGE as error:
        raise Error(f"cannot read it as {suffix}: {error}", Location(str(path))) from None
    except Error as error:
        error.location = Location(str(path))
        raise
    if not arrays:
        raise Error("the file holds no arrays", Location(str(path)))
    return arrays


def _from_idx(contents: bytes) -> Array:
    if len(contents) < 4 or contents[:2] != b"\0\0" or contents[2] not in _IDX_TYPES:
        raise Error("this is no IDX file, nor does its name end in .npy, .npz, .safetensors or .gz")
    dtype, start = np.dtype(_IDX_TYPES[contents[2]]), 4 + 4 * contents[3]
    shape = [int.from_bytes(contents[at : at + 4], "big") for at in range(4, start, 4)]
    size = start + math.prod(shape) * dtype.itemsize
    if len(contents) != size:
        raise Error(f"the IDX header promises {size} bytes, but there are {len(contents)}")
    return np.frombuffer(contents, dtype, offset=start).reshape(shape)


def check_format(path: Path, count: int) -> None:
    """Fails unless `write_arrays` can put `count` arrays there."""
    if path.suffix not in (".npy", ".npz", ".safetensors"):
        raise Error("the name must end in .npy, .npz or .safetensors", Location(str(path)))
    if path.suffix == ".npy" and count != 1:
        message = f"a .npy file holds one array, not {count}; use .npz or .safetensors"
        raise Error(message, Location(str(path)))


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    check_format(path, len(arrays))
    if path.suffix == ".safetensors":
        return write_tensors(path, arrays)
    # NumPy's formats have no bf16, and f32 holds each of its values.
    plain = {
        name: array.astype(np.float32) if array.dtype.name == "bfloat16" else array
        for name, array in arrays.items()
    }
    with replacing(path) as draft, draft.open("wb") as file:
        if path.suffix == ".npy":
            return np.save(file, next(iter(plain.values())))
        # np.savez would take the names "file" and "allow_pickle" for its own parameters.
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in plain.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
