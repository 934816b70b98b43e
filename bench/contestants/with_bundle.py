"""A row as `irc build` writes it, called through its C function."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import cffi
import numpy as np

import irc
from contestants.functional import step_function
from contestants.with_irc import OPS
from irc.frontend.arrays.pytree import flatten
from irc.runtime import Buffer

WORKSPACE_BYTES = "long workspace_bytes = model_WORKSPACE_BYTES;"


def prepare(row, weights, inputs):
    state = list(map(irc.asarray, weights))
    step, arguments = step_function(irc, OPS, row, state), [state] * bool(row.classes) + inputs
    shapes = flatten(irc.jit(step)(*arguments))[0]
    given = [Buffer.copy_of(np.asarray(x)) for x in flatten(arguments)[0]]
    results = [Buffer.empty(x.shape, x.dtype) for x in shapes]
    ffi, threads = cffi.FFI(), len(os.sched_getaffinity(0))
    pointers = ", void *" * len(given + results)
    ffi.cdef(f"extern long workspace_bytes; int model_main(void *{pointers});")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        irc.trace(step, *arguments).save(folder / "row.mlir")
        run = partial(subprocess.run, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        options = ["--fastest", f"--threads={threads}"]
        run([sys.executable, "-m", "irc", "build", "row.mlir", "-o", ".", *options])
        (folder / "all.c").write_text(f'#include "model.c"\n{WORKSPACE_BYTES}\n')
        run(["cc", "-O2", "-shared", "-fPIC", "-pthread", "all.c", "-o", "row.so", "-lm"])
        library = ffi.dlopen(str(folder / "row.so"), ffi.RTLD_NODELETE)
    workspace = Buffer.empty((max(library.workspace_bytes, 4096),), np.dtype(np.uint8))
    call = partial(library.model_main, *(each.pointer for each in (workspace, *given, *results)))
    return call, lambda: [each.array.copy() for each in results]
