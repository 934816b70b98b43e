"""The system's C compiler, and what it says about this machine."""

from __future__ import annotations

import os
import platform
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from irc.ir import Error
from irc.target import TARGETS, Target

FLAGS = (
    "-O2",
    "-std=c11",
    "-D_POSIX_C_SOURCE=200809L",
    "-ffp-contract=off",  # The compiler's own fma would make x * s - max(x * s) non-zero.
    "-fno-math-errno",
    "-fno-tree-vectorize",  # The passes have done that, and a second try only spills registers.
    "-fwrapv",
    "-fno-strict-aliasing",  # Buffers of all types share the workspace.
    "-w",
    "-fPIC",
    "-pthread",
    "-pipe",
)
_NEEDLESS_IN_GCC = (
    "tree-pre", "tree-vrp", "tree-pta", "tree-bit-ccp", "tree-loop-distribute-patterns", "gcse",
    "schedule-insns2", "ipa-icf", "expensive-optimizations",
)  # fmt: skip
"""They take a quarter of its time, and find nothing in code that is already scheduled."""


@dataclass(frozen=True)
class Toolchain:
    command: tuple[str, ...]
    macros: str
    """All that the compiler predefines here: its version, and the CPU's features."""

    @property
    def target(self) -> Target:
        names = {line.split()[1] for line in self.macros.splitlines() if line.startswith("#define")}
        return next(target for target in TARGETS.values() if names.issuperset(target.macros))

    def build(self, units: Sequence[str], library: Path) -> None:
        """Compiles the translation units side by side, into files beside the library."""
        from concurrent.futures import ThreadPoolExecutor

        objects = [f"{library}.{number}.o" for number in range(len(units))]

        def compile_unit(unit: str, output: str) -> None:
            _run([*self.command, *FLAGS, "-c", "-x", "c", "-", "-o", output], unit)

        with ThreadPoolExecutor(len(units)) as pool:
            list(pool.map(compile_unit, units, objects))
        _run([*self.command, "-shared", "-pthread", *objects, "-o", str(library), "-lm"], "")


def _run(command: list[str], source: str) -> str:
    try:
        done = subprocess.run(
            command, input=source, capture_output=True, text=True, errors="replace"
        )
    except OSError as error:
        raise Error(f"cannot run the C compiler '{command[0]}': {error.strerror}").note(
            "install one (Debian, Ubuntu: apt install build-essential; Fedora: dnf install gcc; "
            "macOS: xcode-select --install), name it in CC, or use --backend interpreter"
        ) from None
    if done.returncode:
        output = "\n".join(done.stderr.strip().splitlines()[:12])
        raise Error(f"the C compiler '{command[0]}' failed with status {done.returncode}\n{output}")
    return done.stdout


def toolchain() -> Toolchain:
    return _toolchain(os.environ.get("CC", "").strip() or "cc")


@cache
def _toolchain(cc: str) -> Toolchain:
    command = shlex.split(cc)
    is_x86 = platform.machine() in ("x86_64", "AMD64")
    if is_x86:
        # Tuning for Zen, GCC loads a vector again for each fma instead of keeping it in a register.
        command.append("-mtune=generic")
    if not any(word.startswith(("-march=", "-mcpu=")) for word in command):
        command.append("-march=native" if is_x86 else "-mcpu=native")
    macros = _run([*command, "-dM", "-E", "-x", "c", "-"], "")
    if "__clang__" not in macros:
        command += [f"-fno-{name}" for name in _NEEDLESS_IN_GCC]
    return Toolchain(tuple(command), macros)


def host_target() -> Target:
    """Read from the compiler's macros, since it may know a CPU's features and not its name."""
    return toolchain().target
