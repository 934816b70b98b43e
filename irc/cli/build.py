"""Writes functions as stand-alone C: NAME.h, NAME.c, an example and a Makefile.

  irc build model.mlir -o out --entry predict --input 1x784xf32 --weights weights.safetensors
  irc build model.mlir -o out --entry predict --train --max 64 --seed 0 --target portable

--entry may be repeated. An --input belongs to the entries that stand right before it.
"""

from __future__ import annotations

import argparse
from pathlib import Path

from irc.cli.support.build_entries import AddEntry, sources
from irc.cli.support.dumps import add_dump_arguments, pass_manager
from irc.cli.support.source import add_source_arguments, read_module, symbol
from irc.cli.support.target import add_target_argument, chosen_target
from irc.cli.support.training import add_settings
from irc.codegen.bundle.model import Bundle, check_name
from irc.frontend.bundle import Options, compile_bundle
from irc.frontend.bundle.files import Written, check_folder, machine_code_bytes, write_bundle
from irc.frontend.training.steps import STEP_SETTINGS
from irc.ir import Error
from irc.runtime.threads import MAX_THREADS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    bundle = parser.add_argument_group("the bundle", conflict_handler="resolve")
    add = bundle.add_argument
    add("-o", dest="output", required=True, type=Path, metavar="DIR", help="the folder to write")
    add("--name", default="model", help="of the files, and the start of each C name")
    add_target_argument(bundle)
    add(
        "--entry",
        action=AddEntry,
        type=symbol,
        metavar="NAME",
        help="a function to bundle (default: main, or the only one)",
    )
    add(
        "--max",
        action="append",
        default=[],
        type=maximum,
        metavar="[SIZE=]N",
        help="make open sizes arguments, up to N: all, or one size or input by its name",
    )
    add("--threads", default=1, type=int, metavar="N", help="share the work, with pthreads")
    add("--fastest", action="store_true", help="store weights in several forms where that pays")
    training = parser.add_argument_group("training")
    training.add_argument(
        "--train", action=AddEntry, nargs=0, help="add train_step; the flags below imply it"
    )
    add_settings(training, [*STEP_SETTINGS, "learning_rate"])
    parser.set_defaults(entries=())
    add_dump_arguments(parser)


def maximum(text: str) -> tuple[str, int]:
    name, _, number = text.rpartition("=")
    if not 1 <= int(number) < 2**31:
        raise argparse.ArgumentTypeError(f"{number} is not from 1 to {2**31 - 1}")
    return name.removeprefix("%"), int(number)


def run(arguments: argparse.Namespace) -> None:
    check_name(arguments.name)
    target = chosen_target(arguments)
    if not 1 <= arguments.threads <= MAX_THREADS:
        raise Error(f"--threads must be from 1 to {MAX_THREADS}, not {arguments.threads}")
    if arguments.threads > 1 and not target.has_vectors:
        raise Error(f"the target '{target.name}' is ISO C99, which has no threads")
    check_folder(arguments.output, arguments.name)
    with pass_manager(arguments) as manager:
        entries, rate = sources(read_module(arguments), arguments, manager)
        options = Options(
            arguments.name, target, arguments.threads, dict(arguments.max), arguments.fastest, rate
        )
        bundle = compile_bundle(entries, options, manager)
    print(_report(bundle, write_bundle(bundle, arguments.output)))


def _report(bundle: Bundle, written: Written) -> str:
    measured = machine_code_bytes(bundle, written.code)
    code, kind = (
        (measured[0], f", by {measured[1]} -O2") if measured else (len(written.code), " of C")
    )
    rows = [("code", code, kind), ("weights", written.weight_bytes, "")]
    rows += [("workspace", bundle.workspace_bytes, "")]
    if bundle.members:
        rows += [("state", sum(bundle.values[name].nbytes for name in bundle.members), "")]
    lines = [f"wrote {', '.join(map(str, written.paths))} for {bundle.target.name}"]
    lines += [f"kept {path}, which irc did not write or has been edited" for path in written.kept]
    lines += [f"  {each.prototype};" for each in bundle.interfaces]
    return "\n".join([*lines, *(f"{what:10}{count:10} bytes{how}" for what, count, how in rows)])
