"""C names for what the IR names freely, and comments that stay comments."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_C = """auto break case char const continue default do double else enum extern float for goto if
inline int long register restrict return short signed sizeof static struct switch typedef union
unsigned void volatile while asm typeof bool true false main alignas alignof constexpr nullptr"""
_CPP = """and bitand bitor catch class compl concept consteval constinit decltype delete explicit
export friend mutable namespace new noexcept not operator or private protected public requires
template this throw try typeid typename using virtual xor and_eq not_eq or_eq xor_eq co_await
co_return co_yield const_cast dynamic_cast reinterpret_cast static_cast static_assert thread_local
typeof_unqual"""
_SYSTEM = """linux unix i386 errno stdin stdout stderr complex I math_errhandling signgam memcpy
memmove memset"""
_OURS = """call captured buffers scratch lane fails min_index max_index floor_div floor_mod from
to R"""
_WORDS = frozenset(f"{_C} {_CPP} {_SYSTEM} {_OURS}".split())
INTERNAL = re.compile(
    r"((splat|load|store|load_part|store_part|where|mask|fma|sqrt|larger|smaller|maximum|minimum"
    r"|any|round|floor|ceil|trunc|multiply|dot\w*)_)?(u?i|b?f)(1|8|16|32|64)(x\d+(_t)?)?|(irc|fn)_\w*|(kernel|block)_\d+"
)
"""Types and their helpers, and what the emitter defines at the top level."""
# The standard's own typedefs, and macros.
_RESERVED = re.compile(rf"{INTERNAL.pattern}|\w+_t|[A-Z][A-Z0-9_]{{2,}}")


def identifier(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")


class Namespace:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = dict.fromkeys([*_WORDS, *taken], ("", 0))
        """Each name with its stem, and what that had counted up to before."""
        self._counters: dict[str, int] = {}
        self._variables: set[str] = set()

    def fresh(self, wanted: str | None) -> str:
        stem = identifier(wanted or "")[:48] or "v"
        if stem[0].isdigit() or stem in _WORDS or _RESERVED.fullmatch(stem):
            stem = f"v_{stem}_"
        name = stem
        if _RESERVED.fullmatch(f"{stem}_1"):  # `W` is free, but `W_1` could be a macro.
            stem = f"v_{stem}"
        counted = self._counters.get(stem, 0)
        while name in self._taken or _RESERVED.fullmatch(name):
            self._counters[stem] = self._counters.get(stem, 0) + 1
            name = f"{stem}{'' if stem == 'v' else '_'}{self._counters[stem]}"
        self._taken[name] = stem, counted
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
        known = len(self._taken)
        yield
        while len(self._taken) > known:
            stem, self._counters[stem] = self._taken.popitem()[1]


def comment(text: str) -> str:
    """Only printable ASCII goes in, and no backslash or trigraph that could join the next line."""
    return "// " + re.sub(r"[^ -\[\]-~]|\?(?=\?)", " ", text)[:160].rstrip()
