"""Eager mode's two ways to run an op, and the choice between them."""

import gc
import math
import subprocess
import sys

import numpy as np
import pytest

import irc
from irc.frontend.arrays import eager_choice, program
from irc.interpreter.prepared import prepared, quietly
from irc.runtime import native
from tests.ops.cases import FAMILIES, Draw, assert_close, module_of

RNG = np.random.default_rng(0)
SPECIAL = [np.nan, -0.0, 0.0, np.inf, -np.inf, 3e9, -200.0, 1.0, 1.0]


@pytest.fixture
def builds(monkeypatch):
    """The modules that eager mode compiles, starting from nothing."""
    built, build = [], program.build
    monkeypatch.setattr(program, "build", lambda *args: built.append(args[0]) or build(*args))
    monkeypatch.setattr(program, "_OPS", {})
    monkeypatch.setattr(eager_choice, "_CHOSEN", eager_choice.defaultdict(set))
    return built


def normal(*shape):
    return irc.asarray(RNG.standard_normal(shape, np.float32))


SHORTCUTS = {
    "sigmoid": lambda x: irc.nn.sigmoid(x),
    "astype": lambda x: [irc.astype(x, t) for t in (irc.int8, irc.int32, irc.uint8, irc.bool)],
    "powers": lambda x: [x**n for n in (2, 3, 4, 5)],
    "reductions": lambda x: [f(x, axis=a) for f in (irc.sum, irc.max, irc.any) for a in (0, None)],
    "positions": lambda x: [irc.argmax(x, axis=a, keepdims=True) for a in (0, -1, (0, 2), None)],
    "sort": lambda x: [irc.sort(x, axis=a, descending=d) for a in (0, 2) for d in (False, True)],
    "argsort": lambda x: [irc.argsort(x, axis=1, descending=d) for d in (False, True)],
    "cumulative": lambda x: irc.cumulative_sum(x, axis=1),
    "take": lambda x: [irc.take(x, np.array(i), axis=1) for i in (-1, [[0, -4], [3, 3]])],
    "views": lambda x: [x.T[1:, ::2], x[0, 0, 0][...], x.reshape(-1), x[:0].T],
    "products": lambda x: [x @ x.mT, x[0] @ x[0, 0], irc.einsum("abc,dcb->ad", x, x.mT)],
    "windows": lambda x: irc.nn.max_pool2d(x.T[..., None], 2, stride=1, padding=1),
    "loops": lambda x: irc.scan(lambda c, row: (irc.maximum(c, row), irc.sort(c + x[0])), x[1], x),
}


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int32", "uint8"])
@pytest.mark.parametrize("name", SHORTCUTS)
def test_numpy_shortcuts_agree_with_the_interpreter(name, dtype):
    x = np.random.default_rng(1).integers(0, 9, (3, 4, 5)).astype(dtype)
    if x.dtype.kind == "f":
        with np.errstate(over="ignore"):
            x.flat[: len(SPECIAL)] = SPECIAL

    def check(found, expected):
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(found, expected, rtol=1e-6)
        if name == "sort":
            assert np.asarray(found).tobytes() == np.asarray(expected).tobytes()

    function = SHORTCUTS[name]
    irc.tree_map(check, function(irc.asarray(x)), irc.jit(function, backend="interpreter")(x))


def test_erf_from_its_table_is_within_one_ulp():
    x = np.float32([*SPECIAL, *np.linspace(-4.5, 4.5, 3000), *np.geomspace(1e-40, 1, 3000)])
    expected = np.float32([math.erf(each) for each in x])
    np.testing.assert_array_max_ulp(np.asarray(irc.erf(x)), expected, 1)
    np.testing.assert_array_equal(np.signbit(irc.erf(x)), np.signbit(x))


def test_small_ops_never_wait_for_the_compiler(builds):
    x, w = normal(1, 20, 20, 16), normal(3, 3, 16, 16)
    for _ in range(3):
        irc.grad(lambda w: irc.sum(irc.nn.gelu(irc.nn.conv2d(x, w))))(w)
    assert not builds


def test_large_ops_and_their_gradients_are_compiled_once(builds):
    x, w = normal(100, 90), normal(90, 110)
    found = [irc.grad(lambda w: irc.tanh(x @ w)[3, 4])(w) for _ in range(2)]
    count = len(builds)
    wide_x, wide_w = np.asarray(x, np.float64), np.asarray(w, np.float64)
    expected = np.zeros(w.shape)
    expected[:, 4] = wide_x[3] / np.cosh(wide_x[3] @ wide_w[:, 4]) ** 2
    np.testing.assert_allclose(found[0], expected, atol=1e-4)
    np.testing.assert_array_equal(*found)
    x @ w
    assert len(builds) == count >= 4


def test_a_long_scan_is_compiled_without_the_data_that_it_closes_over(builds):
    for rate in map(irc.asarray, (0.5, 0.25)):
        total, _ = irc.scan(lambda c, _, rate=rate: (c + rate, None), 0.0, length=4000)
        assert total == 4000 * rate
    assert len(builds) == 2 and len(*eager_choice._CHOSEN.values()) == 1


def test_many_shapes_compile_few_and_each_keeps_its_bits(builds, monkeypatch):
    monkeypatch.setattr(program, "_MOST_CACHED_OPS", 16)
    x, lengths = normal(11_000), range(10_000, 11_000, 5)
    first = [irc.sum(x[:n]).item() for n in lengths]
    assert 1 <= len(builds) <= 3
    assert [irc.sum(x[:n]).item() for n in lengths] == first


def test_thousands_of_shapes_leave_little_behind(monkeypatch):
    monkeypatch.setattr(program, "_MOST_CACHED_OPS", 64)

    def objects_after(lengths):
        for n in lengths:
            irc.zeros(n) + 1
        program._OPS.clear()
        gc.collect()
        return len(gc.get_objects())

    before = objects_after(range(1100))
    assert objects_after(range(1100, 2200)) < before + 200


def test_an_index_out_of_range_in_a_compiled_op_shows_the_line(builds):
    table, ids = normal(300, 100), np.arange(300)
    irc.take(table, ids)
    with pytest.raises(irc.Error, match=r"(?s)index 300 is out of range.*ids \+ 1"):
        irc.take(table, ids + 1)
    assert builds


def test_large_ops_work_without_a_compiler(builds, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    x = normal(128, 128)
    np.testing.assert_allclose(x @ x, np.asarray(x) @ np.asarray(x), atol=1e-4)
    assert builds


@pytest.mark.skipif(sys.platform != "linux", reason="it needs a limit on the address space")
def test_running_out_of_memory_is_an_error():
    script = """if True:
        import resource, irc, numpy as np, pytest
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
        column, row = irc.ones((80000, 1)), irc.ones((1, 80000))
        for work in (lambda: column * row, lambda: np.asarray(irc.zeros((80000, 80000)))):
            pytest.raises(irc.Error, work).match("out of memory")
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("name", FAMILIES)
def test_every_op_gives_what_numpy_does_once_prepared(name):
    for pool in ((2, 3, 4, 5), (0, 1, 2)):
        cases = list(FAMILIES[name](Draw((name, pool), "f32", pool)))
        run = prepared(module_of(cases).body.first.body)
        found = quietly().run(run, *(x for each in cases for x in each.operands))
        expected = [(value, each) for each in cases for value in each.expected()]
        for result, (value, each) in zip(found, expected, strict=True):
            assert_close(result, value, each)


def test_plain_slices_are_views_that_need_no_op(builds):
    x = normal(40, 3)
    for key in (3, np.int64(-1), slice(5, 9), (..., None, 1), (2, 1), (slice(-99, 99), None), ()):
        expected = np.asarray(x)[key]
        assert x[key].shape == expected.shape
        np.testing.assert_array_equal(x[key], expected)
    assert not program._OPS
    assert irc.sum(irc.grad(lambda x: irc.sum(x[5:9]))(x)) == 12


def test_ops_that_share_their_working_memory_stay_right(builds):
    images, filters = normal(1, 160, 160, 16), [normal(3, 3, 16, 16), normal(5, 5, 16, 8)]
    first = [irc.nn.conv2d(images, w, padding="same") for w in filters]
    assert native._SHARED_MEMORY
    for w, earlier in zip(filters, first, strict=True):
        np.testing.assert_array_equal(irc.nn.conv2d(images, w, padding="same"), earlier)
        corner = irc.nn.conv2d(images[:, :9, :9], w, padding="same")
        np.testing.assert_allclose(earlier[:, :6, :6], corner[:, :6, :6], atol=1e-3)
