"""The C of a function as lines, each with the places that it came from."""

from __future__ import annotations

import re
from dataclasses import dataclass

from irc.codegen import ENTRY
from irc.codegen.emitter import Emitter
from irc.codegen.expressions import Expressions
from irc.codegen.names import Namespace
from irc.dialects import loop
from irc.dialects.func import Function
from irc.ir import Location, Op

_TAG = re.compile(r"\0(\d+)\0")
"""It numbers a line on its way through the emitter. No C has such a character."""


@dataclass(frozen=True)
class CListing:
    lines: list[str]
    places: list[set[Location]]
    prelude: int
    """How many lines come before the function's own."""
    kernels: list[tuple[int, loop.Parallel]]
    """With the line at which each begins."""


def c_listing(function: Function) -> CListing:
    emitter = _TaggingEmitter()
    emitter.entry(function, f"int {ENTRY}")
    source, tagged = emitter.source, emitter.source.text.splitlines()
    tags = [_TAG.search(line) for line in tagged]
    own = "\n".join([*source.blocks.values(), *source.rest])
    lines = [_TAG.sub("", line) for line in tagged]
    heads = [at for at, line in enumerate(lines) if line.startswith("static void kernel_")]
    return CListing(
        lines,
        [emitter.places[int(tag[1])] if tag else set() for tag in tags],
        len(lines) - len(own.splitlines()),
        list(zip(heads, source.kernels, strict=True)),
    )


class _TaggingEmitter(Emitter):
    def __init__(self) -> None:
        self.places: list[set[Location]] = []
        """By tag."""
        super().__init__(Expressions(), _MergingNamespace(self.places))
        self._place: set[Location] = set()

    def line(self, text: str) -> None:
        super().line(f"{text}\0{len(self.places)}\0")
        self.places.append(set(self._place))

    def statement(self, op: Op) -> None:
        # Of such an op's own lines, only the call says something about the source.
        is_outlined = isinstance(op, loop.Parallel | loop.Block)
        outer, self._place = self._place, set() if is_outlined else {op.location}
        start = len(self.lines)
        super().statement(op)
        self._place = outer
        if is_outlined and (tag := _TAG.search(self.lines[start])):
            self.places[int(tag[1])] = {each.location for each in op.walk()}


class _MergingNamespace(Namespace):
    """The emitter keeps only the first of functions that are alike, so that one serves them all."""

    def __init__(self, places: list[set[Location]]) -> None:
        super().__init__()
        self._places = places
        self._first_tags: dict[str, list[str]] = {}

    def anonymous(self, text: str) -> str:
        key, tags = super().anonymous(_TAG.sub("", text)), _TAG.findall(text)
        for first, tag in zip(self._first_tags.setdefault(key, tags), tags, strict=True):
            self._places[int(first)] |= self._places[int(tag)]
        return key
