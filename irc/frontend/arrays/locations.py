"""The user's line: where an op made from Python is located, and where its errors point."""

import os
import sys
from functools import lru_cache
from itertools import islice
from types import CodeType
from typing import NoReturn

import irc
from irc.ir import Error, Location

_PACKAGE = os.path.dirname(irc.__file__) + os.sep
GENERATED_FILE = f"{_PACKAGE}<generated>"
"""The file name for code that irc generates, which is no more the user's than irc's own."""


def user_location() -> Location:
    """The innermost expression being run outside irc."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return _location(frame.f_code.co_filename, frame.f_code, frame.f_lasti)


@lru_cache(maxsize=4096)
def _location(file: str, code: CodeType, byte: int) -> Location:
    # Code objects compare equal whatever their files, so `file` must be part of the key.
    line, _, column, _ = next(islice(code.co_positions(), byte // 2, None))
    return Location(file, line or code.co_firstlineno, (column or 0) + 1)


def fail(message: str) -> NoReturn:
    raise Error(message, user_location())


def located(error: Error) -> Error:
    """Points `error` at the user's line, unless it has a place already."""
    error.location = error.location or user_location()
    return error
