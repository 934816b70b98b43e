"""Dropout and batch statistics act after `enter_training`, and not before."""

import numpy as np
import pytest

from irc.frontend.compiled import compile, weights
from irc.ir import verify
from irc.ir.parser import parse
from irc.passes.graph.training.training_mode import KEY_VARIABLE, enter_training

DROPOUT = """
func.func @main(%x: tensor<3x200xf32>) {
  %first = nn.dropout %x {rate = 0.25}
  %second = nn.dropout %x {rate = 0.25}
  %rows = graph.scan %x ({
  ^bb0(%row):
    %dropped = nn.dropout %row {rate = 0.25}
    graph.yield %dropped
  }) {carry_count = 0}
  %all = graph.concat %first, %second, %rows
  return %all
}"""
ONES = np.ones((3, 200), np.float32)


def in_training(text, seed=0, name="main"):
    module = parse(text)
    enter_training(module, module.find(name), seed)
    verify(module)
    return module


def test_dropout_is_inert_outside_training(backend):
    assert (np.asarray(compile(parse(DROPOUT), backend).main(ONES)) == 1).all()


def test_each_step_and_each_use_has_its_own_mask(backend):
    model = compile(in_training(DROPOUT), backend)
    rows = np.vstack([model.main(ONES), model.main(ONES)])
    assert len(np.unique(rows, axis=0)) == 18
    assert np.unique(rows) == pytest.approx([0, 4 / 3])
    assert (rows == 0).mean() == pytest.approx(0.25, abs=0.03)


def test_masks_follow_from_the_seed_and_resume_from_the_key():
    model, other = (compile(in_training(DROPOUT, seed), "interpreter") for seed in (1, 2))
    assert not np.array_equal(model.main(ONES), other.main(ONES))
    saved = {KEY_VARIABLE: weights(model)[KEY_VARIABLE]}
    resumed = compile(in_training(DROPOUT), "interpreter", weights=saved)
    assert np.array_equal(model.main(ONES), resumed.main(ONES))


def test_the_gradient_uses_the_mask_of_the_forward_pass(backend):
    text = DROPOUT.replace("@main", "@f") + """
    func.func @main(%x: tensor<3x200xf32>) {
      %dx = graph.grad @f(%x)
      return %dx
    }"""  # fmt: skip
    forward, backward = (compile(in_training(text, name="f"), backend) for _ in range(2))
    masks = np.asarray(forward.f(ONES)).reshape(3, 3, 200)
    np.testing.assert_allclose(backward.main(ONES), masks.sum(0), rtol=1e-6)


BATCH_NORM = """
graph.variable @mean {init = 0.0} : tensor<1xf32>
graph.variable @variance {init = 1.0} : tensor<1xf32>
func.func @main(%batches: tensor<2x2x1xf32>) {
  %one = graph.constant dense<[1.0]>
  %mean = graph.read @mean
  %variance = graph.read @variance
  %ys = graph.scan %batches ({
  ^bb0(%x):
    %y = nn.batch_norm %x, %one, %one, %mean, %variance {momentum = 0.5, epsilon = 0}
    graph.yield %y
  }) {carry_count = 0}
  return %ys
}"""
BATCHES = np.float32([[[1], [3]], [[4], [8]]])


def test_batch_norm_keeps_running_statistics(backend):
    model = compile(in_training(BATCH_NORM), backend)
    assert np.ravel(model.main(BATCHES)).tolist() == pytest.approx([0, 2, 0, 2])
    assert {name: x.item() for name, x in weights(model).items()} == {"mean": 3.5, "variance": 4.75}


def test_batch_norm_can_be_kept_fixed():
    module = in_training(BATCH_NORM.replace("momentum = 0.5", "training = false"))
    model = compile(module, "interpreter")
    assert np.array_equal(model.main(BATCHES), BATCHES + 1)
    assert weights(model)["mean"] == 0
