"""The f32 polynomials, over bit patterns from the whole range."""

import math

import numpy as np
import pytest

import irc

REFERENCES = {
    "exp": np.exp,
    "expm1": np.expm1,
    "decay": lambda x: np.exp(-abs(x)),
    "log": np.log,
    "log1p": np.log1p,
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf),
}


@pytest.mark.parametrize("name", REFERENCES)
def test_within_4_ulp_and_every_nan_stays_one(name):
    x = np.arange(0, 2**32, 4093, np.uint64).astype(np.uint32).view(np.float32)
    function = (lambda x: irc.exp(-abs(x))) if name == "decay" else getattr(irc, name)
    actual = np.asarray(irc.jit(function)(x))
    with np.errstate(all="ignore"):
        exact = REFERENCES[name](x.astype(np.float64))
        rounded = exact.astype(np.float32)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    error = np.abs(actual[finite] - exact[finite])
    assert (error <= 4 * np.spacing(np.abs(rounded[finite]))).all()
