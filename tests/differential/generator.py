"""Recipes, from Hypothesis or from a seed, and the programs that they make."""

import random

from hypothesis import strategies

from tests.differential import control_ops, nn_ops
from tests.differential.graph_ops import MAKERS
from tests.differential.program import STEP_BYTES, Program

__all__ = ["RECIPES", "control_ops", "nn_ops", "program_of", "seeded_programs", "stateless_program"]

_STEP = strategies.binary(min_size=STEP_BYTES, max_size=STEP_BYTES)
_LENGTHS = (8, 2, 2, 2, 3, 3, 3, 4, 5)
"""Most faults need a few ops, and a program's cost grows with their number."""
RECIPES = strategies.builds(
    lambda head, steps: [head, *steps[: _LENGTHS[head[10] % len(_LENGTHS)]]],
    _STEP,
    strategies.lists(_STEP, min_size=1, max_size=max(_LENGTHS)),
)


def program_of(recipe):
    return Program(recipe, MAKERS)


def stateless_program(seed, has_named_sizes=False):
    """One that assigns no variable, so that its calls may come in any order."""
    return next(
        program
        for program in seeded_programs(seed)
        if bool(program.example) == has_named_sizes
        and not any(op.name == "graph.assign" for op in program.module.walk())
    )


def seeded_programs(seed, steps=6):
    """An endless supply, for tests that need no shrinking."""
    numbers = random.Random(seed)
    while True:
        yield program_of([numbers.randbytes(STEP_BYTES) for _ in range(1 + steps)])
