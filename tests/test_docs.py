"""Every example in the README and the docs works.

A page runs from top to bottom, in a new folder that has `samples`. Its `python` blocks share their
names. Its `mlir` blocks are parsed, and one that starts with `// name.mlir` is saved as that file.
The `$ ` lines of its `console` blocks run in a shell and must succeed, unless the output shown has
an error in it.
"""

import re
import subprocess
from pathlib import Path

import pytest

import irc

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(python|mlir|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
SET_UP = re.compile(
    r"(sudo +)?(\S*/)?(make|pip|apt|apt-get|git|cd|source|\.)\s|.*(\bbench\b|-m (pip|venv))"
)
FASHION = Path("/usr/share/datasets/fashion-mnist")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("samples").symlink_to(ROOT / "samples")
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        language, code = block.groups()
        # Errors then carry the page's own line numbers.
        placed = "\n" * text.count("\n", 0, block.start(2)) + code
        if language == "python":
            exec(compile(placed, page, "exec"), names)
        elif language == "console":
            run_commands(code)
        else:
            irc.parse(placed, str(page))
            if file := re.match(r"// ([\w-]+\.mlir)\n", code):
                Path(file[1]).write_text(code, encoding="utf-8")


def run_commands(block):
    for command, shown in COMMAND.findall(block):
        if "fashion" in command and not FASHION.is_dir() and re.search("irc (train|run)", command):
            continue
        if not SET_UP.match(command):
            # The tests' own environment stands in for the one that `make` sets up.
            shell = ["bash", "-c", command.replace(".venv/bin/", "")]
            result = subprocess.run(shell, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            assert result.returncode == ("error:" in shown), f"{command}\n{result.stderr}"
            assert "Traceback" not in result.stderr, f"{command}\n{result.stderr}"
