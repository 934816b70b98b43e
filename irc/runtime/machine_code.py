"""A function's library and what calling it takes. It is remembered by the IR that it came from, so
that a second run skips the passes as well as the C compiler."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from irc.codegen import ENTRY, emit_c
from irc.dialects import functions
from irc.dialects.constant import ConstantOp
from irc.dialects.elementwise import ElementwiseFunction, FunctionOp
from irc.dialects.func import ASSUMED, Function
from irc.ir import Location, Module, Op
from irc.ir.expr import Size
from irc.ir.printer import PrintOptions, print_ir
from irc.ir.reproducers import emitting
from irc.ir.syntax import parse_sizes
from irc.ir.types import Array
from irc.passes.loop.plan_memory import SCRATCH, WORKSPACE
from irc.runtime import profile
from irc.runtime.buffers import ffi
from irc.runtime.libraries import cached_library, entry_name, library_name, load_library
from irc.runtime.threads import core_count
from irc.runtime.toolchain import FLAGS, toolchain
from irc.system import cache_folder

_MOST_CONSTANT_BYTES = 4 << 20
"""The cache is no place for a large model's weights."""


@dataclass(frozen=True)
class MachineCode:
    library: Any
    library_name: str
    workspace_bytes: Size
    scratch_bytes: Size
    assumed: Sequence[Size]
    constants: list[Array | int]
    checks: list[tuple[str, Location]]
    """For each check that can fail: what it calls the value, and its place."""
    timers: Any = ffi.NULL

    @staticmethod
    def of(module: Module, entry: str) -> MachineCode:
        """From a module that has been through the whole pipeline."""
        with emitting(module, entry, [*toolchain().command, *FLAGS]):
            source, attributes = emit_c(module, entry), module.lookup(entry, Op).attributes
            library = load_library(units := source.units(core_count()), ENTRY)
        return MachineCode(
            library,
            library_name(units),
            attributes[WORKSPACE],
            attributes[SCRATCH],
            attributes.get(ASSUMED, ()),
            source.constants,
            [(op.what, op.location) for op in source.checks],
            profile.watch(entry, source.kernels),
        )

    def remember(self, note: str, weights: Sequence[Array]) -> None:
        """A note is a line of JSON, and then the bytes of the constants that are not `weights`."""
        places = {id(array): at for at, array in enumerate(weights)}
        arrays = [x for x in self.constants if not isinstance(x, int) and id(x) not in places]
        if sum(array.nbytes for array in arrays) <= 4 * _MOST_CONSTANT_BYTES:
            sizes = (self.workspace_bytes, self.scratch_bytes, *self.assumed)

            def record(x: Array | int) -> tuple[str, int]:
                if isinstance(x, int):
                    return "kept", x
                return ("weights", places[id(x)]) if id(x) in places else ("bytes", x.nbytes)

            constants = list(map(record, self.constants))
            checks = [(what, at.file, at.line, at.column) for what, at in self.checks]
            head = json.dumps([self.library_name, sizes, constants, checks], default=str).encode()
            cache_folder.write(
                note, b"".join([head, b"\n", *(array.tobytes() for array in arrays)])
            )

    @staticmethod
    def recall(note: str, module: Module, weights: Sequence[Array]) -> MachineCode | None:
        stream = io.BytesIO(cache_folder.read(note) or b"")
        if not (head := stream.readline()):
            return None
        name, sizes, constants, checks = json.loads(head)
        library = cached_library(name)
        if library is None:
            return None
        workspace, scratch, *assumed = (x if type(x) is int else parse_sizes(x)[0] for x in sizes)
        sources: dict[str, Callable[[int], Array | int]] = {
            "kept": int,
            "weights": weights.__getitem__,
            "bytes": lambda count: np.frombuffer(stream.read(count), np.uint8),
        }
        constants = [sources[kind](number) for kind, number in constants]
        # The module's own locations know their source text.
        places = {op.location: op.location for op in module.walk()}
        checks = [(what, places.get(at := Location(*place), at)) for what, *place in checks]
        return MachineCode(library, name, workspace, scratch, assumed, constants, checks)


def has_few_constants(module: Module) -> bool:
    constants = (op.dense.array for op in module.walk() if isinstance(op, ConstantOp))
    return sum(array.nbytes for array in constants) <= _MOST_CONSTANT_BYTES


def note_for(module: Module, entry: str) -> str | None:
    """The entry for a module of primitives; None if its text does not say all that it does."""
    if not has_few_constants(module) or not all(map(_is_built_in, module.walk())):
        return None
    # Variables are parameters by now, so the code does not depend on their values.
    options = PrintOptions(generic=True, debuginfo=True)
    texts = [print_ir(function, options) for function in module.all(Function)]
    return entry_name(texts, entry, _version(), suffix=".note")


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
    folders = os.walk(Path(__file__).parents[1])
    files = (f"{at}/{x}" for at, _, names in folders for x in names if not x.endswith(".pyc"))
    return [((status := os.stat(file)).st_size, status.st_mtime_ns) for file in sorted(files)]
