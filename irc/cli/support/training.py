"""The flags of training, which `train`, `build` and `explore` take."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from typing import Any

from irc.cli.support.source import ExtendInputs, symbol
from irc.frontend.training.plan import file_settings
from irc.frontend.training.settings import FIELDS, Settings, merge
from irc.ir import Module
from irc.ir.diagnostics import UNKNOWN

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
