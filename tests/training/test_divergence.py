import numpy as np
import pytest
from safetensors.numpy import load_file

import irc

# The loss is tanh(w) * x. It stays finite whatever w is, until x is not.
SATURATING = """graph.variable @w {trainable, init = 0.0} : tensor<f32>
func.func @loss(%x: tensor<?xf32>) {
  %w = graph.read @w
  %t = graph.tanh %w
  %root = graph.sqrt %x
  %each = graph.multiply %t, %root
  %loss = graph.sum %each
  return %loss
}"""
LOGARITHM = """func.func @main(%x: tensor<?xf32>) {
  %e = graph.exp %x
  %less = graph.subtract %e, 2.0
  %log = graph.log %less
  %ratio = graph.divide %e, %e
  %y = graph.add %log, %ratio
  return %y
}"""


def train(x, **options):
    options = {"batch_size": 1, "shuffle": False, "learning_rate": 0, "steps": 5000} | options
    return irc.train(irc.parse(SATURATING), [x], **options)


def ones_but(value, at):
    return np.where(np.arange(1000) == at, value, 1).astype(np.float32)


def test_a_weight_that_overflows_under_a_finite_loss_is_traced_to_its_step(backend, tmp_path):
    with pytest.raises(irc.Error, match="diverged at step 338: @w is no longer finite") as caught:
        train(
            ones_but(1e30, 337), learning_rate=lambda step: 1e30 * (step == 337), backend=backend,
            output=tmp_path / "w", checkpoint_every=300, check_nan=True,
        )  # fmt: skip
    assert "'graph.multiply' produced the first infinity" in str(caught.value)
    assert load_file(tmp_path / "w")["w"] == 0


def test_training_names_the_op_and_its_line(cli, backend, tmp_path):
    np.save(tmp_path / "x.npy", ones_but(-4, 41))
    result = cli(
        "train", "--input", tmp_path / "x.npy", "--batch-size=1", "--no-shuffle", "--check-nan",
        "--backend", backend, "-o", tmp_path / "w", "--checkpoint-every=20",
        "--plot", tmp_path / "loss.svg", stdin=SATURATING,
    )  # fmt: skip
    assert result.returncode == 1 and "has step 40" in result.stderr
    assert "diverged at step 42: the loss is nan" in result.stderr
    assert "<stdin>:5:11: note: 'graph.sqrt' produced NaN at [0], from -4.0" in result.stderr
    assert "not finite at step 42" in (tmp_path / "loss.svg").read_text()


def test_data_with_nan_is_named():
    with pytest.raises(irc.Error, match=r"(?s)at step 8:.*the argument %x already holds NaN"):
        train(ones_but(np.nan, 7), check_nan=True, backend="interpreter")


@pytest.mark.parametrize("options", [{}, {"shuffle": True, "validation_split": 0.1}])
def test_the_row_that_is_not_finite_is_blamed_and_not_the_rate(options):
    with pytest.raises(irc.Error, match=r"the loss is nan; row 70 of %x of @loss holds inf\n"):
        train(ones_but(np.inf, 70), batch_size=50, backend="interpreter", **options)


def test_running_statistics_count_as_weights():
    text = SATURATING.replace("  return", "  graph.assign @total, %root\n  return")
    text = (
        text.replace("%t, %root", "%t, %t") + "graph.variable @total {init = 0.0} : tensor<1xf32>"
    )
    with pytest.raises(irc.Error, match="at step 3: @total is no longer finite"):
        irc.train(irc.parse(text), [[1, 1, -1]], batch_size=1, shuffle=False, backend="interpreter")


@pytest.mark.parametrize(
    ("x", "words"),
    [
        (
            "1,0",
            ["<stdin>:4:10: error: 'graph.log' produced NaN at [1], from -1.0", "%log = graph"],
        ),
        ("1,100", ["5:12: error: 'graph.divide' produced NaN", "2:8: note: it was given an inf"]),
        ("1,nan", ["2:8: error: the argument %x already holds NaN"]),
    ],
)
def test_run_names_the_first_op(cli, x, words):
    result = cli("run", "--check-nan", "--input", f"2xf32={x}", stdin=LOGARITHM)
    assert result.returncode == 1 and all(each in result.stderr for each in words)


def test_python_names_its_own_line():
    def function(x):
        return irc.argmax(irc.sqrt(x - 1))

    checked = irc.jit(function, check_nan=True)
    assert checked(np.array([2.0, 5.0])) == 1
    with pytest.raises(irc.Error, match=r"(?s)'graph.sqrt' produced NaN.*irc.sqrt\(x - 1\)"):
        checked(np.array([2.0, 0.0]))
    with pytest.raises(irc.Error, match=r"'graph\.log' produced NaN"):
        irc.compile(irc.parse(LOGARITHM), check_nan=True).main([0.0])


def test_a_nan_that_a_gradient_drops_or_a_mask_covers_is_no_fault():
    gradient = irc.jit(irc.grad(lambda p, x: irc.sum(x**p)), check_nan=True)
    assert gradient(np.float32(2), np.array([0, 1], np.float32)) == 0
    filled = irc.jit(lambda x: irc.where(irc.isnan(x), 0, x + 1), check_nan=True)
    np.testing.assert_array_equal(filled(np.array([np.nan, 1])), [0, 2])
