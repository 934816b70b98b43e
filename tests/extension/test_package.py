"""The distribution, as a user gets it. The slow tests install from the package index."""

import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

import irc

ROOT = Path(__file__).parents[2]

TYPED = """
from typing import assert_type

import numpy as np

import irc
import toy


def loss(w: irc.Array, x: irc.Array) -> irc.Array:
    return irc.mean(irc.nn.relu(irc.tanh(x @ w) * 2 + 1)[0])


w = assert_type(irc.zeros((2, 2)), irc.Array)
x = assert_type(irc.asarray(np.ones((1, 2))), irc.Array)
assert_type(irc.jit(loss)(w, x), irc.Array)
assert_type(irc.exp(w) @ w - 1, irc.Array)
assert_type(irc.random.normal(irc.random.key(0), (2,)), irc.Array)
module = assert_type(irc.trace(loss, w, x), irc.Module)
assert_type(irc.parse(str(module)), irc.Module)
weights = irc.weights(irc.compile(irc.load("slope.mlir"), backend="interpreter"))
assert_type(list(weights), list[str])
assert_type(irc.Variable(w).read(), irc.Array)
assert_type(irc.quantize(module, [(w, x)]), irc.Module)
assert_type(irc.Error("").message, str)
assert_type(toy.Stairs.emit().rank, int)
irc.grad(loss)(w, x)
irc.vmap(loss)(w, x)
with irc.GradientTape() as tape:
    tape.watch(w)
irc.parse(1)  # type: ignore[arg-type]
irc.no_such_name  # type: ignore[attr-defined]
"""


def test_version(cli):
    assert cli("--version").stdout == f"irc {irc.__version__}\n"
    assert f"## {irc.__version__}" in (ROOT / "CHANGELOG.md").read_text()


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A repository with this one's files as they are now, and some clutter."""
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PIP_DISABLE_PIP_VERSION_CHECK", "1")
    folder = tmp_path / "checkout"
    clutter = shutil.ignore_patterns(".git", ".venv*", ".*_cache", ".hypothesis", "__pycache__")
    shutil.copytree(ROOT, folder, ignore=clutter)
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        subprocess.run([*git, *words], check=True)
    for name in ("weights.safetensors", "notes.txt", "irc/__pycache__/x.pyc"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    return folder


def install(sh, requirement):
    sh(f"{sys.executable} -m venv --without-pip env")
    sh(f"{sys.executable} -m pip --python env install -q --no-compile '{requirement}'")
    assert "/env/" in sh("cd / && $OLDPWD/env/bin/python -c 'import irc; print(irc.__file__)'")


def train_and_build(sh):
    shutil.copy(ROOT / "samples" / "xor.mlir", ".")
    shutil.copy(ROOT / "samples" / "xor_device.c", ".")
    irc = "IRC_CACHE_DIR=cache env/bin/irc"
    assert sh(f"{irc} --version").startswith("irc 0.")
    assert float(re.findall(r"loss (\S+)", sh(f"{irc} train xor.mlir"))[-1]) < 0.01
    entries = "--train --entry predict --input 4x2xf32"
    sh(f"{irc} build xor.mlir -o xor --name xor --weights weights.safetensors {entries}")
    printed = sh("cc -O2 -I xor xor_device.c xor/xor.c -lm -o device && ./device")
    assert re.findall(r"= -?(\d)\.00", printed) == list("0110")


@pytest.mark.slow
def test_wheel(checkout, sh):
    sh(f"{sys.executable} -m build -o dist {checkout}")  # It builds the wheel from the sdist.
    (wheel,), (sdist,) = Path("dist").glob("*.whl"), Path("dist").glob("*.tar.gz")
    tracked = set(sh(f"git -C {checkout} ls-files").split())
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {x for x in names if ".dist-info/" not in x} == {x for x in tracked if x[:4] == "irc/"}
    assert "irc/py.typed" in names and any(x.endswith("/licenses/LICENSE") for x in names)
    with tarfile.open(sdist) as archive:
        assert {name.partition("/")[2] for name in archive.getnames()} - tracked == {"PKG-INFO"}

    install(sh, f"{wheel}[test]")
    train_and_build(sh)
    sh("env/bin/irc explore xor.mlir --entry predict --input 4x2xf32 --seed 0 -o page.html")

    run = "env/bin/irc run slope.mlir --input 1xf32=1"
    assert "unknown op 'toy.stairs'" in sh(run, status=1)
    assert sh(f"{run} --load toy.py") == "fine: tensor<1xf32> = [0.]\n"
    Path("typed.py").write_text(TYPED)
    sh(f"{sys.executable} -m mypy --strict --python-executable env/bin/python typed.py")

    sh(f"{sys.executable} -m pip --python env install -q --no-compile . pytest")
    sh("rm toy.py && sed -i 's|--load %S/toy.py||' fold_stairs.mlir")
    data = "--input 3xf32=1,2,3 3xf32=2,4,6"
    sh(f"env/bin/irc train slope.mlir {data} --steps 100 --learning-rate 0.1 -o w.safetensors")
    assert sh(f"{run} --weights w.safetensors") == "fine: tensor<1xf32> = [2.]\n"
    sh("env/bin/irc test --update fold_stairs.mlir")
    assert "1 passed" in sh("env/bin/pytest -q")


@pytest.mark.slow
def test_git_url(checkout, sh):
    install(sh, f"git+{checkout.as_uri()}")
    shutil.rmtree(checkout)
    train_and_build(sh)


@pytest.mark.slow
def test_the_readme_s_first_command(checkout, sh):
    printed = sh(f"make -C {checkout} demo PYTHON={sys.executable}")
    numbers = re.findall(r"\[\s*(\S+?)\s*\]", printed.rpartition("tensor<4x1xf32> =")[2][2:])
    assert [round(float(number)) for number in numbers] == [0, 1, 1, 0]
