"""How far input may go. docs/limits.md states each of these."""

import math
import sys
from collections.abc import Sequence

from irc.ir.diagnostics import UNKNOWN, Error, Location
from irc.ir.expr import Apply, Expr, Size

MAX_RANK = 32
MAX_ELEMENTS = 2**59
"""So that a size in bytes always fits in 64 bits."""
MAX_NESTING = 100
"""Of regions, calls, subgraphs and Python's containers."""
MAX_BRACKETS = 300
"""A region takes two in the generic form."""
MAX_ONNX_NESTING = 30
"""Protobuf reads little more."""
MAX_EXPANDED_OPS = 1_000_000
MAX_LEAVES = 100_000
MAX_TERMS = 1000
MAX_LANES = 256
MAX_TILE = 256
"""In vectors. Each is spelled out in the C."""

SHALLOW = 16
"""Up to this depth, `check_depth` has nothing to do."""
_FRAMES_WHEN_DEEP = 5000


def check_depth(depth: int, what: str, at: Location = UNKNOWN, most: int = MAX_NESTING) -> None:
    """Passes recurse over what is nested, so for deep input Python has to allow more frames."""
    if depth > most:
        raise Error(f"{what} are nested more than {most} deep", at)
    if depth > SHALLOW and sys.getrecursionlimit() < _FRAMES_WHEN_DEEP:
        sys.setrecursionlimit(_FRAMES_WHEN_DEEP)


def check_shape(sizes: Sequence[Size]) -> None:
    if len(sizes) > MAX_RANK:
        raise Error(f"a type may have {MAX_RANK} axes at most, not {len(sizes)}")
    if math.prod([size for size in sizes if size and type(size) is int]) > MAX_ELEMENTS:
        raise Error(f"a type may have {MAX_ELEMENTS:.1e} elements at most, not {list(sizes)}")


def check_size(size: Size, depth: int = 0) -> int:
    """Gives the number of its terms, at all depths."""
    check_depth(depth, "the parts of an expression")
    terms, constant = (size.terms, size.constant) if isinstance(size, Expr) else ({}, size)
    if any(abs(number) >> 64 for number in (constant, *terms.values())):
        raise Error("the numbers in a size or an index must fit in 64 bits")
    inner = (each for atom in terms if isinstance(atom, Apply) for each in atom.arguments)
    return len(terms) + sum(check_size(each, depth + 1) for each in inner)
