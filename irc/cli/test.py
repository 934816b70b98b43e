"""Runs golden tests: the '// RUN:' lines of each file, or of the .mlir files in a folder.

irc test tests/
irc test tests/fuse.mlir --update
"""

from __future__ import annotations

import argparse
from pathlib import Path

from irc.cli.support.parser import CommandParser
from irc.cli.support.terminal import report
from irc.ir import Error, Location
from irc.ir.files import read_text
from irc.testing.check_lines import update_checks
from irc.testing.run_lines import RUN, run_test


def add_arguments(parser: CommandParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="FILE", help="a test, or a folder")
    parser.add_argument(
        "--update", action="store_true", help="first write the CHECK lines from today's output"
    )


def run(arguments: argparse.Namespace) -> int:
    tests = [test for path in arguments.paths for test in _tests_at(path)]
    failures = 0
    for test in tests:
        try:
            if arguments.update and update_checks(test):
                print(f"updated {test}")
            run_test(test)
        except Error as error:
            report(error)
            failures += 1
    print(f"{len(tests) - failures} passed{f', {failures} failed' * bool(failures)}")
    return int(bool(failures))


def _tests_at(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    texts = ((each, read_text(each)) for each in sorted(path.rglob("*.mlir")))
    if tests := [each for each, text in texts if any(map(RUN.match, text.split("\n")))]:
        return tests
    raise Error("the folder has no .mlir file with a '// RUN:' line", Location(str(path)))
