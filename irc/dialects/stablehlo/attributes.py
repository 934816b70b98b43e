"""StableHLO's attributes: how they are spelled, and the Python values that they stand for."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, TypeAlias, TypeVar

from irc.ir import Error, Op
from irc.ir.attributes import DenseElements, DialectAttribute
from irc.ir.declaration import REQUIRED, Attribute, Kind
from irc.ir.limits import MAX_TERMS

T = TypeVar("T")
Axes: TypeAlias = tuple[int, ...]

_LIST = r"\[([^\[\]]|\[[^\[\]]*\])*\]"
SETTING = rf"\b\w++\s*+=\s*({_LIST}(\s*(x|->)\s*{_LIST})*|\{{[^{{}}]*\}}|<[^<>]*>|[\w-]+)"
"""`dims = [0] x [1]`, `window = {...}` and the like."""


def settings(text: str) -> dict[str, str]:
    pairs = (match[0].split("=", 1) for match in re.finditer(SETTING, text))
    return {name.strip(): value.strip() for name, value in pairs}


@cache
def integers(text: str) -> Axes:
    """Those of a list, however it is nested. True and false count as 1 and 0."""
    words = re.findall(r"[^\s,\[\]]+", text.replace("true", "1").replace("false", "0"))
    if not all(re.fullmatch(r"-?\d{1,19}", word) for word in words):
        raise Error(f"expected integers, not '{text.strip()}'")
    return tuple(map(int, words))


def array(values: Iterable[Any], element: str = "i64") -> DialectAttribute:
    listed = ", ".join(str(value).lower() for value in values)
    return DialectAttribute("array", f"{element}: {listed}" if listed else element)


def enumerator(kind: str, word: str) -> DialectAttribute:
    return DialectAttribute("#stablehlo", f"{kind} {word}")


class Decoded(Attribute[T]):
    """An attribute that is kept as it was written. `decode` gives None for a wrong one."""

    def __init__(self, description: str, decode: Callable[[Any], T | None], default: T = REQUIRED):
        super().__init__(Kind(description, lambda value: decode(value) is not None), default)
        self.decode = decode

    def __get__(self, op: Op, owner: type) -> T:
        value = self.decode(op.attributes.get(self.name))
        return self.default if value is None else value


def _body(value: Any, name: str) -> str | None:
    return value.body if isinstance(value, DialectAttribute) and value.name == name else None


def integer_list(default: Axes = REQUIRED, least: int | None = 0) -> Decoded[Axes]:
    """`array<i64: 1, 2>`, or dense elements in row-major order."""

    def decode(value: Any) -> Axes | None:
        if isinstance(value, DenseElements) and not value.type.element.is_float:
            if value.array.size > MAX_TERMS:  # One written number can fill any size.
                return None
            numbers = tuple(map(int, value.array.flat))
        elif body := _body(value, "array"):
            numbers = integers(body.partition(":")[2])
        else:
            return None
        return numbers if least is None or all(each >= least for each in numbers) else None

    limit = "" if least is None else f" of at least {least}"
    return Decoded(f"an array of integers{limit}", decode, default)


def choice(kind: str, words: Iterable[str], default: str = REQUIRED) -> Decoded[str]:
    """`#stablehlo<kind WORD>`."""
    spellings = {f"{kind} {word}": word for word in words}
    description = f"one of {', '.join(spellings.values())}"
    return Decoded(description, lambda v: spellings.get(_body(v, "#stablehlo") or ""), default)


def axis_lists(name: str, *keys: str) -> Decoded[list[Axes]]:
    """`#stablehlo.name<key = [0, 1], ...>`, as a list for each of `keys`; by default, empty."""

    def decode(value: Any) -> list[Axes] | None:
        body = _body(value, f"#stablehlo.{name}")
        if body is None or not (given := settings(body)).keys() <= set(keys):
            return None
        return [integers(given.get(key, "")) for key in keys]

    return Decoded(f"#stablehlo.{name}<...> with {', '.join(keys)}", decode)


def convolution_layouts() -> Decoded[list[list[str]]]:
    """`#stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>`, as three lists of labels."""

    def decode(value: Any) -> list[list[str]] | None:
        lists = re.findall(r"\[([^\[\]]*)\]", _body(value, "#stablehlo.conv") or "")
        layouts = [re.findall(r"\w+", each) for each in lists]
        space = [str(axis) for axis in range(max(map(len, layouts), default=0) - 2)]
        wanted = [sorted([*space, *letters]) for letters in ("bf", "io", "bf")]
        return layouts if list(map(sorted, layouts)) == wanted else None

    return Decoded("layouts such as [b, 0, f]x[0, i, o]->[b, 0, f]", decode)
