"""The settings of a training run. Each is a flag, a keyword of `irc.train`, and an entry of a
module's `irc.train` attribute."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from irc.ir import Error, Location
from irc.ir.declaration import BOOL, COUNT, NUMBER, POSITIVE, Kind, one_of, plain
from irc.ir.diagnostics import UNKNOWN, suggestion

SCHEDULES = ("constant", "cosine", "linear", "exponential", "step")

_AMOUNT: Kind[float] = Kind(
    "a number that is not negative", lambda v: NUMBER.accepts(v) and 0 <= v < math.inf
)
_FRACTION: Kind[float] = Kind("a number from 0 up to 1", lambda v: _AMOUNT.accepts(v) and v < 1)
_RATE: Kind[float] = Kind(
    f"{_AMOUNT.description} (from Python, also a function of the step)",
    lambda v: callable(v) or _AMOUNT.accepts(v),
)
_NAME: Kind[str] = Kind("a name", lambda v: isinstance(v, str))
_PATTERNS: Kind[tuple[str, ...]] = Kind(
    "a list of patterns", lambda v: type(v) is tuple and all(map(_NAME.accepts, v))
)


def _setting(default: Any, kind: Kind[Any], read: type, help: str) -> Any:
    """`read` turns a flag's text into a value."""
    return field(default=default, metadata={"kind": kind, "read": read, "help": help})


@dataclass(frozen=True)
class Settings:
    loss: str = _setting(
        "", _NAME, str, "the function to minimise (default: loss), cross-entropy or squared-error"
    )
    entry: str = _setting("", _NAME, str, "the model to which such a usual loss is applied")
    steps: int | None = _setting(None, COUNT, int, "how many batches to train on")
    epochs: float = _setting(10, _AMOUNT, float, "how often to go through the data")
    batch_size: int | None = _setting(None, POSITIVE, int, "rows a step (default: up to 64)")
    shuffle: bool = _setting(True, BOOL, bool, "take the rows in a new order each epoch")
    seed: int = _setting(0, COUNT, int, "seeds the initialisers, the shuffling and dropout")
    optimizer: str = _setting("sgd", _NAME, str, "sgd, adam or adamw")
    learning_rate: float | Callable[[int], float] | None = _setting(  # noqa: RUF009
        None, _RATE, float, "the size of a step (default: 0.01 for sgd, else 0.001)"
    )
    momentum: float = _setting(0.0, _FRACTION, float, "how much of its last step sgd repeats")
    beta1: float = _setting(0.9, _FRACTION, float, "Adam's decay of the mean gradient")
    beta2: float = _setting(0.999, _FRACTION, float, "Adam's decay of the mean squared gradient")
    epsilon: float = _setting(1e-8, _AMOUNT, float, "keeps Adam from dividing by zero")
    l1: float = _setting(0.0, _AMOUNT, float, "adds l1 * sign(w) to each gradient")
    l2: float = _setting(0.0, _AMOUNT, float, "adds l2 * w to each gradient")
    weight_decay: float | None = _setting(
        None, _AMOUNT, float, "takes rate * this * w off each weight (default: 0.01 for adamw)"
    )
    schedule: str = _setting("constant", one_of(*SCHEDULES), str, ", ".join(SCHEDULES))
    warmup: int = _setting(0, COUNT, int, "steps over which the rate first rises")
    decay_rate: float = _setting(0.1, _AMOUNT, float, "the factor of exponential and step")
    decay_steps: int | None = _setting(
        None, POSITIVE, int, "steps for each such factor (default: a third of the run)"
    )
    train_only: tuple[str, ...] = _setting((), _PATTERNS, tuple, "freeze all but these variables")
    validation_split: float = _setting(0.0, _FRACTION, float, "the share of rows to validate on")
    checkpoint_every: int | None = _setting(
        None, POSITIVE, int, "steps between checkpoints (default: one each half minute)"
    )


FIELDS = {each.name: each for each in fields(Settings)}

Layer = tuple[Mapping[str, Any], Location]
"""Some settings, and where they were written."""


def merge(*layers: Layer) -> Settings:
    """Later layers override earlier ones. None stands for a setting that is left out."""
    merged: dict[str, tuple[Any, Location]] = {}
    for settings, place in layers:
        given = {name: _plain(name, value) for name, value in settings.items() if value is not None}
        for name in given.keys() - FIELDS.keys():
            hint = suggestion("learning_rate" if name == "lr" else name, FIELDS)
            raise Error(f"unknown training setting '{name}'{hint}", place)
        if "steps" in given and "epochs" in given:
            raise Error("give either steps or epochs, not both", place)
        stale = ["steps"] if "epochs" in given else []
        optimizer, _ = merged.get("optimizer", (Settings.optimizer, UNKNOWN))
        if given.get("optimizer", optimizer) != optimizer:
            # What suits one optimiser ruins another.
            stale += ["learning_rate", "momentum"]
        merged = {name: entry for name, entry in merged.items() if name not in stale}
        merged |= {name: (value, place) for name, value in given.items()}
    for name, (value, place) in merged.items():
        kind = FIELDS[name].metadata["kind"]
        if not kind.accepts(value):
            raise Error(f"the setting '{name}' must be {kind.description}, not {value!r}", place)
    return Settings(**{name: value for name, (value, _) in merged.items()})


def _plain(name: str, value: Any) -> Any:
    if name == "train_only" and isinstance(value, str | list):
        return (value,) if isinstance(value, str) else tuple(value)
    return value.item() if isinstance(value, np.generic) else plain(value)
