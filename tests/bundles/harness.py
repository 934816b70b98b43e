"""Builds bundles as their users would, and calls them from a C program."""

import platform
import shutil
import subprocess
from dataclasses import dataclass

import numpy as np
import pytest

from irc.codegen.bundle.model import c_type
from irc.frontend.bundle import Options, Source, compile_bundle
from irc.frontend.bundle.files import write_bundle
from irc.ir import PassManager
from irc.ir.expr import substitute
from irc.ir.types import bind_sizes, type_of
from irc.runtime.toolchain import toolchain
from irc.target import TARGETS

STRICT = ["-Wall", "-Wextra", "-Werror"]
ISO = "-std=c99 -pedantic"
SANITIZED = "-O1 -fsanitize=address,undefined -fno-sanitize-recover=all"
CORTEX_M4 = "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16"
GCC_FOR_ARM, CLANG_FOR_ARM = "aarch64-linux-gnu-gcc", "clang-19 --target=aarch64-linux-gnu"


@dataclass(frozen=True)
class Setup:
    """A target, and the command that compiles for it."""

    target: str
    command: str

    def __str__(self):
        return f"{self.target}:{self.command}".replace(" ", "")

    @property
    def is_emulated(self):
        return "aarch64" in self.command and platform.machine() != "aarch64"

    @property
    def can_run(self):
        has_cpu = all(macro in toolchain().macros for macro in TARGETS[self.target].macros)
        return (has_cpu or self.is_emulated) and "none-eabi" not in self.command

    def require(self):
        need(self.command.split()[0], *[GCC_FOR_ARM, "qemu-aarch64"] * self.is_emulated)
        if "x86" in self.target and platform.machine() != "x86_64":
            pytest.skip("this is no x86 machine")


SETUPS = [
    Setup("portable", "gcc -O3 -march=native"),
    Setup("x86-64-v3", "gcc -O2"),
    Setup("aarch64", f"{GCC_FOR_ARM} -O2"),
    Setup("portable", f"clang-19 -O2 {ISO}"),
    Setup("x86-64-v3", "clang-19 -O3"),
    Setup("portable", f"arm-none-eabi-gcc -O2 {ISO} {CORTEX_M4}"),
    Setup("aarch64-dotprod", f"{CLANG_FOR_ARM} -O2"),
    Setup("x86-64-v4", "gcc -O3 -march=x86-64-v4"),
    Setup("portable", f"gcc {ISO} {SANITIZED}"),
    Setup("x86-64-v3", f"gcc {SANITIZED}"),
    Setup("aarch64-dotprod", f"{GCC_FOR_ARM} -O3"),
    Setup("x86-64-v4-vnni", "clang-19 -O2"),
    Setup("generic", "gcc -O3 -march=native"),
]


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"there is no {program}")


def shell(command, folder, stdin=b""):
    done = subprocess.run(command, cwd=folder, input=stdin, capture_output=True)
    assert not (done.returncode or done.stderr), f"{done.returncode}: {done.stderr.decode()[:4000]}"
    return done.stdout


def run_program(folder, text, *sources, command="cc -O2"):
    """Compiles a `main` with the bundles' files, and gives what it prints."""
    (folder / "main.c").write_text(text)
    shell([*command.split(), *STRICT, "main.c", *map(str, sources), "-o", "main", "-lm"], folder)
    return shell(["./main"], folder).decode()


_DRIVER = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "model.h"

// Each buffer is as small as it may be, so that a sanitiser sees any access beyond it.
static void *dirty(size_t size) { return memset(malloc(size), 0xA5, size); }
static int64_t number(void) {
  int64_t value;
  if (fread(&value, sizeof value, 1, stdin) != 1) _Exit(fflush(stdout));
  return value;
}

int main(void) {
  void *workspace = dirty(model_WORKSPACE_BYTES), *arrays[1 + COUNT];
  int64_t bytes[1 + COUNT], sizes[8];
  START
  for (;;) {
    for (int64_t n = number(), k = 0; k < n; k++) sizes[k] = number();
    for (int k = 0; k < COUNT; k++) {
      arrays[k] = dirty(bytes[k] = number());
      if (k < INPUTS && fread(arrays[k], 1, bytes[k], stdin) != (size_t)bytes[k]) return 1;
    }
    (void)sizes;
    const int64_t status = model_main(ARGUMENTS);
    fwrite(&status, sizeof status, 1, stdout);
    for (int k = 0; k < COUNT; k++) fwrite(arrays[k], 1, bytes[k], stdout), free(arrays[k]);
  }
}
"""


class Built:
    """The bundle of a module's @main, compiled without a warning."""

    def __init__(self, module, setup, folder, **options):
        setup.require()
        options = Options("model", TARGETS[setup.target], **options)
        self.bundle = compile_bundle([Source(module.copy())], options, PassManager())
        self.written = write_bundle(self.bundle, folder)
        (self.interface,), self.setup, self.folder = self.bundle.interfaces, setup, folder
        (folder / "main.c").write_text(self._driver())
        command = [*setup.command.split(), *STRICT, *["-pthread"] * (options.threads > 1)]
        linking = ["main.c", "-o", "main", "-lm", *["-static"] * setup.is_emulated]
        shell([*command, "model.c", *(linking if setup.can_run else ["-c"])], folder)

    def _driver(self):
        interface = self.interface
        ports = [port for _, port in (*interface.inputs.values(), *interface.outputs.values())]
        arguments = ["&state"] * bool(interface.state) + ["workspace"]
        arguments += [f"sizes[{k}]" for k in range(len(interface.sizes))]
        arguments += [f"({c_type(p.type.element)} *)arrays[{k}]" for k, p in enumerate(ports)]
        start = "static model_state state; model_init(&state);" * bool(interface.state)
        words = {"COUNT": len(ports), "INPUTS": len(interface.inputs), "START": start}
        words["ARGUMENTS"] = ", ".join(arguments)
        return "".join(f"#define {word} {text}\n" for word, text in words.items()) + _DRIVER

    def calls(self, *argument_lists):
        """For each call, its outputs, or else the code that it fails with."""
        inputs, outputs = (
            [port.type for _, port in ports.values()]
            for ports in (self.interface.inputs, self.interface.outputs)
        )
        request, expected = [], []
        for arguments in argument_lists:
            sizes = bind_sizes(inputs, map(type_of, arguments))
            shapes = [[max(substitute(size, sizes), 0) for size in x.shape] for x in outputs]
            results = [np.empty(s, x.element.dtype) for s, x in zip(shapes, outputs, strict=True)]
            request += map(np.int64, [len(sizes), *(sizes[n] for n in self.interface.sizes)])
            request += [part for x in arguments for part in (np.int64(x.nbytes), x)]
            request += [np.int64(x.nbytes) for x in results]
            expected.append((arguments, results))
        command = [*["qemu-aarch64"] * self.setup.is_emulated, "./main"]
        reply = memoryview(shell(command, self.folder, b"".join(x.tobytes() for x in request)))

        def take(like):
            nonlocal reply
            taken, reply = reply[: like.nbytes], reply[like.nbytes :]
            return np.frombuffer(taken, like.dtype).reshape(like.shape)

        answers = []
        for arguments, results in expected:
            status = int(take(np.int64(0)))
            assert all(take(x).tobytes() == x.tobytes() for x in arguments), "an input has changed"
            results = list(map(take, results))
            answers.append(status or results)
        return answers
