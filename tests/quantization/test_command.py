"""`irc quantize`, its profiles, and the samples in int8."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import irc
from irc.passes.graph.quantize.statistics import Statistics

SAMPLES = Path(__file__).parents[2] / "samples"
FASHION = Path("/usr/share/datasets/fashion-mnist")
MODEL = """
graph.variable @w {trainable, init = #graph.uniform<fan_in>} : tensor<4x40xf32>
func.func @main(%x: tensor<?x4xf32>) {
  %w = graph.read @w
  %z = nn.dense %x, %w
  %p = nn.softmax %z
  return %p
}"""


@pytest.fixture
def quantize(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.mlir").write_text(MODEL)
    np.save("x.npy", np.arange(400).reshape(100, 4) / 100)
    return lambda *words: cli("quantize", "model.mlir", "--seed", 1, *words)


def test_a_saved_profile_gives_the_same_module(quantize, cli):
    made = quantize("--input", "x.npy", "--save-profile", "p.json", "--calibration=histogram")
    assert re.search(r"z +nn.dense +i32 .*%", made.stderr)
    x = json.loads(Path("p.json").read_text())["values"]["x"]
    assert (x["min"], x["max"], sum(x["counts"])) == (0, pytest.approx(3.99), 399)
    assert quantize("--load-profile", "p.json", "--calibration=histogram").stdout == made.stdout
    passes = ["--profile-ranges=samples=x.npy output=q.json"]
    passes += ["--quantize=profile=q.json calibration=histogram"]
    assert cli("opt", "model.mlir", "--seed", 1, *passes).stdout == made.stdout


def test_the_output_runs(quantize, cli):
    assert "weights: 640 bytes" in quantize("--input", "x.npy", "-o", "q.mlir").stdout
    cli("run", "q.mlir", "--input", "x.npy", "-o", "q.npy")
    cli("run", "model.mlir", "--seed", 1, "--input", "x.npy", "-o", "f.npy")
    np.testing.assert_allclose(np.load("q.npy"), np.load("f.npy"), rtol=0.05)


@pytest.mark.parametrize(("rows", "samples", "highest"), [("?", 10, 0.39), ("1", 99, 3.95)])
def test_rows_are_batched(quantize, rows, samples, highest):
    Path("model.mlir").write_text(MODEL.replace("?", rows))
    quantize("--input", "x.npy", "--samples", samples, "--batch-size", 7, "--save-profile", "p")
    assert json.loads(Path("p").read_text())["values"]["x"]["max"] == pytest.approx(highest)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "format version 2"),
        ('"weights": "', '"weights": "0', "other weights"),
        ('"z":', '"y":', "another function"),
        ('"max"', '"most"', "lacks 'max'"),
        ('"min": 0.0', '"min": 9', "min <= max"),
        ("irc-profile", "other", "no profile"),
        ("}}", "", "not JSON"),
    ],
)
def test_a_profile_that_does_not_fit_is_refused(quantize, old, new, message):
    quantize("--input", "x.npy", "--save-profile", path := Path("p.json"))
    path.write_text(path.read_text().replace(old, new))
    assert re.match(f"p.json.*error: .*{message}", quantize("--load-profile", path).stderr)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--input x.npy --strict -o q.mlir", "model.mlir:6:8: error: 'nn.softmax' would stay"),
        ("--input 3x4xf32 -o q.mlir", "needs data"),
        ("--input 0x4xf32=0 -o q.mlir", "no samples"),
        ("-o q.mlir", "is given no value"),
        ("--input x.npy -o model.mlir", "would overwrite an input"),
        ("--input x.npy -o q.mlir --save-profile ./q.mlir", "files of their own"),
    ],
)
def test_a_failure_writes_nothing(quantize, words, message):
    assert message in quantize(*words.split()).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["model.mlir", "x.npy"]


def test_a_histogram_does_not_depend_on_the_batches():
    parts = [np.zeros(3), *(np.random.default_rng(0).normal(1, 10.0**k, 99) for k in (-9, 0, 4, 2))]
    whole, pieces = Statistics(), Statistics()
    whole.add(np.concatenate(parts))
    for part in parts:
        pieces.add(part)
    assert (pieces.exponent, pieces.counts.tolist()) == (whole.exponent, whole.counts.tolist())


def trained_in_int8(name):
    model = irc.train(irc.load(SAMPLES / f"{name}.mlir"))
    batches = [(model.data()[0],)]
    quantized = irc.quantize(model, batches, entry="predict", strict=True)
    floats = [op.name for op in quantized.walk() if any(x.element.is_float for x in op.results)]
    assert [name for name in floats if name != "graph.constant"] == ["graph.dequantize"]
    return quantized


def test_line_or_cross(backend):
    labels, images = np.arange(12) % 2, np.zeros((12, 8, 8, 1))
    images[np.arange(12), :, np.arange(12) // 2 + 1] = labels[:, None, None]
    images[np.arange(12), np.arange(12) // 2 + 1] = 1
    scores = irc.compile(trained_in_int8("line_or_cross"), backend).predict(images)
    np.testing.assert_array_equal(np.argmax(irc.nn.softmax(scores), axis=1), labels)


def test_find_pixel(backend):
    pixels = np.random.default_rng(1).integers(0, 100, 10)
    predict = irc.compile(trained_in_int8("find_pixel"), backend).predict
    misses = predict(np.eye(100)[pixels].reshape(10, 10, 10, 1)) - np.stack(divmod(pixels, 10), 1)
    assert (np.hypot(*misses.T) < 3).sum() >= 9


@pytest.mark.slow
@pytest.mark.skipif(not FASHION.is_dir(), reason="dataset-fashion-mnist is not installed")
def test_the_fashion_convnet_keeps_its_accuracy(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sample = SAMPLES / "fashion_convnet.mlir"
    assert cli("train", sample, "-o", "weights.safetensors").returncode == 0
    trained = [sample, "--entry=accuracy", "--weights=weights.safetensors"]
    cli(
        "quantize",
        *trained,
        "--samples=1000",
        "-o",
        "q.mlir",
        "--input",
        *sorted(FASHION.glob("train-*")),
    )
    for name, model in (("float", trained), ("int8", ["q.mlir"])):
        cli("run", *model, "-o", f"{name}.npy", "--input", *sorted(FASHION.glob("t10k-*")))
    before, after = (
        sum(x.nbytes for x in irc.weights(irc.compile(irc.load(path))).values())
        for path in (sample, "q.mlir")
    )
    print(f"{np.load('float.npy'):.2%} in {before} bytes, {np.load('int8.npy'):.2%} in {after}")
    assert np.load("int8.npy") >= np.load("float.npy") - 0.005
    assert after < 0.255 * before
