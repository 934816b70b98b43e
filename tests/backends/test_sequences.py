"""Sorts, cumulative ops and range checks, at lengths on either side of each change of method."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import irc

SORTS = [
    ((3, 1), -1, "float32"),
    ((40, 7), -1, "float32"),
    ((65, 5), 0, "float64"),
    ((3, 129), -1, "float16"),
    ((2, 700, 3), 1, "float32"),
    ((2, 200), -1, "int8"),
    ((2, 200), -1, "bool"),
    ((2, 333), -1, "uint32"),
    ((3, 97), -1, "int64"),
    ((70_001,), 0, "float32"),
    ((2, 40_000), 1, "int32"),
]


def elements(shape, dtype):
    rng = np.random.default_rng(0)
    if np.dtype(dtype).kind != "f":
        return rng.integers(-(2**63), 2**63, 100).astype(dtype).take(rng.integers(100, size=shape))
    return rng.standard_normal(shape).astype(dtype)


@pytest.mark.parametrize(("shape", "axis", "dtype"), SORTS)
def test_sorts_are_stable(shape, axis, dtype):
    x = elements(shape, dtype)
    x = x > np.roll(x, 1) if dtype == "bool" else x
    sorts = irc.jit(
        lambda x: [irc.sort(x, axis), irc.argsort(x, axis), irc.sort(x, axis, descending=True)]
    )
    # With these, the order of the numbers alone does not settle the result.
    for special in ([], [-np.inf, np.inf], [0.0, -0.0, 0.0], [np.nan, -np.nan])[
        : 4 if x.dtype.kind == "f" else 1
    ]:
        x = x.copy()
        x.flat[: len(special)] = special[: x.size]
        up, order, down = map(np.asarray, sorts(x))
        assert_array_equal(order, np.argsort(x, axis, stable=True))
        assert up.tobytes() == np.sort(x, axis, stable=True).tobytes()
        assert (
            down.tobytes() == np.flip(np.sort(np.flip(x, axis), axis, stable=True), axis).tobytes()
        )


@pytest.mark.parametrize("typical", [20, 300, 40_000])
def test_a_sort_of_any_length(typical):
    sort = irc.jit(lambda x: irc.sort(x), sizes={"x": 0})
    for length in (typical, 2, 3, 17, 1000):
        x = elements((length,), "float32")
        assert_array_equal(sort(x), np.sort(x))


@pytest.mark.parametrize(("shape", "axis"), [((5, 9), 1), ((2, 300, 29), 1), ((4, 3), 0)])
def test_lines_that_accumulate_side_by_side(shape, axis):
    x = elements(shape, "float32")
    totals = irc.jit(lambda x: irc.cumulative_sum(x, axis=axis))(x)
    assert_allclose(totals, x.cumsum(axis, np.float64), rtol=1e-6)


@pytest.mark.parametrize("dtype", ["int8", "int32", "uint64"])
def test_the_first_of_many_wrong_indices_is_reported(dtype):
    take, picks = irc.jit(irc.take), np.arange(40_000).astype(dtype) % 100
    assert_array_equal(take(np.arange(100), picks), picks)
    picks[[20_001, 39_999]] = 111, 100
    with pytest.raises(irc.Error, match="index 111 is out of range"):
        take(np.arange(100), picks)
