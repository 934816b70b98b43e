"""Source locations, and the errors that point at them."""

from __future__ import annotations

import linecache
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

_EXCERPT_WIDTH = 160


@dataclass(frozen=True, slots=True)
class Location:
    """A place in IR text or in Python. Without a line, `file` is just a name."""

    file: str = ""
    line: int = 0
    column: int = 0
    lines: Sequence[str] = field(default=(), compare=False, repr=False)
    """The text that was parsed, which may never have been a file."""

    def __bool__(self) -> bool:
        return bool(self.file)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}" if self.line else self.file

    @property
    def source_line(self) -> str:
        if not self.lines:
            return linecache.getline(self.file, self.line).rstrip()
        return self.lines[self.line - 1].rstrip() if self.line <= len(self.lines) else ""

    def excerpt(self) -> list[str]:
        """The source line and a caret under the column; nothing if the source is gone."""
        start = max(0, self.column - _EXCERPT_WIDTH * 3 // 4)
        text = self.source_line[start : start + _EXCERPT_WIDTH]
        if not text:
            return []
        before = text[: max(0, self.column - 1 - start)]
        return [text, "".join(c if c == "\t" else " " for c in before) + "^"]


UNKNOWN = Location()


class Error(Exception):
    """Anything that a user can cause. It prints as `file:line:col: error: message`."""

    def __init__(self, message: str, location: Location = UNKNOWN) -> None:
        super().__init__(message)
        self.message = message
        self.location = location
        self.notes: list[tuple[str, Location]] = []

    def note(self, message: str, location: Location = UNKNOWN) -> Error:
        self.notes.append((message, location))
        return self

    def __str__(self) -> str:
        entries = [("error", self.message, self.location)]
        entries += [("note", message, location) for message, location in self.notes]
        lines = []
        for severity, message, location in entries:
            lines.append(f"{f'{location}: ' if location else ''}{severity}: {message}")
            lines += location.excerpt()
        return "\n".join(lines)


class ParseError(Error):
    """Text that is not IR."""


class VerificationError(Error):
    """IR that breaks a rule of one of its ops."""


class ExecutionError(Error):
    """A check that failed while a program ran."""


def suggestion(word: str, choices: Iterable[str], prefix: str = "") -> str:
    """A clause to end a message with, if one of `choices` is close to the mistyped `word`."""
    import difflib

    close = difflib.get_close_matches(word, list(choices), n=1, cutoff=0.5)
    return f"; did you mean '{prefix}{close[0]}'?" if close else ""


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
