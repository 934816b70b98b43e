"""The constant arrays of a bundle. Each is stored once, whoever uses it."""

from __future__ import annotations

import hashlib
import textwrap
from collections.abc import Iterator

import numpy as np

from irc.codegen.expressions import Expressions
from irc.ir.types import Array, scalar_type

_MOST_NUMBERS = 1 << 18
"""Compilers read a string a hundred times as fast as numbers, but its bytes have an order."""
_LINE = 1008
"""In bytes. With all of them escaped, it stays within the 4,095 characters that ISO C promises."""
_LINES_AT_ONCE = 1024
_LITTLE_ENDIAN = b"""#if defined __BYTE_ORDER__ && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "these weights are for a little-endian machine"
#endif
"""
_ESCAPES = np.array(
    [
        bytes([byte]) if 32 <= byte < 127 and chr(byte) not in '"\\?' else b"\\%03o" % byte
        for byte in range(256)
    ],
    "S4",
).view(np.uint32)


class Weights:
    def __init__(self) -> None:
        self._arrays: dict[str, Array] = {}
        self._names: dict[tuple[str, bytes], str] = {}

    def address(self, array: Array) -> str:
        """A C expression, for a pointer of any type."""
        if not array.size:
            return "0"
        array = np.ravel(array)
        key = array.dtype.name, hashlib.sha256(array.view(np.uint8).data).digest()
        name = self._names.setdefault(key, f"irc_weights_{len(self._names)}")
        self._arrays[name] = array
        return f"(void *)&{name}"

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._arrays.values())

    def declarations(self) -> str:
        """With these in place of the definitions, the code can be measured alone."""
        return "".join(f"extern const char {name}[];\n" for name in self._arrays)

    def definitions(self, c: Expressions, is_iso: bool) -> Iterator[bytes]:
        is_small = sum(array.size for array in self._arrays.values()) <= _MOST_NUMBERS
        # No literal spells the bits of a NaN.
        listed = {name for name, x in self._arrays.items() if is_small and not np.isnan(x).any()}
        if len(listed) < len(self._arrays):
            yield _LITTLE_ENDIAN
        for name, array in self._arrays.items():
            if name in listed:
                yield _as_numbers(name, array, c).encode()
            else:
                yield from _as_strings(name, array, is_iso)


def _as_numbers(name: str, array: Array, c: Expressions) -> str:
    element = scalar_type(array.dtype)
    numbers = [c.literal(number, element) for number in array]
    count = 90 // (max(map(len, numbers)) + 2)
    lines = (", ".join(numbers[at : at + count]) for at in range(0, len(numbers), count))
    body = textwrap.indent(",\n".join(lines), "  ")
    return f"static const {element} {name}[{array.size}] ALIGNED = {{\n{body}\n}};\n"


def _as_strings(name: str, array: Array, is_iso: bool) -> Iterator[bytes]:
    """For ISO C, each line is a row that has no room for its final zero."""
    content = array.view(np.uint8)
    rows = f"[{-(-content.size // _LINE)}][{_LINE}]" if is_iso else f"[1][{content.size + 1}]"
    members = f"unsigned char bytes{rows}; {scalar_type(array.dtype)} values[{array.size}];"
    yield f"static const union {{ {members} }} {name} ALIGNED = {{{{\n".encode()
    ends = np.array([b'"', b'",\n' if is_iso else b'"\n'], "S4").view(np.uint32)
    for start in range(0, content.size, _LINE * _LINES_AT_ONCE):
        words = _ESCAPES[content[start : start + _LINE * _LINES_AT_ONCE]]
        lines = np.pad(words, (0, -words.size % _LINE)).reshape(-1, _LINE)
        lines = np.pad(lines, ((0, 0), (1, 1)), constant_values=ends)
        yield lines.tobytes().translate(None, b"\0")
    yield b"}};\n"
