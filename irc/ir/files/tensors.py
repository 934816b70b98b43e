"""Safetensors files: weights, checkpoints, and the large constants of a module."""

from __future__ import annotations

import glob
import os
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from irc.ir.diagnostics import Error, Location
from irc.ir.files.plain import PathLike, file_error, replacing, replacing_all
from irc.ir.files.spilling import spill
from irc.ir.types import Array, bf16

_LEAST_SPILLED_BYTES = 1 << 20


@contextmanager
def _safetensors_errors(path: PathLike, doing: str) -> Iterator[None]:
    from safetensors import SafetensorError

    try:
        yield
    except OSError as error:
        raise file_error(error, path) from None
    except (SafetensorError, TypeError, ValueError, AttributeError) as error:
        reason = str(error).replace(
            "Error while deserializing header", "it is cut short, damaged or in another format"
        )
        raise Error(f"cannot {doing} it as safetensors: {reason}", Location(str(path))) from None


@contextmanager
def _opened(path: PathLike) -> Iterator[Any]:
    from safetensors import safe_open

    with _safetensors_errors(path, "read"):
        open(path, "rb").close()  # Python's error says more than the library's.
        with safe_open(path, "np") as file:
            yield file


def read_metadata(path: PathLike) -> dict[str, str]:
    with _opened(path) as file:
        return file.metadata() or {}


def read_tensors(
    path: PathLike, chosen: Callable[[list[str]], Collection[str]] = list
) -> dict[str, Array]:
    """The tensors of a large file are spilled, and so read-only."""
    with _opened(path) as file:
        names = chosen(file.keys())
        if any(file.get_slice(name).get_dtype() == "BF16" for name in names):
            _ = bf16.dtype  # It teaches NumPy the type.
        keep = spill if os.path.getsize(path) >= _LEAST_SPILLED_BYTES else list
        return dict(zip(names, keep(map(file.get_tensor, names)), strict=True))


def write_tensors(
    path: PathLike, tensors: Mapping[str, Array], metadata: dict[str, str] | None = None
) -> None:
    with replacing(path) as draft, _safetensors_errors(path, "write"):
        _draft_tensors(draft, tensors, metadata)


def _draft_tensors(
    draft: Path, tensors: Mapping[str, Array], metadata: dict[str, str] | None
) -> None:
    from safetensors.numpy import save_file

    # The library writes an array's memory as it lies, whatever its strides, to a private file.
    dense = {str(name): np.asarray(array, order="C") for name, array in tensors.items()}
    draft.touch()
    mode = draft.stat().st_mode
    save_file(dense, draft, metadata)
    draft.chmod(mode)


def write_pair(
    path: Path,
    text_naming: Callable[[str], str],
    companion: Path,
    tensors: Mapping[str, Array],
    metadata: dict[str, str],
) -> None:
    """Writes a text and the file of tensors that it names. Two files cannot be replaced at once,
    so the new text first names a spare copy. Whenever this is killed, the text has its tensors."""
    spare = companion.with_name(f"{companion.name}.{os.urandom(4).hex()}.spare")
    detour = [spare, path] if path.exists() and companion.exists() else []
    with replacing_all([*detour, companion, path]) as drafts:
        with _safetensors_errors(companion, "write"):
            _draft_tensors(drafts[-2], tensors, metadata)
        drafts[-1].write_text(text_naming(companion.name), encoding="utf-8")
        if detour:
            shutil.copyfile(drafts[-2], drafts[0])
            shutil.copymode(companion, drafts[0])
            drafts[1].write_text(text_naming(spare.name), encoding="utf-8")
    for each in companion.parent.glob(f"{glob.escape(companion.name)}.{'[0-9a-f]' * 8}.spare"):
        each.unlink(missing_ok=True)
