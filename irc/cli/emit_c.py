"""Prints the C that a function compiles to.

irc emit-c model.mlir --entry predict --input 64x784xf32
"""

from __future__ import annotations

import argparse

from irc.cli.support.dumps import add_dump_arguments, pass_manager
from irc.cli.support.entry import embed_values, specialize_entry
from irc.cli.support.source import add_source_arguments, check_output, read_module, write_text
from irc.cli.support.target import add_target_argument, chosen_target
from irc.codegen import emit_c
from irc.passes.pipeline import Compile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    add_target_argument(parser)
    parser.add_argument("-o", dest="output", default="-", metavar="OUT", help="write the C here")
    add_dump_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    check_output(arguments.output, arguments)
    target = chosen_target(arguments)
    module = read_module(arguments)
    embed_values(module, arguments)
    parameters = specialize_entry(module, arguments)
    with pass_manager(arguments) as manager:
        manager.run(module, [Compile(target.name)])
    write_text(emit_c(module, parameters.function.sym_name).text, arguments.output)
