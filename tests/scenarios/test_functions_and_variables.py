"""Named functions, the builder, gradient rules, and the life of a variable."""

import gc
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import irc

SWAP, IDENTITY = np.array([[0, 1], [1, 0]], np.float32), np.eye(2, dtype=np.float32)


def built_sums():
    builder = irc.FunctionBuilder("sums")
    a, b = builder.parameter("*xf32", "a"), builder.parameter("*xf32", "b")
    return builder.finish(builder.op("graph.add", a, b), builder.op("graph.add", b, b))


def traced_sums():
    return irc.trace(lambda a, b: (a + b, b + b), "*xf32", "*xf32", name="sums")


@pytest.fixture(params=[built_sums, traced_sums])
def module(request):
    module = irc.Module.empty()
    module.add(request.param())
    return module


def test_a_function_of_unknown_rank_is_called_by_name(module, backend):
    compiled = irc.compile(module, backend)
    assert "@sums(%a: tensor<*xf32>, %b: tensor<*xf32>)" in str(module)
    assert compiled.sums(2, 3) == (5, 6)
    assert_array_equal(compiled["sums"](SWAP, irc.asarray(IDENTITY)), [[[1, 1]] * 2, 2 * IDENTITY])


def test_it_is_called_from_other_functions(module, backend):
    sums = irc.compile(module, backend).sums

    def three(a, b):
        first, second = sums(a, b)
        return first, second, first @ second

    builder = irc.FunctionBuilder("built", module)
    first, second = builder.op("call", *map(builder.parameter, ["*xf32"] * 2), callee="sums")
    module.add(builder.finish(first, second, builder.op("graph.matmul", first, second)))
    module.add(irc.trace(three, "*xf32", "*xf32", name="traced"))
    assert str(module).count("func.func") == 3

    compiled = irc.compile(irc.parse(str(module)), backend)
    for function in (three, irc.jit(three, backend=backend), compiled.built, compiled.traced):
        assert_array_equal(function(SWAP, IDENTITY), [[[1, 1]] * 2, 2 * IDENTITY, [[2, 2]] * 2])
    assert irc.jit(lambda a: sums(a, b=3), backend=backend)(2.0) == (5, 6)


def test_gradients_pass_through_a_call(module, backend):
    sums = irc.compile(module, backend).sums
    gradient = irc.grad(lambda b: irc.sum(irc.multiply(*sums(SWAP, b))))
    for function in (gradient, irc.jit(gradient, backend=backend)):
        assert_array_equal(function(IDENTITY), 2 * SWAP + 4 * IDENTITY)


def test_two_ops_may_have_one_name(backend):
    builder = irc.FunctionBuilder("main")
    x = builder.parameter("f32")
    first = builder.op("graph.add", x, 1, name="step")
    second = builder.op("graph.multiply", first, 2, name="step")
    module = irc.parse(str(builder.finish(first, second)))
    assert first.name == second.name == "step"
    assert irc.compile(module, backend).main(3) == (4, 8)


def gradient_by_grad(function, rules):
    return irc.grad(lambda x: irc.sum(function(x)), rules=rules)


def gradient_by_tape(function, rules):
    def gradient(x):
        with irc.GradientTape(rules=rules) as tape:
            tape.watch(x)
            y = function(x)
        return tape.gradient(y, x)

    return gradient


@pytest.mark.parametrize("gradient_of", [gradient_by_grad, gradient_by_tape])
@pytest.mark.parametrize(
    ("function", "name", "ordinary"),
    [(irc.nn.relu, "nn.relu", [0, 1]), (irc.round, "graph.round", [0, 0])],
    ids=["replaced", "registered"],
)
def test_a_rule_holds_for_one_differentiation(gradient_of, function, name, ordinary, backend):
    x, rules = irc.asarray([-1.0, 2.0]), {name: lambda gradient, result, x: gradient * x * 10}
    jitted = irc.jit(function, backend=backend)
    for given, expected in ((rules, [-10, 20]), (None, ordinary)):
        assert_array_equal(gradient_of(function, given)(x), expected)
        assert_array_equal(gradient_of(jitted, given)(x), expected)
        assert_array_equal(irc.jit(gradient_of(function, given), backend=backend)(x), expected)


def finished_builder():
    builder = irc.FunctionBuilder("f")
    x = builder.parameter("f32")
    builder.finish(x)
    return builder, x


def leaked_value():
    leaked = []
    irc.trace(leaked.append, "f32")
    return leaked[0]


def use_in_another_builder():
    other = irc.FunctionBuilder("other")
    other.op("graph.negative", irc.FunctionBuilder("f").parameter("f32"))


def made_op():
    builder = irc.FunctionBuilder("f")
    return builder.op("graph.negative", builder.parameter("f32"), name="n")


MISUSES = {
    "no function is being built": lambda: irc.FunctionBuilder("f").finish(),
    "cannot be finished twice": lambda: finished_builder()[0].finish(),
    "cannot add an op to @f, which is finished": lambda: finished_builder()[0].op("graph.iota"),
    "cannot add a parameter to @f": lambda: finished_builder()[0].parameter("f32"),
    "traced tensor<f32> has no contents": lambda: irc.trace(lambda x: x if x else -x, "f32"),
    "traced tensor<2xf32> has no contents": lambda: irc.trace(lambda x: np.asarray(x), "2xf32"),
    "tensor<f32> is used after its trace ended": lambda: leaked_value() + 1,
    "is used after its trace ended": lambda: irc.jit(irc.exp)(finished_builder()[1]),
    "belongs to another trace": lambda: irc.trace(lambda x: irc.trace(lambda y: x + y, x), "f32"),
    "tensor<f32> belongs to another trace": use_in_another_builder,
    "kind and name of this 'graph.negative'": lambda: setattr(made_op(), "kind", "graph.exp"),
    "cannot be changed once it is made": lambda: setattr(made_op(), "name", "m"),
    "did you mean 'graph.add'": lambda: irc.FunctionBuilder("f").op("graph.ad"),
    "already has a symbol @sums": lambda: built_sums().add(traced_sums()),
}


@pytest.mark.parametrize(("message", "misuse"), MISUSES.items(), ids=MISUSES)
def test_misuse(message, misuse):
    with pytest.raises(irc.Error, match=message) as raised:
        misuse()
    assert raised.value.location.file == __file__


@pytest.mark.parametrize("is_jitted", [False, True], ids=["eager", "jit"])
def test_the_life_of_a_variable(is_jitted, backend):
    variable = irc.Variable(shape=(), dtype=irc.float32, name="v")
    read, assign = variable.read, variable.assign
    if is_jitted:
        read, assign = irc.jit(read, backend=backend), irc.jit(assign, backend=backend)
    with pytest.raises(irc.Error, match="'v' has no value yet"):
        read()
    assign(2.0)
    assert read() == 2.0
    variable.destroy()
    for use in (read, lambda: assign(1.0), variable.destroy):
        with pytest.raises(irc.Error, match="'v' has been destroyed"):
            use()


def test_destroying_a_variable_frees_its_memory(backend):
    size = 2**22
    tracemalloc.start()
    try:
        variable = irc.Variable(np.ones(size // 4, np.float32))
        double = irc.jit(lambda: variable.assign(variable * 2), backend=backend)
        double()
        gc.collect()
        before = tracemalloc.get_traced_memory()[0]
        variable.destroy()
        assert before - tracemalloc.get_traced_memory()[0] > 0.99 * size
    finally:
        tracemalloc.stop()
