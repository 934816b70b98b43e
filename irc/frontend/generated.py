"""Straight-line Python for one signature, which is most of the time of a repeat call."""

from collections.abc import Sequence
from sys import getrefcount
from typing import Any

from irc.frontend.array import Array, array_type
from irc.frontend.locations import GENERATED_FILE
from irc.ir.types import TensorType
from irc.runtime.buffers import is_worth_keeping, result_buffers
from irc.runtime.native import NativeExecutable

MISS = object()
"""What a call gives, having done nothing, for arguments of another signature."""

_MOST_RECENT = 4


class CallWriter:
    def __init__(self, parameters: str, **names: Any) -> None:
        self.lines = [f"def call({parameters}):"]
        self.indent = 1
        self.globals: dict[str, Any] = {"MISS": MISS, "Array": Array, **names}
        self.globals |= {"new": object.__new__, "getrefcount": getrefcount}

    def add(self, line: str) -> None:
        self.lines.append("    " * self.indent + line)

    def miss_if(self, condition: str) -> None:
        self.add(f"if {condition}: return MISS")

    def constant(self, value: Any) -> str:
        self.globals[name := f"c{len(self.globals)}"] = value
        return name

    def new_array(self, name: str, type_: str, buffer: str) -> None:
        self.add(f"{name} = new(Array); {name}.type = {type_}; {name}._data = None")
        self.add(f"{name}._buffer = {buffer}")

    def fresh_array(self, name: str, buffer: str, type_: TensorType) -> None:
        """Makes an array for the call to fill. The result before last serves again, if nobody has
        it and nobody has looked into it."""
        type_ = array_type(type_.shape, type_.element.dtype)
        taken = f"{buffer} = {self.constant(result_buffers(type_))}()"
        if not is_worth_keeping(type_):
            return self.new_array(name, self.constant(type_), taken)
        spare = self.constant([Array(type_), Array(type_)])
        is_known = f"getrefcount({name}) > 3 or {name}.__weakref__ or {name}._data is not None"
        self.add(f"{name} = {spare}[0]")
        self.add(f"if {is_known} or not ({buffer} := {name}._buffer):")
        self.indent += 1
        self.new_array(name, self.constant(type_), f"None; {spare}[0] = {name}")
        self.add(f"{name}._buffer = {taken}")
        self.indent -= 1
        self.add(f"{spare}.reverse()")

    def call(self, executable: NativeExecutable, pointers: Sequence[str], sizes: str = "") -> None:
        """What `executable.run` does, from a pointer for each port."""
        ports = [*executable.inputs, *executable.outputs]
        count = max((at + 1 for at, port in enumerate(ports) if port.tied is None), default=0)
        code, passed = self.constant(executable), "".join(f"{x}, " for x in pointers[:count])
        self.add(f"idle = {code}.idle")
        self.add("try: call = idle.pop()")
        self.add(f"except IndexError: call = {code}.new_call()")
        if sizes:
            self.add(f"{code}.resize(call, {sizes})")
        self.add(f"if {self.constant(executable.entry)}(call.record, ({passed})):")
        self.add(f"    raise {code}.failure(call.record)")
        self.add("idle.append(call)")

    def finish(self) -> Any:
        exec(compile("\n".join(self.lines), GENERATED_FILE, "exec"), self.globals)
        return self.globals.pop("call")


def try_first(call: Any, recent: list[Any]) -> None:
    recent[:] = [call, *(each for each in recent if each is not call)][:_MOST_RECENT]
