"""How far input may go. docs/limits.md states each of these."""

import sys

from irc.ir.diagnostics import UNKNOWN, Error, Location

MAX_RANK = 32
MAX_ELEMENTS = 2**59
"""So that a size in bytes always fits in 64 bits."""
MAX_NESTING = 100
"""Of regions, calls, subgraphs and Python's containers."""
MAX_BRACKETS = 300
"""A region takes two in the generic form."""
MAX_SIZE_TERMS = 1000
MAX_EXPANDED_OPS = 1_000_000

_SHALLOW = 16
_FRAMES_WHEN_DEEP = 5000


def check_depth(depth: int, what: str, at: Location = UNKNOWN, most: int = MAX_NESTING) -> None:
    """Passes recurse over what is nested, so for deep input Python has to allow more frames."""
    if depth > most:
        raise Error(f"{what} are nested more than {most} deep", at)
    if depth > _SHALLOW and sys.getrecursionlimit() < _FRAMES_WHEN_DEEP:
        sys.setrecursionlimit(_FRAMES_WHEN_DEEP)
