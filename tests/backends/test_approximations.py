"""The float functions, over bit patterns from the whole range and where their formulas change."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import irc
from irc.dialects.elementwise import ELEMENTWISE_FUNCTIONS

UNARY = """exp expm1 sinh cosh tanh erf erfc log log2 log10 log1p asinh acosh atanh sin cos tan asin
    acos atan cbrt round floor ceil trunc""".split()  # noqa: SIM905
SPECIAL = [0, 0.5, 1, 2, 3, 1e-45, 88.8, 89.4, 709.8, 710.4, 5e-324, math.inf, math.nan]
SPECIAL += [-x for x in SPECIAL]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
each_type = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def samples(dtype, count, seed=0):
    rng = np.random.default_rng(seed)
    patterns = np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)
    moderate = rng.choice([-1, 1], count) * 2 ** rng.uniform(-12, 18, count)
    near_one = 1 + rng.standard_normal(count // 8) * 2 ** rng.uniform(-30, 0, count // 8)
    quarter_turns = np.arange(count // 2) * (math.pi / 2)
    return np.concatenate([patterns, moderate, near_one, quarter_turns], dtype=dtype)


def check(function, reference, *operands):
    actual, dtype = np.asarray(irc.jit(function)(*operands)), operands[0].dtype
    wide = (
        np.float64 if dtype == np.float32 or not isinstance(reference, np.ufunc) else np.longdouble
    )
    exact = reference(*(x.astype(wide) for x in operands))
    rounded = exact.astype(dtype)
    finite, is_number = np.isfinite(rounded), ~np.isnan(rounded)
    assert_array_equal(actual[~finite], rounded[~finite])
    assert_array_equal(np.signbit(actual[is_number]), np.signbit(rounded[is_number]))
    ulps = np.abs(actual[finite] - exact[finite]) / np.spacing(np.abs(rounded[finite]))
    # In f64 the bound is twice as wide, and has to take in libm's own error.
    assert ulps.max() <= (4 if dtype == np.float32 else 8), [
        x[finite][ulps.argmax()] for x in operands
    ]


@each_type
@pytest.mark.parametrize("name", UNARY)
def test_one_operand(name, dtype):
    x = np.concatenate([samples(dtype, 100_000), SPECIAL], dtype=dtype)
    check(getattr(irc, name), ELEMENTWISE_FUNCTIONS[name].numpy, x)


def test_an_exponential_that_cannot_overflow():
    check(lambda x: irc.exp(-abs(x)), lambda x: np.exp(-abs(x)), samples(np.float32, 100_000))


@each_type
@pytest.mark.parametrize("name", ["atan2", "hypot", "pow"])
def test_two_operands(name, dtype):
    x, y = samples(dtype, 50_000), np.random.default_rng(1).permutation(samples(dtype, 50_000, 2))
    pairs = np.array(list(itertools.product(SPECIAL, SPECIAL)))
    x, y = (
        np.concatenate([each, column], dtype=dtype)
        for each, column in zip((x, y), pairs.T, strict=True)
    )
    check(getattr(irc, name), ELEMENTWISE_FUNCTIONS[name].numpy, x, y)


@each_type
def test_remainders_are_exact(dtype):
    x, y = samples(dtype, 50_000), samples(dtype, 50_000, 2)
    x = np.concatenate(
        [x, *(y * n for n in (3, 1001)), np.repeat(SPECIAL, len(SPECIAL))], dtype=dtype
    )
    y = np.concatenate([y, y, y, SPECIAL * len(SPECIAL)], dtype=dtype)
    assert_array_equal(irc.jit(irc.remainder)(x, y), np.remainder(x, y))


@each_type
def test_short_results_are_exact(dtype):
    n = np.arange(11, dtype=dtype)
    whole = np.arange(1, 250, dtype=dtype)
    assert_array_equal(irc.jit(irc.log10)(10**n), n)
    assert_array_equal(irc.jit(irc.log2)(2**n), n)
    assert_array_equal(irc.jit(irc.cbrt)(-whole * whole * whole), -whole)
    assert_array_equal(irc.jit(irc.hypot)(3 * whole, 4 * whole), 5 * whole)
    assert_array_equal(irc.jit(irc.pow)(-whole, np.full_like(whole, 3)), -whole * whole * whole)
    at_zero = irc.jit(lambda x: [f(x) for f in (irc.cos, irc.cosh, irc.exp, irc.erfc)])
    assert_array_equal(at_zero(np.zeros(8, dtype)), 1)


@pytest.mark.parametrize("count", [1, 4096])
def test_f64_rounds_once_to_f16(count, backend):
    halves = np.random.default_rng(0).integers(0x7BFF, size=count, dtype=np.uint16)
    low, high = (each.view(np.float16).astype(np.float64) for each in (halves, halves + 1))
    x = np.outer([1 - 2.0**-40, 1, -1 - 2.0**-40, np.inf, np.nan, 1e-300], (low + high) / 2)
    y = irc.jit(lambda x: irc.astype(x, irc.float16), backend=backend)(x)
    np.testing.assert_array_equal(y, x.astype(np.float16))
