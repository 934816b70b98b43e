"""What irc and JAX have in common: a step is a pure function, compiled with `jit`."""

import numpy as np
from rows import RATE


def step_function(library, ops, row, weights):
    """From the weights and the inputs to new weights, or from the inputs to the result."""
    if not row.classes:
        return lambda *inputs: row.forward(ops, weights, *inputs)

    def loss(weights, *inputs):
        return ops.mean_cross_entropy(row.forward(ops, weights, *inputs[:-1]), inputs[-1])

    def step(weights, *inputs):
        gradients = library.grad(loss)(weights, *inputs)
        return [w - RATE * g for w, g in zip(weights, gradients, strict=True)]

    return step


def prepare_jit(library, ops, row, weights, inputs, wait=None, **options):
    """`wait` is for a library that returns before its work is done."""
    state, inputs = list(map(ops.array, weights)), list(map(ops.array, inputs))
    step = step_function(library, ops, row, state)
    compiled = library.jit(step, **{"donate_argnums": (0,) if row.classes else (), **options})

    def train():
        nonlocal state
        state = compiled(state, *inputs)
        if wait:
            wait(state[-1])

    def infer():
        nonlocal state
        state = compiled(*inputs)
        if wait:
            wait(state)

    def read():
        return [np.array(each) for each in (state if row.classes else [state])]

    return train if row.classes else infer, read
