"""Writes one web page with what each pass did, the graph, and the C with its kernels' times.

  irc explore model.mlir --entry predict --input 64x784xf32 -o page.html
  irc explore model.mlir --train -o page.html
  irc explore model.mlir --inline --canonicalize -o page.html

Without passes it runs those of `irc run`. The page needs no network.
"""

from __future__ import annotations

import argparse
import sys
import time
import traceback

from irc.cli.support.dumps import add_dump_arguments, pass_manager
from irc.cli.support.entry import apply_entry, embed_values
from irc.cli.support.parser import CommandParser
from irc.cli.support.reference import summary
from irc.cli.support.source import (
    add_source_arguments,
    check_output,
    module_from,
    read_source,
    write_text,
)
from irc.cli.support.training import add_settings, given_settings, has_training_flags, settings_for
from irc.dialects.func import Function, entry_function
from irc.frontend.data.fitting import Parameters
from irc.frontend.data.inputs import fitted_array, read_inputs
from irc.frontend.training.steps import STEP_SETTINGS, train_step
from irc.ir import Error, Module, Pass, PassManager
from irc.ir.pass_manager import flatten
from irc.passes.graph.training.batch_step import BatchStep, is_batched, loss_function
from irc.passes.graph.training.train_step import TrainStep
from irc.passes.graph.variables.freeze import Freeze
from irc.passes.loop.plan_memory import WORKSPACE
from irc.passes.pipeline import Compile
from irc.runtime import host_target
from irc.views.exploration import Exploration
from irc.views.timing import measure

_MOST_ELEMENTS_SHOWN = 32
_A_DAY = 86_400


def add_arguments(parser: CommandParser) -> None:
    add_source_arguments(parser)
    parser.add_argument(
        "-o",
        dest="output",
        default="explore.html",
        metavar="PAGE",
        help="write the page here (default: explore.html)",
    )
    parser.add_passes()
    parser.add_argument(
        "--time-limit",
        type=seconds,
        default=20,
        metavar="S",
        help="give up timing the kernels after this many seconds; 0 runs nothing (default: 20)",
    )
    training = parser.add_argument_group("a training step (these override the file's settings)")
    training.add_argument(
        "--train", action="store_true", help="explore one, as `irc train` runs it"
    )
    add_settings(training, STEP_SETTINGS)
    add_dump_arguments(parser)
    parser.set_defaults(mlir_elide_elementsattrs_if_larger=_MOST_ELEMENTS_SHOWN)


def seconds(text: str) -> float:
    if not float(text) >= 0:
        raise ValueError(text)
    return min(float(text), _A_DAY)


def run(arguments: argparse.Namespace) -> None:
    check_output(arguments.output, arguments)
    text, file = read_source(arguments)
    module = module_from(text, file, arguments)
    embed_values(module, arguments)
    with pass_manager(arguments, verify_each=bool(arguments.passes)) as manager:
        exploration = Exploration(module, file, text, manager.print_options)
        passes = _choose_entry(exploration, arguments)
        try:
            for each in flatten(passes):
                _run_pass(exploration, each, manager)
            _add_code(exploration, arguments)
        except Exception:
            _write(exploration, arguments.output)
            raise
    _write(exploration, arguments.output)


def _choose_entry(exploration: Exploration, arguments: argparse.Namespace) -> list[Pass]:
    """Gives the passes to run."""
    module, start = exploration.module, time.perf_counter()
    passes = arguments.passes or [*Compile.requires, Freeze(), Compile(host_target().name)]
    if arguments.train or has_training_flags(arguments):
        passes = [_train_step(module, arguments), *passes]
    if arguments.entry or arguments.input or not arguments.passes:
        passes = apply_entry(module, passes, arguments)
        if not any(isinstance(each, BatchStep) for each in passes):
            about = "Keeps the entry and what it needs, and gives it the types of --input."
            exploration.add_stage("entry", about, time.perf_counter() - start)
    return passes


def _train_step(module: Module, arguments: argparse.Namespace) -> Pass:
    """Without --input, the data is one batch."""
    settings = settings_for(module, given_settings(arguments))
    rows = settings.batch_size or TrainStep.batch_size
    types = [
        x.type.with_shape((rows, *x.type.shape[1:])) if is_batched(x) else x.type
        for x in loss_function(module.copy(), settings.loss, settings.entry).input_ports
    ]
    is_one_batch = not arguments.input and all(each.is_static for each in types)
    return train_step(settings, (each.bare_text for each in types if is_one_batch))


def _run_pass(exploration: Exploration, pass_: Pass, manager: PassManager) -> None:
    about = summary(type(pass_))
    try:
        manager.run_one(exploration.module, pass_)
    except Exception as error:
        message = str(error) if isinstance(error, Error) else traceback.format_exc()
        exploration.add_failure(pass_.name, about, message)
        raise
    exploration.add_stage(pass_.name, about, manager.timings[-1][1])


def _add_code(exploration: Exploration, arguments: argparse.Namespace) -> None:
    """A page without times is still worth having, so what prevents them is only a warning."""
    if not any(WORKSPACE in each.attributes for each in exploration.module.all(Function)):
        exploration.data["note"] = (
            "These passes stop short of C. End them with --compile to get it."
        )
        return
    try:
        function = entry_function(exploration.module)
        exploration.add_c(function)
        if not arguments.time_limit:
            exploration.data["note"] = "Nothing was timed, since --time-limit is 0."
            return
        parameters = Parameters(function)
        arrays = [
            fitted_array(given, parameters, at) if given and given.array is not None else None
            for at, given in enumerate(read_inputs(arguments.input, parameters))
        ]
        times = measure(function, arrays, arguments.seed or 0, arguments.time_limit)
        exploration.data["times"] = times
    except Error as error:
        exploration.data["note"] = f"Nothing was timed.\n{error}"
        print(f"warning: nothing was timed: {error.message}", file=sys.stderr)


def _write(exploration: Exploration, output: str) -> None:
    write_text(exploration.page(), output)
    if output != "-":
        print(f"wrote {output}", file=sys.stderr)
