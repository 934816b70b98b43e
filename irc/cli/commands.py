"""Finds and runs a command. Each is a file with `add_arguments(parser)` and `run(arguments)`, and
is imported only when it is asked for."""

from __future__ import annotations

import importlib
import os
import sys

from irc import __version__
from irc.cli.support.parser import CommandParser
from irc.cli.support.terminal import report
from irc.ir.diagnostics import Error, suggestion
from irc.ir.files import file_error
from irc.ir.plugins import load_installed_plugins
from irc.ir.reproducers import is_internal

COMMANDS = {
    "opt": "run passes on IR, and print the result",
    "run": "compile a function and call it",
    "train": "fit a module's variables to data",
    "emit-c": "print the C that a function compiles to",
    "quantize": "convert a function to int8",
    "build": "write functions as stand-alone C",
    "explore": "write a page that shows what each pass did",
    "reduce": "shrink a module for as long as a command fails on it",
    "test": "run golden tests, or write their CHECK lines",
    "help": "describe an op or a pass",
}


def run_command_line(words: list[str]) -> int:
    """Reports whatever a user can cause without a traceback, and gives the exit status."""
    try:
        status = _dispatch(words)
        sys.stdout.flush()
        return status
    except Error as error:
        report(error)
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        report(file_error(error))
    except MemoryError:
        report(Error("out of memory"))
    return 1


def _dispatch(words: list[str]) -> int:
    if words in ([], ["help"]) or words[0] in ("-h", "--help"):
        print(_overview())
        return 0 if words else 1
    if words[0] == "--version":
        print(f"irc {__version__}")
        return 0
    name, *rest = words
    if name == "help" and rest[0] in COMMANDS:
        name, rest = rest[0], ["--help"]
    if name not in COMMANDS:
        hint = suggestion(name, COMMANDS) or f"; there are {', '.join(COMMANDS)}"
        raise Error(f"unknown command '{name}'{hint}")
    command = importlib.import_module(f"irc.cli.{name.replace('-', '_')}")
    parser = CommandParser(f"irc {name}", command.__doc__)
    command.add_arguments(parser)
    load_installed_plugins()
    arguments = parser.read(rest)
    try:
        return command.run(arguments) or 0
    except Exception as error:
        if not is_internal(error):
            raise
        from irc.cli.support.crashes import report_crash

        return report_crash(error, words, arguments)


def _overview() -> str:
    commands = "".join(f"  {name:10}{job}\n" for name, job in COMMANDS.items())
    return (
        f"usage: irc COMMAND FILE [options]\n\nA tensor compiler.\n\ncommands:\n{commands}\n"
        "`irc COMMAND --help` lists a command's options."
    )
