"""irc, on the StableHLO that JAX gives for the row. No weight is donated."""

import jax
import numpy as np

import irc
from contestants.functional import step_function
from contestants.with_jax import OPS


def prepare(row, weights, inputs):
    step = step_function(jax, OPS, row, list(map(OPS.array, weights)))
    text = jax.jit(step).lower(*([weights] if row.classes else []), *inputs).as_text()
    main = irc.compile(irc.parse(text)).main
    state, inputs = list(map(irc.asarray, weights)), list(map(irc.asarray, inputs))

    def train():
        nonlocal state
        state = main(*state, *inputs)

    def infer():
        nonlocal state
        state = main(*inputs)

    def read():
        return [np.array(each) for each in (state if row.classes else [state])]

    return train if row.classes else infer, read
