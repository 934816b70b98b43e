"""The dump after each pass of the MLP's training pipeline is a program in its own right."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import irc

SAMPLE = Path(__file__).parents[2] / "samples" / "fashion_mlp.mlir"
MLIR_OPT = shutil.which("mlir-opt-19") or shutil.which("/usr/lib/llvm-19/bin/mlir-opt")


@pytest.fixture
def data(tmp_path):
    random, path = np.random.default_rng(0), tmp_path / "data.npz"
    images = random.integers(0, 256, (100, 784), np.uint8)
    np.savez(path, images=images, labels=random.integers(0, 10, 100, np.uint8))
    return path


def dumps(cli, data, *flags):
    """Each different dump, under the name of the pass that made it."""
    result = cli(
        "train", SAMPLE, "--input", data, "--steps", 1, "-o", data.with_name("trained"),
        "--mlir-print-ir-after-change", *flags,
    )  # fmt: skip
    assert result.returncode == 0, result.stderr
    _, *parts = re.split(r"// -----// IR Dump After .* \((.*)\) //----- //\n", result.stderr)
    assert parts[0] == "train-step" and len(parts) > 2
    return list(zip(parts[::2], parts[1::2], strict=True))


def test_every_dump_takes_the_same_step(cli, data, tmp_path):
    rows = "64xi32=" + ",".join(map(str, range(99, 35, -1)))

    def step(text, backend):
        result = cli(
            "run", "-", "--backend", backend, "--seed", 0, "--input", data, rows, "f32=0.1",
            "-o", tmp_path / "loss.npy", "--save-weights", tmp_path / "after", stdin=text,
        )  # fmt: skip
        assert result.returncode == 0, result.stderr
        return load_file(tmp_path / "after") | {"loss": np.load(tmp_path / "loss.npy")}

    texts = dumps(cli, data)
    expected = step(texts[0][1], "interpreter")
    assert expected["b2"].all()
    for name, text in texts:
        for key, actual in step(text, "c").items():
            np.testing.assert_allclose(actual, expected[key], 1e-5, 1e-6, err_msg=f"{name}: {key}")


@pytest.mark.skipif(MLIR_OPT is None, reason="mlir-opt is not installed")
def test_every_dump_survives_mlir_opt(cli, data):
    def without_names(text):
        module = irc.parse(text)
        for op in module.walk():
            for value in op.results + [x for region in op.regions for x in region.arguments]:
                value.name = None
        return str(module)

    for name, text in dumps(cli, data, "--mlir-print-op-generic"):
        command = [MLIR_OPT, "--allow-unregistered-dialect", "--mlir-print-op-generic"]
        result = subprocess.run(command, input=text, capture_output=True, text=True)
        assert result.returncode == 0, f"{name}: {result.stderr}"
        assert without_names(result.stdout) == without_names(text), name
