"""Fits a module's trainable variables to data, and saves them as a checkpoint.

  irc train samples/xor.mlir
  irc train model.mlir --input x.npy y.npy --validation-split 0.1 --optimizer adam --epochs 5

A file may carry its own data and settings, which flags override. Under mpiexec, the ranks share
each batch.
"""

from __future__ import annotations

import argparse
import os
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress

from irc.cli.support.dumps import (
    add_dump_arguments,
    add_profile_argument,
    pass_manager,
    profile_report,
)
from irc.cli.support.source import (
    ExtendInputs,
    add_backend_argument,
    add_source_arguments,
    check_output,
    module_from,
    read_source,
    write_text,
)
from irc.cli.support.train_display import describe, display
from irc.cli.support.training import add_settings, given_settings
from irc.frontend.training.plan import make_plan
from irc.frontend.training.team import Team, find_team
from irc.frontend.training.trainer import Trainer
from irc.ir import Error, Location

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
    parser.add_argument("--plot", metavar="SVG", help="draw the training and validation loss here")
    parser.add_argument(
        "--check-nan", action="store_true", help="if training diverges, name the op at fault"
    )
    parser.add_argument(
        "--no-mpi", dest="mpi", action="store_false", help="under mpiexec, train alone all the same"
    )
    add_settings(parser.add_argument_group("settings"))
    add_profile_argument(parser)
    add_dump_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    team = find_team(arguments.mpi)
    if team.rank == 0:
        _train(arguments, team)
        return 0
    try:
        with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
            _train(arguments, team)
    except (Exception, KeyboardInterrupt):  # Rank 0 has the same error, and reports it.
        return 1
    return 0


def _train(arguments: argparse.Namespace, team: Team) -> None:
    output = _DEFAULT_OUTPUT if arguments.output is None else arguments.output
    with team.together(), profile_report(arguments):
        if team.rank == 0:
            _check_outputs(output, arguments)
        # Only rank 0 has standard input.
        text, file = team.gather(("", "") if team.rank else read_source(arguments))[0]
        with pass_manager(arguments) as manager:
            plan = make_plan(
                module_from(text, file, arguments), arguments.input or None, arguments.validate,
                given_settings(arguments), team, weights=arguments.weights, output=output,
                resume=arguments.resume, backend=arguments.backend, manager=manager,
            )  # fmt: skip
            trainer = Trainer(plan, arguments.output is None, arguments.check_nan)
        print(describe(trainer), flush=True)
        _run(trainer, arguments.plot)


def _check_outputs(output: str, arguments: argparse.Namespace) -> None:
    check_output(output, arguments)
    if arguments.plot:
        from irc.views.loss_plot import check_plot_name

        check_plot_name(arguments.plot)
        check_output(arguments.plot, arguments)
        if os.path.realpath(arguments.plot) == os.path.realpath(output):
            raise Error("the plot and the checkpoint need different names", Location(output))


def _run(trainer: Trainer, plot: str | None) -> None:
    output = trainer.plan.output
    try:
        with display(trainer.plan) as (on_report, on_steps):
            trainer.run(on_report, on_steps)
    except (KeyboardInterrupt, Error):
        if trainer.saved_step is not None:
            kept = f"{output} has step {trainer.saved_step}"
            print(f"{kept}; --resume goes on from there", file=sys.stderr)
        with suppress(Error):  # It must not hide why training stopped.
            _draw(trainer, plot)
        raise
    finally:
        if trainer.earlier:
            print(f"the earlier {output} is kept as {trainer.earlier}", file=sys.stderr)
    print(f"saved {output}")
    _draw(trainer, plot)


def _draw(trainer: Trainer, path: str | None) -> None:
    if path and trainer.team.rank == 0:
        from irc.views.loss_plot import loss_plot

        write_text(loss_plot([*trainer.plan.model._reports, trainer.unreported()]), path)
