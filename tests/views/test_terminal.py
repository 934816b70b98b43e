import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

SAMPLE = Path(__file__).parents[2] / "samples" / "xor.mlir"
ESCAPE = re.compile(r"\x1b\[[\d;]*m")


def on_a_terminal(*words, **variables):
    """Both streams of `irc opt`."""
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
    command, output = [sys.executable, "-m", "irc", "opt", *map(str, words)], b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                output += chunk
    os.close(ours)
    return output.decode().replace("\r\n", "\n")


def test_a_terminal_gets_the_same_text_in_colour(cli):
    words = [SAMPLE, "--cse", "--mlir-print-ir-after-all"]
    shown, piped = on_a_terminal(*words), cli("opt", *words)
    assert shown.count("\x1b[36m%h1\x1b[0m = \x1b[1;34mnn.tanh\x1b[0m") == 2
    assert ESCAPE.sub("", shown) == piped.stderr + piped.stdout


@pytest.mark.parametrize("variables", [{"NO_COLOR": "1"}, {"TERM": "dumb"}])
def test_colour_can_be_refused(cli, variables):
    assert on_a_terminal(SAMPLE, **variables) == cli("opt", SAMPLE).stdout


def test_errors_are_coloured(cli, tmp_path):
    (file := tmp_path / "bad.mlir").write_text("func.func @f() {\n  return %x\n}\n")
    shown = on_a_terminal(file)
    assert "\x1b[1;31merror:" in shown
    assert ESCAPE.sub("", shown) == cli("opt", file).stderr
