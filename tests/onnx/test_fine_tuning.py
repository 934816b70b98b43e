"""Training a model that has no loss of its own."""

import numpy as np
import pytest

import irc
from irc.ir.files import read_tensors

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(96, 1, 4, 4)).astype(np.float32)
LABELS = (X[:, 0, :2].sum((1, 2)) > 0).astype(np.uint8)


def network(save, batch="n", last="Identity"):
    def floats(*shape):
        return RANDOM.normal(size=shape).astype(np.float32) / 3

    weights = {"conv.w": floats(6, 1, 3, 3), "fc.w": floats(2, 96), "fc.b": floats(2)}
    weights |= {name: abs(floats(6)) + 0.5 for name in ("scale", "bias", "mean", "variance")}
    text = f"""g (float[{batch}, 1, 4, 4] x) => (float[{batch}, 2] y) {{
      a = Conv <pads = [1, 1, 1, 1]> (x, "conv.w")
      b = BatchNormalization (a, scale, bias, mean, variance)
      maps = Tanh (b)
      features = Flatten (maps)
      z = Gemm <transB = 1> (features, "fc.w", "fc.b")
      y = {last} (z)
    }}"""
    return save(text, **weights), weights


def changed(before, after):
    return {name for name in before if not np.array_equal(before[name], after[name])}


@pytest.mark.parametrize(("batch", "last"), [("n", "Identity"), ("1", "Softmax")])
def test_only_the_chosen_weights_learn(save, cli, tmp_path, batch, last):
    path, weights = network(save, batch, last)
    np.savez(data := tmp_path / "data.npz", x=X, labels=LABELS)
    result = cli(
        "train", path, "--loss", "cross-entropy", "--train-only", "fc.*", "--input", data,
        "--validate", data, "--learning-rate", 0.3, "--steps", 200, "--batch-size", 32,
        "-o", output := tmp_path / "tuned.safetensors",
    )  # fmt: skip
    assert "accuracy" in result.stdout, result.stderr
    assert changed(weights, read_tensors(output)) == {"fc.w", "fc.b"}
    main = irc.compile(irc.load(path, output), "interpreter").main
    guesses = [main(row[None]).argmax() for row in X]
    assert np.mean(guesses == LABELS) > 0.95


def test_a_new_head_gets_the_only_gradient(save, cli):
    path, _ = network(save)
    step = "--train-step=loss=cross-entropy train-only=head.*"
    text = cli("opt", path, "--cut", "maps", "--head", 3, step, "--lower-to-graph", "--dce").stdout
    assert "@head.weight {init = #graph.uniform<fan_in>, trainable} : tensor<96x3xf32>" in text
    assert "@fc.w" not in text
    assert text.count("graph.contract") == 3  # The convolution, the head, and its gradient.
    assert text.count("graph.assign") == 2


def test_squared_error_through_the_whole_model(save, backend):
    path, weights = network(save)
    module = irc.load(path, cut="features", head=1)
    text, target = str(module), X.mean((1, 2, 3))
    model = irc.train(
        module, {"x": X, "target": target}, loss="squared-error", optimizer="adam",
        learning_rate=0.01, steps=150, backend=backend,
    )  # fmt: skip
    assert np.mean((model.main(X)[:, 0] - target) ** 2) < 0.05 * target.var()
    del weights["fc.w"], weights["fc.b"]
    assert changed(weights, irc.weights(model)) == {"conv.w", "scale", "bias"}
    assert str(module) == text


def test_the_entry_of_any_module():
    module = irc.parse("""
      graph.variable @w {trainable, init = 0.0} : tensor<1xf32>
      func.func @main(%x: tensor<?xf32>) { return %x }
      func.func @line(%x: tensor<?xf32>) {
        %w = graph.read @w
        %y = graph.multiply %x, %w
        return %y
      }""")
    settings = {"loss": "squared-error", "learning_rate": 0.2, "backend": "interpreter"}
    model = irc.train(module, ([1, 2], [3, 6]), entry="line", steps=30, **settings)
    assert model.line([1]) == pytest.approx(3, 1e-3)


def test_a_label_for_each_row_does_not_suit_scores_for_each_token(save):
    path = save("g (float[n, t, 4] x) => (float[n, t, 4] y) { y = Relu (x) }")
    data = np.ones((6, 5, 4), np.float32), np.zeros(6, np.int64)
    with pytest.raises(irc.Error, match=r"needs labels of shape \[6, 5\]"):
        irc.train(irc.load(path, head=2), data, loss="cross-entropy", backend="interpreter")


@pytest.mark.parametrize(
    ("shape", "nodes"),
    [
        ("n, 2, 1, 1", "p = Softmax (z) y = Flatten (p)"),
        ("n, 2", "s = Add (z, other) y = Softmax (s)"),  # It waits to see whether n is m.
    ],
)
def test_a_softmax_is_never_taken_twice(save, cli, shape, nodes):
    inputs = f"float[{shape}] x" + ", float[m, 2] other" * ("other" in nodes)
    weights = np.ones([2, 1, 1] if "Flatten" in nodes else [2], np.float32)
    path = save(f"g ({inputs}) => (float[n, 2] y) {{ z = Mul (x, w) {nodes} }}", 11, w=weights)
    result = cli("opt", path, "--validation-step=loss=cross-entropy")
    assert "graph.log " in result.stdout, result.stderr
