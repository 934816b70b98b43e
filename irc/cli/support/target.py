"""`--target`, for the commands that write C."""

import argparse

from irc.runtime import host_target
from irc.target import TARGETS, Target, target_named


def add_target_argument(parser: argparse._ActionsContainer) -> None:
    choices = f"host (the default), {', '.join(TARGETS)}"
    parser.add_argument("--target", default="host", metavar="T", help=choices)


def chosen_target(arguments: argparse.Namespace) -> Target:
    return host_target() if arguments.target == "host" else target_named(arguments.target)
