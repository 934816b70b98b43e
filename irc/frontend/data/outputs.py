"""Writes arrays as NumPy's `.npy` and `.npz`, or as safetensors."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from irc.ir import Error, Location
from irc.ir.files import replacing, write_tensors
from irc.ir.types import Array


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
            # Given a real file, NumPy writes it in C, and cannot say why that fails.
            return np.save(SimpleNamespace(write=file.write), next(iter(plain.values())))
        # np.savez would take the names "file" and "allow_pickle" for its own parameters.
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in plain.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array)
