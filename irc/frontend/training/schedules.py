"""The learning rate at each step. It is an argument of the step, so it needs no compile."""

from __future__ import annotations

import numpy as np

from irc.frontend.training.settings import Settings
from irc.ir import Error
from irc.ir.types import Array


def learning_rates(settings: Settings, first: int, count: int, total: int) -> Array:
    """The rates for `count` steps from `first` on, in a run of `total`. Steps count from 0."""
    steps, rate = np.arange(first, first + count), settings.learning_rate
    base: Array | float
    if callable(rate):
        try:
            base = np.array([float(rate(step)) for step in range(first, first + count)])
        except TypeError as error:
            raise Error(f"the learning rate must turn a step into a number: {error}") from error
    else:
        base = rate if rate is not None else 0.01 if settings.optimizer == "sgd" else 0.001
    warming = np.minimum((steps + 1) / max(settings.warmup, 1), 1)
    since, length = np.maximum(steps - settings.warmup, 0), max(total - settings.warmup, 1)
    return np.asarray(base * warming * _decay(settings, since, length))


def _decay(settings: Settings, steps: Array, length: int) -> Array | float:
    period = settings.decay_steps or -(-length // 3)
    match settings.schedule:
        case "cosine":
            return np.asarray((1 + np.cos(np.pi * steps / length)) / 2)
        case "linear":
            return 1 - steps / length
        case "exponential":
            return float(settings.decay_rate) ** (steps / period)
        case "step":
            return np.asarray(float(settings.decay_rate) ** (steps // period))
    return 1.0
