"""Small computations with known results, by every way in."""

from typing import NamedTuple

import numpy as np
import pytest

import irc

A, B = [[1, 2], [3, 4]], [[5, 6], [7, 8]]
W1, W2 = [[-1, 10], [0.5, 1]], [[0.1, 0.2], [0.3, -0.5]]
SCORES, LOSSES = [[3.6, -6], [10.2, -17], [16.8, -28]], [9.6, 27.2, 44.8]

MODULE = """
func.func @add(%a: tensor<*xf32>, %b: tensor<*xf32>) {
  %sum = graph.add %a, %b
  return %sum
}
func.func @multiply(%a: tensor<*xf32>, %b: tensor<*xf32>) {
  %product = graph.multiply %a, %b
  return %product
}
func.func @matmul(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) {
  %product = graph.matmul %a, %b
  return %product
}
func.func @transposed_matmul(%x: tensor<2x3xf32>, %w: tensor<2x2xf32>) {
  %t = graph.transpose %x
  %product = graph.matmul %t, %w
  return %product
}
func.func @matmul_gradients(%a: tensor<2x2xf32>, %b: tensor<2x2xf32>) {
  %da, %db = graph.grad @matmul(%a, %b) {wrt = [0, 1]}
  return %da, %db
}

func.func @net(%w1: tensor<2x2xf32>, %w2: tensor<2x2xf32>, %x: tensor<?x2xf32>, %y: tensor<?xi32>) {
  %z = graph.matmul %x, %w1
  %hidden = nn.relu %z
  %scores = graph.matmul %hidden, %w2
  %losses = nn.softmax_cross_entropy %scores, %y
  return %losses, %scores
}
func.func @net_gradients(%w1: tensor<2x2xf32>, %w2: tensor<2x2xf32>,
                         %x: tensor<?x2xf32>, %y: tensor<?xi32>) {
  %dw1, %dw2 = graph.grad @net(%w1, %w2, %x, %y) {wrt = [0, 1]}
  return %dw1, %dw2
}

func.func @half_square(%x: tensor<*xf32>) {
  %squares = graph.square %x
  %halves = graph.multiply %squares, 0.5
  return %halves
}
func.func @concat(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  %joined = graph.concat %a, %b
  %loss = call @half_square(%joined)
  return %loss
}
func.func @concat_gradients(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  %da, %db = graph.grad @concat(%a, %b) {wrt = [0, 1]}
  return %da, %db
}
func.func @dense(%w: tensor<2x2xf32>, %x: tensor<1x2xf32>, %b: tensor<2xf32>) {
  %output = nn.dense %x, %w, %b
  %loss = call @half_square(%output)
  return %loss, %output
}
func.func @dense_gradients(%w: tensor<2x2xf32>, %x: tensor<1x2xf32>, %b: tensor<2xf32>) {
  %dw, %dx = graph.grad @dense(%w, %x, %b) {wrt = [0, 1]}
  return %dw, %dx
}
"""


def net(w1, w2, x, y):
    scores = irc.nn.relu(x @ w1) @ w2
    return irc.nn.softmax_cross_entropy(scores, y), scores


def dense(w, x, b):
    output = irc.nn.dense(x, w, b)
    return 0.5 * output**2, output


FUNCTIONS = {
    "add": lambda a, b: a + b,
    "multiply": lambda a, b: a * b,
    "matmul": lambda a, b: a @ b,
    "transposed_matmul": lambda x, w: x.T @ w,
    "net": net,
    "concat": lambda a, b: 0.5 * irc.concat([a, b]) ** 2,
    "dense": dense,
}


def floats(*values):
    return [np.array(value, np.float32) for value in values]


def labels(count):
    return np.ones(count, np.int32)


class Case(NamedTuple):
    function: str
    inputs: list
    expected: list


VALUES = {
    "add scalars": Case("add", floats(2, 2), [4]),
    "add": Case("add", floats(A, B), [[[6, 8], [10, 12]]]),
    "matmul": Case("matmul", floats(A, B), [[[19, 22], [43, 50]]]),
    "transposed matmul": Case(
        "transposed_matmul", floats([[1, 2, 3], [4, 5, 6]], A), [[[13, 18], [17, 24], [21, 30]]]
    ),
    "scalar times matrix": Case("multiply", floats(1.5, A), [[[1.5, 3], [4.5, 6]]]),
    "two-layer net": Case("net", [*floats(W1, W2, A), labels(2)], [LOSSES[:2], SCORES[:2]]),
    "a third row": Case("net", [*floats(W1, W2, [*A, [5, 6]]), labels(3)], [LOSSES, SCORES]),
    "dense": Case("dense", floats(A, [[1, 2]], [1, 1]), [[[32, 60.5]], [[8, 11]]]),
}
# These are of the sum of the first result, for the first two inputs.
GRADIENTS = {
    "matmul": Case(
        "matmul", floats(A, [[0.5, -1], [1, 1]]), [[[-0.5, 2], [-0.5, 2]], [[4, 4], [6, 6]]]
    ),
    "two-layer net": Case(
        "net", [*floats(W1, W2, A), labels(2)], [[[0, 3.2], [0, 4.8]], [[0, 0], [46, -46]]]
    ),
    "concat": Case("concat", floats([1, 2], [3, 4]), [[1, 2], [3, 4]]),
    "dense": Case("dense", floats(A, [[1, 2]], [1, 1]), [[[8, 11], [16, 22]], [[30, 68]]]),
}


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def taped(function):
    """A function that gives the results of `function`, and the gradients."""

    def both(*inputs):
        inputs = [irc.asarray(each) for each in inputs]
        with irc.GradientTape() as tape:
            tape.watch(inputs[:2])
            results = as_tuple(function(*inputs))
        return results, tape.gradient(results[0], inputs[:2])

    return both


def with_grad(function):
    def total(*inputs):
        results = as_tuple(function(*inputs))
        return irc.sum(results[0]), results

    return lambda *inputs: irc.grad(total, (0, 1), has_aux=True)(*inputs)[::-1]


def from_text(name, backend):
    compiled = irc.compile(irc.parse(MODULE), backend)
    gradients = getattr(compiled, f"{name}_gradients", lambda *inputs: None)
    return lambda *inputs: (as_tuple(compiled[name](*inputs)), gradients(*inputs))


def jitted(name, backend):
    function = irc.jit(FUNCTIONS[name], backend=backend)
    gradients = irc.jit(with_grad(FUNCTIONS[name]), backend=backend)
    return lambda *inputs: (as_tuple(function(*inputs)), gradients(*inputs)[1])


WAYS = {
    "text": from_text,
    "eager": lambda name, backend: with_grad(FUNCTIONS[name]),
    "eager tape": lambda name, backend: taped(FUNCTIONS[name]),
    "jit": jitted,
    "tape inside jit": lambda name, backend: irc.jit(taped(FUNCTIONS[name]), backend=backend),
    "tape outside jit": lambda name, backend: taped(irc.jit(FUNCTIONS[name], backend=backend)),
}


@pytest.fixture(params=WAYS)
def way(request, backend):
    return lambda name: WAYS[request.param](name, backend)


def assert_all_close(results, expected):
    for result, value in zip(results, floats(*expected), strict=True):
        np.testing.assert_allclose(np.asarray(result), value, rtol=0, atol=1e-3, strict=True)


@pytest.mark.parametrize("case", VALUES.values(), ids=VALUES)
def test_value(way, case):
    assert_all_close(way(case.function)(*case.inputs)[0], case.expected)


@pytest.mark.parametrize("case", GRADIENTS.values(), ids=GRADIENTS)
def test_gradient(way, case):
    assert_all_close(way(case.function)(*case.inputs)[1], case.expected)


def test_one_function_takes_two_rows_and_then_three(way):
    function = way("net")
    for case in (VALUES["two-layer net"], VALUES["a third row"]):
        assert_all_close(function(*case.inputs)[0], case.expected)


def test_training_equals_the_same_steps_in_numpy(way):
    x, *start = floats(A, [[-0.01, 0.4], [0.5, -0.2]], W2)
    w1, w2 = start
    weights, function = start, way("net")
    for _ in range(10):
        hidden = np.maximum(x @ w1, 0)
        exponentials = np.exp(hidden @ w2)
        error = exponentials / exponentials.sum(1, keepdims=True) - [0, 1]
        w1, w2 = w1 - 0.1 * x.T @ (error @ w2.T * (hidden > 0)), w2 - 0.1 * hidden.T @ error

        gradients = function(*weights, x, labels(2))[1]
        weights = [w - 0.1 * g for w, g in zip(weights, gradients, strict=True)]
    assert_all_close(weights, [w1, w2])


def test_a_source_that_the_target_does_not_depend_on_gets_zeros(backend):
    first_only = lambda a, b: a * 3  # noqa: E731
    for function in (
        taped(first_only),
        irc.jit(taped(first_only), backend=backend),
        taped(irc.jit(first_only, backend=backend)),
    ):
        assert_all_close(function(*floats([1, 2], A))[1], [[3, 3], np.zeros((2, 2))])
