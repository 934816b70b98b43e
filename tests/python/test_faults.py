"""Faults that a tensor compiler easily has. Inputs are arguments, so that nothing folds away."""

import os
import threading
from functools import partial, reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import irc

NAN, INF = np.nan, np.inf


def differences(x):
    return reduce(lambda x, _: x[1:] - x[:-1], range(30), x)


# Each is a function, its arguments, and the right result.
CASES = {
    "relu keeps NaN": (irc.nn.relu, [[NAN, -3]], [NAN, 0]),
    "maximum keeps NaN": (irc.maximum, [[NAN, 5], [5, NAN]], [NAN, NAN]),
    "argmax finds NaN": (irc.argmax, [[3, NAN, 9]], 1),
    "x - max(x) is not fused": (lambda x: irc.nn.softmax(x * 1e12), [[1.1, 1.3]], [0, 1]),
    "sigmoid's gradient far out": (irc.grad(irc.nn.sigmoid), [-200.0], 0),
    "a tie shares the gradient": (irc.grad(irc.maximum, (0, 1)), [4.0, 4.0], [0.5, 0.5]),
    "repeated indices": (irc.grad(lambda w, i: irc.sum(w[i])), [[1.0] * 3, [2, 2, 0]], [1, 0, 2]),
    "folding agrees": (lambda a, b: (a % b, irc.asarray(-7) % irc.asarray(4)), [-7, 4], [1, 1]),
    "no integer trap": (irc.floor_divide, [[-(2**31), 6, 5], [-1, -1, 0]], [-(2**31), -6, 0]),
    "signed zeros": (lambda x: (1 / (x * 0.0), 1 / (x * -0.0)), [2.0], [INF, -INF]),
    "an empty array": (
        lambda x: irc.pad(x, ((1, 1), (0, 0)), constant_values=9),
        [np.zeros((0, 3), np.float32)],
        np.full((2, 3), 9),
    ),
    "unused lanes": (irc.nn.log_softmax, [[-5.0] * 19], [-2.944439] * 19),
    "range reduction": (irc.sin, [3e9], 0.987005),
    "no exponential recomputation": (differences, [np.arange(64, dtype=np.float32)], [0] * 34),
    "a loss does not broadcast": (irc.nn.squared_error, [[[1.0], [2.0]], [1.0, 4.0]], [0, 2]),
    "int8 products": (irc.matmul, [np.uint8([250, 250]), np.int8([120, 120])], 60000),
}


@pytest.mark.parametrize(("function", "arguments", "expected"), CASES.values(), ids=CASES)
def test_result(run, function, arguments, expected):
    result = np.asarray(run(function)(*map(irc.asarray, arguments)))
    assert result.shape == np.shape(expected)
    assert_allclose(result, expected, rtol=1e-6)


def test_an_update_in_place_does_not_read_its_own_writes(backend):
    shift = irc.jit(lambda y: irc.concat([y[:1], y[:-1]]), donate_argnums=0, backend=backend)
    assert_array_equal(shift(irc.asarray([10.0, 20, 30, 40])), [10, 10, 20, 30])


def test_strides_count(run):
    assert_array_equal(
        run(lambda x: irc.add(x, 0))(np.float32([[1, 2], [3, 4]]).T), [[1, 3], [2, 4]]
    )


def test_strides_survive_saving(tmp_path):
    values = {"view": np.arange(6000.0).reshape(60, 100).T, "scalar": np.float32(2)}
    variables = [irc.Variable(value, name=name) for name, value in values.items()]
    irc.trace(lambda: [variables[0].read(), variables[1].read()]).save(tmp_path / "m.mlir")
    loaded = irc.weights(irc.compile(irc.load(tmp_path / "m.mlir")))
    irc.tree_map(partial(assert_array_equal, strict=True), loaded, values)


def test_the_floating_point_state_is_left_alone(run):
    run(irc.exp)(np.full(2**18, -100, np.float32))
    assert float("5e-324") * 2 == 1e-323


def test_names_do_not_leak_into_c(backend):
    function = irc.jit(lambda **named: sum(named.values()), backend=backend)
    assert function(**{"a.b": 1, "a_b": 2, "int": 4, "7": 8}) == 15
    source = compile("lambda x: x + 1  # */", "a */ file", "eval")
    for name in ("double", "main", "exp", "fit sin(x)"):
        assert irc.compile(irc.trace(eval(source), "f32", name=name), backend)[name](1) == 2


def test_a_forked_child_computes(backend):
    total, ones = irc.jit(irc.sum, backend=backend), np.ones(2**20, np.float32)
    assert total(ones) == 2**20
    if (child := os.fork()) == 0:
        try:
            os._exit(0 if total(ones) == 2**20 else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_large_arrays_stay_off_the_stack(run):
    softmax, results = run(irc.nn.softmax), []
    usual = threading.stack_size(256 * 1024)
    try:
        thread = threading.Thread(target=lambda: results.append(softmax(irc.zeros(2**22))))
        thread.start()
    finally:
        threading.stack_size(usual)
    thread.join()
    assert_array_equal(results[0], 2**-22)


def test_a_long_chain(run):
    chain = irc.value_and_grad(lambda x: reduce(lambda x, _: x + 1, range(5000), x))
    assert run(chain)(0.0) == (5000, 1)


@pytest.mark.slow
def test_long_sums_do_not_stall(run):
    assert_array_equal(run(lambda x: irc.mean(x, axis=0))(np.ones((2**25, 2), np.float32)), [1, 1])


@pytest.mark.slow
def test_more_elements_than_32_bits_count():
    x = np.zeros(2**31 + 8, np.int8)
    x[-1] = 7
    assert irc.jit(irc.max)(x) == 7
