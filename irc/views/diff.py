"""What a pass did to the lines. A value that only got another name or number has not changed."""

from __future__ import annotations

import bisect
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from irc.ir import Value
from irc.views.listing import Line
from irc.views.tokens import VALUE

Span = tuple[int, int]
Key = Callable[[Line], Hashable]

_KEYS: Sequence[Key] = (
    lambda line: line.op,
    lambda line: (line.op.name, line.place, line.shape),
    lambda line: (line.op.name, line.place),
    lambda line: (line.op.name, line.shape),
)
"""Ways to recognise a line, surest first. Each is tried in the gaps that those before it leave."""
_WORD = re.compile(rf"({VALUE})|[\w.]+|\S", re.ASCII)


@dataclass
class Diff:
    hunks: list[list[int]] = field(default_factory=list)
    """The start and stop of some old lines, and those of the new lines that replace them."""
    old_words: dict[int, list[Span]] = field(default_factory=dict)
    """For a line that was only edited, the columns that differ."""
    new_words: dict[int, list[Span]] = field(default_factory=dict)


def compare(old: Sequence[Line], new: Sequence[Line]) -> Diff:
    diff, heirs, last = Diff(), _Heirs(old, new), (0, 0)
    for i, j in [*_pairs(old, new, range(len(old)), range(len(new)), _KEYS), (len(old), len(new))]:
        if i < len(old) and not heirs.are_same(old[i], new[j]):
            diff.old_words[i], diff.new_words[j] = heirs.edits(old[i], new[j])
            continue
        if (i, j) != last:
            diff.hunks.append([last[0], i, last[1], j])
        last = i + 1, j + 1
    return diff


def _pairs(
    old: Sequence[Line], new: Sequence[Line], olds: range, news: range, keys: Sequence[Key]
) -> Iterator[Span]:
    """The positions of lines that correspond, in order. difflib would take quadratic time."""
    if not (olds and news and keys):
        return
    key, waiting = keys[0], defaultdict[Hashable, list[int]](list)
    for j in reversed(news):
        waiting[key(new[j])].append(j)
    candidates = [(i, alike.pop()) for i in olds if (alike := waiting.get(key(old[i])))]
    done = olds.start, news.start
    for i, j in [*_longest_rising(candidates), (olds.stop, news.stop)]:
        yield from _pairs(old, new, range(done[0], i), range(done[1], j), keys[1:])
        if i < olds.stop:
            yield i, j
        done = i + 1, j + 1


def _longest_rising(pairs: list[Span]) -> list[Span]:
    """The most pairs whose second members rise as well, by patience sorting."""
    tops: list[Span] = []
    below: dict[Span, Span | None] = {}
    for pair in pairs:
        pile = bisect.bisect(tops, pair[1], key=lambda top: top[1])
        below[pair] = tops[pile - 1] if pile else None
        tops[pile : pile + 1] = [pair]
    chain = tops[-1:]
    while chain and (lower := below[chain[-1]]):
        chain.append(lower)
    return chain[::-1]


class _Heirs:
    """The new value that stands for each old one: itself, or else the first seen in its place."""

    def __init__(self, old: Sequence[Line], new: Sequence[Line]) -> None:
        before, after = ({x for line in lines for x in line.values} for lines in (old, new))
        self.unclaimed: set[object] = {x for x in after - before if isinstance(x, Value)}
        self.heirs = {value: value for value in before & after}

    def are_same(self, old: Line, new: Line) -> bool:
        if len(old.values) == len(new.values):
            for value, heir in zip(old.values, new.values, strict=True):
                if value not in self.heirs and heir in self.unclaimed:
                    self.unclaimed.remove(self.heirs.setdefault(value, heir))
        return old.shape == new.shape and list(map(self.heirs.get, old.values)) == new.values

    def edits(self, old: Line, new: Line) -> tuple[list[Span], list[Span]]:
        old_spans, old_words = _words(old, [self.heirs.get(x, x) for x in old.values])
        new_spans, new_words = _words(new, new.values)
        edits = SequenceMatcher(None, old_words, new_words).get_opcodes()
        edits = [edit for edit in edits if edit[0] != "equal"]
        return (
            [(old_spans[a][0], old_spans[b - 1][1]) for _, a, b, _, _ in edits if a < b],
            [(new_spans[a][0], new_spans[b - 1][1]) for _, _, _, a, b in edits if a < b],
        )


def _words(line: Line, values: list[Value | str]) -> tuple[list[Span], list[Value | str]]:
    words, named = list(_WORD.finditer(line.text)), iter(values)
    return [word.span() for word in words], [next(named) if word[1] else word[0] for word in words]
