"""C names for what the IR names freely, and comments that stay comments."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

_KEYWORDS = """auto break case char const continue default do double else enum extern float for
goto if inline int long register restrict return short signed sizeof static struct switch typedef
union unsigned void volatile while asm typeof bool true false main
call captured buffers scratch lane fail min_index max_index floor_div floor_mod from to R"""
# Types and their helpers, the standard's own typedefs, macros, and the runtime's names.
_RESERVED = re.compile(
    "|".join(_KEYWORDS.split())
    + r"|((splat|load|store|load_part|store_part|where|fma|sqrt|larger|smaller|dot_u?i\d+)_)?"
    + r"(u?i|b?f)(1|8|16|32|64)(x\d+)?"
    + r"|\w+_t|[A-Z][A-Z0-9_]{2,}|irc_\w*|(kernel|block)_\d+"
)


class Namespace:
    def __init__(self) -> None:
        self._taken: dict[str, None] = {}
        self._counters: dict[str, int] = {}
        self._variables: set[str] = set()

    def fresh(self, wanted: str | None) -> str:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", wanted or "").strip("_")[:48] or "v"
        if stem[0].isdigit() or _RESERVED.fullmatch(stem):
            stem = f"v_{stem}_"
        name = stem
        if _RESERVED.fullmatch(f"{stem}_1"):  # `W` is free, but `W_1` could be a macro.
            stem = f"v_{stem}"
        while name in self._taken or _RESERVED.fullmatch(name):
            self._counters[stem] = self._counters.get(stem, 0) + 1
            name = f"{stem}{'' if stem == 'v' else '_'}{self._counters[stem]}"
        self._taken[name] = None
        return name

    def variable(self, wanted: str | None) -> str:
        self._variables.add(name := self.fresh(wanted))
        return name

    def anonymous(self, text: str) -> str:
        """`text` with its variables numbered in order of appearance."""
        numbers: dict[str, str] = {}

        def number(match: re.Match[str]) -> str:
            is_variable = match[0] in self._variables
            return numbers.setdefault(match[0], f"${len(numbers)}") if is_variable else match[0]

        return re.sub(r"(?<![\w.])[A-Za-z]\w*", number, text)

    @contextmanager
    def scope(self) -> Iterator[None]:
        known, counters = len(self._taken), dict(self._counters)
        yield
        self._counters = counters
        while len(self._taken) > known:
            self._taken.popitem()


def comment(text: str) -> str:
    """Only printable ASCII goes in, and no backslash or trigraph that could join the next line."""
    return "// " + re.sub(r"[^ -\[\]-~]|\?(?=\?)", " ", text)[:160].rstrip()
