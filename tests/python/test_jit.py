"""Signatures, donation, and who may write to which memory."""

import pickle
from collections import OrderedDict, namedtuple
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import irc

Point = namedtuple("Point", "x y")


def address(array):
    return np.asarray(array).ctypes.data


def test_pytrees_and_keywords(jit):
    function = jit(lambda p, *, d: {"sum": Point(p.x + d["a"], None), 1: [d["b"], ()]})
    for a in (1, 2):
        result = function(Point(irc.asarray(10), None), d={"b": OrderedDict(z=5, y=6), "a": a})
        assert result == {"sum": Point(10 + a, None), 1: [OrderedDict(z=5, y=6), ()]}
        assert type(result["sum"]) is Point


def test_each_signature_is_traced_once_and_never_mistaken_for_another():
    traces = []
    echo = irc.jit(lambda *a, **k: traces.append(1) or (a, k), backend="interpreter")
    one, two = irc.asarray(1.0), irc.asarray(2.0)
    calls = [
        *(((each,), {}) for each in (one, [one], (one,), [one, two], [], (), None, 1, 1.5, True)),
        *(((each,), {}) for each in ({"a": one}, {"b": one}, {"a": one, "b": two}, {})),
        *(((each,), {}) for each in (Point(one, two), (one, two), irc.asarray(7), np.float64(3))),
        ((irc.Variable(1.0),), {}),
        ((), {}), ((one, two), {}), ((one,), {"k": two}), ((one,), {"j": two}),
    ]  # fmt: skip
    for first in calls:
        for arguments, keywords in (call for second in calls for call in (first, second)):
            assert echo(*arguments, **keywords) == (arguments, keywords)
    assert echo(np.ones((), np.float32)) == ((one,), {})
    assert len(traces) == len(calls)


def test_static_arguments(jit):
    scale = jit(lambda x, factor: 1 / (x * factor) if factor != "none" else x, static_argnums=1)
    x = irc.asarray(2.0)
    assert [scale(x, f) for f in (0.0, -0.0, "none", 0.0)] == [np.inf, -np.inf, 2, np.inf]
    assert scale(x, factor="none") == 2
    with pytest.raises(irc.Error, match="must be hashable"):
        scale(x, [1])


def test_python_numbers_act_as_they_do_eagerly(jit):
    def function(h, d, b, rate, n):
        return h * rate, d * (rate / 3), b + n, irc.exp(rate), -n

    arguments = irc.ones(2, "f16"), irc.ones(2, "f64"), irc.ones(2, "i8"), 0.1, 5
    jitted = jit(function)
    for result, eager in zip(jitted(*arguments), function(*arguments), strict=True):
        expected = np.asarray(irc.asarray(eager))
        np.testing.assert_allclose(
            np.asarray(result), expected, expected.itemsize < 8 and 1e-6, strict=True
        )
    with pytest.raises(irc.Error, match="integer 300 is out of range"):
        jitted(*arguments[:4], 300)


def test_numpy_arrays_of_any_layout(jit):
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(2, 3)
    layouts = [x, np.asfortranarray(x), x.astype(">f4"), unaligned, x[::-1], x.T.T[:, ::-1]]
    function = jit(lambda x: x + 1)
    for each in [*layouts, np.broadcast_to(x[0], (2, 3))]:
        for given in (each, irc.asarray(each), irc.asarray(each.T).T):
            assert_array_equal(function(given), each + 1)


def test_no_memory_is_shared_with_a_users_array(jit):
    mine = np.ones(3, np.float32)
    closure = jit(lambda: irc.asarray(mine) * 1)
    made = [irc.asarray(mine), irc.reshape(mine, 3), jit(lambda x: x)(mine), irc.Variable(mine)]
    made += [irc.from_dlpack(mine), closure(), jit(lambda x: x * 1, donate_argnums=0)(mine)]
    jit(lambda x: x + 1, donate_argnums=0)(mine)
    assert_array_equal(mine, 1)
    mine[:] = 7
    for each in [*made, closure()]:
        assert_array_equal(each, 1)


def test_results_are_viewed_without_a_copy(jit):
    for result in (jit(irc.exp)(np.ones(3)), irc.exp(np.ones(3)), irc.ones((2, 3)).T):
        view = np.asarray(result)
        assert address(result) == view.ctypes.data == np.from_dlpack(result).ctypes.data
        assert not view.flags.writeable
        assert_array_equal(pickle.loads(pickle.dumps(result)), view)


def test_donation_reuses_memory_and_ends_the_array(jit):
    step = jit(lambda w, x: ([w[0] + x, w[1] * 2], irc.sum(x)), donate_argnums=0)
    w, x = [irc.asarray([1.0, 2.0]), irc.asarray([3.0, 4.0])], irc.asarray([1.0, 1.0])
    addresses = list(map(address, w))
    for _ in range(3):
        old, (w, _) = w, step(w, x)
    assert list(map(address, w)) == addresses
    assert_array_equal(w, [[4, 5], [24, 32]])
    for use in (np.asarray, irc.exp, lambda a: step(w, a), lambda a: step([a, w[1]], x)):
        with pytest.raises(irc.Error, match="was donated"):
            use(old[0])
    assert_array_equal(w, [[4, 5], [24, 32]])


def closed_over(x):
    function = irc.jit(lambda: x * 1, backend="interpreter")
    function()
    return function


VIEWS = {
    "numpy": lambda x: partial(np.array, np.asarray(x)[::-1][::-1]),
    "dlpack": lambda x: partial(np.array, np.from_dlpack(x)),
    "reshape": lambda x: partial(irc.reshape, irc.reshape(x, (2, 1)), -1),
    "variable": lambda x: irc.Variable(x).read,
    "closure": closed_over,
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_donation_leaves_views_alone(view, jit):
    x = irc.asarray([1.0, 2.0])
    read = view(x)
    assert_array_equal(jit(lambda x: x + 1, donate_argnums=0)(x), [2, 3])
    assert_array_equal(read(), [1, 2])


def test_donating_a_view_leaves_its_source_alone(jit):
    x = irc.asarray([[1.0, 2.0]])
    assert_array_equal(jit(lambda x: x + 1, donate_argnums=0)(x[0]), [2, 3])
    assert_array_equal(x, [[1, 2]])


@pytest.mark.parametrize("count", [2, 3])
def test_an_array_that_is_passed_twice(count, jit):
    function = jit(lambda *xs: (xs[0] + 1, xs[-1][::-1] * 2), donate_argnums=(0, 1))
    assert_array_equal(function(*[irc.asarray([1.0, 2.0])] * count), [[2, 3], [4, 2]])


def test_a_call_that_raises_changes_nothing_and_points_at_the_line(jit):
    counter = irc.Variable(0)

    def step(w, i):
        counter.assign_add(1)
        w = w + 1
        return w * w[i]

    jitted, w = jit(step, donate_argnums=0), irc.asarray([1.0, 2.0])
    with pytest.raises(irc.Error, match="index 2 is out of range") as raised:
        jitted(w, 2)
    assert raised.value.location.excerpt() == ["        return w * w[i]", " " * 19 + "^"]
    assert counter == 0
    assert_array_equal(jitted(w, -1), [6, 9])


def test_a_later_call_leaves_earlier_results_alone(jit):
    function = jit(lambda x: (x, x * 2, x * 2))
    results = [function(np.float32(k)) for k in range(4)]
    assert_array_equal(results, [[k, 2 * k, 2 * k] for k in range(4)])


def test_threads(jit):
    counter = irc.Variable(0)
    function = jit(lambda x: counter.assign_add(1) or irc.sum(x))

    def work(k):
        return function(np.full(k % 3 + 1, k)).item(), irc.grad(irc.square)(float(k)).item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(200))) == [(k * (k % 3 + 1), 2 * k) for k in range(200)]
    assert counter == 200


def test_a_method_can_be_jitted():
    class Model:
        factor = 3

        @partial(irc.jit, static_argnums=0, backend="interpreter")
        def apply(self, x):
            return x * self.factor

    assert Model().apply(2) == 6


def test_options_alone_give_a_decorator():
    @irc.jit(static_argnums=1)
    def power(x, n):
        return x if n == 1 else x * x

    assert float(power(3.0, 2)) == 9


def test_a_later_call_never_changes_a_result_that_can_still_be_reached():
    double, halve = irc.jit(lambda x: x * 2), irc.jit(lambda x: x / 2, donate_argnums=0)
    ways_to_keep = [lambda y: y, np.asarray, np.from_dlpack, lambda y: y.reshape(3, 1), halve]
    kept = []
    for number, keep in enumerate(ways_to_keep * 4):
        kept.append(
            (keep(double(irc.full(3, float(number)))), number * (1 if keep is halve else 2))
        )
        for _ in range(number % 4):
            double(irc.full(3, -1.0))
    for result, expected in kept:
        assert np.asarray(result).ravel().tolist() == [expected] * 3


def test_repeat_calls_take_numpy_data_in_any_layout(jit):
    add, plain = jit(lambda x, y: x + y), np.arange(6.0).reshape(2, 3)
    unaligned = np.zeros(49, np.uint8)[1:].view(float).reshape(2, 3)
    unaligned[...] = plain
    layouts = [plain, np.asfortranarray(plain), unaligned, np.broadcast_to(plain, (2, 3))]
    for y in (np.float64(2), np.array(2.0), 2.0, 2):
        for x in layouts * 2:
            np.testing.assert_array_equal(add(x, y), plain + 2)
    with pytest.raises(irc.Error, match="does not fit in i64"):
        add(plain, 2**63)


def test_an_integer_to_a_negative_power_is_never_zero(jit):
    assert jit(lambda n: n**-1)(4) == 0.25
    power = jit(lambda n: 2**n)
    assert power(3) == 8
    with pytest.raises(irc.Error, match="exponent -1 is out of range"):
        power(-1)
