"""A function's library and what calling it takes. It is remembered by the IR that it came from, so
that a second run skips the passes as well as the C compiler."""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from irc.codegen import emit_c
from irc.dialects import functions
from irc.dialects.constant import ConstantOp
from irc.dialects.elementwise import ElementwiseFunction, FunctionOp
from irc.ir import Location, Module, Op
from irc.ir.printer import PrintOptions, print_ir
from irc.ir.types import Array
from irc.passes.loop.plan_memory import SCRATCH, WORKSPACE
from irc.runtime import profile
from irc.runtime.buffers import ffi
from irc.runtime.cache import (
    entry_for,
    library_entry,
    load_library,
    open_library,
    read_entry,
    write_entry,
)
from irc.runtime.threads import core_count

_MOST_CONSTANT_BYTES = 4 << 20
"""The cache is no place for a large model's weights."""


@dataclass(frozen=True)
class MachineCode:
    library: Any
    library_name: str
    workspace_bytes: int
    scratch_bytes: int
    constants: list[Array]
    checks: list[tuple[Any, Any, str, Location]]
    """For each check that can fail: the range, what it calls the value, and its place."""
    timers: Any = ffi.NULL

    @staticmethod
    def of(module: Module, entry: str) -> MachineCode:
        """From a module that has been through the whole pipeline."""
        source, attributes = emit_c(module, entry), module.lookup(entry, Op).attributes
        units = source.units(core_count())
        return MachineCode(
            load_library(units),
            library_entry(units).name,
            attributes[WORKSPACE],
            attributes[SCRATCH],
            source.constants,
            [(op.low, op.high, op.what, op.location) for op in source.checks],
            profile.watch(entry, source.kernels),
        )

    def remember(self, note: Path) -> None:
        """A note is a line of JSON, and then the bytes of the constants."""
        sizes = [constant.nbytes for constant in self.constants]
        if sum(sizes) <= 4 * _MOST_CONSTANT_BYTES:
            checks = [(*check, at.file, at.line, at.column) for *check, at in self.checks]
            head = [self.library_name, self.workspace_bytes, self.scratch_bytes, sizes, checks]
            write_entry(
                note,
                b"".join(
                    [json.dumps(head).encode(), b"\n", *(x.tobytes() for x in self.constants)]
                ),
            )

    @staticmethod
    def recall(note: Path, module: Module) -> MachineCode | None:
        head, _, data = (read_entry(note) or b"").partition(b"\n")
        if not head:
            return None
        name, workspace_bytes, scratch_bytes, sizes, checks = json.loads(head)
        library = open_library(note.with_name(name))
        if library is None:
            return None
        constants = np.split(np.frombuffer(data, np.uint8), np.cumsum(sizes, dtype=int))[:-1]
        # The module's own locations know their source text.
        places = {op.location: op.location for op in module.walk()}
        checks = [(*check[:3], places.get(at := Location(*check[3:]), at)) for check in checks]
        return MachineCode(library, name, workspace_bytes, scratch_bytes, constants, checks)


def note_for(module: Module, entry: str) -> Path | None:
    """Where to remember a module of primitives; None if its text does not say all that it does."""
    ops = list(module.walk())
    constant_bytes = sum(op.dense.array.nbytes for op in ops if isinstance(op, ConstantOp))
    if constant_bytes > _MOST_CONSTANT_BYTES or not all(map(_is_built_in, ops)):
        return None
    text = print_ir(module, PrintOptions(generic=True, debuginfo=True))
    return entry_for(text, entry, _version(), suffix=".note")


def _is_built_in(op: Op) -> bool:
    if isinstance(op, FunctionOp):
        return op.function in _built_in_functions()
    return type(op).__module__.startswith("irc.")


@cache
def _built_in_functions() -> set[object]:
    return {each for each in vars(functions).values() if isinstance(each, ElementwiseFunction)}


@cache
def _version() -> list[object]:
    """Changes whenever the compiler does, in a checkout too."""
    files = sorted(path for path in Path(__file__).parents[1].rglob("*.*") if path.suffix != ".pyc")
    return [(path.name, (status := path.stat()).st_size, status.st_mtime_ns) for path in files]
