"""Shrinks a module for as long as a command gives the same outcome on it.

  irc reduce model.mlir --test 'irc opt %s --my-pass' -o small.mlir
  irc reduce reproducer.mlir --test 'irc test %s' --match KeyError

The outcome is the exit status and the wording of the errors, apart from names and numbers.
"""

from __future__ import annotations

import argparse
import os
import re
import sys
from itertools import takewhile

from irc.cli.support.entry import embed_values, specialize_entry
from irc.cli.support.parser import CommandParser
from irc.cli.support.source import add_source_arguments, check_output, module_from, read_source
from irc.ir import Module
from irc.ir.diagnostics import plural
from irc.ir.reproducers import quote, save_test
from irc.testing.outcomes import Trial
from irc.testing.reduce import smaller_modules
from irc.testing.run_lines import END, RUN


def add_arguments(parser: CommandParser) -> None:
    add_source_arguments(parser)
    add = parser.add_argument
    add(
        "--test", required=True, type=command, metavar="COMMAND",
        help="a script, or a line for bash; the candidate goes in place of %%s, or at the end",
    )  # fmt: skip
    add("--match", type=pattern, metavar="REGEX", help="what it must print, whatever its errors")
    add("--timeout", type=seconds, metavar="S", help="for each run; a hang is an outcome too")
    add("-o", dest="output", default="-", metavar="OUT", help="keep the smallest module here")


def command(text: str) -> str:
    if os.path.isfile(text):
        return f"{quote([os.path.abspath(text)])} %s"
    return text if "%s" in text else f"{text} %s"


def pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.MULTILINE)
    except re.error as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def seconds(text: str) -> float:
    if not 0 < float(text) < 1e6:
        raise ValueError(text)
    return float(text)


def run(arguments: argparse.Namespace) -> None:
    output = arguments.output
    check_output(output, arguments)
    text, file = read_source(arguments)
    best = module = module_from(text, file, arguments)
    embed_values(module, arguments)
    if arguments.entry or arguments.input:
        specialize_entry(module, arguments)
    lines = takewhile(lambda line: not END.fullmatch(line), text.split("\n"))
    head = "".join(f"{line.strip()}\n" for line in lines if RUN.match(line))
    test = Trial(arguments.test, head and f"{head}// END.\n\n", arguments.match, arguments.timeout)
    wanted = test.calibrate(module)
    print(f"keeping this outcome: {wanted}", file=sys.stderr)
    try:
        for best in smaller_modules(module, lambda each: test.outcome(each) == wanted):
            if sys.stderr.isatty():
                print(f"{plural(_count(best), 'op')} left\x1b[K", end="\r", file=sys.stderr)
            if output != "-":
                save_test(test.head, best, output)
    finally:  # After Ctrl-C too.
        if output == "-":
            print(f"{test.head}{best}")
        elif best is module:
            save_test(test.head, best, output)
        summary = f"from {plural(_count(module), 'op')} to {_count(best)}"
        print(f"{summary}, in {test.count} runs of the test", file=sys.stderr)


def _count(module: Module) -> int:
    return sum(1 for _ in module.body.walk())
