"""Writing a bundle into a folder, and measuring it.

The first line of each file has the checksum of the rest. So irc knows its own files, and one that
somebody has edited is theirs.
"""

from __future__ import annotations

import hashlib
import os
import platform
import shlex
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from irc.codegen.bundle.code import Code
from irc.codegen.bundle.example import example, makefile
from irc.codegen.bundle.header import declarations
from irc.codegen.bundle.model import Bundle
from irc.ir import Error, Location
from irc.ir.files import replacing_all
from irc.system.scratch import scratch_folder

_MAKEFILE = "Makefile"
_CROSS_COMPILER = "aarch64-linux-gnu-gcc"


@dataclass(frozen=True)
class Written:
    paths: list[Path]
    kept: list[Path]
    """Somebody else's files, in whose place nothing was written."""
    weight_bytes: int
    code: str
    """The C without the weights."""


def _first_line(file: str, name: str, digest: str) -> bytes:
    start = "# Written by irc build" if file == _MAKEFILE else f"// Written by irc build for {name}"
    return f"{start}. Checksum: {digest[:16]}\n".encode()


def _is_free(path: Path, name: str) -> bool:
    if not path.is_file():
        return not os.path.lexists(path)
    with path.open("rb") as file:
        first = file.readline(1000)
        return first == _first_line(
            path.name, name, hashlib.file_digest(file, "sha256").hexdigest()
        )


def check_folder(folder: Path, name: str) -> None:
    """Fails now, rather than after the work, if the bundle cannot go there."""
    existing = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if not existing.is_dir():
        raise Error("a bundle needs a folder, and this is none", Location(str(existing)))
    if not os.access(existing, os.W_OK):
        raise Error("this folder cannot be written", Location(str(existing)))
    for path in (folder / f"{name}.h", folder / f"{name}.c"):
        if not _is_free(path, name):
            advice = "move it away, or choose another --name or folder"
            message = f"irc did not write this file, or it has been edited; {advice}"
            raise Error(message, Location(str(path)))


def write_bundle(bundle: Bundle, folder: Path) -> Written:
    """No file is replaced until all have been written."""
    name, pool = bundle.name, files("irc.runtime").joinpath("pool.c").read_text(encoding="utf-8")
    code = Code(bundle, pool if bundle.threads > 1 else "")
    declared = declarations(bundle, code.emitter.source.checks)
    guard, version = f"IRC_BUNDLE_{name}", hashlib.sha256(declared.encode()).hexdigest()[:7]
    header = f"#ifndef {guard}\n#define {guard} 0x{version}\n\n{declared}\n#endif\n"
    include = (
        f'#include "{name}.h"\n\n#if {guard} != 0x{version}\n'
        f'#error "{name}.h is from another build"\n#endif\n'
    )
    check_folder(folder, name)
    folder.mkdir(parents=True, exist_ok=True)
    others = [folder / f"{name}_example.c", earlier := folder / _MAKEFILE]
    kept = [path for path in others if not _is_free(path, name)]
    rules = earlier.read_text(encoding="utf-8") if earlier.exists() and earlier not in kept else ""
    contents: dict[str, Iterable[bytes]] = {
        f"{name}.h": [header.encode()],
        f"{name}.c": code.chunks(include),
        f"{name}_example.c": [example(bundle).encode()],
        _MAKEFILE: [makefile(bundle, rules, os.listdir(folder)).encode()],
    }
    paths = [folder / file for file in contents if folder / file not in kept]
    with replacing_all(paths) as drafts:
        for path, draft in zip(paths, drafts, strict=True):
            _write(draft, path.name, name, contents[path.name])
    alone = b"".join(code.chunks(header, with_weights=False)).decode()
    return Written(paths, kept, code.weights.nbytes, alone)


def _write(draft: Path, file: str, name: str, chunks: Iterable[bytes]) -> None:
    checksum = hashlib.sha256()
    with draft.open("wb") as stream:
        stream.write(_first_line(file, name, checksum.hexdigest()))
        for chunk in chunks:
            checksum.update(chunk)
            stream.write(chunk)
        stream.seek(0)
        stream.write(_first_line(file, name, checksum.hexdigest()))


def machine_code_bytes(bundle: Bundle, code: str) -> tuple[int, str] | None:
    """What a compiler makes of `code`, and that compiler. None if there is none for the target."""
    compiler = os.environ.get("CC", "").strip() or "cc"
    is_foreign = "__aarch64__" in bundle.target.macros and platform.machine() == "x86_64"
    compiler = _CROSS_COMPILER if is_foreign and "aarch64" not in compiler else compiler
    with scratch_folder() as folder:
        output = os.path.join(folder, "code.o")
        flags = ["-O2", "-w", *bundle.target.flags, "-c", "-x", "c", "-", "-o", output]
        try:
            subprocess.run(
                [*shlex.split(compiler), *flags],
                input=code.encode(),
                capture_output=True,
                check=True,
            )
            table = subprocess.run(["size", output], capture_output=True, check=True).stdout
            return int(table.splitlines()[1].split()[0]), compiler
        except (OSError, ValueError, subprocess.CalledProcessError):
            return None
