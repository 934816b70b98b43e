"""What a command says about an exception that is no `Error`."""

from __future__ import annotations

import argparse
import os
import sys
import traceback

from irc.cli.support.terminal import report
from irc.ir.plugins import plugin_error
from irc.ir.reproducers import leave_reproducer, quote
from irc.ir.storage import STORED

CRASHED = os.EX_SOFTWARE


def report_crash(error: Exception, words: list[str], arguments: argparse.Namespace) -> int:
    """Gives the exit status. Where no pass has left a reproducer, the whole command is one."""
    problem = plugin_error(error)
    if problem:
        report(problem)
    else:
        text = getattr(arguments, "text", "")
        parts = [quote([word]) for word in words]
        if text and STORED not in text:
            at = words.index(arguments.file) if arguments.file in words else None
            parts[slice(1, 1) if at is None else slice(at, at + 1)] = ["%s"]
        leave_reproducer(error, text, f"cd {quote([os.getcwd()])} && irc {' '.join(parts)}")
        frame = traceback.extract_tb(error.__traceback__)[-1]
        what = f"{type(error).__name__} in {frame.name}: {error}".removesuffix(": ")
        print(f"internal error: {what}", file=sys.stderr)
    for note in getattr(error, "__notes__", ()):
        print(f"note: {note}", file=sys.stderr)
    return 1 if problem else CRASHED
