"""A module's text as lines, each of which knows the op that printed it."""

from __future__ import annotations

import re
from typing import NamedTuple

from irc.ir import Location, Op, Value
from irc.ir.printer import Printer, PrintOptions
from irc.views.tokens import VALUE

_VALUE = re.compile(f"({VALUE})", re.ASCII)


class Line(NamedTuple):
    """It stays as it is when a pass changes its op."""

    text: str
    op: Op
    place: Location
    shape: str
    """The text without its indentation and the names of its values."""
    values: list[Value | str]
    """What those names stand for. One that is only part of a string stands for itself."""


class Listing(Printer):
    def __init__(self, root: Op, options: PrintOptions) -> None:
        super().__init__(options)
        self._open, self._texts, self._writers = [root], [""], [root]
        self.op(root)
        self.lines = list(map(self._line, self._texts, self._writers))

    def op(self, op: Op) -> None:
        self._take_pieces()
        self._open.append(op)
        super().op(op)
        self._take_pieces()
        self._open.pop()

    def _take_pieces(self) -> None:
        """A line belongs to the op that writes its end."""
        rest, *texts = "".join(self.pieces).split("\n")
        self.pieces.clear()
        if rest:
            self._texts[-1] += rest
            self._writers[-1] = self._open[-1]
        self._texts += texts
        self._writers += self._open[-1:] * len(texts)

    def _line(self, text: str, op: Op) -> Line:
        parts = _VALUE.split(text.lstrip())
        arguments = (value for region in op.regions for value in region.arguments)
        named = {self.names.get(value): value for value in (*op.results, *op.operands, *arguments)}
        values = [named.get(name, name) for name in parts[1::2]]
        return Line(text, op, op.location, "%".join(parts[::2]), values)
