"""Shared libraries, from the cache or else from the C compiler."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

# A library from `ffi.dlopen` stays loaded for ever. One from here goes with its last reference.
from _cffi_backend import load_library as dlopen

from irc.ir import Error
from irc.ir.files import file_error
from irc.runtime.toolchain import FLAGS, toolchain
from irc.system import cache_folder
from irc.system.scratch import scratch_folder


def entry_name(*sources: object, suffix: str) -> str:
    """The compiler, its flags and the CPU's features are part of every name."""
    return cache_folder.name_for(sources, toolchain(), FLAGS, suffix=suffix)


def library_name(units: Sequence[str]) -> str:
    return entry_name(*units, suffix=".so")


def cached_library(name: str, flags: int = 0) -> Any:
    """None unless the cache has it whole."""
    if cache_folder.read(name) is not None and (folder := cache_folder.private_folder()):
        with suppress(OSError):
            return dlopen(str(folder / name), flags)
    return None


def load_library(units: Sequence[str], symbol: str, flags: int = 0) -> Any:
    """The library built from C translation `units`, which define `symbol`."""
    name = library_name(units)
    if (library := cached_library(name, flags)) is not None:
        return library
    try:
        with scratch_folder() as folder:
            toolchain().build(units, built := folder / name)
            content = built.read_bytes() if built.exists() else b""
            if symbol.encode() not in content or _is_cut_short(content):
                raise toolchain().error("reported success, but made no usable library")
            cache_folder.write(name, content)
            try:
                return cached_library(name, flags) or dlopen(str(built), flags)
            except OSError as error:
                reason = str(error).rpartition(name)[2].lstrip("': ")
                raise toolchain().error(f"made a library that cannot be loaded: {reason}") from None
    except OSError as error:
        cause = file_error(error)
        raise Error(
            f"cannot compile in the temporary folder: {cause.message}", cause.location
        ).note("TMPDIR can name another") from None


def _is_cut_short(content: bytes) -> bool:
    """Loading such a file kills the process. An ELF file ends with its table of sections."""
    if not content.startswith(b"\x7fELF\x02"):
        return False
    start, size, count = struct.unpack_from("=40xQ10xHH", content.ljust(64, b"\xff"))
    return bool(start + size * count > len(content))
