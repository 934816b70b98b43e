"""`--verify-diagnostics`: comments that say which errors a file must give.

// expected-error @+1 {{part of the message}}
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from irc.ir import Error, Location

_EXPECTATION = re.compile(
    r"expected-(error|note)(-re)?\s*(?:@([+-]\d+|above|below|unknown))?\s*\{\{(.*)\}\}"
)


@dataclass(frozen=True)
class _Expectation:
    severity: str
    line: int
    text: str
    is_regex: bool
    written_at: Location

    def is_met_by(self, severity: str, message: str, location: Location) -> bool:
        # With `-re`, what stands in inner double braces is a regular expression.
        parts = re.split(r"\{\{(.*?)\}\}", self.text) if self.is_regex else [self.text]
        pattern = "".join(part if odd % 2 else re.escape(part) for odd, part in enumerate(parts))
        try:
            has_text = re.search(pattern, message) is not None
        except re.error as error:
            raise Error(f"bad regular expression: {error}", self.written_at) from None
        return has_text and (severity, location.line) == (self.severity, self.line)


def _expectations(text: str, file: str) -> list[_Expectation]:
    lines = text.split("\n")
    matches = {n: m for n, line in enumerate(lines, 1) if (m := _EXPECTATION.search(line))}
    found = []
    for number, match in matches.items():
        severity, regex, place, wanted = match.groups()
        line = number
        if place in ("above", "below"):
            while line in matches:
                line += 1 if place == "below" else -1
        else:
            line = 0 if place == "unknown" else line + int(place or 0)
        written_at = Location(file, number, match.start() + 1, lines)
        found.append(_Expectation(severity, line, wanted, bool(regex), written_at))
    return found


def unmet_expectations(text: str, file: str, error: Error | None) -> list[Error]:
    """How what happened to `text` differs from what it expects. Notes need not be expected."""
    produced = []
    if error:
        produced.append(("error", error.message, error.location))
        produced += [("note", message, at or error.location) for message, at in error.notes]
    expected, problems = _expectations(text, file), []
    if error and not any(each.is_met_by(*produced[0]) for each in expected):
        problems.append(Error(f"unexpected error: {error.message}", error.location))
    for each in expected:
        if not any(each.is_met_by(*diagnostic) for diagnostic in produced):
            message = f'expected {each.severity} "{each.text}" was not produced'
            problems.append(Error(message, each.written_at))
    return problems
