"""Shrinks a module for as long as a command gives the same outcome on it.

  irc reduce model.mlir --test 'irc opt %s --my-pass' -o small.mlir
  irc reduce reproducer.mlir --test 'irc test %s' --match KeyError

The outcome is the exit status and the wording of the errors, apart from names and numbers.
"""

from __future__ import annotations

import argparse
import math
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from irc.cli.entry import embed_values, specialize_entry
from irc.cli.parser import CommandParser
from irc.cli.source import add_source_arguments, check_output, module_from, read_source
from irc.ir import Error, Module
from irc.ir.diagnostics import plural
from irc.ir.reproducers import quote, save_test
from irc.testing.reduce import smaller_modules
from irc.testing.run_lines import END, RUN, environment, shell, substitute

_ERROR = re.compile(r"(?:internal error|\berror|^\w*(?:Error|Exception)): .*", re.MULTILINE)
_DETAIL = re.compile(r"\w+<[^>]*>|\[[^\]]*\]|\([^)]*\)|[%@][\w$.]+|\S*/\S*|[-+]?\d[\w.+-]*")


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
    if output != "-":
        check_output(output, [arguments.file, arguments.weights, *arguments.input])
    text, file = read_source(arguments)
    best = module = module_from(text, file, arguments)
    embed_values(module, arguments)
    if arguments.entry or arguments.input:
        specialize_entry(module, arguments)
    lines = takewhile(lambda line: not END.fullmatch(line), text.split("\n"))
    head = "".join(f"{line.strip()}\n" for line in lines if RUN.match(line))
    test = _Test(arguments.test, head and f"{head}// END.\n\n", arguments.match, arguments.timeout)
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


@dataclass(frozen=True)
class _Outcome:
    status: int | None
    """None for a run that was stopped."""
    gist: tuple[str, ...]
    message: str = field(compare=False)

    def __str__(self) -> str:
        status = "a timeout" if self.status is None else f"status {self.status}"
        return f"{status}, with '{self.message}'" if self.message else status


@dataclass
class _Test:
    command: str
    head: str
    """The RUN lines, which every candidate keeps."""
    match: re.Pattern[str] | None
    timeout: float | None
    count: int = 0

    def calibrate(self, module: Module) -> _Outcome:
        start = time.monotonic()
        wanted = self.outcome(module)
        self.timeout = self.timeout or max(60, math.ceil(10 * (time.monotonic() - start)))
        if wanted.status in (126, 127):
            raise Error(f"the test cannot be run: {wanted.message or self.command}")
        if self.match and not wanted.gist:
            raise Error(f"the test prints nothing that matches '{self.match.pattern}'")
        if self.outcome(Module.empty()) == wanted:
            raise Error(f"the test gives the same for an empty module: {wanted}").note(
                "it has to fail on the file, or print what --match asks for"
            )
        return wanted

    def outcome(self, module: Module) -> _Outcome:
        self.count += 1
        with tempfile.TemporaryDirectory(prefix="irc-reduce-") as folder:
            save_test(self.head, module, path := Path(folder, "candidate.mlir"))
            status, printed = self._run(path)
        if self.match:
            found = self.match.search(printed)
            return _Outcome(status, ("",) * bool(found), found[0] if found else "")
        errors = _ERROR.findall(printed)
        gist = tuple(dict.fromkeys(_DETAIL.sub("", each) for each in errors))
        message = errors[-1] if errors else printed.strip()[-200:] * (status in (126, 127))
        return _Outcome(status, gist, message)

    def _run(self, path: Path) -> tuple[int | None, str]:
        with open(path.with_name("output"), "w+", errors="replace") as output:
            # Its temporary files go with the folder, and its children with its process group.
            process = subprocess.Popen(
                shell(substitute(self.command, {"s": path})),
                env=environment() | {"TMPDIR": str(path.parent)},
                stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True,
            )  # fmt: skip
            try:
                status = process.wait(self.timeout)
            except subprocess.TimeoutExpired:
                status = None
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            output.seek(0)
            return status, output.read()
