"""Compiles a lowered module as the runtime would, but with any compiler and sanitiser."""

import os
import platform
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np

import irc.runtime
from irc.codegen import emit_c
from irc.codegen.source import CALL_HEADER
from irc.dialects import loop
from irc.ir.expr import substitute
from irc.passes.loop.plan_memory import SCRATCH, WORKSPACE
from irc.runtime.toolchain import FLAGS, toolchain
from irc.target import CACHE_LINE, TARGETS

# Unoptimised, they see every access, and compile three times as fast.
SANITIZERS = {
    "none": [],
    "address+undefined": ["-O0", "-fsanitize=address,undefined,float-cast-overflow", "-DRED_ZONES"],
    "thread": ["-O0", "-fsanitize=thread"],
}
GCC_FOR_ARM, EMULATOR = "aarch64-linux-gnu-gcc", ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
MOST_CPU_SECONDS = 20
RED_ZONE = 16 * CACHE_LINE
_QUICK_REPORTS = dict.fromkeys(
    ["ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"], "halt_on_error=1:detect_leaks=0:symbolize=0"
)
_FOLDER = tempfile.TemporaryDirectory(prefix="irc-differential-")


class CrashError(Exception):
    """The C did not compile, or the program died, ran out of time or drew a sanitiser's report."""


@dataclass(frozen=True)
class Setup:
    target: str = "generic"
    compiler: str = "gcc"
    sanitizer: str = "none"
    threads: int = 2

    @property
    def is_emulated(self):
        return self.compiler == GCC_FOR_ARM

    @property
    def is_installed(self):
        return all(map(shutil.which, [self.compiler, *EMULATOR[: self.is_emulated]]))

    def command(self):
        target, extra = TARGETS[self.target], SANITIZERS[self.sanitizer]
        if self.is_emulated:
            return (self.compiler, *target.flags, *FLAGS)
        flags = []
        if not all(macro in toolchain().macros for macro in target.macros):
            # Any schedule runs on any CPU, but optimising vectors that are too wide takes seconds.
            extra = [*extra, *["-O0"] * (target.vector_bits > toolchain().target.vector_bits)]
        elif platform.machine() == "x86_64":
            flags = target.flags or ["-march=x86-64"]
        with mock.patch.dict(os.environ, CC=" ".join([self.compiler, *flags])):
            return (*toolchain().command, *FLAGS, *extra)


def _run(command, stdin, **options):
    done = subprocess.run(command, input=stdin, capture_output=True, **options)
    if done.returncode:
        report = done.stderr.decode(errors="replace")[:3000]
        cause = signal.strsignal(-done.returncode) if done.returncode < 0 else done.returncode
        raise CrashError(f"{Path(command[0]).name} ended with {cause}\n{report}")
    return done.stdout


@cache
def _driver(compiler, sanitizer):
    files = [CALL_HEADER, Path(irc.runtime.__file__).with_name("pool.c")]
    text = "".join(x.read_text() for x in [*files, Path(__file__).with_name("driver.c")])
    path = f"{_FOLDER.name}/driver-{compiler}-{sanitizer}"
    linking = ["-o", path, "-rdynamic", "-Wl,--no-as-needed", "-lm", "-ldl"]
    _run([compiler, *FLAGS, *SANITIZERS[sanitizer], "-x", "c", "-", *linking], text.encode())
    return path


def _spread_out(function):
    """Gives each buffer a place of its own in its arena, with a red zone on both sides."""
    places, ends = {WORKSPACE: [], SCRATCH: []}, {WORKSPACE: RED_ZONE, SCRATCH: RED_ZONE}
    for op in function.walk():
        if isinstance(op, loop.Alloc) and not op.kept:
            is_own = any(isinstance(each, loop.Parallel) for each in op.ancestors())
            arena, size = SCRATCH if is_own else WORKSPACE, op.result.shaped.count
            op.offset, size = ends[arena], size * op.result.element.bytes
            places[arena].append((op.offset, size))
            ends[arena] += size // CACHE_LINE * CACHE_LINE + RED_ZONE
    function.attributes |= ends
    return places


class Native:
    """The @main of a module that has been through the whole pipeline."""

    def __init__(self, module, setup):
        self.function, self.setup = module.find("main"), setup
        self.places = {WORKSPACE: [], SCRATCH: []}
        if "address" in setup.sanitizer:
            self.places = _spread_out(self.function)
        self.source = emit_c(module, "main")

    def run(self, calls):
        """For each `(threads, sizes, inputs)`, whether it failed, and its inputs and outputs."""
        setup, library = self.setup, f"{_FOLDER.name}/{os.getpid()}.so"
        # The driver has every library that it needs.
        linking = ["-shared", "-nostdlib", "-o", library, "-lgcc"]
        _run([*setup.command(), "-x", "c", "-", *linking], self.source.text.encode())

        constants = self.source.constants
        request = [
            MOST_CPU_SECONDS,
            len(constants),
            any(isinstance(each, int) for each in constants),
        ]
        for each in constants:
            request += [each, 0] if isinstance(each, int) else [each.nbytes, 1, each]
        buffers = [self._add_call(request, *call) for call in calls]
        request = b"".join(np.asarray(x, getattr(x, "dtype", "i8")).tobytes() for x in request)
        command = [*EMULATOR * setup.is_emulated, _driver(setup.compiler, setup.sanitizer), library]
        reply = memoryview(
            _run(command, request, env=_QUICK_REPORTS | {"PATH": os.environ["PATH"]})
        )

        def take(like):
            nonlocal reply
            taken, reply = reply[: like.nbytes], reply[like.nbytes :]
            return np.frombuffer(taken, like.dtype).reshape(like.shape)

        return [(bool(take(np.int64(0))), list(map(take, each))) for each in buffers]

    def _add_call(self, request, threads, sizes, inputs):
        function = self.function
        # What a program reads without having written it differs from call to call.
        garbage = 0xFF if threads == 1 else 0x5A
        request += [
            threads,
            garbage,
            len(function.size_names),
            *map(sizes.get, function.size_names),
        ]
        for arena, places in self.places.items():
            numbers = [function.attributes[arena], len(places), *(n for x in places for n in x)]
            request += [substitute(each, sizes) for each in numbers]
        outputs = [
            np.empty([substitute(n, sizes) for n in port.type.shape], port.type.element.dtype)
            for port in function.output_ports
        ]
        request.append(len(inputs) + len(outputs))
        request += [part for x in inputs for part in (x.nbytes, 1, x)]
        request += [part for x in outputs for part in (x.nbytes, 0)]
        return [*inputs, *outputs]
