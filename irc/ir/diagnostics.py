"""Source locations, and the errors that point at them."""

from __future__ import annotations

import linecache
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

_EXCERPT_WIDTH = 160
_LONGEST_LINE = 500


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
            is_readable = self.file in linecache.cache or os.path.isfile(self.file)
            return linecache.getline(self.file, self.line).rstrip() if is_readable else ""
        return self.lines[self.line - 1].rstrip() if 0 < self.line <= len(self.lines) else ""

    def excerpt(self) -> list[str]:
        """The source line and a caret under the column; nothing if the source is gone."""
        from unicodedata import combining, east_asian_width

        def blank(c: str) -> str:
            return (
                c if c == "\t" else " " * (1 + (east_asian_width(c) in "WF") - bool(combining(c)))
            )

        start = max(0, self.column - _EXCERPT_WIDTH * 3 // 4)
        text = _printable(self.source_line[start : start + _EXCERPT_WIDTH])
        if not text:
            return []
        before = text[: max(0, self.column - 1 - start)]
        return [text, "".join(map(blank, before)) + "^"]


def _printable(text: str) -> str:
    """A terminal would obey the control characters of a damaged file."""
    return "".join(c if c.isprintable() or c == "\t" else "\ufffd" for c in text)


def _shortened(line: str) -> str:
    line, half = re.sub(r"(\w{60})\w{40,}(\w{20})", r"\1…\2", line), _LONGEST_LINE // 2
    return _printable(line if len(line) <= _LONGEST_LINE else f"{line[:half]} … {line[-half:]}")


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
            place = f"{_shortened(str(location))}: " if location else ""
            lines.append(f"{place}{severity}: " + "\n".join(map(_shortened, message.split("\n"))))
            lines += location.excerpt()
        return "\n".join(lines)


class ParseError(Error):
    """Text that is not IR."""


class VerificationError(Error):
    """IR that breaks a rule of one of its ops."""


class ExecutionError(Error):
    """A check that failed while a program ran."""


class OutOfMemoryError(Error, MemoryError):
    """The system refused memory. Whatever asked for it has changed nothing."""

    @staticmethod
    def of(cause: MemoryError, location: Location = UNKNOWN) -> OutOfMemoryError:
        return OutOfMemoryError(f"out of memory: {cause}".removesuffix(": "), location)


@contextmanager
def memory_errors(location: Location = UNKNOWN) -> Iterator[None]:
    try:
        yield
    except OutOfMemoryError:
        raise
    except MemoryError as error:
        raise OutOfMemoryError.of(error, location) from None


def suggestion(word: str, choices: Iterable[str], prefix: str = "") -> str:
    """A clause to end a message with, if one of `choices` is close to the mistyped `word`."""
    import difflib

    close = difflib.get_close_matches(word[:_EXCERPT_WIDTH], list(choices), n=1, cutoff=0.5)
    return f"; did you mean '{prefix}{close[0]}'?" if close else ""


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
