"""The benchmark's training steps, with the batch taken at run time."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import irc

SMALL = {
    "mlp": {"inputs": 20, "hidden": 12},
    "convnet": {"side": 16, "first": 3, "second": 4},
    "transformer": {"tokens": 5, "head": 2},
}


@pytest.mark.parametrize("is_small", [True, pytest.param(False, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", SMALL)
def test_a_training_step_is_right_at_every_batch(name, is_small, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    from contestants.functional import step_function
    from contestants.with_irc import OPS
    from rows import ROWS

    row = ROWS[name]
    row = replace(row, sizes=row.sizes | (SMALL[name] if is_small else {}) | {"batch": 70})
    weights, inputs = row.data()
    step = step_function(irc, OPS, row, weights)
    jitted = irc.jit(lambda w, x, y: step(w, x, y), donate_argnums=0, sizes={"x": 0, "y": 0})
    reference = irc.jit(step, backend="interpreter")
    for batch in range(70, -1, -1):
        some = [each[:batch] for each in inputs]
        results = jitted(list(map(irc.asarray, weights)), *some)
        for old, ours, theirs in zip(weights, results, reference(weights, *some), strict=True):
            # The change is what has been computed; the weight itself only adds its rounding.
            error = 1e-3 * np.abs(np.asarray(theirs) - old).max() + 2e-7 * np.abs(old).max()
            np.testing.assert_allclose(ours, theirs, rtol=0, atol=error, err_msg=str(batch))
    assert jitted.compile_count == 2
