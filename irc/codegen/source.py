"""The C for one function, as one file to read or as several to compile side by side."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path

from irc.dialects import loop
from irc.ir.types import Array

ENTRY = "irc_entry"
"""The one symbol that the C exports, an `irc_function`."""
CALL_HEADER = Path(__file__).with_name("call.h")
_DOT = re.compile(r"dot_u?i\d+_i32x")
_SMALLEST_UNIT = 12_000
"""In characters. Less than this compiles faster than a compiler starts."""


def header_text(name: str) -> str:
    """One of the C files in this folder, with those that it includes pasted in."""
    text = Path(__file__).with_name(name).read_text(encoding="utf-8")
    return re.sub(r'#include "(.+)"\n', lambda match: header_text(match[1]), text)


@dataclass
class CSource:
    vector_types: list[str] = field(default_factory=list)
    helpers: list[str] = field(default_factory=list)
    blocks: dict[str, str] = field(default_factory=dict)
    """Functions that need nothing but the helpers, by their declaration."""
    rest: list[str] = field(default_factory=list)

    constants: list[Array | int] = field(default_factory=list)
    """What the caller passes as `constants`: an array, or the bytes that a kept buffer needs."""
    checks: list[loop.Check] = field(default_factory=list)
    """The checks that can fail, by their number less one."""
    kernels: list[loop.Parallel] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.unit([*self.blocks.values(), *self.rest])

    def units(self, most: int) -> list[str]:
        """At most that many translation units, of about equal size."""
        declarations = "".join(f"{head};\n" for head in self.blocks)
        pieces = sorted([*self.blocks.values(), "\n".join([declarations, *self.rest])], key=len)
        count = min(most, len(pieces), max(sum(map(len, pieces)) // _SMALLEST_UNIT, 1))
        units: list[list[str]] = [[] for _ in range(count)]
        for piece in reversed(pieces):
            min(units, key=lambda unit: sum(map(len, unit))).append(piece)
        return list(map(self.unit, units))

    def unit(self, definitions: list[str], prelude: str = "prelude.h") -> str:
        has_dots = any(map(_DOT.search, (*self.helpers, *definitions)))
        headers = map(header_text, (CALL_HEADER.name, prelude, *["dot.h"] * has_dots))
        types = "".join(f"{line}\n" for line in self.vector_types)
        return "\n".join([*headers, types, *self.helpers, *definitions])
