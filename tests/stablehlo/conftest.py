import numpy as np
import pytest

TOLERANCES = {"float64": 1e-9, "float32": 1e-4, "float16": 1e-2, "bfloat16": 4e-2}


@pytest.fixture
def assert_agree():
    """Compares two lists of arrays: integers exactly, and floats by their type."""

    def compare(results, expected):
        results = results if isinstance(results, tuple | list) else [results]
        for actual, wanted in zip(map(np.asarray, results), map(np.asarray, expected), strict=True):
            assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
            if tolerance := TOLERANCES.get(wanted.dtype.name):
                np.testing.assert_allclose(
                    actual.astype(float), wanted.astype(float), rtol=tolerance, atol=tolerance
                )
            else:
                np.testing.assert_array_equal(actual, wanted)

    return compare
