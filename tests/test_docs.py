"""Every example in the README and the docs works, and prints what the page shows.

A page runs from top to bottom, in a new folder that has `samples`. A block whose first line is a
comment with a file's name is saved as that file, for a later command to use. Of the others:

- `python` blocks run, and share their names. What one prints must be the block right after it.
- `mlir` blocks are parsed, and `c` blocks are compiled as the body of a function.
- The `$ ` lines of a `console` block, and all lines of an `sh` block, run in a shell. They must
  succeed unless the output shown has an error in it. In that output, `...` stands for anything,
  and a number with two decimals or more may be 3% off, as training is on another CPU.
"""

import io
import re
import shutil
import subprocess
from contextlib import redirect_stdout
from pathlib import Path

import pytest

import irc

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```\n*", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
FILE_NAME = re.compile(r"(?://|#) ([\w.-]+\.(?:mlir|py|c|toml))\n")
FASHION = Path("/usr/share/datasets/fashion-mnist")

EXEMPT = {
    r"make (test|lint)": "it is how these tests are run",
    r"make bench": "it times the peers, for minutes, in an environment of its own",
    r"make demo|pip install": "it makes an environment; test_package.py runs it, with --slow",
}
SLOW = r"mpiexec|irc (train|reduce) samples/(fashion|xor.mlir --test)|cat small.mlir"
"""These take many seconds, so they run only with --slow."""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, pytestconfig):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    Path("samples").symlink_to(ROOT / "samples")
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    blocks, printed, end = list(BLOCK.finditer(text)), "", 0
    assert 2 * len(blocks) == len(re.findall(r"(?m)^[> ]*(```|~~~)", text))
    for block in blocks:
        _, language, code = block.groups()
        # Errors then carry the page's own line numbers.
        placed = "\n" * (line := text.count("\n", 0, block.start(3))) + code
        is_covered = bool(printed) and block.start() == end and language != "console"
        if is_covered:
            check_output(code, printed, f"{page.name}:{line}")
        printed, end, file = "", block.end(), FILE_NAME.match(code)
        if file:
            Path(file[1]).write_text(code, encoding="utf-8")
            # pip and lit find theirs by themselves.
            is_covered |= file[1] in text[end:] or file[1] in ("pyproject.toml", "lit.cfg.py")
        if is_covered:
            continue
        if language == "mlir":
            irc.parse(placed, str(page))
        elif language == "python":
            with redirect_stdout(io.StringIO()) as stream:
                exec(compile(placed, page, "exec"), names)
            printed = stream.getvalue()
        elif language == "c":
            compile_statements(code)
        else:
            assert language in ("console", "sh"), f"{page.name}:{line}: nothing checks this block"
            commands = code if language == "console" else re.sub(r"(?m)^(?=\w)", "$ ", code)
            assert commands.startswith("$ "), f"{page.name}:{line}: there is no command"
            for command, shown in COMMAND.findall(commands):
                run_command(command, shown, pytestconfig.getoption("slow"))


def check_output(shown, printed, where):
    pattern, numbers = "", []
    for part in re.split(r"(\s*\.\.\.\s*|\s+|\b\d+\.\d\d+)", shown.strip()):
        if is_number := re.fullmatch(r"\d+\.\d\d+", part):
            numbers.append(float(part))
        wildcard = ".*?" if part.strip() == "..." else r"\s+" if part.isspace() else None
        pattern += r"(\d+\.\d+)" if is_number else wildcard or re.escape(part)
    match = re.fullmatch(pattern, printed.strip(), re.DOTALL)
    is_same = match and list(map(float, match.groups())) == pytest.approx(numbers, rel=0.03)
    assert is_same, f"{where}\nshows:\n{shown}\nbut prints:\n{printed[-6000:]}"


def compile_statements(code):
    includes, statements = re.match(r"((?:#[^\n]*\n)*)(.*)", code, re.DOTALL).groups()
    folders = [f"-I{header.parent}" for header in Path().glob("*/*.h")]
    source = f"{includes}void example(void) {{\n{statements}}}\n"
    command = ["cc", "-Werror", "-fsyntax-only", *folders, "-x", "c", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def run_command(command, shown, is_slow_run):
    if re.match("|".join(EXEMPT), command) or (re.match(SLOW, command) and not is_slow_run):
        return
    if re.search("irc (train|run) .*fashion", command) and not FASHION.is_dir():
        return
    if command.startswith("mpiexec") and not shutil.which("mpiexec"):
        return
    # The tests' own environment stands in for the one that `make` sets up.
    shell = ["bash", "-o", "pipefail", "-c", f"exec 2>&1; {command.replace('.venv/bin/', '')}"]
    done = subprocess.run(shell, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True)
    is_error = bool(re.search(r"(?m)^(\S+: )?error: ", shown))
    assert done.returncode == is_error, f"{command}\n{done.stdout}"
    assert "Traceback" not in done.stdout, f"{command}\n{done.stdout}"
    if shown:
        check_output(shown, done.stdout, command)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for file, anchor in re.findall(r"\]\((?!\w+://)([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in titles]


@pytest.mark.parametrize("name", ["ops", "passes"])
def test_reference_is_up_to_date(name):
    # In this process, other tests have defined ops and passes.
    command = ["irc", "help", name, "--page"]
    page = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout
    assert page == (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8"), "run `make docs`"
