"""The Fashion-MNIST samples, on the real data."""

import re
from pathlib import Path

import numpy as np
import pytest

SAMPLES = Path(__file__).parents[2] / "samples"
DATA = Path("/usr/share/datasets/fashion-mnist")

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="dataset-fashion-mnist is not installed")


@needs_data
@pytest.mark.parametrize(
    ("name", "goal"), [("mlp", 0.87), pytest.param("convnet", 0.90, marks=pytest.mark.slow)]
)
def test_sample_reaches_its_accuracy_and_run_reproduces_it(name, goal, cli, tmp_path):
    sample, weights = SAMPLES / f"fashion_{name}.mlir", tmp_path / "weights.safetensors"
    trained = cli("train", sample, "-o", weights)
    assert trained.returncode == 0, trained.stderr
    reported = float(re.findall(r"accuracy ([\d.]+)%", trained.stdout)[-1]) / 100
    assert reported >= goal

    test_set, output = sorted(DATA.glob("t10k-*")), tmp_path / "accuracy.npy"
    cli("run", sample, "--entry=accuracy", "--weights", weights, "-o", output, "--input", *test_set)
    # Another batch size may sum in another order, and so turn a near tie.
    assert np.load(output) == pytest.approx(reported, abs=2.5e-4)


@needs_data
def test_flags_give_the_same_data_as_the_file(cli, tmp_path):
    files = sorted(DATA.glob("train-*")), sorted(DATA.glob("t10k-*"))
    common = ["train", SAMPLES / "fashion_mlp.mlir", "--steps", 1, "-o"]
    own = cli(*common, tmp_path / "own")
    given = cli(*common, tmp_path / "given", "--input", *files[0], "--validate", *files[1])
    assert (
        re.findall("validation.*%", own.stdout) == re.findall("validation.*%", given.stdout) != []
    )
    assert (tmp_path / "own").read_bytes() == (tmp_path / "given").read_bytes()


def test_missing_data_comes_with_advice(cli, tmp_path):
    text = (SAMPLES / "fashion_mlp.mlir").read_text().replace(str(DATA), str(tmp_path / "none"))
    result = cli("train", "-", "-o", tmp_path / "weights", stdin=text)
    assert result.returncode == 1
    assert "train-images-idx3-ubyte.gz: error: no such file" in result.stderr
    assert "apt install dataset-fashion-mnist" in result.stderr
