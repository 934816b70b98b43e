"""How far training has come, and the checkpoints that keep it.

A checkpoint is a safetensors file with the weights under their own names, the optimiser's state
under names that start with `irc.`, and JSON under the metadata key `irc.checkpoint`.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from irc.frontend.data.weights import STATE_PREFIX, save_weights
from irc.frontend.training.settings import FIELDS, Settings
from irc.ir import Error, Location
from irc.ir.files import PathLike, read_metadata, read_tensors
from irc.ir.types import Array

FORMAT_VERSION = 1
_KEY = "irc.checkpoint"


@dataclass(frozen=True)
class Report:
    step: int
    """How many steps have been taken in all."""
    epoch: float
    losses: Array = field(repr=False)
    """The loss of each step since the last report."""
    loss: float | None = None
    """The mean of those."""
    validation_loss: float | None = None
    validation_accuracy: float | None = None


@dataclass(frozen=True)
class Progress:
    step: int = 0
    position: int = 0
    """How many rows have been taken."""
    state: Mapping[str, Array] = field(default_factory=dict)
    """The variables that the training step adds to the module."""


def save_checkpoint(
    path: PathLike, weights: Mapping[str, Array], progress: Progress, settings: Settings
) -> None:
    written = {name: getattr(settings, name) for name in FIELDS}
    if settings.steps is not None:
        del written["epochs"]
    record = {
        "version": FORMAT_VERSION,
        "step": progress.step,
        "position": progress.position,
        "settings": written,
    }
    text = json.dumps(record, default=lambda function: "a function of the earlier run")
    save_weights(path, {**weights, **progress.state}, {_KEY: text})


def load_checkpoint(path: PathLike) -> tuple[Progress, dict[str, Any]]:
    """The progress, and the settings of the run that made it."""
    place, text = Location(str(path)), read_metadata(path).get(_KEY)
    if text is None:
        raise Error("this file has weights, but no run to resume; give it as --weights", place)
    try:
        record = json.loads(text)
        if record["version"] > FORMAT_VERSION:
            raise Error(f"checkpoint format {record['version']} needs a newer irc", place)
        step, position, settings = record["step"], record["position"], dict(record["settings"])
        if not all(type(count) is int and count >= 0 for count in (step, position)):
            raise ValueError
    except (ValueError, TypeError, KeyError, RecursionError):
        raise Error(f"the checkpoint's '{_KEY}' record is damaged", place) from None
    state = {name: x for name, x in read_tensors(path).items() if name.startswith(STATE_PREFIX)}
    return Progress(step, position, state), settings
