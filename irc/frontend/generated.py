"""Straight-line Python for one signature, which is most of the time of a repeat call."""

from typing import Any

from irc.frontend.locations import GENERATED_FILE

MISS = object()
"""What a call gives, having done nothing, for arguments of another signature."""

_MOST_RECENT = 4


class CallWriter:
    def __init__(self, parameters: str, **names: Any) -> None:
        self.lines = [f"def call({parameters}):"]
        self.indent = 1
        self.globals: dict[str, Any] = {"MISS": MISS, **names}

    def add(self, line: str) -> None:
        self.lines.append("    " * self.indent + line)

    def miss_if(self, condition: str) -> None:
        self.add(f"if {condition}: return MISS")

    def constant(self, value: Any) -> str:
        self.globals[name := f"c{len(self.globals)}"] = value
        return name

    def finish(self) -> Any:
        exec(compile("\n".join(self.lines), GENERATED_FILE, "exec"), self.globals)
        return self.globals.pop("call")


def try_first(call: Any, recent: list[Any]) -> None:
    recent[:] = [call, *(each for each in recent if each is not call)][:_MOST_RECENT]
