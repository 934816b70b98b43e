"""Colours for IR and for errors, where they go to a terminal."""

from __future__ import annotations

import os
import re
import sys
from typing import TextIO

from irc.views import tokens

_STYLES = {
    "comment": "2",
    "symbol": "33",
    "string": "32",
    "value": "36",
    "type": "32",
    "op": "1;34",
    "number": "35",
    "place": "1",
    "error": "1;31",
    "note": "1;36",
    "caret": "1;32",
}
_DIAGNOSTIC = (
    r"(?m)^(?P<place>\S.*?:)(?= (?:error|note): )"
    r"|(?:^|(?<=: ))(?:(?P<error>error:)|(?P<note>note:))|(?P<caret>\^)$"
)


def _coloured(text: str, pattern: str, stream: TextIO) -> str:
    def paint(token: re.Match[str]) -> str:
        style = _STYLES.get(token.lastgroup or "")
        return f"\x1b[{style}m{token[0]}\x1b[0m" if style else token[0]

    is_plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return text if is_plain or not stream.isatty() else re.sub(pattern, paint, text)


def coloured_ir(text: str, stream: TextIO) -> str:
    return _coloured(text, tokens.IR, stream)


def report(error: Exception) -> None:
    print(_coloured(str(error), _DIAGNOSTIC, sys.stderr), file=sys.stderr)
