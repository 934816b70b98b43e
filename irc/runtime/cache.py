"""Files in the user's cache folder, each named by a hash of all that went into it."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from irc.cache_folder import cache_folder
from irc.runtime.buffers import ffi
from irc.runtime.toolchain import FLAGS, toolchain

_DIGEST_BYTES = hashlib.sha256().digest_size


def entry_for(*sources: object, suffix: str) -> Path:
    """The compiler, its flags and the CPU's features are part of every name."""
    digest = hashlib.sha256(repr((sources, toolchain(), FLAGS)).encode()).hexdigest()
    return cache_folder() / f"{digest[:32]}{suffix}"


def read_entry(entry: Path) -> bytes | None:
    """Loading a damaged library would kill the process, so each entry ends with its own hash."""
    with suppress(OSError):
        sealed = entry.read_bytes()
        if hashlib.sha256(sealed[:-_DIGEST_BYTES]).digest() == sealed[-_DIGEST_BYTES:]:
            return sealed[:-_DIGEST_BYTES]
    return None


def write_entry(entry: Path, content: bytes) -> None:
    """Other processes see all of it or none. A cache that cannot be written only costs time."""
    with suppress(OSError):
        entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=entry.parent) as folder:
            draft = Path(folder, entry.name)
            draft.write_bytes(content + hashlib.sha256(content).digest())
            os.replace(draft, entry)


def library_entry(units: Sequence[str]) -> Path:
    return entry_for(*units, suffix=".so")


def open_library(entry: Path, flags: int = 0) -> Any:
    """None unless the cache has it whole."""
    return None if read_entry(entry) is None else ffi.dlopen(str(entry), flags)


def load_library(units: Sequence[str], flags: int = 0) -> Any:
    """The library built from C translation `units`, which are compiled unless the cache has it."""
    entry = library_entry(units)
    if (library := open_library(entry, flags)) is not None:
        return library
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder, entry.name)
        toolchain().build(units, built)
        write_entry(entry, built.read_bytes())
        library = open_library(entry, flags)
        return ffi.dlopen(str(built), flags) if library is None else library
