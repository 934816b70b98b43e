import json
import signal
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import irc

LINEAR = """
graph.variable @w {trainable, init = #graph.uniform<fan_in>} : tensor<3x2xf32>
graph.variable @b {trainable, init = 0.1} : tensor<2xf32>
graph.variable @scale {init = 1.0} : tensor<f32>
func.func @predict(%x: tensor<?x3xf32>) {
  %w = graph.read @w
  %b = graph.read @b
  %scale = graph.read @scale
  %z = nn.dense %x, %w, %b
  %y = graph.multiply %z, %scale
  return %y
}
func.func @loss(%x: tensor<?x3xf32>, %target: tensor<?x2xf32>) {
  %y = call @predict(%x)
  %each = nn.squared_error %y, %target
  %loss = nn.mean %each
  return %loss
}
func.func @classify(%x: tensor<?x3xf32>, %label: tensor<?x1xi64>) {
  %kept = nn.dropout %x {rate = 0.25}
  %y = call @predict(%kept)
  %each = nn.softmax_cross_entropy %y, %label
  %loss = nn.mean %each
  return %loss
}
"""
# The gradient is 1, so the weight falls by each step's rate; `seen` counts the visits to each row.
PROBE = """
graph.variable @w {trainable, init = 0.0} : tensor<f64>
graph.variable @seen {init = 0} : tensor<10xi32>
func.func @loss(%row: tensor<?xi32>) {
  %marks = graph.one_hot %row {depth = 10, dtype = i32}
  %visits = graph.sum %marks {axis = 0}
  %seen = graph.read @seen
  %more = graph.add %seen, %visits
  graph.assign @seen, %more
  %w = graph.read @w
  return %w
}
"""
RANDOM = np.random.default_rng(0)
X, TARGET = RANDOM.normal(size=(10, 3)), RANDOM.normal(size=(10, 2))
LABELS = (X[:, 0] > 0).astype(np.uint8)
ROWS = [np.arange(10)]


def train(data=(X, TARGET), text=LINEAR, backend="interpreter", **options):
    return irc.train(irc.parse(text), data, backend=backend, **options)


def losses(model):
    return np.concatenate([report.losses for report in model.history])


def numpy_training(steps, rate, optimizer="sgd", momentum=0, l1=0, l2=0, weight_decay=0):
    start = irc.weights(irc.compile(irc.parse(LINEAR)))
    weights = np.vstack([start["w"], start["b"]]).astype(np.float64)
    velocity = mean = square = 0
    for step in range(steps):
        rows = np.arange(step * 4, step * 4 + 4) % 10
        x = np.hstack([X[rows], np.ones((4, 1))])
        gradient = x.T @ (x @ weights - TARGET[rows]) / 4 + l1 * np.sign(weights) + l2 * weights
        weights = weights * (1 - rate * weight_decay)
        if optimizer == "sgd":
            velocity = momentum * velocity - rate * gradient
            weights = weights + velocity
        else:
            mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
            deviation = np.sqrt(square / (1 - 0.999 ** (step + 1))) + 1e-8
            weights = weights - rate * mean / (1 - 0.9 ** (step + 1)) / deviation
    return weights


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"momentum": 0.9, "l1": 0.01, "l2": 0.1},
        {"optimizer": "adam"},
        {"optimizer": "adamw", "weight_decay": 0.1},
    ],
    ids=["sgd", "momentum", "adam", "adamw"],
)
def test_optimizers_match_numpy(options, backend):
    common = {"steps": 13, "batch_size": 4, "learning_rate": 0.1, "shuffle": False}
    weights = irc.weights(train(backend=backend, **common, **options))
    expected = numpy_training(13, 0.1, **options)
    np.testing.assert_allclose(np.vstack([weights["w"], weights["b"]]), expected, atol=2e-6)
    assert weights["scale"] == 1 and set(weights) == {"w", "b", "scale"}


def test_weights_are_copied_by_name_to_another_back_end(backend):
    trained = train(backend=backend, steps=5, batch_size=4)
    weights = irc.weights(trained)
    inference = irc.parse(LINEAR[: LINEAR.index("func.func @loss")])
    for source in (trained, weights):
        other = irc.compile(inference, "c" if backend != "c" else "interpreter", source)
        expected = X[:7] @ weights["w"] + weights["b"]
        np.testing.assert_allclose(other.predict(X[:7]), expected, atol=1e-6)


def test_the_module_and_the_data_stay_as_they_are():
    module, x = irc.parse(LINEAR), X.astype(np.float32)
    before = str(module), x.tobytes()
    irc.train(module, (x, TARGET), steps=2, backend="interpreter")
    assert (str(module), x.tobytes()) == before


def test_position_and_momentum_carry_over_between_calls(backend):
    options = {"batch_size": 4, "momentum": 0.9}
    model = irc.compile(irc.parse(LINEAR), backend)
    for steps in (3, 1, 5):
        assert irc.train(model, (X, TARGET), steps=steps, **options) is model
    whole = train(backend=backend, steps=9, **options)
    np.testing.assert_array_equal(losses(model), losses(whole))
    np.testing.assert_equal(irc.weights(model), irc.weights(whole))


@pytest.mark.parametrize("pattern", ["b", "@b", "[ab]*", "a|b"])
def test_train_only_freezes_the_rest(pattern):
    before = irc.weights(irc.compile(irc.parse(LINEAR)))
    after = irc.weights(train(steps=2, train_only=pattern, optimizer="adamw"))
    assert (after["w"] == before["w"]).all() and (after["b"] != before["b"]).all()


def test_shuffling_is_seeded_and_visits_each_row_once_an_epoch():
    def seen(**options):
        return irc.weights(train(ROWS, PROBE, batch_size=4, **options))["seen"].tolist()

    assert seen(epochs=6) == [6] * 10
    assert seen(steps=3, shuffle=False) == [2, 2] + [1] * 8
    assert seen(steps=1, seed=1) == seen(steps=1, seed=1) != seen(steps=1, seed=2)


@pytest.mark.parametrize(
    ("options", "rates"),
    [
        ({"schedule": "linear"}, [1, 0.75, 0.5, 0.25]),
        ({"schedule": "cosine"}, [1, 0.5 + 0.5**1.5, 0.5, 0.5 - 0.5**1.5]),
        ({"schedule": "step", "decay_steps": 2}, [1, 1, 0.1, 0.1]),
        ({"schedule": "exponential", "decay_steps": 2, "decay_rate": 0.25}, [1, 0.5, 0.25, 0.125]),
        ({"schedule": "linear", "warmup": 2}, [0.5, 1, 1, 0.5]),
        ({"learning_rate": lambda step: step + 1}, [1, 2, 3, 4]),
    ],
)
def test_schedules(options, rates):
    model = train(ROWS, PROBE, steps=4, **{"learning_rate": 1} | options)
    np.testing.assert_allclose(-np.diff([*losses(model), irc.weights(model)["w"]]), rates)


def test_validation_counts_each_row_once_without_dropout(backend):
    data, options = (X, LABELS), {"loss": "classify", "steps": 3, "batch_size": 4}
    model = train(data, backend=backend, validate=(X[:9], 1 - LABELS[:9]), **options)
    report, scores = model.history[-1], model.predict(X[:9])
    assert report.validation_accuracy == np.mean(scores.argmax(axis=1) == 1 - LABELS[:9])
    expected = model.classify(X[:9], 1 - LABELS[:9, None])
    assert report.validation_loss == pytest.approx(expected, rel=1e-6)


def test_a_split_holds_rows_out_and_validation_changes_no_variable():
    model = train(ROWS, PROBE, validation_split=0.2, epochs=3, batch_size=4)
    assert sorted(irc.weights(model)["seen"]) == [0, 0] + [3] * 8
    assert model.history[-1].validation_accuracy is None


def test_batch_norm_statistics_are_saved_with_the_weights(tmp_path):
    text = """
    graph.variable @scale {trainable, init = 1.0} : tensor<3xf32>
    graph.variable @mean {init = 0.0} : tensor<3xf32>
    graph.variable @variance {init = 1.0} : tensor<3xf32>
    func.func @loss(%x: tensor<?x3xf32>) {
      %scale = graph.read @scale
      %mean = graph.read @mean
      %variance = graph.read @variance
      %y = nn.batch_norm %x, %scale, %scale, %mean, %variance
      %loss = nn.mean %y
      return %loss
    }"""
    train([X + 5], text, steps=200, output=tmp_path / "w")
    np.testing.assert_allclose(load_file(tmp_path / "w")["mean"], X.mean(axis=0) + 5, rtol=1e-4)


def test_a_file_carries_data_and_defaults_that_flags_override(cli, tmp_path):
    np.savez(tmp_path / "data.npz", target=TARGET, x=X)
    settings = "{steps = 7, learning_rate = 0.5, momentum = 0.5, batch_size = 5}"
    source, output = tmp_path / "model.mlir", tmp_path / "w"
    source.write_text(
        f'module attributes {{irc.data = "data.npz", irc.train = {settings}}} {{{LINEAR}}}'
    )
    cli("train", source, "--backend=interpreter", "-o", output, "--epochs=2", "--optimizer=adam")
    expected = irc.weights(train(steps=4, batch_size=5, optimizer="adam"))
    np.testing.assert_array_equal(load_file(output)["w"], expected["w"])


def stop_at(step):
    def callback(report):
        if report.step >= step:
            raise KeyboardInterrupt

    return callback


def test_a_resumed_run_equals_an_unbroken_one(backend, tmp_path):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    data = X, LABELS
    options = {"loss": "classify", "optimizer": "adam", "schedule": "cosine", "seed": 3}
    options |= {"steps": 20, "batch_size": 3, "backend": backend}
    train(data, output=whole, **options)
    with pytest.raises(KeyboardInterrupt):
        train(data, output=broken, callback=stop_at(7), **options)
    assert load_file(broken)["irc.adam.steps"] == 7
    train(data, output=broken, resume=True, backend=backend)
    assert broken.read_bytes() == whole.read_bytes()


@pytest.mark.parametrize(
    "ending", [{"callback": stop_at(1)}, {"learning_rate": 1e6, "checkpoint_every": 1}, {}]
)
def test_only_a_finished_run_gives_up_the_older_output(ending, tmp_path):
    (tmp_path / "w.safetensors").write_text("older")
    with pytest.raises((KeyboardInterrupt, irc.Error)) if ending else nullcontext():
        train(output=tmp_path / "w.safetensors", **{"steps": 50, "checkpoint_every": 9, **ending})
    assert "w" in load_file(tmp_path / "w.safetensors")
    kept = [path.read_text() for path in tmp_path.glob("w.*.safetensors")]
    assert kept == ["older"] * bool(ending)


def test_a_checkpoint_of_the_first_format_resumes_and_a_newer_one_is_refused(tmp_path):
    def write(version):
        record = {"version": version, "step": 2, "position": 8}
        record["settings"] = {"steps": 3, "batch_size": 4, "shuffle": False, "momentum": 0.5}
        tensors = {"w": np.array(1.0), "seen": np.zeros(10, np.int32)}
        tensors["irc.velocity.w"] = np.array(-1.0)
        save_file(tensors, tmp_path / "old", {"irc.checkpoint": json.dumps(record)})
        return tmp_path / "old"

    weights = irc.weights(train(ROWS, PROBE, resume=write(1)))
    assert weights["w"] == pytest.approx(0.49)
    assert np.flatnonzero(weights["seen"]).tolist() == [0, 1, 8, 9]
    with pytest.raises(irc.Error, match="needs a newer irc"):
        train(ROWS, PROBE, resume=write(2))


def test_divergence_names_the_step_and_spares_good_weights(backend, tmp_path):
    model = train(backend=backend, steps=3, output=tmp_path / "w")
    good, weights = (tmp_path / "w").read_bytes(), irc.weights(model)
    with pytest.raises(irc.Error, match="diverged at step 5: the loss is inf"):
        irc.train(model, (X, TARGET), steps=1000, learning_rate=1e30, output=tmp_path / "w")
    assert (tmp_path / "w").read_bytes() == good
    np.testing.assert_equal(irc.weights(model), weights)


def test_weights_that_overflow_in_the_last_step_are_not_saved(tmp_path):
    with pytest.raises(irc.Error, match="diverged at step 1: @w is no longer finite"):
        train((X * 1e10, TARGET), steps=1, learning_rate=1e25, output=tmp_path / "w")
    assert not (tmp_path / "w").exists()


def test_a_bad_label_keeps_the_last_whole_step(backend, tmp_path):
    labels = np.where(np.arange(10) == 7, 2, LABELS)
    options = {"loss": "classify", "batch_size": 2, "shuffle": False, "backend": backend}
    with pytest.raises(irc.Error, match=r"(?s)label 2 is out of range.*after 3 whole steps"):
        train((X, labels), steps=100, output=tmp_path / "w", **options)
    expected = irc.weights(train((X, labels), steps=3, **options))
    np.testing.assert_array_equal(load_file(tmp_path / "w")["w"], expected["w"])


def test_ctrl_c_keeps_the_last_whole_step(backend, tmp_path):
    (tmp_path / "probe.mlir").write_text(PROBE)
    words = ["train", "probe.mlir", "--input", "10xi32=3", "--backend", backend]
    words += ["--steps", str(10**12), "--learning-rate", "1", "--checkpoint-every", "50"]
    with subprocess.Popen(
        [sys.executable, "-m", "irc", *words], cwd=tmp_path, text=True,
        stdout=subprocess.PIPE, stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:  # fmt: skip
        try:
            while not (tmp_path / "weights.safetensors").exists():
                with pytest.raises(subprocess.TimeoutExpired):
                    process.wait(0.02)
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 130 and "Traceback" not in errors
    with safe_open(tmp_path / "weights.safetensors", "np") as file:
        step = json.loads(file.metadata()["irc.checkpoint"])["step"]
        assert file.get_tensor("w") == -step and file.get_tensor("seen")[3] == 10 * step
    assert f"has step {step};" in errors


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learning_rat": 1}, "did you mean 'learning_rate'"),
        ({"batch_size": 0}, "'batch_size' must be a positive integer"),
        ({"learning_rate": float("nan")}, "'learning_rate' must be a number"),
        ({"steps": 1, "epochs": 1}, "either steps or epochs"),
        ({"optimizer": "adma"}, "did you mean 'adam'"),
        ({"optimizer": "adam", "momentum": 0.9}, "momentum is for sgd"),
        ({"train_only": "scale"}, "no trainable variable matches 'scale'"),
        ({"loss": "predict", "data": [X]}, "must return one float"),
        ({"data": None}, "there is no data"),
        ({"data": [X]}, "%target of @loss.* is given no value"),
        ({"data": (X, TARGET[:9])}, "10 rows, but %target of @loss is given 9"),
        ({"data": (X[:0], TARGET[:0])}, "has 0 rows"),
        ({"data": (X, X)}, r"is tensor<\?x2xf32>, but is given tensor<10x3xf64>"),
        ({"loss": "classify", "data": (X, LABELS * 1.0)}, "is given floats"),
        ({"validation_split": 0.01}, "leaves one side empty"),
        ({"resume": True}, "resuming takes a checkpoint"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(irc.Error, match=message):
        train(**options)


def test_resuming_with_another_batch_size_finishes_the_epochs(tmp_path):
    module, rows, path = irc.parse(PROBE), np.arange(10), tmp_path / "run.safetensors"
    options = {"output": path, "backend": "interpreter"}
    irc.train(module, rows, epochs=2, batch_size=1, **options)
    model = irc.train(module, rows, epochs=3, batch_size=5, resume=True, **options)
    assert irc.weights(model)["seen"].tolist() == [3] * 10


def test_further_training_can_be_resumed(tmp_path):
    def interrupt(report):
        raise KeyboardInterrupt

    module, rows, path = irc.parse(PROBE), np.arange(10), tmp_path / "run.safetensors"
    model = irc.train(module, rows, steps=20, backend="interpreter")
    with pytest.raises(KeyboardInterrupt):
        irc.train(model, rows, steps=10, output=path, callback=interrupt)
    resumed = irc.train(module, rows, output=path, resume=True, backend="interpreter")
    assert resumed.history[-1].step == 30
