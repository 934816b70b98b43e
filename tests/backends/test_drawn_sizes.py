"""Common ops at sizes drawn across many magnitudes, where schedules have their thresholds."""

import math
import random

import numpy as np
import pytest

import irc
from irc.codegen import emit_c
from irc.ir import PassManager, verify
from irc.passes.pipeline import Compile
from irc.target import TARGETS

MOST_ELEMENTS = 6_000_000


def draw(choose, *highest):
    """Sizes whose logarithms are uniform. Some are moved to just beside a round number."""
    while True:
        sizes = [round(high ** choose.random()) for high in highest]
        for axis, size in enumerate(sizes):
            if choose.random() < 0.3:
                grain = 2 ** choose.randint(0, size.bit_length() - 1)
                sizes[axis] = max(size // grain * grain + choose.choice([-1, 0, 0, 1]), 1)
        if math.prod(sorted(sizes)[-2:]) <= MOST_ELEMENTS and 10**5 < math.prod(sizes) < 10**9:
            return sizes


def product(choose):
    batch, m, k, n = draw(choose, choose.choice([1, 1, 100]), 60_000, 60_000, 60_000)
    flips = [choose.random() < 0.4 for _ in range(2)]
    left = [batch, *(m, k)[:: -1 if flips[0] else 1]]
    right = [batch] * choose.randint(0, 1) + [*(k, n)[:: -1 if flips[1] else 1]]

    def function(x, w):
        return (x.mT if flips[0] else x) @ (w.mT if flips[1] else w)

    return function, [left, right], batch * max(m * k, k * n, m * n)


def normalization(choose):
    shape = draw(choose, *[choose.choice([30, 3000, 100_000]) for _ in range(2)], 3000)
    axes = tuple(choose.sample(range(3), choose.randint(1, 3)))

    def function(x, scale):
        return irc.exp(x - irc.mean(x * x, axis=axes, keepdims=True)) * scale

    return function, [shape, [choose.choice([1, size]) for size in shape]], math.prod(shape)


def convolution(choose):
    batch, height, width, inputs, outputs = draw(choose, 300, 200, 200, 600, 600)
    side, stride = choose.choice([1, 2, 3, 3, 3, 5]), choose.choice([1, 1, 2])
    groups = choose.choice([1, 1, 1, math.gcd(inputs, outputs)])

    def function(x, w):
        return irc.nn.conv2d(x, w, stride, side // 2, groups=groups)

    shapes = [[batch, height, width, inputs], [side, side, inputs // groups, outputs]]
    return function, shapes, batch * height * width * max(inputs, outputs)


def recurrence(choose):
    steps, batch, width = draw(choose, 300, 3000, 1000)

    def function(xs, w):
        return irc.scan(lambda h, x: (irc.tanh(h @ w / width + x),) * 2, xs[0], xs)[1]

    return function, [[steps, batch, width], [width, width]], steps * batch * width


def lookup(choose):
    rows, count, width = draw(choose, 300_000, 300_000, 500)
    picks = np.random.default_rng(rows).integers(rows, size=count, dtype=np.int32)

    def function(scale, table):
        return table[picks] * scale

    return function, [[count, 1], [rows, width]], max(rows, count) * width


def case(seed):
    """A function of two arrays that gives a list, the arrays' shapes, and which is donated."""
    choose, largest = random.Random(seed), math.inf
    maker = choose.choice([product, product, normalization, convolution, recurrence, lookup])
    while largest > MOST_ELEMENTS:
        function, shapes, largest = maker(choose)

    def step(x, w):
        dx, dw = irc.grad(lambda x, w: irc.sum(function(x, w) ** 2), (0, 1))(x, w)
        return [w - dw, dx]

    return (step, shapes, [1]) if seed % 2 else (lambda x, w: [function(x, w)], shapes, [])


def check_compiles(seed):
    function, shapes, _ = case(seed)
    module = irc.trace(function, *("x".join([*map(str, shape), "f32"]) for shape in shapes))
    PassManager().run(module, [Compile(random.Random(seed).choice(list(TARGETS)))])
    verify(module)
    assert "irc_entry" in emit_c(module, "main").text


def check_agrees(seed):
    function, shapes, donated = case(seed)
    x, w = (np.random.default_rng(seed).standard_normal(shape, np.float32) for shape in shapes)
    expected = irc.jit(function, backend="interpreter")(x, w)
    is_constant = seed % 4 == 0
    compiled = irc.jit(lambda x, given: function(x, w if is_constant else given), donated)
    for ours, theirs in zip(compiled(x, w), map(np.asarray, expected), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-4 * np.abs(theirs).max())


@pytest.mark.parametrize("first", range(0, 60, 20))
def test_every_target_has_a_schedule(first):
    for seed in range(first, first + 20):
        check_compiles(seed)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(200))
def test_the_back_ends_agree(seed):
    check_agrees(seed)
