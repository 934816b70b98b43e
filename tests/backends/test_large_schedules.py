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


def assert_back_ends_agree(function, *arguments, donated=()):
    expected = irc.jit(function, backend="interpreter")(*arguments)
    actual = irc.jit(function, donate_argnums=donated)(*arguments)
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


def test_transposed_and_constant_operands_are_packed():
    w = normal(203, 171)
    assert_back_ends_agree(
        lambda x, y: [x @ y.T, x @ w, x.T @ x], normal(150, 203), normal(99, 203)
    )


@pytest.mark.parametrize(
    "shapes",
    [[(700, 512), (700, 250)], [(1100, 3), (1100, 601)], [(5003, 40), (5003, 50)]],
    ids=["conflicting rows", "few uses", "long panels"],
)
def test_products_that_walk_down_columns(shapes):
    assert_back_ends_agree(lambda a, b: [a.T @ b, a.T + 1], *(normal(*each) for each in shapes))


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
