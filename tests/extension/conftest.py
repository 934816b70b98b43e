"""A plugin cannot be unloaded, so these tests start processes, in a folder outside the checkout."""

import re
import subprocess
from pathlib import Path

import pytest

GUIDE = Path(__file__).parents[2] / "docs" / "extending.md"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The current folder, with the files that docs/extending.md shows."""
    folder, text = tmp_path / "project", GUIDE.read_text(encoding="utf-8")
    folder.mkdir()
    for code, name in re.findall(r"(?ms)^```\w+\n((?://|#) ([\w.]+)\n.*?)^```", text):
        (folder / name).write_text(code, encoding="utf-8")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)
    return folder


@pytest.fixture
def sh():
    """Runs a line in bash, checks its status, and gives all that it prints."""

    def run(line, status=0):
        command = ["bash", "-e", "-o", "pipefail", "-c", f"exec 2>&1; {line}"]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
        assert done.returncode == status, done.stdout
        return done.stdout

    return run
