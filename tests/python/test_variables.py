"""Variables and tapes, eagerly and under jit, and modules traced from them."""

import signal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import irc


def test_reads_and_assignments_keep_their_order(run):
    def swap(a, b):
        old = a.read()
        a.assign(b)
        b.assign(old + 1)
        return old, a.read()

    a, b, function = irc.Variable([1.0, 2.0]), irc.Variable([3.0, 4.0]), run(swap)
    before, view = a.read(), np.asarray(b)
    results = [function(a, b), function(a, b), function(b, a)]
    assert_array_equal(results, [[[1, 2], [3, 4]], [[3, 4], [2, 3]], [[4, 5], [2, 3]]])
    assert_array_equal([before, view, a, b], [[1, 2], [3, 4], [5, 6], [2, 3]])


def test_assignments_in_loops_and_branches(run):
    total = irc.Variable(0.0)

    def add_if_positive(carry, x):
        irc.cond(x > 0, lambda: total.assign_add(x), lambda: None)
        return carry, total.read()

    function = run(lambda xs: irc.scan(add_if_positive, None, xs)[1])
    assert_array_equal(function(np.array([1.0, -5, 2])), [1, 1, 3])
    assert total == 3


def test_a_training_step(run):
    w, frozen = irc.Variable(1.0), irc.Variable(3.0, trainable=False)

    @run
    def step(xs):
        with irc.GradientTape() as tape:
            looped = irc.scan(lambda total, x: (total + w * x, None), 0.0, xs)[0]
            loss = looped + w * w * frozen
        gradients = tape.gradient(loss, {"w": w, "frozen": frozen})
        w.assign_sub(0.1 * gradients["w"])
        return gradients

    xs = irc.asarray([1.0, 3.0])
    assert [step(xs), step(xs)] == [{"w": 10, "frozen": 0}, {"w": 4, "frozen": 0}]
    assert_allclose(w, -0.4, rtol=1e-6)


def test_a_tape_outside_jit_sees_variables_and_closures(backend):
    w, calls, c = irc.Variable(2.0, trainable=False), irc.Variable(0), irc.asarray(5.0)
    function = irc.jit(lambda x: calls.assign_add(1) or w * w * x * c, 0, backend=backend)
    assert function(1.0) == 20
    x = irc.asarray(3.0)
    with irc.GradientTape() as tape:
        tape.watch(w, x, c)
        y = function(x)
    w.assign(100)
    assert tape.gradient(y, [w, x, c]) == [60, 20, 12]
    assert calls == 2


def test_no_gradient_flows_through_an_assignment(run):
    v, x = irc.Variable(), irc.asarray(3.0)
    function = run(lambda x: v.assign(x * 2) or v * v * x)

    def gradients():
        with irc.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        return tape.gradient(y, [x, v])

    assert gradients() == run(gradients)() == [36, 36]


def test_nested_tapes(run):
    w = irc.Variable(2.0)

    def derivatives(x):
        with irc.GradientTape() as outer:
            outer.watch(x)
            with irc.GradientTape() as inner:
                inner.watch(x)
                y = w * x**3
            slope = inner.gradient(y, x)
        return slope, *outer.gradient(slope, [x, w]), outer.gradient(y, w)

    assert run(derivatives)(irc.asarray(3.0)) == (54, 36, 27, 27)


def test_a_tape_sees_only_what_happens_in_its_block(run):
    def gradients(x, unwatched):
        earlier = x * 2
        with irc.GradientTape() as tape:
            tape.watch(x)
            middle = x * earlier
            y = middle * middle * unwatched
        weighted = tape.gradient([y, middle], x, output_gradients=[2.0, 1.0])
        return *tape.gradient(y, [x, middle, unwatched]), tape.gradient(y * 2, x), weighted

    assert run(gradients)(irc.asarray(1.0), irc.asarray(1.0)) == (8, 4, 0, 0, 18)


def model():
    first, second = (irc.Variable(value, name="fc2") for value in ([[1.0, 2.0]], [[3.0], [4.0]]))
    return first, second, lambda x: x @ first @ second


def test_two_variables_with_one_name(tmp_path, backend):
    for _ in range(2):
        first, second, predict = model()
        second.assign([[5], [6]])
        irc.trace(lambda x: second.read() * 0 + predict(x), "1x1xf32").save(tmp_path / "m.mlir")  # noqa: B023
        assert (first.name, second.name) == ("fc2", "fc2_1")
        compiled = irc.compile(irc.load(tmp_path / "m.mlir"), backend)
        weights = {name: value.tolist() for name, value in irc.weights(compiled).items()}
        assert weights == {"fc2": [[1, 2]], "fc2_1": [[5], [6]]}
        assert "@fc2_1" in str(irc.trace(second.read))


def test_a_traced_module_trains(backend):
    w, b = irc.Variable([[0.5]], name="w"), irc.Variable([1.0], name="b", trainable=False)

    def loss(x, y):
        return irc.sum(irc.nn.squared_error(x @ w + b, y)) / x.shape[0]

    module = irc.trace(loss, "?x1xf32", "?xf32", name="loss")
    module.add(irc.trace(lambda x: x @ w + b, "?x1xf32", name="predict"))
    x = np.linspace(-1, 1, 8, dtype=np.float32)[:, None]
    trained = irc.train(module, (x, 3 * x[:, 0] + 1), steps=99, learning_rate=0.5, backend=backend)
    assert irc.weights(trained).keys() == {"w", "b"}
    assert_allclose(trained.predict([[2.0]]), [[7]], rtol=1e-3)
    assert w == 0.5


def test_modules_keep_different_variables_of_one_name_apart():
    a, b = (irc.Variable(0.0) for _ in range(2))
    module = irc.trace(lambda: a.assign(1), name="set_a")
    module.add(irc.trace(b.read, name="get_b"))
    module.add(irc.trace(a.read, name="get_a"))
    compiled = irc.compile(module, "interpreter")
    compiled.set_a()
    assert (compiled.get_a(), compiled.get_b()) == (1, 0)


def test_traced_code_shares_the_variables_of_a_compiled_module(backend):
    n = irc.Variable(0, name="n")
    compiled = irc.compile(irc.trace(lambda: n.assign_add(1) or n.read()), backend)
    twice = irc.jit(lambda: [compiled.main(), compiled.main()], backend=backend)
    assert [twice(), compiled.main(), twice()] == [[1, 2], 3, [4, 5]]


def update_in_place():
    variable = irc.Variable(1.0)
    variable += 1


def watch_numpy():
    with irc.GradientTape() as tape:
        tape.watch(np.ones(2))


def watch_inside_jit():
    with irc.GradientTape() as tape:
        irc.jit(tape.watch)(irc.ones(2))


MISTAKES = {
    "is tensor<f32>, but is given tensor<2xf32>": lambda: irc.Variable(1.0).assign([1.0, 2.0]),
    "is tensor<i32>, but is given tensor<f32>": lambda: irc.Variable(1).assign(1.5),
    "integer 300 is out of range": lambda: irc.Variable(dtype="i8").assign(np.int64(300)),
    "cannot start as": lambda: irc.Variable(1.0, shape=(2,)),
    "make it outside": lambda: irc.jit(lambda: irc.Variable(1.0).read())(),
    "use .assign": update_in_place,
    "make it an array with irc.asarray": watch_numpy,
    "cannot see inside": watch_inside_jit,
    "has recorded nothing": lambda: irc.GradientTape().gradient(1.0, []),
}


@pytest.mark.parametrize(("message", "mistake"), MISTAKES.items(), ids=MISTAKES)
def test_mistakes(message, mistake):
    with pytest.raises(irc.Error, match=message):
        mistake()


def test_ctrl_c_during_a_call_leaves_variables_and_donations_in_step():
    count = irc.Variable(0)

    def spin(x):
        count.assign_add(1)
        return irc.scan(lambda x, _: (irc.sin(x) + 1, None), x, length=1_000_000)[0]

    step, x = irc.jit(spin, donate_argnums=0), irc.zeros(4) + 0
    x, handler = step(x), signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.005)
        step(x)
    signal.signal(signal.SIGVTALRM, handler)
    assert count == 2 and "donated" in repr(x)
