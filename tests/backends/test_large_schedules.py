"""Rewrites and schedules that only large inputs set off, against the interpreter."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import irc

BENCH = Path(__file__).parents[2] / "bench"


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def assert_back_ends_agree(function, *arguments, donated=(), sizes="auto"):
    expected = irc.jit(function, backend="interpreter")(*arguments)
    actual = irc.jit(function, donate_argnums=donated, sizes=sizes)(*arguments)
    for ours, theirs in zip(actual, expected, strict=True):
        theirs = np.asarray(theirs)
        largest = np.abs(theirs[np.isfinite(theirs)]).max()
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-5 * largest)


@pytest.mark.parametrize("poison", [0, np.inf, np.nan])
@pytest.mark.parametrize("height", [9, 15], ids=["small tiles", "large tiles"])
def test_winograd_keeps_non_finite_values_where_they_belong(poison, height):
    x, w, b = normal(2, height, 18, 25), normal(3, 3, 25, 27), normal(27)
    x[1, 5, 7, 3] = poison
    assert_back_ends_agree(lambda x: [irc.nn.relu(irc.nn.conv2d(x, w, padding=1) + b)], x)


@pytest.mark.parametrize("hidden", [96, 101])
def test_an_update_in_place_of_a_wide_layer(hidden):
    def step(w, x):
        return [w - irc.grad(lambda w: irc.sum(irc.tanh(x @ w)))(w)]

    assert_back_ends_agree(step, normal(603, hidden) / 30, normal(21, 603), donated=0)


@pytest.mark.parametrize("batch", [1, 19])
def test_a_recurrent_gradient(batch):
    def loss(weights, xs):
        def step(h, x):
            h = irc.tanh(x @ weights[0] + h @ weights[1] + weights[2])
            return h, h @ weights[3]

        return irc.sum(irc.scan(step, irc.zeros((batch, 75)), xs)[1] ** 2)

    weights = [normal(20, 75) / 5, normal(75, 75) / 12, normal(75), normal(75, 9)]
    assert_back_ends_agree(irc.grad(loss), weights, normal(7, batch, 20))


def test_a_long_product_whose_chunks_leave_one_term():
    def gradient(g, w):
        return [g @ w.T]

    assert_back_ends_agree(gradient, normal(65, 9665), normal(66, 9665))


def test_transposed_and_constant_operands_are_packed():
    w = normal(203, 171)
    assert_back_ends_agree(
        lambda x, y: [x @ y.T, x @ w, x.T @ x], normal(150, 203), normal(99, 203)
    )


@pytest.mark.parametrize(
    "shapes",
    [
        [(700, 512), (700, 250)],
        [(701, 517), (701, 450)],
        [(701, 517), (701, 50)],
        [(1100, 3), (1100, 601)],
        [(5003, 40), (5003, 50)],
    ],
    ids=["conflicting rows", "many uses", "fetched ahead", "few uses", "long panels"],
)
@pytest.mark.parametrize("sizes", ["auto", {"a": 1}, {"a": 0, "b": 0}], ids=str)
def test_products_that_walk_down_columns(shapes, sizes):
    arguments = (normal(*each) for each in shapes)
    assert_back_ends_agree(lambda a, b: [a.T @ b, a.T + 1], *arguments, sizes=sizes)


def test_long_sums_do_not_stall():
    mean = irc.jit(lambda x: irc.mean(x, axis=0))(np.ones((2**25, 2), np.float32))
    assert np.asarray(mean).tolist() == [1, 1]
    count = irc.jit(irc.grad(lambda w, ids: irc.sum(w[ids])))
    assert float(count(irc.zeros(2), np.zeros(2**25, np.int8))[0]) == 2**25


@pytest.mark.parametrize("seed", [None, pytest.param(1, marks=pytest.mark.slow)])
def test_every_row_of_the_race(seed, monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    from contestants import functional, with_irc
    from rows import ROWS

    for row in ROWS.values():
        row = row if seed is None else row.resized(seed)
        weights, inputs = row.data()
        step = functional.step_function(irc, with_irc.OPS, row, weights)
        if row.classes:
            assert_back_ends_agree(step, weights, *inputs, donated=0)
        else:
            assert_back_ends_agree(lambda *xs, step=step: [step(*xs)], *inputs)


@pytest.mark.parametrize("compiler", ["clang-19", "cc -march=x86-64"])
def test_another_compiler_or_cpu(compiler):
    if not shutil.which(compiler.split()[0]) or (
        "x86" in compiler and os.uname().machine != "x86_64"
    ):
        pytest.skip(f"needs {compiler}")
    code = "from tests.differential.comparison import *\nfor n in range(8): check_as_a_user(n)"
    subprocess.run(
        [sys.executable, "-c", code],
        env={**os.environ, "CC": compiler},
        cwd=BENCH.parent,
        check=True,
    )


@pytest.mark.parametrize(("padding", "poison"), [(0, 1), (1, np.inf), (((3, 0), (1, 2)), 1)])
def test_the_gradients_of_a_wide_convolution(padding, poison):
    def loss(xs, factors):
        return irc.sum(irc.nn.conv2d(*xs, padding=padding) * factors)

    x, w = normal(9, 17, 16, 24), normal(3, 3, 24, 27)
    x[1, 5, 7, 3] = poison
    factors = normal(
        *irc.trace(lambda x: irc.nn.conv2d(x, w, padding=padding), x).find("main").returned[0].shape
    )
    assert_back_ends_agree(irc.grad(loss), [x, w], factors)


@pytest.mark.parametrize(("heads", "length"), [(2, 96), (3, 67), (1, 400)])
def test_attention_with_few_heads(heads, length):
    def by_hand(q, k, v):
        scores = irc.where(np.tri(length, dtype=bool), q @ irc.matrix_transpose(k) / 4, -np.inf)
        return irc.nn.softmax(scores) @ v

    xs = [normal(heads, length, 16) * scale for scale in (1, 0.5, 2)]
    causal = irc.jit(lambda *xs: irc.nn.attention(*xs, causal=True))
    np.testing.assert_allclose(causal(*xs), irc.jit(by_hand, backend="interpreter")(*xs), atol=1e-5)
    assert_back_ends_agree(irc.grad(lambda xs: irc.sum(by_hand(*xs) ** 2)), xs)


@pytest.mark.parametrize("row", [(), (5,)])
def test_many_additions_into_few_places(row):
    x, ids = np.full((40, *row), -0.0, np.float32), np.arange(50_003) % 37
    updates = np.round(normal(50_003, *row) * 8)
    totals = np.asarray(irc.jit(lambda x, ids, updates: x.at[ids].add(updates))(x, ids, updates))
    np.add.at(x, ids, updates)
    np.testing.assert_array_equal(totals, x)
    assert np.signbit(totals[37:]).all()
