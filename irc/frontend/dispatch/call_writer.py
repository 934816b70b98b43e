"""Writes a *quick call*: straight-line Python that serves one signature, once its code exists."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from sys import getrefcount
from typing import Any

import numpy as np

from irc.dialects.func import Port
from irc.frontend.arrays.array import Array, array_type
from irc.frontend.arrays.locations import GENERATED_FILE
from irc.ir.expr import as_function, bounds
from irc.ir.types import TensorType
from irc.runtime.buffers import Buffer, result_buffers
from irc.runtime.executable import Executable
from irc.runtime.native import NativeExecutable

MISS = object()
"""What a call gives, having done nothing, for arguments of another signature."""

Find = Callable[[tuple[int, ...]], Any]

_MOST_RECENT = 4
_MOST_SPARE_BYTES = 1 << 17
"""A larger result does better with the last one's buffer, which is still in a cache."""


class CallWriter:
    def __init__(self, parameters: str, **names: Any) -> None:
        self.lines = [f"def call({parameters}):"]
        self.indent = 1
        self.dimensions: list[object] = []
        """Each size of the arguments, or the name of the local that holds it."""
        self.globals: dict[str, Any] = {
            "MISS": MISS, "Array": Array, "Buffer": Buffer, "new": object.__new__,
            "getrefcount": getrefcount, **names,
        }  # fmt: skip

    def add(self, line: str) -> None:
        self.lines.append("    " * self.indent + line)

    def miss_if(self, condition: str) -> None:
        self.add(f"if {condition}: return MISS")

    def constant(self, value: Any) -> str:
        self.globals[name := f"c{len(self.globals)}"] = value
        return name

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        self.add(head)
        self.indent += 1
        yield
        self.indent -= 1

    def check_leaves(self, leaves: Sequence[Any], types: Sequence[TensorType]) -> None:
        """Misses unless each `xk` is like leaf `k`, in all but the sizes that its type names."""
        for k, (leaf, type_) in enumerate(zip(leaves, types, strict=False)):
            is_array = type(leaf) is Array
            if is_array and type_.is_static:
                self.miss_if(f"x{k}.type is not {self.constant(leaf.type)}")
            else:
                self.miss_if(f"type(x{k}) is not {self.constant(type(leaf))}")
            if type(leaf) is np.ndarray:
                dtype = self.constant(leaf.dtype)
                self.miss_if(f"x{k}.dtype is not {dtype} and x{k}.dtype != {dtype}")
                if type_.is_static:
                    self.miss_if(f"x{k}.shape != {self.constant(leaf.shape)}")
            names = [f"d{k}_{axis}" for axis in range(type_.rank)]
            if not type_.is_static:
                if is_array:
                    self.miss_if(f"x{k}.type.element is not {self.constant(type_.element)}")
                self.add(f"{', '.join(names)}, = x{k}.{'type.sizes' if is_array else 'shape'}")
            self.dimensions += type_.shape if type_.is_static else names

    def find_sizes(self, executable: Executable, find: Find) -> None:
        """Code that takes sizes at run time gets them as `found[1]`, if it serves the call."""
        if executable.sizes:
            dimensions = "".join(f"{x}, " for x in self.dimensions)
            self.add(f"found = {self.constant(find)}(({dimensions}))")
            self.miss_if(f"not found or found[0].executable is not {self.constant(executable)}")

    def new_array(self, name: str, type_: str, buffer: str) -> None:
        self.add(f"{name} = new(Array); {name}.type = {type_}; {name}._data = None")
        self.add(f"{name}._buffer = {buffer}")

    def memory(self, type_: TensorType, names: Sequence[str]) -> tuple[str, str]:
        """What gives a result's type in this call, and what gives a buffer for it."""
        if type_.is_static:
            static = array_type(type_.shape, type_.element.dtype)
            return self.constant(static), f"{self.constant(result_buffers(static))}()"
        self.add(f"type_, take = {self.constant(_result_memory(type_, names))}(*found[1])")
        return "type_", "take()"

    def result(self, name: str, buffer: str, port: Port, names: Sequence[str]) -> None:
        """Makes an array for the call to fill, and its buffer unless that is tied. The result
        before last serves again, if nobody has it and nobody has looked into it."""
        type_, take = self.memory(port.type, names)
        size = bounds(port.type.count)[1] * port.type.element.bytes
        taken = buffer if port.tied is not None else f"{buffer} = {take}"
        if port.tied is not None or not port.type.is_static or size > _MOST_SPARE_BYTES:
            return self.new_array(name, type_, taken)
        spare = self.constant([Array(port.type), Array(port.type)])
        # The list, the local and the argument count. From Python 3.14 on, a plain name may not.
        is_held = f"getrefcount({name} := {spare}[0]) > 3 or {name}.__weakref__"
        is_known = f"{is_held} or {name}._data is not None"
        with self.block(f"if {is_known} or not ({buffer} := {name}._buffer):"):
            self.new_array(name, type_, f"None; {spare}[0] = {name}")
            self.add(f"{name}._buffer = {taken}")
        self.add(f"{spare}.reverse()")

    def call(
        self, executable: NativeExecutable, arrays: Sequence[str], commit: str = "pass"
    ) -> None:
        """What `executable.run` does, from a NumPy array for each port. Then it runs `commit`,
        even if Ctrl-C came meanwhile."""
        ports = [*executable.inputs, *executable.outputs]
        count = max((at + 1 for at, port in enumerate(ports) if port.tied is None), default=0)
        code, passed = self.constant(executable), ", ".join(arrays[:count])
        self.add(f"idle = {code}.idle")
        self.add("try: call = idle.pop()")
        self.add(f"except IndexError: call = {code}.new_call()")
        if executable.sizes:
            self.add(f"{code}.resize(call, found[1])")
        self.add("run = call.run")  # Python 3.11 finds a slot faster if it is not called at once.
        self.add(f"try: has_failed = run({passed})")
        self.add("except KeyboardInterrupt:")
        self.add(f"    if not call.record.failed_check: {commit}")
        self.add("    raise")
        self.add(f"if has_failed: raise {code}.failure(call.record)")
        self.add(commit)
        self.add("idle.append(call)")

    def finish(self) -> Any:
        exec(compile("\n".join(self.lines), GENERATED_FILE, "exec"), self.globals)
        return self.globals.pop("call")


def readable(name: str, kind: type) -> str:
    """What gives a NumPy array or scalar as an array that compiled code can read."""
    copied = f"Buffer.of({name}).array"
    return f"{name} if {name}.flags.carray else {copied}" if kind is np.ndarray else copied


def _result_memory(
    type_: TensorType, names: Sequence[str]
) -> Callable[..., tuple[TensorType, Callable[[], Buffer]]]:
    """From the sizes of a call to a result's type and a source of buffers for it."""
    shape = as_function(type_.shape, names)

    @lru_cache(maxsize=1)
    def memory(*sizes: int) -> tuple[TensorType, Callable[[], Buffer]]:
        static = array_type(shape(*sizes), type_.element.dtype)
        return static, result_buffers(static)

    return memory


def try_first(call: Any, recent: list[Any]) -> None:
    recent[:] = [call, *(each for each in recent if each is not call)][:_MOST_RECENT]
