"""Compiled libraries on disk, by a hash of all that went into them."""

from __future__ import annotations

import hashlib
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from irc.cache_folder import cache_folder
from irc.runtime.buffers import ffi
from irc.runtime.toolchain import FLAGS, toolchain

_DIGEST_BYTES = hashlib.sha256().digest_size


def load_library(units: Sequence[str], flags: int = 0) -> Any:
    """The library built from C translation `units`, which is compiled unless the cache has it."""
    tools = toolchain()
    key = hashlib.sha256(repr((units, tools, FLAGS)).encode()).hexdigest()[:32]
    folder = cache_folder()
    entry = folder / f"{key}.so"
    if _is_whole(entry):
        return ffi.dlopen(str(entry), flags)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=folder)
    except OSError:  # A cache that cannot be written only costs time.
        scratch = tempfile.TemporaryDirectory()
        entry = Path(scratch.name, entry.name)
    with scratch:
        built = Path(scratch.name, entry.name)
        tools.build(units, built)
        content = built.read_bytes()
        built.write_bytes(content + hashlib.sha256(content).digest())
        os.replace(built, entry)
        return ffi.dlopen(str(entry), flags)


def _is_whole(entry: Path) -> bool:
    """Loading a damaged library would kill the process, so each ends with its own hash."""
    try:
        content = entry.read_bytes()
    except OSError:
        return False
    return hashlib.sha256(content[:-_DIGEST_BYTES]).digest() == content[-_DIGEST_BYTES:]
