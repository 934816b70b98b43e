"""Golden tests in a user's project."""

import re
import shutil
from pathlib import Path

import pytest

GOLDEN = Path(__file__).parents[1] / "golden"
PLUGIN = "-p irc.testing.pytest_plugin -p no:cacheprovider"
TWICE = """// RUN: irc opt %s --cse \\
// RUN:   | filecheck %s
// CHECK: return %a, %{}
func.func @twice(%x: tensor<f32>) {{
  %a = graph.exp %x
  %b = graph.exp %x
  return %a, %b
}}
"""
PIECES = """\
// RUN: irc opt %s --split-input-file --lower-to-graph | filecheck %s --check-prefixes=CHECK,LOW
// RUN: irc opt %s --split-input-file | filecheck %s --check-prefixes=CHECK,HIGH

// The same at both levels.
// CHECK: stale
// OTHER: stays
func.func @f() {
  %7 = graph.constant dense<[[1, 2]]> : tensor<1x2xi32>  // CHECK-NOT: stale
  return %7
}

// -----

module {
  graph.variable @v : tensor<f32>

  // A layer.
  func.func @f(%0: tensor<2xf32>) attributes {my.note = "RUN: {{x}} HIGH: y"} {
    %y = nn.relu %0
    return %y
  }
}
"""


@pytest.fixture
def tests():
    folder = Path("it's $(touch ran)")
    folder.mkdir()
    (folder / "good.mlir").write_text(TWICE.format("a").replace("filecheck", "FileCheck"))
    (folder / "bad.mlir").write_text(TWICE.format("b"))
    (folder / "error.mlir").write_text('// RUN: not irc opt "%s" 2>&1 | grep -q unknown\nwhat\n')
    yield folder
    assert not Path("ran").exists()


def test_irc_test(tests, cli):
    done = cli("test", tests)
    assert done.returncode == 1 and done.stdout == "2 passed, 1 failed\n"
    assert "bad.mlir:2:9: error: filecheck exited" in done.stderr
    assert "no '// RUN:' line" in cli("test", "slope.mlir").stderr


def test_pytest(tests, sh):
    Path("other.mlir").write_text("// RUN: circt-opt %s\n")
    report = sh(f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest {PLUGIN} -q it* .", status=1)
    assert "2 failed, 2 passed" in report  # The guide's test has no checks yet.
    assert "return %a, %a" in report


def test_pytest_imports_no_more_for_other_tests(sh):
    Path("test_other.py").write_text(
        "import sys\ndef test(): assert not {'numpy', 'irc.ir'} & set(sys.modules)"
    )
    sh(f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest {PLUGIN} test_other.py")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("lit"), reason="needs lit")
def test_lit(tests, sh):
    tests.rename("suite")
    shutil.copytree(GOLDEN / "cli", "suite/cli")
    Path("suite/lit.cfg.py").write_text("from irc.testing.lit import configure\nconfigure(config)")
    report = sh("lit -j1 suite", status=1)
    assert re.findall(r"FAIL: irc :: (\S+)", report) == ["bad.mlir"]
    assert report.count("PASS: ") == 2 + len(list(Path("suite/cli").glob("*.mlir")))


def test_all_of_ours_are_collected():
    assert all(re.search(r"RUN:.*\birc ", x.read_text()) for x in GOLDEN.rglob("*.mlir"))


def without_checks(text):
    return re.sub(r"(?m)^ *// (CHECK|LOW|HIGH)\S*:.*\n| *// CHECK-NOT.*", "", text)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_update(ending, cli):
    (path := Path("pieces.mlir")).write_text(PIECES, newline=ending)
    assert cli("test", path, "--update").stdout == "updated pieces.mlir\n1 passed\n"
    assert cli("test", path, "--update").stdout == "1 passed\n"
    text = path.read_text()
    assert path.read_bytes() == text.replace("\n", ending).encode()
    assert without_checks(text) == without_checks(PIECES) and "stale" not in text
    first, second = text.split("// -----\n")
    assert "stays\n// CHECK-LABEL: func.func @f()" in first and "// LOW" not in first
    assert "  // A layer.\n  // LOW-LABEL:" in second and "  // HIGH-LABEL:" in second
    assert re.search("CHECK: graph.variable @v.*\n  graph.variable", second)
    for llvm in Path("/usr/lib").glob("llvm-*/bin/FileCheck"):
        path.write_text(text.replace("filecheck", str(llvm)))
        assert cli("test", path).returncode == 0
    path.write_text(text.replace("%7", "%sum_9"))
    assert cli("test", path).returncode == 0
    path.write_text(text.replace("dense<[[1, 2]]>", "dense<[[1, 3]]>"))
    assert cli("test", path).returncode == 1


def test_update_loses_nothing_to_a_failure(cli):
    for text, message in [
        (PIECES.replace("CHECK,HIGH", "CHECK,LOW"), "give it a --check-prefix"),
        (PIECES.replace("nn.relu", "nn.rleu"), "unknown op"),
    ]:
        Path("pieces.mlir").write_text(text)
        assert message in cli("test", "pieces.mlir", "--update").stderr
        assert Path("pieces.mlir").read_text() == text


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(str(x.relative_to(GOLDEN)) for x in GOLDEN.rglob("*.mlir")))
def test_update_on_each_of_ours(name, cli):
    path = Path(shutil.copy(GOLDEN / name, "."))
    done = cli("test", path, "--update")
    if "give it a --check-prefix" not in done.stderr:  # Loose checks may fit several outputs.
        assert done.returncode == 0, done.stderr
        assert cli("test", path, "--update").stdout == "1 passed\n"
