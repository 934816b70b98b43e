"""grad, jit, vmap and control flow, alone and around one another."""

import copy
import itertools
import math
from functools import partial, reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import irc

X = np.array([0.3, -1.2, 2.0], np.float32)


def close(result, expected):
    assert_allclose(np.asarray(result), expected, rtol=1e-4, atol=1e-5)


def cube_by_scan(x):
    return irc.scan(lambda total, _: (total * x, None), 1.0, length=3)[0]


def cube_by_cond(x):
    return irc.cond(x > 0, lambda y: y * y * x, lambda y: -(abs(x) ** 3), x)


@irc.custom_vjp
def cube_by_rule(x):
    return irc.stop_gradient(x**3)


cube_by_rule.defvjp(lambda x: (cube_by_rule(x), x), lambda x, g: (3 * x * x * g,))


@pytest.mark.parametrize("cube", [lambda x: x**3, cube_by_scan, cube_by_cond, cube_by_rule])
def test_every_order_of_grad_jit_and_vmap_agrees(cube, jit):
    def summed_grad(f):
        return irc.grad(lambda x: irc.sum(f(x)))

    for order in sorted(set(itertools.permutations("ggjv"))):
        steps = {"g": summed_grad, "j": jit, "v": irc.vmap}
        function = reduce(lambda f, letter: steps[letter](f), order, cube)
        assert_allclose(function(X), 6 * X, rtol=1e-5, err_msg=str(order))


def test_closures_over_outer_values(run, jit):
    def outer(x):
        return x * irc.grad(lambda y: x * y * y)(x)  # 2x³

    close(run(irc.grad(outer))(2.0), 24)
    close(run(irc.grad(lambda w: jit(lambda x: x * w * w)(3.0)))(2.0), 12)
    close(run(irc.grad(lambda w: irc.sum(irc.vmap(lambda x: x * w)(X))))(2.0), X.sum())
    close(run(irc.vmap(lambda a: irc.vmap(lambda b: a * b)(X)))(X), np.outer(X, X))


def test_eager_grad_allows_python_control_flow():
    def power(x):
        while x < 10:
            x = x * x
        return x if x.item() > 0 else -x

    assert irc.grad(power)(2.0) == 32
    assert irc.grad(irc.grad(power))(4.0) == 2


def test_argnums_aux_and_pytrees(run):
    def loss(scale, p, *, shift):
        return irc.sum(scale * p["w"][0] + shift), {"count": 3, "w": p["w"][0]}

    function = run(irc.value_and_grad(loss, (1, 0), has_aux=True))
    (value, aux), (dp, dscale) = function(2.0, {"w": [X, None], "unused": X[0]}, shift=1)
    close(value, 2 * X.sum() + 3)
    close(dp["w"][0], [2, 2, 2])
    close(dscale, X.sum())
    assert dp["w"][1] is None and dp["unused"] == 0 and aux["count"] == 3


def test_a_pullback_is_an_ordinary_function(run, jit):
    def jacobian(x):
        _, pull_back = irc.vjp(lambda x: irc.sin(x) * x[0], x)
        return irc.vmap(pull_back)(irc.eye(3))[0]

    expected = np.diag(np.cos(X) * X[0]) + np.outer(np.sin(X), [1, 0, 0])
    close(run(jacobian)(X), expected)
    _, pull_back, aux = irc.vjp(lambda a, b: ((a * b, a), "aux"), X, 2.0, has_aux=True)
    close(jit(pull_back)((X, X))[0], 3 * X)
    close(irc.grad(lambda g: pull_back((g, g))[1])(X), X)
    assert aux == "aux"


def test_per_example_gradients(run):
    random = np.random.default_rng(0)
    w, x = (random.normal(size=shape).astype(np.float32) for shape in ((4, 3), (5, 4)))
    labels = random.integers(3, size=5)

    def loss(w, x, label):
        return irc.nn.softmax_cross_entropy(irc.tanh(x @ w), label)

    each = [irc.grad(loss)(w, row, label) for row, label in zip(x, labels, strict=True)]
    close(run(irc.vmap(irc.grad(loss), (None, 0, 0)))(w, x, labels), each)


def test_vmap_axes(run):
    m = np.arange(6.0).reshape(2, 3)
    function = irc.vmap(lambda p, s: (p["a"] * p["b"], s), ({"a": 1, "b": None}, None), (-1, None))
    product, shared = run(function)({"a": m, "b": m[:, 0]}, 7)
    close(product, m * m[:, :1])
    assert shared == 7


def test_stop_gradient_hides_what_has_no_gradient(run):
    def function(x):
        doubled = irc.while_loop(lambda y: y < 10, lambda y: y * 2, x)
        return x * irc.stop_gradient(doubled) + irc.stop_gradient(irc.sqrt(x - x))

    close(run(irc.grad(function))(3.0), 12)


def test_scan(run):
    def function(xs):
        step = lambda c, x: ((c[0] + x["a"], c[1] + 1), {"y": c[0] * x["b"]})  # noqa: E731
        return irc.scan(step, (0, 0), xs, reverse=True)

    (total, count), ys = run(function)({"a": X.astype(np.float64), "b": np.arange(3)})
    assert (total.dtype, count.dtype, count) == (np.float64, np.int32, 3)
    close(total, X.sum())
    close(ys["y"], [0, X[2], 0])


def test_cond_runs_one_branch_and_while_loop_counts(run):
    safe = run(lambda x, i: irc.cond(i < 3, lambda: x[i], lambda: 0))
    assert [safe(irc.asarray(X), irc.asarray(i)) for i in (2, 9)] == [2, 0]

    def collatz(n):
        step = lambda s: (irc.where(s[0] % 2, 3 * s[0] + 1, s[0] // 2), s[1] + 1)  # noqa: E731
        return irc.while_loop(lambda s: s[0] != 1, step, (n, 0))[1]

    assert_array_equal(run(irc.vmap(collatz))(np.array([1, 6, 27])), [0, 8, 111])


def test_custom_vjp_with_fixed_arguments_and_none(run):
    @partial(irc.custom_vjp, nondiff_argnums=0)
    def clipped(limit, x, scale=2.0):
        return x * scale

    clipped.defvjp(
        lambda limit, x, scale: (x * scale, x.shape),
        lambda limit, shape, g: (irc.reshape(irc.clip(g, -limit, limit), shape), None),
    )
    close(run(lambda x: clipped(1, x))(X), 2 * X)
    dx, dscale = run(irc.grad(lambda x, s: irc.sum(clipped(1, x, s) * X), (0, 1)))(X, 2.0)
    close(dx, X.clip(-1, 1))
    assert dscale == 0


def test_custom_vjp_differentiates_its_closure_as_usual(run):
    def function(x, w):
        scaled = irc.custom_vjp(lambda x: x * w)
        scaled.defvjp(lambda x: (scaled(x), None), lambda _, g: (-g,))
        return scaled(x)

    assert run(irc.grad(function, (0, 1)))(2.0, 5.0) == (-1, 2)


def test_an_eager_custom_vjp_may_use_numpy_but_other_code_may_not():
    sine = irc.custom_vjp(lambda x: np.sin(x))
    sine.defvjp(lambda x: (np.sin(x), x), lambda x, g: (g * np.cos(x) if g > 0 else 0,))
    close(irc.grad(sine)(1.0), np.cos(1))
    close(irc.grad(lambda x: np.sum(x * np.sin(irc.stop_gradient(x))))(X), np.sin(X))
    with pytest.raises(irc.Error, match="NumPy would lose the gradient"):
        irc.grad(np.sin)(1.0)


def test_a_python_float_is_refused_what_has_a_gradient():
    with pytest.raises(irc.Error, match="a Python float would lose the gradient"):
        irc.grad(lambda x: x * math.sin(x))(1.0)
    close(irc.grad(lambda x: x * x.item() * float(irc.stop_gradient(x)))(3.0), 9)


def test_a_rule_sees_attributes_and_every_operand(run):
    rules = {
        "nn.leaky_relu": lambda g, result, x, *, slope: g * slope,
        "graph.add": lambda g, result, a, b: (g, 2 * g),
    }
    function = irc.grad(lambda x, b: irc.sum(irc.nn.leaky_relu(x + b, 0.25)), (0, 1), rules=rules)
    dx, db = run(function)(X, 1.0)
    close(dx, [0.25] * 3)
    close(db, 1.5)


def test_a_rule_holds_inside_loops_and_vmap(run):
    def function(x):
        looped = irc.scan(lambda total, each: (total + irc.nn.relu(each), None), 0.0, x)[0]
        return looped + irc.sum(irc.vmap(irc.nn.relu)(x))

    close(run(irc.grad(function, rules={"nn.relu": lambda g, result, x: g * 5}))(X), [10] * 3)


def doubling(x):
    return irc.while_loop(lambda y: y < 10, lambda y: y * 2, x)


MISTAKES = {
    "needs a single float, not a tensor<3xf32>": lambda: irc.grad(irc.exp)(X),
    "with respect to tensor<i32>": lambda: irc.grad(irc.exp)(1),
    "argnums is 1": lambda: irc.grad(irc.exp, 1)(1.0),
    "must give a pair": lambda: irc.grad(irc.exp, has_aux=True)(1.0),
    "graph.while": lambda: irc.grad(doubling)(1.0),
    "did you mean 'nn.relu'": lambda: irc.grad(irc.exp, rules={"nn.rel": abs})(1.0),
    "gives its rule the gradient": lambda: irc.grad(abs, rules={"graph.abs": lambda g: g})(1.0),
    "cannot be a tensor<2xf32>": lambda: irc.vjp(irc.exp, X)[1](X[:2]),
    "has 3 and 2": lambda: irc.vmap(irc.add)(X, X[:2]),
    "does not match the structure": lambda: irc.vmap(irc.add, (0,))(X, X),
    "give dropout a key": lambda: irc.vmap(partial(irc.nn.dropout, training=True))(X),
    "differs between slices": lambda: irc.vmap(irc.exp, out_axes=None)(X),
    "is given back tensor<3xf32>": lambda: irc.scan(lambda c, x: (c + X, x), 0.0, X),
    "carry of irc.scan must have the structure": lambda: irc.scan(lambda c, x: ([c], x), 0.0, X),
    "which must agree": lambda: irc.cond(True, lambda: 1, lambda: (1, 2)),
    "must be a single value": lambda: irc.cond(X > 0, lambda: 1, lambda: 2),
}


@pytest.mark.parametrize(("message", "mistake"), MISTAKES.items(), ids=MISTAKES)
def test_mistakes(message, mistake, run):
    with pytest.raises(irc.Error, match=message) as raised:
        run(mistake)()
    assert raised.value.location.file == __file__
    assert irc.exp(0.0) == 1  # Nothing is left tracing.


def test_vmap_reaches_into_a_compiled_function(backend):
    square = irc.compile(irc.trace(lambda x: x * x, "2xf32"), backend).main

    def twice(row):
        return irc.scan(lambda carry, _: (square(carry), None), square(row), length=1)[0]

    x = np.arange(6, dtype=np.float32).reshape(3, 2)
    gradient = irc.grad(lambda x: irc.sum(irc.vmap(twice)(x)))
    np.testing.assert_array_equal(irc.vmap(square)(x), x**2)
    np.testing.assert_array_equal(irc.jit(gradient)(x), 4 * x**3)


def test_gradients_pass_through_copies(run):
    def loss(p):
        return copy.deepcopy(p)["w"] * copy.copy(p["w"])

    assert run(irc.grad(loss))({"w": 3.0})["w"] == 6


def test_vmap_of_a_layer_on_integers_needs_no_gradient(backend):
    images = np.arange(32, dtype=np.int16).reshape(2, 1, 4, 4, 1)
    pooled = irc.jit(irc.vmap(lambda x: irc.nn.max_pool2d(x, 2)), backend=backend)(images)
    np.testing.assert_array_equal(pooled, images[:, :, 1::2, 1::2])
