"""Each sample trains as its file says, and is then checked through a separate compile."""

from pathlib import Path

import numpy as np
import pytest

import irc

SAMPLES = Path(__file__).parents[2] / "samples"
CHECKS = {}
SLOW_WHEN_INTERPRETED = {"circle", "gru", "lstm", "rnn", "sine", "sport", "xor"}
IDS, LENGTHS = np.arange(10)[::-1], np.full(5, 2, np.int32)


def check(*names):
    return lambda function: CHECKS.update(dict.fromkeys(names, function))


def assert_within(tolerance, actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def assert_confident(scores, labels, threshold):
    exponentials = np.exp(scores - scores.max(axis=1, keepdims=True))
    chances = exponentials[np.arange(len(labels)), labels] / exponentials.sum(axis=1)
    assert (chances > threshold).all(), chances


@check("sqrt2")
def _(model):
    assert_within(0.01, model.predict(), 1.4142)


@check("constant")
def _(model):
    assert_within(0.05, model.predict(np.full((1, 4), 0.15)), np.full((1, 4), 0.9))


@check("plus_one")
def _(model):
    x, expected = [[t, 0, 0, 0] for t in range(1, 6)], [[0, t + 1, 0, 0] for t in range(1, 6)]
    assert_within(0.1, model.predict(x), expected)


@check("xor")
def _(model):
    assert_within(0.1, model.predict([[0, 0], [0, 1], [1, 0], [1, 1]]), [[0], [1], [1], [0]])


@check("log")
def _(model):
    x = np.random.default_rng(0).uniform(0.85, 1.45, (5, 1))
    assert_within(0.02, model.predict(x), np.log(x))


@check("circle")
def _(model):
    assert_confident(model.predict([[0, 0], [1, 1]]), [1, 0], 0.6)


@check("two_branches")
def _(model):
    assert_within(0.1, model.predict(np.full((1, 6), 0.15)), np.full((1, 12), 0.9))


@check("rnn", "gru", "lstm")
def _(model):
    assert_within(0.05, model.predict([[0, t, 0, 0] for t in range(3)]), [[0], [1], [2]])


@check("line")
def _(model):
    offset, at_one = model.predict([[0], [1]])[:, 0]
    assert_within(0.01, [at_one - offset, offset], [3, 6])


@check("sport")
def _(model):
    x = [[82, 240], [86, 260], [90, 270], [60, 160], [63, 155], [66, 170]]
    assert_confident(model.predict(x), [0, 0, 0, 1, 1, 1], 0.9)


@check("sine")
def _(model):
    x = 1.05 * np.linspace(0, 4, 50, endpoint=False)[:, None] + 0.123456
    assert_within(0.1, model.predict(x), (np.sin(x) + 1) / 2)


@check("quadrants")
def _(model):
    x = 0.8 * np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]])
    assert_confident(model.predict(x), [0, 0, 1, 1], 0.8)


@check("line_or_cross")
def _(model):
    labels, images = np.arange(12) % 2, np.zeros((12, 8, 8, 1))
    for image, is_cross, k in zip(images, labels, np.arange(12) // 2 + 1, strict=True):
        image[:, k] = is_cross
        image[k] = 1
    np.testing.assert_array_equal(model.predict(images).argmax(axis=1), labels)


@check("find_pixel")
def _(model):
    places, images = np.random.default_rng(0).integers(0, 10, (10, 2)), np.zeros((10, 10, 10, 1))
    images[np.arange(10), *places.T] = 1
    assert (np.linalg.norm(model.predict(images) - places, axis=1) < 3).sum() >= 9


@check("rotation")
def _(model):
    a, b, labels = (array[:17] for array in model.data())
    assert (model.predict(a, b).argmax(axis=1) != labels[:, 0]).sum() <= 1


@check("bag_table")
def _(model):
    assert_within(0.02, model.predict(IDS, LENGTHS), [1, 2, 3, 4, 5])


@check("weighted_table")
def _(model):
    assert_within(0.02, model.predict(IDS, LENGTHS, [0.75, 0.25] * 5), [1, 2, 3, 4, 5])


@check("bag_weights")
def _(model):
    assert_within(0.02, model.predict(IDS, LENGTHS), [10, 7, 6, 3, 2])
    np.testing.assert_array_equal(irc.weights(model)["table"], np.arange(1, 11))


def case(name, backend):
    is_slow = backend == "interpreter" and name in SLOW_WHEN_INTERPRETED
    return pytest.param(name, backend, marks=[pytest.mark.slow] if is_slow else [])


@pytest.mark.parametrize(
    ("name", "backend"),
    [case(name, backend) for name in CHECKS for backend in ("c", "interpreter")],
)
def test_sample_learns(name, backend, cli, tmp_path):
    sample, weights = SAMPLES / f"{name}.mlir", tmp_path / "weights.safetensors"
    result = cli("train", sample, "--backend", backend, "-o", weights)
    assert result.returncode == 0, result.stderr
    CHECKS[name](irc.compile(irc.load(sample), backend, weights))


def test_rotation_data_is_what_its_sample_says():
    a, b, labels = irc.compile(irc.load(SAMPLES / "rotation.mlir"), "interpreter").data()
    ring, is_turned = [0, 1, 2, 5, 8, 7, 6, 3], labels[:, 0]
    assert 15 < is_turned.sum() < 35
    for first, second in zip(a[is_turned].reshape(-1, 9), b[is_turned].reshape(-1, 9), strict=True):
        assert first[4] == second[4]
        assert any((np.roll(first[ring], k) == second[ring]).all() for k in range(8))
