"""Runs the `// RUN:` lines of a golden test, as lit would."""

from __future__ import annotations

import io
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from irc.cli import main
from irc.ir import Error, Location
from irc.ir.files import read_text

RUN = re.compile(r"\s*//\s*RUN:(.*)")
END = re.compile(r"\s*//\s*END\.\s*")
FILECHECK = r"(?<![^\s|])FileCheck(?=\s)", "filecheck"
"""A substitution that takes LLVM's spelling of the command."""

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
_PLAIN_STAGE = re.compile(
    r"""\s*(not\s+)?((?:irc|filecheck)\s(?:[\w\s%+,./:=@-]|'[^']*'|"[^"$`\\]*")*?)(2>&1)?\s*"""
)
_NOT = f'not() {{ "$@"; local s=$?; ((0 < s && s < 126 && s != {os.EX_SOFTWARE})); }}'
"""Succeeds after an error, but not after a crash."""

Result = subprocess.CompletedProcess[str]


@dataclass(frozen=True)
class RunLine:
    command: str
    location: Location

    @property
    def stages(self) -> list[str]:
        """The commands between its pipes."""
        return re.findall(rf"(?:{_QUOTED}|\|\||[^|])+", self.command)

    def run(self) -> str:
        """What it prints. A failure is an error."""
        plain = [match for each in self.stages if (match := _PLAIN_STAGE.fullmatch(each))]
        # Starting Python takes longer than most tests, but a plugin cannot be unloaded.
        if len(plain) < len(self.stages) or re.search(r"-load\b", self.command):
            done = subprocess.run(
                shell(self.command), env=environment(), stdin=subprocess.DEVNULL,
                capture_output=True, text=True, errors="replace",
            )  # fmt: skip
            if done.returncode:
                raise self._failure("the command", done, "")
            return done.stdout
        text = ""
        for must_fail, command, is_merged in (match.groups() for match in plain):
            done = run_in_process(words := shlex.split(command), text, bool(is_merged))
            if bool(done.returncode) != bool(must_fail) or done.returncode == os.EX_SOFTWARE:
                raise self._failure(words[0], done, text)
            text = done.stdout
        return text

    def _failure(self, who: str, done: Result, given: str) -> Error:
        error = Error(f"{who} exited with status {done.returncode}", self.location)
        for title, text in (("it said", done.stderr or done.stdout), ("its input was", given)):
            if text:
                error.note(f"{title}:\n{text.rstrip()}")
        return error


def shell(command: str) -> list[str]:
    return ["bash", "-o", "pipefail", "-c", f"{_NOT}; {command}"]


def environment() -> dict[str, str]:
    """Commands find the irc and filecheck of this Python, even if it is not activated."""
    path = [sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)]
    return {**os.environ, "PATH": os.pathsep.join(path)}


def substitute(command: str, places: Mapping[str, Path]) -> str:
    """Puts in a path for each `%letter`, which stays text even between quotes."""

    def expand(part: re.Match[str]) -> str:
        quote = part[0][0] if part[0][0] in "'\"" else ""
        texts = {key: quote + shlex.quote(str(path)) + quote for key, path in places.items()}
        return re.sub(f"%([%{''.join(places)}])", lambda x: texts.get(x[1], "%"), part[0])

    return re.sub(rf"{_QUOTED}|%.", expand, command)


@contextmanager
def run_lines(path: Path) -> Iterator[tuple[list[RunLine], Path]]:
    """The file's commands, and the temporary path that they share."""
    with tempfile.TemporaryDirectory() as folder:
        places = {"s": path.absolute(), "S": path.absolute().parent, "t": Path(folder, "temporary")}
        lines, found, command = read_text(path).split("\n"), [], ""
        for number, line in enumerate(lines, 1):
            if END.fullmatch(line):
                break
            if match := RUN.match(line):
                command += match[1].rstrip()
                if command.endswith("\\"):
                    command = command[:-1]
                    continue
                place = Location(str(path), number, match.start(1) + 2, lines)
                command = re.sub(*FILECHECK, command)
                found += [RunLine(substitute(command, places), place)] if command else []
                command = ""
        if command or not found:
            problem = "its last RUN line ends with \\" if command else "it has no '// RUN:' line"
            raise Error(f"the test cannot run: {problem}", Location(str(path)))
        yield found, places["t"]


def run_test(path: Path) -> None:
    with run_lines(path) as (lines, _):
        for line in lines:
            line.run()


def run_in_process(words: list[str], stdin: str = "", merge_streams: bool = False) -> Result:
    """Like `subprocess.run`, for irc and filecheck."""
    out = io.StringIO()
    err = out if merge_streams else io.StringIO()
    real, sys.stdin = sys.stdin, io.TextIOWrapper(io.BytesIO(stdin.encode()), encoding="utf-8")
    try:
        with redirect_stdout(out), redirect_stderr(err):
            status = main(words[1:]) if words[0] == "irc" else _filecheck(list(words))
    except SystemExit as stop:
        status = int(stop.code or 0)
    finally:
        sys.stdin = real
    return subprocess.CompletedProcess(words, status, out.getvalue(), err.getvalue())


def _filecheck(words: list[str]) -> int:
    try:
        from filecheck.main import main as check
    except ImportError:
        raise Error("golden tests need filecheck: pip install 'irc-compiler[test]'") from None
    try:
        check(words)
    except (RuntimeError, OSError) as error:  # That is how it refuses its arguments.
        raise Error(f"filecheck: {error}") from None
    return 0
