"""The flags of training, which `train`, `build` and `explore` take."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

from irc.cli.support.source import ExtendInputs, symbol
from irc.frontend.training.plan import file_settings
from irc.frontend.training.settings import FIELDS, Settings, merge
from irc.ir import Module
from irc.ir.diagnostics import UNKNOWN
from irc.ir.types import TensorType
from irc.passes.graph.training.train_step import TrainStep

STEP_SETTINGS = [each.name for each in fields(TrainStep) if each.name in FIELDS]
"""Those that change the code of a step."""
_OF_EVERY_COMMAND = ("seed", "entry")


def add_settings(group: argparse._ArgumentGroup, names: Iterable[str] = FIELDS) -> None:
    for name in names:
        field = FIELDS[name]
        flag, read = f"--{name.replace('_', '-')}", field.metadata["read"]
        text = field.metadata["help"] + (f" (default: {field.default})" if field.default else "")
        if read is bool:
            group.add_argument(flag, action=argparse.BooleanOptionalAction, help=text)
        elif read is tuple:
            group.add_argument(flag, action=ExtendInputs, nargs="+", metavar="PATTERN", help=text)
        elif name not in _OF_EVERY_COMMAND:
            placeholder = "NAME" if read is str else "N"
            group.add_argument(
                flag, type=symbol if read is str else read, metavar=placeholder, help=text
            )


def has_training_flags(arguments: argparse.Namespace) -> bool:
    own = FIELDS.keys() - _OF_EVERY_COMMAND
    return any(getattr(arguments, name, None) is not None for name in own)


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """None for those that no flag gives. Without --loss, --entry names the loss."""
    given = {name: getattr(arguments, name, None) for name in FIELDS}
    return given | {"loss": arguments.loss or arguments.entry}


def settings_for(module: Module, given: dict[str, Any]) -> Settings:
    return merge(file_settings(module), (given, UNKNOWN))


def train_step(
    settings: Settings, data: Iterable[TensorType], takes_rows: bool = True
) -> TrainStep:
    options = {name: getattr(settings, name) for name in STEP_SETTINGS}
    options["batch_size"] = settings.batch_size or TrainStep.batch_size
    return TrainStep(**options, takes_rows=takes_rows, data=tuple(each.bare_text for each in data))
