"""Prints the C that a function compiles to.

irc emit-c model.mlir --entry predict --input 64x784xf32
"""

from __future__ import annotations

import argparse

from irc.cli.dumps import add_dump_arguments, pass_manager
from irc.cli.entry import embed_values, specialize_entry
from irc.cli.source import add_source_arguments, check_output, read_module, write_text
from irc.codegen import emit_c
from irc.passes.pipeline import Compile
from irc.runtime import host_target
from irc.target import TARGETS, target_named


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    parser.add_argument(
        "--target", metavar="T", help=f"one of {', '.join(TARGETS)} (default: this machine)"
    )
    parser.add_argument("-o", dest="output", default="-", metavar="OUT", help="write the C here")
    add_dump_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    if arguments.output != "-":
        check_output(arguments.output, [arguments.file, arguments.weights, *arguments.input])
    target = target_named(arguments.target) if arguments.target else host_target()
    module = read_module(arguments)
    embed_values(module, arguments)
    parameters = specialize_entry(module, arguments)
    with pass_manager(arguments) as manager:
        manager.run(module, [Compile(target.name)])
    write_text(emit_c(module, parameters.function.sym_name).text, arguments.output)
