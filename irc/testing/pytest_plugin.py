"""Has pytest collect each `.mlir` file with a RUN line that calls irc. It leaves other tools' tests
alone, and imports the compiler only to run one."""

import re
from collections.abc import Iterator
from pathlib import Path

import pytest

_CALLS_IRC = re.compile(rb"//\s*RUN:.*(?<![\w./-])irc\s")


def pytest_collect_file(parent: pytest.Collector, file_path: Path) -> pytest.File | None:
    if file_path.suffix == ".mlir" and _CALLS_IRC.search(file_path.read_bytes()):
        return GoldenFile.from_parent(parent, path=file_path)
    return None


class GoldenFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield GoldenTest.from_parent(self, name="run")


class GoldenTest(pytest.Item):
    def runtest(self) -> None:
        from irc.ir import Error
        from irc.testing.run_lines import run_test

        try:
            run_test(self.path)
        except Error as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.nodeid.partition("::")[0]
