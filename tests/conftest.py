"""Fixtures for all tests, and the collector that runs the RUN lines of tests/golden."""

import io
import itertools
import os
import re
import shlex
import subprocess
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import pytest

GOLDEN = Path(__file__).parent / "golden"
SHELL_SYNTAX = re.compile(r"&&|\|\||;|2?>(?!&1).*|<.*")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs only with --slow, or when -m asks for it")
    cache = tempfile.TemporaryDirectory(prefix="irc-test-cache-")
    config.add_cleanup(cache.cleanup)
    os.environ["IRC_CACHE_DIR"] = cache.name
    # Commands that tests start find the irc and filecheck of this environment.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def pytest_collection_modifyitems(config, items):
    if not config.getoption("slow") and "slow" not in config.getoption("markexpr"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture(params=["c", "interpreter"])
def backend(request):
    return request.param


@pytest.fixture
def cli():
    """`cli("opt", path, stdin=text)` runs an irc command line in this process."""
    return lambda *words, stdin="": run_command(["irc", *map(str, words)], stdin)


def run_command(words, stdin="", merge_streams=False):
    """Like `subprocess.run`, but irc and filecheck run in this process, which is far quicker."""
    if words[0] == "irc":
        from irc.cli import main

        arguments = words[1:]
    elif words[0] == "filecheck":
        from filecheck.main import main

        arguments = list(words)
    else:
        stderr = subprocess.STDOUT if merge_streams else subprocess.PIPE
        return subprocess.run(words, input=stdin, stdout=subprocess.PIPE, stderr=stderr, text=True)
    out = io.StringIO()
    err = out if merge_streams else io.StringIO()
    source = io.TextIOWrapper(io.BytesIO(stdin.encode()), encoding="utf-8")
    with redirect_stdout(out), redirect_stderr(err), mock.patch("sys.stdin", source):
        try:
            status = main(arguments)
        except SystemExit as stop:
            status = stop.code
    return subprocess.CompletedProcess(words, status or 0, out.getvalue(), err.getvalue())


def pytest_collect_file(parent, file_path):
    if file_path.suffix == ".mlir" and GOLDEN in file_path.parents:
        return GoldenFile.from_parent(parent, path=file_path)


class GoldenFile(pytest.File):
    def collect(self):
        yield GoldenTest.from_parent(self, name="run")


class GoldenTest(pytest.Item):
    """`%s` is the file, `%S` its folder and `%t` a temporary path. `not` expects a failure."""

    def runtest(self):
        lines = re.findall(r"//\s*RUN:(.*)", self.path.read_text(encoding="utf-8"))
        if not lines:
            pytest.fail("the file has no RUN line", pytrace=False)
        with tempfile.TemporaryDirectory() as folder:
            places = {"s": self.path, "S": self.path.parent, "t": Path(folder, "temporary")}
            for line in "\n".join(lines).replace("\\\n", " ").split("\n"):
                self.run_line(re.sub(r"%([sSt])", lambda m: shlex.quote(str(places[m[1]])), line))

    def run_line(self, line):
        words = shlex.split(line)
        if any(map(SHELL_SYNTAX.fullmatch, words)):
            words = ["bash", "-o", "pipefail", "-c", f'not() {{ ! "$@"; }}; {line}']
        text = ""
        for is_pipe, group in itertools.groupby(words, lambda word: word == "|"):
            if is_pipe:
                continue
            stage = list(group)
            must_fail = stage[0] == "not"
            command = [word for word in stage[must_fail:] if word != "2>&1"]
            result = run_command(command, text, merge_streams="2>&1" in stage)
            if bool(result.returncode) != must_fail:
                report = [f"RUN:{line}", f"{command[0]} exited with {result.returncode}"]
                report += [result.stderr or result.stdout, text and f"Its input was:\n{text}"]
                pytest.fail("\n".join(report), pytrace=False)
            text = result.stdout

    def reportinfo(self):
        return self.path, 0, str(self.path.relative_to(GOLDEN))
