"""The system's C compiler, and what it says about this machine."""

from __future__ import annotations

import os
import platform
import shlex
import signal
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from irc.ir import Error
from irc.system.forking import no_fork
from irc.system.interrupts import interrupts_deferred
from irc.target import TARGETS, Target

FLAGS = (
    "-O2",
    "-std=c11",
    "-D_POSIX_C_SOURCE=200809L",
    "-fno-fast-math",  # With -O2, it undoes what CC may ask for.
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
_LINKING = ("-shared", "-pthread", "-O2", "-fno-fast-math", "-fno-unsafe-math-optimizations")
"""A library that is linked with fast-math makes the process that loads it flush denormals."""
_NEEDLESS_IN_GCC = (
    "tree-pre", "tree-vrp", "tree-pta", "tree-bit-ccp", "tree-loop-distribute-patterns", "gcse",
    "schedule-insns2", "ipa-icf",
)  # fmt: skip
"""They take a quarter of its time, and find nothing in code that is already scheduled."""


@dataclass(frozen=True)
class Toolchain:
    command: tuple[str, ...]
    macros: str
    """All that the compiler predefines here: its version, and the CPU's features."""

    @property
    def target(self) -> Target:
        names = {
            line.split()[1] for line in self.macros.splitlines() if line.startswith("#define ")
        }
        return next(target for target in TARGETS.values() if names.issuperset(target.macros))

    def build(self, units: Sequence[str], library: Path) -> None:
        """Compiles the translation units side by side, into files beside the library."""
        sources = [library.with_suffix(f".{number}.c") for number in range(len(units))]
        objects = [str(source.with_suffix(".o")) for source in sources]
        for source, unit in zip(sources, units, strict=True):
            source.write_text(unit, encoding="utf-8")
        # What a killed compiler leaves behind goes with the folder.
        environment = os.environ | {"TMPDIR": str(library.parent)}
        pairs = zip(map(str, sources), objects, strict=True)
        _run([[*self.command, *FLAGS, "-c", c, "-o", o] for c, o in pairs], environment)
        link = [*self.command, *_LINKING, *objects, "-o", str(library), "-lm"]
        _run([link], environment)

    def error(self, problem: str) -> Error:
        return _error(self.command, problem)


def _error(command: Sequence[str], problem: str) -> Error:
    return Error(f"the C compiler '{command[0]}' {problem}")


def _run(commands: list[list[str]], environment: dict[str, str] | None = None) -> str:
    """Runs them side by side, and gives what the last one prints. None outlives a failure."""
    with ExitStack() as stack:
        processes = []
        for command in commands:
            with interrupts_deferred():
                processes.append(stack.enter_context(_start(command, environment)))
                stack.callback(processes[-1].kill)
        for command, process in zip(commands, processes, strict=True):
            printed, complaints = process.communicate()
            if status := process.returncode:
                ending = f"failed with status {status}"
                if status < 0:
                    ending = f"was ended by signal {-status} ({signal.strsignal(-status)})"
                raise _error(command, "\n".join([ending, *complaints.strip().splitlines()[:12]]))
    return printed


def _start(command: list[str], environment: dict[str, str] | None) -> subprocess.Popen[str]:
    try:
        with no_fork:  # A child would hold the pipes open, and we would wait for it to end.
            return subprocess.Popen(
                command, env=environment, text=True, errors="replace",
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            )  # fmt: skip
    except OSError as error:
        failure = Error(f"cannot run the C compiler '{command[0]}': {error.strerror}")
        if isinstance(error, FileNotFoundError):
            failure.note(
                "install one (Debian, Ubuntu: apt install build-essential; Fedora: dnf install "
                "gcc; macOS: xcode-select --install), name it in CC, or use --backend interpreter"
            )
        raise failure from None


def toolchain() -> Toolchain:
    return _toolchain(os.environ.get("CC", "").strip() or "cc")


@cache
def _toolchain(cc: str) -> Toolchain:
    try:
        command = shlex.split(cc)
    except ValueError as error:
        raise Error(f"cannot read CC as a command: {str(error).lower()}") from None
    is_x86 = platform.machine() in ("x86_64", "AMD64")
    if is_x86:
        # Tuning for Zen, GCC loads a vector again for each fma instead of keeping it in a register.
        command.append("-mtune=generic")
    if not any(word.startswith(("-march=", "-mcpu=")) for word in command):
        command.append("-march=native" if is_x86 else "-mcpu=native")
    macros = _run([[*command, "-dM", "-E", "-x", "c", "-"]])
    if "#define __STDC__" not in macros:
        raise _error(command, "does not answer as GCC or Clang would; see what CC names")
    if "__clang__" not in macros:
        command += [f"-fno-{name}" for name in _NEEDLESS_IN_GCC]
    return Toolchain(tuple(command), macros)


def host_target() -> Target:
    """Read from the compiler's macros, since it may know a CPU's features and not its name."""
    return toolchain().target
