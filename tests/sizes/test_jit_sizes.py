"""Jitted functions whose arguments keep changing their shapes."""

import copy
import math

import numpy as np
import pytest

import irc
from irc.frontend.arrays import program

TABLE = np.arange(60, dtype=np.float32).reshape(20, 3)


def rows(count):
    return np.random.default_rng(count).normal(size=(count, 3)).astype(np.float32)


def assert_as_eager(function, jitted, counts):
    for count in counts:
        expected = np.asarray(irc.asarray(function(irc.asarray(rows(count)))))
        actual = np.asarray(jitted(rows(count)))
        assert actual.shape == expected.shape and actual.dtype == expected.dtype, count
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, err_msg=str(count))


def running_total(x):
    return irc.scan(lambda total, row: (total + row / x.shape[0],) * 2, irc.zeros(3), x)[1]


PASS_SIZES_ON = {
    "reshape": lambda x: x.reshape(x.shape[0], -1, 1).reshape(x.size) + irc.zeros(3 * x.shape[0]),
    "numbers": lambda x: (x / x.shape[0] * x.shape[0] ** -0.5 + 1 / x.shape[0]) * x.shape[0] ** 2,
    "positions": lambda x: irc.arange(x.shape[0])[:, None] * x - irc.mean(x) + irc.var(x, 0),
    "slices": lambda x: x[1:] - x[:-1] + irc.asarray(TABLE)[: x.shape[0] - 1] + x[-1] + x[0],
    "steps": lambda x: irc.concat([x[::2], x[::-3], x[x.shape[0] // 2 :]]),
    "update": lambda x: x.at[1:].add(1.0).at[x.shape[0] - 1].set(7.0),
    "square": lambda x: irc.nn.softmax(irc.tril(x @ x.T) + irc.eye(x.shape[0])),
    "moves": lambda x: irc.pad(irc.tile(irc.roll(x, 1, 0), (2, 1)), 1) + irc.sort(x, 0)[0, 0],
    "random": lambda x: x * irc.random.uniform(irc.random.key(1), x.shape),
    "table": lambda x: irc.take(x, irc.asarray([1, -1]), axis=0) + irc.asarray(TABLE)[x.shape[0]],
    "size": lambda x: x.shape[0] * 2,
    "grad": irc.grad(lambda x: irc.mean(irc.tanh(x[1:] * x[:-1])) + irc.sum(x[:1] * x)),
    "vmap": lambda x: irc.vmap(irc.grad(lambda row: irc.sum(row * x) ** 2))(x),
    "scan": irc.grad(lambda x: irc.sum(running_total(x) ** 2)),
    "cond": lambda x: irc.cond(x[0, 0] > 0, lambda: x * x.shape[0], lambda: irc.ones(x.shape)),
    "checks": lambda x: x if isinstance(x.shape[0], int) and x.shape[0] > 0 and x.size else -x,
}


@pytest.mark.parametrize("name", PASS_SIZES_ON)
def test_a_function_that_passes_sizes_on_compiles_once(name):
    jitted = irc.jit(PASS_SIZES_ON[name], sizes={"x": 0})
    assert_as_eager(PASS_SIZES_ON[name], jitted, [6, 2, 3, 9, 16, 17])
    assert jitted.compile_count == 1


def caught(x):
    try:
        return x * int(x.shape[0] / 2)
    except irc.Error:
        return x


NEED_SIZES = {
    "branch": lambda x: x * 2 if x.shape[0] > 4 else -x,
    "equal": lambda x: x * 2 if x.shape == (5, 3) else -x,
    "parity": lambda x: x * 2 if x.shape[0] % 2 else -x,
    "loop": lambda x: sum(row * k for k, row in enumerate(x)),
    "key": lambda x: x * {4: 2.0}.get(x.shape[0], 1.0) * len(f"{x.shape[0] * 20}"),
    "numpy": lambda x: x * np.arange(x.shape[0], dtype=np.float32)[:, None] / math.sqrt(x.size),
    "class": lambda x: x * (2 if type(x.shape[0]) is int else 3),
    "copy": lambda x: x * copy.deepcopy(x.shape)[0].bit_length(),
    "squeeze": lambda x: irc.squeeze(x),
    "from the end": lambda x: x[x.shape[0] - 4 :],
    "caught": caught,
}


@pytest.mark.parametrize("name", NEED_SIZES)
def test_a_function_that_needs_a_size_is_never_run_wrongly(name):
    assert_as_eager(NEED_SIZES[name], irc.jit(NEED_SIZES[name], sizes={"x": 0}), [6, 5, 4, 1, 6])


def test_a_branch_compiles_once_for_each_side():
    jitted = irc.jit(NEED_SIZES["branch"], sizes={"x": 0})
    assert_as_eager(NEED_SIZES["branch"], jitted, range(2, 30))
    assert jitted.compile_count == 2


@pytest.fixture
def builds(monkeypatch):
    """A list that grows with each compile, whichever function it is for."""
    found, build = [], program.build
    monkeypatch.setattr(program, "build", lambda *given: found.append(1) or build(*given))
    return found


def test_a_gradient_around_a_jitted_function_stops_compiling(builds):
    scale = irc.Variable(np.float32([1, 2, 3]))

    def loss(w, x):
        y = irc.nn.relu(x[1:] @ w * scale).reshape(3 * x.shape[0] - 3) / x.shape[0]
        return irc.sum(y**2) if x.shape[0] > 2 else irc.sum(y)

    def gradients(function, x):
        with irc.GradientTape() as tape:
            tape.watch(w := irc.asarray(TABLE[:3] / 9))
            value = function(w, x)
        return value, *tape.gradient(value, [w, scale])

    jitted = irc.jit(loss)
    for count in [*range(3, 20), 2]:
        expected = gradients(loss, irc.asarray(rows(count)))
        for ours, theirs in zip(gradients(jitted, rows(count)), expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6)
        assert count == 2 or len(builds) <= 6


def test_a_second_gradient_around_a_symbolic_function():
    jitted = irc.jit(lambda x: irc.sum(running_total(x) ** 3), sizes={"x": 0})

    def curvature(function):
        return irc.grad(lambda x: irc.sum(irc.grad(function)(x) ** 2))

    assert_as_eager(curvature(jitted.__wrapped__), curvature(jitted), [4, 7])


def test_a_module_with_names_of_its_own_stays_symbolic_under_jit():
    module = irc.parse("""
    graph.variable @w {init = 2.0} : tensor<f32>
    func.func @main(%x: tensor<?x?xf32, "rows, n0">) {
      %w = graph.read @w
      %scaled = graph.multiply %x, %w
      %flat = graph.reshape %scaled {shape = [#irc.size<rows * n0>]}
      %at = graph.iota {shape = [#irc.size<rows * n0>], dtype = f32}
      %y = graph.multiply %flat, %at
      return %y
    }""")
    main = irc.compile(module, "interpreter").main
    jitted = irc.jit(lambda x: main(x), sizes={"x": 0})
    assert_as_eager(main, jitted, [5, 2, 7])
    assert jitted.compile_count == 1


def test_code_for_long_sums_leaves_short_ones_to_one_more_compile():
    jitted = irc.jit(irc.mean, sizes="symbolic")
    assert_as_eager(irc.mean, jitted, [50_021, *range(1, 30), 40_000, 900])
    assert jitted.compile_count <= 2


def test_a_size_that_python_needs_leaves_the_others_symbolic():
    jitted = irc.jit(lambda x: x / len(x), sizes="symbolic")
    for shape in [(a, b) for b in range(2, 9) for a in (2, 3, 4)]:
        np.testing.assert_allclose(jitted(np.ones(shape, np.float32)), np.ones(shape) / shape[0])
    assert jitted.compile_count == 3


def test_no_option_is_needed_and_each_call_updates_once():
    calls, total = irc.Variable(0), irc.Variable(np.zeros(3, np.float32))

    def step(w, x):
        calls.assign_add(1)
        with irc.GradientTape() as tape:
            loss = irc.sum(total * x)
        total.assign_add(tape.gradient(loss, total))
        return w + irc.mean(x, 0), x * 2

    jitted, w, counts = irc.jit(step, donate_argnums=(0, 1)), irc.zeros(3), range(1, 40)
    for count in counts:
        x = irc.asarray(rows(count))
        w, doubled = jitted(w, x)
        np.testing.assert_array_equal(doubled, rows(count) * 2)
        with pytest.raises(irc.Error, match="donated"):
            np.asarray(x)
    assert jitted.compile_count == 3 and calls.read() == len(counts)
    np.testing.assert_allclose(w, sum(rows(n).mean(0) for n in counts), atol=1e-4)
    np.testing.assert_allclose(total.read(), sum(rows(n).sum(0) for n in counts), atol=1e-4)


def test_a_donated_array_may_turn_out_to_be_another_argument_too():
    jitted = irc.jit(lambda x, y: x + x @ y[-3:], donate_argnums=0, sizes={"x": 0, "y": 0})
    jitted(irc.asarray(rows(5)), irc.asarray(rows(6)))
    both, x = irc.asarray(rows(40)), rows(40)
    np.testing.assert_allclose(jitted(both, both), x + x @ x[-3:], atol=1e-5)
    assert jitted.compile_count == 1


def test_a_later_call_leaves_earlier_results_alone():
    jitted = irc.jit(lambda x: x + 1, sizes="symbolic")
    counts = [4, 4, 5, 4, 5, 5, 5, 4]
    results = [jitted(rows(count) * k) for k, count in enumerate(counts)]
    for k, (count, result) in enumerate(zip(counts, results, strict=True)):
        np.testing.assert_array_equal(result, rows(count) * k + 1)


def test_a_size_that_python_keeps_is_its_integer():
    seen = []
    irc.jit(lambda x: seen.append(x.shape[0]) or x, sizes={"x": 0})(rows(5))
    assert seen[0] == 5 and seen[0] + 1 == 6 and irc.zeros(seen[0]).shape == (5,)


def test_sizes_that_disagree_name_both_arguments():
    jitted = irc.jit(lambda x, labels: irc.nn.softmax_cross_entropy(x, labels), sizes="symbolic")
    jitted(rows(4), np.zeros(4, np.int32))
    with pytest.raises(irc.Error, match="axis 0 of 'x' is 5 and axis 0 of 'labels' is 4"):
        jitted(rows(5), np.zeros(4, np.int32))


@pytest.mark.parametrize("sizes", ["dynamic", None, {"y": 0}, {"x": 0.5}])
def test_a_bad_option_is_refused(sizes):
    with pytest.raises(irc.Error, match="sizes"):
        irc.jit(lambda x: x, sizes=sizes)


def test_sizes_names_starred_arguments_and_refuses_axes_that_they_lack():
    total = irc.jit(lambda *xs: irc.sum(xs[0] * xs[1]), sizes={"xs": 0})
    assert [float(total(irc.ones(n), irc.ones(n))) for n in (3, 5)] == [3, 5]
    assert total.compile_count == 1
    with pytest.raises(irc.Error, match=r"the axes \[2\] of 'x', which has 1"):
        irc.jit(lambda x: x + 1, sizes={"x": 2})(irc.ones(3))


def test_a_strided_window_and_its_gradient_take_any_image():
    function = irc.value_and_grad(lambda x: irc.sum(irc.sin(irc.nn.max_pool2d(x, 2))))
    jitted = irc.jit(function, sizes={"x": [0, 1, 2]})
    for shape in [(4, 20, 24, 9), (3, 21, 18, 9), (5, 16, 31, 9)]:
        x = np.random.default_rng(0).standard_normal(shape, np.float32)
        for ours, theirs in zip(jitted(x), function(x), strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-6)
    assert jitted.compile_count == 1
