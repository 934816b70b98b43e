"""Finds and runs a command. Each is a file with `add_arguments(parser)` and `run(arguments)`, and
is imported only when it is asked for."""

from __future__ import annotations

import importlib
import os
import sys

from irc.cli.parser import CommandParser
from irc.ir.diagnostics import Error, suggestion
from irc.ir.files import file_error

COMMANDS = {
    "opt": "run passes on IR, and print the result",
    "run": "compile a function and call it",
    "train": "fit a module's variables to data",
    "emit-c": "print the C that a function compiles to",
    "quantize": "convert a function to int8",
    "build": "write functions as stand-alone C",
    "explore": "write a page that shows what each pass did",
}


def run_command_line(words: list[str]) -> int:
    """Reports whatever a user can cause without a traceback, and gives the exit status."""
    try:
        status = _dispatch(words)
        sys.stdout.flush()
        return status
    except Error as error:
        print(error, file=sys.stderr)
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        print(file_error(error), file=sys.stderr)
    except MemoryError:
        print(Error("out of memory"), file=sys.stderr)
    return 1


def _dispatch(words: list[str]) -> int:
    if not words or words[0] in ("-h", "--help"):
        print(_overview())
        return 0 if words else 1
    if words[0] == "--version":
        from importlib.metadata import version

        print(f"irc {version('irc-compiler')}")
        return 0
    name, *rest = words
    if name not in COMMANDS:
        hint = suggestion(name, COMMANDS) or f"; there are {', '.join(COMMANDS)}"
        raise Error(f"unknown command '{name}'{hint}")
    command = importlib.import_module(f"irc.cli.{name.replace('-', '_')}")
    parser = CommandParser(f"irc {name}", command.__doc__)
    command.add_arguments(parser)
    return command.run(parser.read(rest)) or 0


def _overview() -> str:
    commands = "".join(f"  {name:10}{job}\n" for name, job in COMMANDS.items())
    return (
        f"usage: irc COMMAND FILE [options]\n\nA tensor compiler.\n\ncommands:\n{commands}\n"
        "`irc COMMAND --help` lists a command's options."
    )
