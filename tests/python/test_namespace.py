"""The array functions against NumPy's, eagerly and traced."""

import subprocess
import sys

import numpy as np
import pytest

import irc

RANDOM = np.random.default_rng(0)
INPUTS = {
    "x": RANDOM.uniform(-2, 2, (3, 4)).astype(np.float32),
    "u": RANDOM.uniform(0.1, 0.9, (3, 4)).astype(np.float32),
    "v": RANDOM.uniform(-2, 2, 4).astype(np.float32),
    "t": RANDOM.uniform(-2, 2, (2, 3, 4)).astype(np.float32),
    "i": RANDOM.integers(-9, 9, (3, 4), np.int32),
    "k": np.array([2, 0, 1, 2], np.int32),
    "m": RANDOM.random((3, 4)) < 0.5,
    "odd": np.array([np.nan, -np.inf, -0.0, 0.0, 1.5, np.inf], np.float32),
}
UNARY = """abs acos asin asinh atan atanh ceil conj cos cosh exp expm1 floor imag log log1p log2
log10 negative positive real reciprocal round sign sin sinh sqrt square tan tanh trunc"""
BINARY = """add atan2 copysign divide equal floor_divide greater greater_equal hypot less less_equal
logaddexp maximum minimum multiply not_equal remainder subtract"""

# Each expression runs with `xp` as NumPy and as irc. A name in capitals is always NumPy's array.
GROUPS = {
    "unary": "; ".join(f"xp.{name}(u)" for name in UNARY.split()),
    "binary": "; ".join(f"xp.{name}(x, v)" for name in BINARY.split()),
    "other elementwise": """xp.isnan(odd); xp.isinf(odd); xp.isfinite(odd); xp.signbit(odd)
        xp.logical_and(m, x > 0); xp.logical_or(m, i); xp.logical_xor(m, True); xp.logical_not(m)
        xp.acosh(u + 1); xp.pow(u, x); xp.floor(i); xp.isnan(i); xp.where(m, x, 0)
        xp.clip(x, -1, 0.5); xp.clip(x, min=v); xp.clip(i, max=2)
        xp.nextafter(odd[:, None], odd) == np.nextafter(ODD[:, None], ODD)""",
    "operators": """x + 1; 1 - x; x * v; 2 / u; x // u; i % 4; 7 // (k + 1); x ** 2; 2 ** x
        i ** 3; -x; +x; abs(i); ~i; ~m; i & 3; 5 | i; i ^ k; i << k; i >> 1; m & (x > 0); x <= 0
        0 < x; i == 2; i != k; V + x; x - V; V * x; V < x; V @ x.T; x @ V; np.float32(2) * x; x.T
        t.mT; x.reshape(2, -1); t.transpose(1, 0, 2); x.sum(0); x.astype(xp.int32)""",
    "creation": """xp.arange(5); xp.arange(2, 11, 3); xp.arange(5, 0, -2); xp.arange(3, 3)
        xp.arange(0, 1, 0.3); xp.linspace(-1, 1, 7); xp.linspace(0, 1, 4, endpoint=False); xp.eye(3)
        xp.eye(2, 4, k=1); xp.zeros((2, 3)); xp.ones(2, dtype=xp.int32); xp.full((2,), 7)
        xp.zeros_like(i); xp.ones_like(m); xp.full_like(x, 2); xp.tril(t); xp.triu(i, k=1)
        xp.tril(m, k=-1); xp.meshgrid(v, x[:, 0]); xp.meshgrid(k, k[:2], k[:3], indexing="ij")
        xp.asarray([[1.5, 2], [3, 4]]); xp.asarray([v[0], v[1]]); xp.empty((2, 0))""",
    "manipulation": """xp.reshape(t, (4, -1)); xp.broadcast_to(v, (2, 4)); xp.broadcast_arrays(x, v)
        xp.concat([x, u], axis=1); xp.concat([x, v], axis=None); xp.stack([x, u], axis=-1)
        xp.split(t, 1, axis=-1); xp.split(xp.concat([x, x]), 2); xp.split(x, [1, 9], axis=1)[1]
        xp.unstack(t, axis=1); xp.expand_dims(x, axis=-1); xp.squeeze(x[:1], axis=0); xp.flip(t)
        xp.flip(t, axis=(0, -1)); xp.moveaxis(t, 0, -1); xp.moveaxis(t, (0, 1), (2, 0))
        xp.permute_dims(t, (2, 0, 1)); xp.roll(x, 5); xp.roll(t, (1, -1), axis=(1, 2))
        xp.roll(x, 0, axis=0); xp.repeat(x, 2); xp.repeat(x, 2, axis=0); xp.tile(x, (2, 1, 2))
        xp.repeat(x, np.array([2, 0, 1]), axis=0); xp.tile(x, (2,)); xp.pad(x, 1)
        xp.pad(i, ((0, 1), (2, 0)), constant_values=9)""",
    "statistics": """xp.sum(t); xp.sum(t, axis=(0, 2), keepdims=True); xp.sum(m); xp.sum(x, axis=())
        xp.prod(x, axis=0); xp.mean(t, axis=-1); xp.mean(i); xp.var(x, axis=0, correction=1)
        xp.std(t); xp.max(i, axis=1); xp.min(x); xp.all(m, axis=0); xp.any(m, axis=1)
        xp.count_nonzero(i, axis=0); xp.cumulative_sum(v); xp.cumulative_prod(x, axis=0)
        xp.cumulative_sum(i, axis=1, include_initial=True); xp.diff(x, n=2); xp.diff(m, axis=0)
        xp.diff(x, prepend=u)""",
    "searching": """xp.argmax(x); xp.argmin(t, axis=1, keepdims=True); xp.sort(x, axis=0)
        xp.sort(odd); xp.argsort(i, stable=True); xp.take(x, k - 1, axis=1); xp.take(v, k)
        xp.take_along_axis(x, xp.argsort(u), axis=1); xp.searchsorted(xp.sort(odd), odd)
        xp.searchsorted(xp.sort(k), i, side="right"); xp.searchsorted(v[:0], x)""",
    "linear algebra": """x @ u.T; t @ v; v @ v; xp.matmul(t, t.mT); i @ k; xp.matrix_transpose(t)
        xp.tensordot(t, x); xp.tensordot(t, x, axes=([2], [1])); xp.tensordot(v, v, axes=0)
        xp.vecdot(t, v); xp.vecdot(x, u, axis=-2); xp.einsum("bij,kj->kb", t, x)
        xp.einsum("ij,kj,k", x, u, x[:, 0]); xp.einsum("bij->jb", t)""",
    "einsum": """xp.einsum("...ij,kj->...ik", t, x); xp.einsum("...j,...j", t, x[:1])
        xp.einsum("i...->...i", t); xp.einsum("ii", x[:, :3]); xp.einsum("bii->ib", t[..., :3])
        xp.einsum("ij,ij->ij", x[:1], u, optimize=True); xp.einsum("ij,k,->k", i, k, k[0])""",
    "numpy's names": """xp.dot(t, v); x.dot(t.mT); xp.dot(2, x); xp.outer(x, v); xp.array(v)
        t.swapaxes(-1, 0); t.flatten(); xp.hstack([x, u]); xp.hstack([v, v[0]]); xp.vstack([x, v])
        xp.diag(x, -1); xp.diag(odd, 2); xp.diag(k, -1); xp.diagonal(t, 1, -1, 0); xp.diagonal(x, 9)
        xp.cumsum(x); xp.cumprod(x, -1); xp.nan_to_num(odd); xp.isclose(odd[:, None], odd)
        xp.allclose(x, x + 1e-3); xp.array_equal(x, v); xp.array_equal(m, m); x.round(1)
        xp.round(i * 7, -1); xp.var(x, ddof=1); x.clip(0); xp.pad(x, ((0, 1), (5, 2)), "reflect")
        xp.pad(v, 2, mode="edge")""",
    "indexing": """t[1]; t[-1, 2, -4]; t[:, 1:]; t[..., ::-1]; t[None, 0, ..., None]; x[::2, 3:0:-2]
        x[5:]; x[-9:9]; x[()]; t[k[1]]; t[:, -k[0], 1:]; x[k]; x[k - 3, k]; t[:, k, k[:, None]]
        t[k % 2, :, k]; t[0, :, k]; t[:, 0, k]; t[:, k, None, k]; t[:, k, ..., k]; x[[0, 0], 1:]
        x[np.int64(1)]; x[M]; t[:, M]; x[M[:, 0], ::-1]; v[[]]; list(x)""",
}


def evaluate(group, xp, arrays):
    cases = [case.strip() for line in GROUPS[group].splitlines() for case in line.split("; ")]
    numpy_arrays = {name.upper(): value for name, value in INPUTS.items()}
    return {case: eval(case, {"xp": xp, "np": np, **arrays, **numpy_arrays}) for case in cases}


def assert_like_numpy(results, group):
    for case, expected in evaluate(group, np, INPUTS).items():
        expected = np.asarray(expected)
        narrow = {"float64": np.float32, "int64": np.int32}.get(expected.dtype.name, expected.dtype)
        np.testing.assert_allclose(
            np.asarray(results[case]),
            expected.astype(narrow),
            1e-5,
            1e-6,
            err_msg=case,
            strict=True,
        )


@pytest.mark.parametrize("group", GROUPS)
def test_eager(group):
    assert_like_numpy(evaluate(group, irc, irc.tree_map(irc.asarray, INPUTS)), group)


@pytest.mark.parametrize("group", GROUPS)
def test_jit(group, backend):
    function = irc.jit(lambda arrays: evaluate(group, irc, arrays), backend=backend)
    assert_like_numpy(function(INPUTS), group)


def random_index(random, shape):
    def bound():
        return None if random.random() < 0.3 else int(random.integers(-6, 7))

    def item(size):
        return [
            int(random.integers(-size, size)),
            random.integers(-size, size, [(2,), (3, 1), ()][random.integers(3)]),
            *[slice(bound(), bound(), int(random.choice([1, 2, 3, -1, -2, -3])))] * 3,
        ][random.integers(5)]

    count, gap = sorted(random.integers(len(shape) + 1, size=2))
    items = [*map(item, shape[:count]), ..., *map(item, shape[gap:])]
    items.insert(random.integers(len(items) + 1), None)
    return tuple(items)


def test_random_indices_read_and_update_as_in_numpy():
    random, x = np.random.default_rng(1), np.arange(120).reshape(2, 3, 4, 5)
    for _ in range(300):
        index, array = random_index(random, x.shape), irc.asarray(x)
        np.testing.assert_array_equal(np.asarray(array[index]), x[index], str(index), strict=True)
        new = random.integers(100, size=x[index].shape)
        replaced, added = x.copy(), x.copy()
        replaced[index] = new
        np.add.at(added, index, new)
        np.testing.assert_array_equal(array.at[index].set(new), replaced, str(index))
        np.testing.assert_array_equal(array.at[index].add(new), added, str(index))


def test_updates_under_jit(backend):
    def updates(x, i):
        return x.at[i].set(0), x.at[::-2].multiply(10), x.at[1:3].max(2.5), x.at[[0, 0]].add(1)

    results = irc.jit(updates, backend=backend)(irc.arange(1.0, 5), -1)
    expected = [[1, 2, 3, 0], [1, 20, 3, 40], [1, 2.5, 3, 4], [3, 2, 3, 4]]
    np.testing.assert_array_equal(results, expected)


def test_updates_through_a_traced_mask(backend):
    def updates(x):
        return x.at[x > 0].set(0), x.at[x[:, 0] > 0].add(INPUTS["v"]), x.at[x < 0].multiply(2)

    x = irc.asarray(INPUTS["x"])
    np.testing.assert_array_equal(irc.jit(updates, backend=backend)(x), updates(x))


def test_shapes_that_depend_on_data_are_for_eager_code_only():
    i = INPUTS["i"]
    for name in ("nonzero", "unique_all", "unique_counts", "unique_inverse"):
        for ours, theirs in zip(getattr(irc, name)(i), getattr(np, name)(i), strict=True):
            np.testing.assert_array_equal(ours, theirs)
    for function in (
        irc.nonzero,
        irc.unique_values,
        lambda i: i[i > 0],
        lambda i: irc.repeat(i, i),
    ):
        with pytest.raises(irc.Error, match="depends on the contents"):
            irc.trace(function, "3xi32")


def of(dtype):
    return irc.ones(2, dtype)


TYPE_RULES = {
    "float32": """irc.asarray(1.5); irc.asarray([[1, 2.5]]); of("i8") * 0.5; of("i64") / of("i64")
        of("i64") + of("f32"); of("f16") + of("bf16"); irc.exp(of("i32")); of("i1") + 1.0
        irc.add(1, 2.0); irc.mean(of("ui8"))""",
    "float64": """irc.asarray(np.ones(2)); of("f64") * 0.1; of("f32") + of("f64")
        of("f32") + np.ones(2); irc.asarray([0.1], irc.float64)""",
    "float16": 'of("f16") * 2.5; of("i64") * of("f16"); irc.where(of("i1"), of("f16"), 0)',
    "bfloat16": 'of(irc.bfloat16) + 1; of("bf16") @ of("bf16")',
    "int8": 'of("i8") + 1; of("i8") * of("i1"); irc.clip(of("i8"), -999, 999)',
    "int16": 'of("i8") + of("ui8")',
    "int32": """irc.asarray(3); irc.asarray([1, 2]); of("i1") + 1; of("ui8") @ of("i8")
        irc.sum(of("i8")); irc.einsum("i,i,i", of("i8"), of("ui8"), of("i8"))""",
    "int64": 'irc.asarray(2**40); irc.asarray([1, 2**40]); of("i32") + of("ui32"); of("i64") // 2',
    "bool": 'irc.asarray(True); of("i1") & True; of("f32") > 0',
}


@pytest.mark.parametrize("dtype", TYPE_RULES)
def test_type_rules(dtype):
    for case in TYPE_RULES[dtype].replace("\n", ";").split(";"):
        assert eval(case.strip()).dtype.name == dtype, case


def test_numpys_functions_take_arrays():
    x = INPUTS["x"]
    names = "sum prod mean var std max min argmax all any squeeze transpose tanh sort"
    names += " round cumsum argsort ravel copy"
    for name in names.split():
        function = getattr(np, name)
        np.testing.assert_allclose(function(irc.asarray(x)), function(x), rtol=1e-5, err_msg=name)
    assert np.reshape(irc.asarray(x), -1).shape == (12,) and np.allclose(irc.asarray(x), x)


def test_functions_of_types():
    assert irc.result_type(irc.int8, of("ui8"), 3) == irc.int16
    assert irc.can_cast(irc.uint8, irc.int16) and not irc.can_cast(irc.int8, irc.uint64)
    assert irc.isdtype(irc.uint8, "integral") and not irc.isdtype(irc.bool, ("numeric", irc.int8))
    assert irc.finfo(irc.bfloat16).eps == 2**-7 and irc.iinfo(of("i8")).min == -128
    assert irc.__array_namespace_info__().default_dtypes()["real floating"] == irc.float32
    assert of("f32").__array_namespace__() is irc
    assert irc.asarray([0.1], irc.float64).item() == 0.1


def test_linspace_between_arrays():
    expected = np.linspace(np.arange(3), 5, 3)
    np.testing.assert_array_equal(irc.linspace(np.arange(3), 5, 3), expected)


def test_randint_keeps_to_its_type():
    drawn = irc.random.randint(KEY, 500, 100, 1000, irc.int8)
    assert set(drawn.tolist()) == set(range(100, 128))


def test_a_single_number_is_not_iterable():
    assert not np.iterable(irc.asarray(1.0))


KEY = irc.random.key(0)
MISTAKES = {
    "cannot broadcast tensor<2xf32> with tensor<3xf32>": lambda: irc.ones(2) + irc.ones(3),
    "the sizes 3 and 2 must be equal": lambda: irc.ones((2, 3)) @ irc.ones((2, 3)),
    "300 does not fit in i8": lambda: of("i8") + 300,
    "no integer type holds both": lambda: of("ui64") + of("i8"),
    "not an array of numbers: it is a str": lambda: irc.exp("1"),
    "not an array of numbers: setting": lambda: irc.asarray([[1], [2, 3]]),
    "complex64 are not supported": lambda: irc.asarray(np.ones(1, np.complex64)),
    "is not an element type": lambda: irc.zeros(2, "real"),
    "has no axis 2": lambda: irc.sum(irc.ones(2), axis=2),
    "index 2 is out of range": lambda: irc.ones(2)[2],
    "index -3 is out of range": lambda: irc.ones(2)[np.array([0, -3])],
    "index 5 is out of range": lambda: irc.ones((2, 2)).at[[0], [5]].set(1),
    "must give letters": lambda: irc.einsum("i,i", irc.ones(2)),
    "has an axis twice": lambda: irc.einsum("i->ii", irc.ones(2)),
    "have no diagonal": lambda: irc.einsum("ii", irc.ones((1, 2))),
    "too many indices": lambda: irc.ones(2)[0, 0],
    "must hold integers or booleans": lambda: irc.ones(2)[0.5],
    "cannot be changed in place": lambda: irc.ones(2).__setitem__(0, 1),
    "is not a single number": lambda: bool(irc.ones(2)),
    "a slice needs known bounds": lambda: irc.trace(lambda i: irc.ones(2)[i:], "i32"),
    "'graph.concat' .*operand": lambda: irc.concat([]),
    "cannot count from 0 to inf": lambda: irc.arange(np.inf),
    "integers beyond 64 bits": lambda: irc.asarray([2**64]),
    "it is a NoneType": lambda: irc.nn.gru_cell(*[irc.ones((1, 1))] * 4, None, irc.ones(3)),
    "cannot broadcast tensor<3xf32>": lambda: irc.random.uniform(KEY, (), minval=np.zeros(3)),
    "cannot broadcast tensor<2xf64>": lambda: irc.random.bernoulli(KEY, np.zeros(2), (1,)),
    "has no argument 'y'": lambda: irc.jit(lambda x: x, static_argnames="y"),
    "NumPy cannot take it": lambda: irc.trace(lambda i: np.ones(2)[i], "2xi32"),
    "any other argument in static_argnums": lambda: irc.jit(lambda mode: 1)("train"),
    "has no argument 1": lambda: irc.jit(lambda x: x, donate_argnums=1),
    "used as an option": lambda: irc.grad(lambda slope: irc.nn.leaky_relu(-1.0, slope))(0.1),
    "needs the rank": lambda: irc.trace(lambda x: x[0], "*xf32"),
}


@pytest.mark.parametrize(("message", "mistake"), MISTAKES.items(), ids=MISTAKES)
def test_a_mistake_is_reported_at_its_line(message, mistake):
    with pytest.raises(irc.Error, match=message) as raised:
        mistake()
    place = raised.value.location
    assert (place.file, place.line) == (__file__, mistake.__code__.co_firstlineno)


def test_importing_is_lazy():
    code = """
import sys, irc
assert "numpy" not in sys.modules
from irc import target
assert "irc.frontend" not in sys.modules
import irc.nn
assert irc.nn.relu(-1.0) == 0 and {"jit", "tanh", "train", "random"} <= set(dir(irc))
assert not {"lark", "ml_dtypes", "rich", "safetensors"} & set(sys.modules)
assert not hasattr(irc, "nothing")
from irc import *
"""
    subprocess.run([sys.executable, "-c", code], check=True)
