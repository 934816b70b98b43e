"""Fits a module's trainable variables to data, and saves them as a checkpoint.

  irc train samples/xor.mlir
  irc train model.mlir --input x.npy y.npy --validation-split 0.1 --optimizer adam --epochs 5

A file may carry its own data and settings, which flags override.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable

from irc.cli.dumps import add_dump_arguments, add_profile_argument, pass_manager, profile_report
from irc.cli.source import (
    ExtendInputs,
    add_backend_argument,
    add_source_arguments,
    check_output,
    read_module,
    symbol,
)
from irc.cli.train_display import describe, display
from irc.frontend.training.plan import make_plan
from irc.frontend.training.settings import FIELDS
from irc.frontend.training.trainer import Trainer
from irc.ir import Error

_DEFAULT_OUTPUT = "weights.safetensors"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    add_backend_argument(parser)
    parser.add_argument(
        "--validate",
        action=ExtendInputs,
        nargs="+",
        metavar="X",
        help="like --input, for validation",
    )
    parser.add_argument(
        "-o",
        dest="output",
        metavar="OUT",
        help=f"the checkpoint to write (default: {_DEFAULT_OUTPUT}; an older one is kept)",
    )
    parser.add_argument(
        "--resume",
        nargs="?",
        const=True,
        default=False,
        metavar="CHECKPOINT",
        help="finish the run that wrote this checkpoint, by default the output",
    )
    add_settings(parser.add_argument_group("settings"))
    add_profile_argument(parser)
    add_dump_arguments(parser)


def add_settings(group: argparse._ArgumentGroup, names: Iterable[str] = FIELDS) -> None:
    for name in names:
        field = FIELDS[name]
        flag, read = f"--{name.replace('_', '-')}", field.metadata["read"]
        text = field.metadata["help"] + (f" (default: {field.default})" if field.default else "")
        if read is bool:
            group.add_argument(flag, action=argparse.BooleanOptionalAction, help=text)
        elif read is tuple:
            group.add_argument(flag, action=ExtendInputs, nargs="+", metavar="PATTERN", help=text)
        elif name not in ("seed", "entry"):
            placeholder = "NAME" if read is str else "N"
            group.add_argument(
                flag, type=symbol if read is str else read, metavar=placeholder, help=text
            )


def run(arguments: argparse.Namespace) -> None:
    with profile_report(arguments):
        _train(arguments)


def _train(arguments: argparse.Namespace) -> None:
    output = _DEFAULT_OUTPUT if arguments.output is None else arguments.output
    check_output(output, [arguments.file, arguments.weights])
    settings = {name: getattr(arguments, name) for name in FIELDS}
    settings["loss"] = arguments.loss or arguments.entry
    with pass_manager(arguments) as manager:
        plan = make_plan(
            read_module(arguments), arguments.input or None, arguments.validate, settings,
            weights=arguments.weights, output=output, resume=arguments.resume,
            backend=arguments.backend, manager=manager,
        )  # fmt: skip
        trainer = Trainer(plan, keeps_earlier=arguments.output is None)
    print(describe(trainer), flush=True)
    try:
        with display(plan) as (on_report, on_steps):
            trainer.run(on_report, on_steps)
    except (KeyboardInterrupt, Error):
        if trainer.saved_step is not None:
            kept = f"{output} has step {trainer.saved_step}"
            print(f"{kept}; --resume goes on from there", file=sys.stderr)
        raise
    finally:
        if trainer.earlier:
            print(f"the earlier {output} is kept as {trainer.earlier}", file=sys.stderr)
    print(f"saved {output}")
