"""Ranks that share a batch train as one process does. Here the ranks are threads."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import irc
from irc.frontend.training.plan import make_plan
from irc.frontend.training.team import Team
from irc.frontend.training.trainer import Trainer

SAMPLES = Path(__file__).parents[2] / "samples"
RANDOM = np.random.default_rng(0)
X, LABELS = RANDOM.normal(size=(23, 4)), RANDOM.integers(3, size=23)


class ThreadTeam(Team):
    def __init__(self, rank, board, barrier):
        self.rank, self.size, self.board, self.barrier = rank, len(board), board, barrier
        self.exchanges = []

    def gather(self, value):
        self.board[self.rank] = value
        self.barrier.wait()
        values = list(self.board)
        self.barrier.wait()
        return values

    def add_up(self, arrays):
        self.exchanges.append(sum(array.size for array in arrays))
        for array in arrays:
            first, *others = self.gather(array.copy())
            array[...] = sum(others, first)


def train(module, data, team, backend, **settings):
    validate = settings.pop("validate", None)
    trainer = Trainer(make_plan(module, data, validate, settings, team, backend=backend))
    trainer.run()
    return trainer


def check(module, data, ranks=3, backend="interpreter", **settings):
    """Gives the first rank's trainer."""
    settings = {"steps": 4, "batch_size": 7, "learning_rate": 0.05} | settings
    alone = train(module, data, Team(), backend, **settings).plan.model
    board, barrier = [None] * ranks, threading.Barrier(ranks)

    def run(rank):
        try:
            return train(module, data, ThreadTeam(rank, board, barrier), backend, **settings)
        except threading.BrokenBarrierError:
            return None
        except BaseException:
            barrier.abort()
            raise

    with ThreadPoolExecutor(ranks) as pool:
        first, *others = pool.map(run, range(ranks))
    weights = irc.weights(first.plan.model)
    for other in others:
        np.testing.assert_equal(irc.weights(other.plan.model), weights)
    for name, expected in irc.weights(alone).items():
        np.testing.assert_allclose(weights[name], expected, rtol=1e-4, atol=2e-6, err_msg=name)
    for ours, expected in zip(first.plan.model.history, alone.history, strict=True):
        np.testing.assert_allclose(ours.losses, expected.losses, rtol=1e-5, atol=1e-6)
        assert ours.validation_loss == pytest.approx(expected.validation_loss)
        assert ours.validation_accuracy == expected.validation_accuracy
    return first


def model(middle="", loss="%loss = nn.mean %each", result="%h"):
    return irc.parse(f"""
    graph.variable @w {{trainable, init = #graph.uniform<fan_in>}} : tensor<4x3xf32>
    graph.variable @b {{trainable, init = 0.5}} : tensor<3xf32>
    graph.variable @table {{trainable, init = #graph.uniform<fan_in>}} : tensor<500x3xf32>
    graph.variable @mean {{init = 0.0}} : tensor<3xf32>
    graph.variable @variance {{init = 1.0}} : tensor<3xf32>
    func.func @loss(%x: tensor<?x4xf32>, %y: tensor<?xi32>) {{
      %w = graph.read @w
      %b = graph.read @b
      %h = nn.dense %x, %w, %b
      {middle}
      %each = nn.softmax_cross_entropy {"%z" if middle else result}, %y
      {loss}
      return %loss
    }}""")


BATCH_NORM = """%m = graph.read @mean
    %v = graph.read @variance
    %z = nn.batch_norm %h, %b, %b, %m, %v"""
EMBEDDING = """%t = graph.read @table
    %e = nn.embedding %t, %y
    %z = graph.multiply %h, %e"""
MODELS = {
    "mean": model(),
    "sum": model(loss="%loss = graph.sum %each"),
    "root of a mean": model(loss="%m = nn.mean %each\n%loss = graph.sqrt %m"),
    "worst row": model(loss="%loss = graph.max %each"),
    "penalty": model(
        loss="""%m = nn.mean %each
        %square = graph.multiply %w, %w
        %p = graph.sum %square
        %loss = graph.add %m, %p"""
    ),
    "dropout": model("%z = nn.dropout %h"),
    "batch norm": model(BATCH_NORM),
    "embedding": model(EMBEDDING),
    "running sum over rows": model("%z = graph.cumulative_sum %h {axis = 0}"),
    "rows reversed": model("%r = graph.reverse %h {axes = [0]}\n%z = graph.multiply %h, %r"),
    "rows attend to each other": model(
        """%scores = graph.contract %h, %h {spec = "ik,jk->ij"}
        %p = nn.softmax %scores
        %z = graph.matmul %p, %h"""
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_any_loss_matches(name):
    assert check(MODELS[name], (X, LABELS), validate=(X[:17], LABELS[:17])).update.is_shared


@pytest.mark.parametrize(
    "settings",
    [
        {"momentum": 0.9, "l1": 0.01, "l2": 0.1, "shuffle": False},
        {"optimizer": "adam", "schedule": "cosine"},
        {"optimizer": "adamw", "train_only": "w", "validation_split": 0.3},
    ],
    ids=["momentum", "adam", "adamw"],
)
def test_any_optimizer_matches(settings):
    check(MODELS["embedding"], (X, LABELS), **settings)


def test_ranks_may_outnumber_the_rows(backend):
    both = model(BATCH_NORM.replace("%z", "%n") + "\n%z = nn.dropout %n")
    check(both, (X, LABELS), ranks=4, backend=backend, batch_size=3)


def test_a_step_sends_its_gradients_once_and_an_embedding_only_its_rows():
    exchanges = check(MODELS["embedding"], (X, LABELS)).team.exchanges
    assert len(exchanges) == 4 and max(exchanges) < 500


@pytest.mark.parametrize("name", ["find_pixel", "two_branches", "gru"])
def test_samples_match(name):
    check(irc.load(SAMPLES / f"{name}.mlir"), None, steps=2)


def weights(*shapes):
    return [irc.Variable(RANDOM.normal(size=shape).astype(np.float32)) for shape in shapes]


def recurrent(cell, gates):
    w, u, b = weights((2, 3 * gates), (3, 3 * gates), (3 * gates,))

    def logits(x):
        steps = irc.permute_dims(irc.reshape(x, (-1, 2, 2)), (1, 0, 2))
        return irc.scan(lambda h, x: (cell(x, h, w, u, b), None), x[:, :3] * 0, steps)[0]

    return logits


def convolutional():
    (w,) = weights((2, 2, 1, 3))

    def logits(x):
        image = irc.nn.conv2d(irc.reshape(x, (-1, 2, 2, 1)), w, padding=1)
        return irc.mean(irc.nn.max_pool2d(image, 2), axis=(1, 2))

    return logits


def row_by_row():
    (w,) = weights((4, 3))
    return lambda x: irc.scan(lambda _, row: (None, irc.tanh(row @ w)), None, x)[1]


@pytest.mark.parametrize(
    "logits",
    [recurrent(irc.nn.rnn_cell, 1), recurrent(irc.nn.gru_cell, 3), convolutional(), row_by_row()],
    ids=["rnn", "gru", "convolution", "row by row"],
)
def test_loops_and_windows_stay_on_their_rank(logits):
    def loss(x, y):
        return irc.mean(irc.nn.softmax_cross_entropy(logits(x), y))

    trainer = check(irc.trace(loss, "?x4xf32", "?xi32"), (X, LABELS))
    assert len(trainer.team.exchanges) == 4


def test_a_loss_that_needs_a_fixed_batch_still_matches():
    fixed = model("%f = graph.reshape %h {shape = [21]}\n%z = graph.reshape %f {shape = [7, 3]}")
    check(fixed, (X, LABELS))
