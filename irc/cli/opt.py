"""Runs passes on IR and prints the result, with mlir-opt's flags.

irc opt model.mlir --inline --canonicalize --cse
irc opt model.mlir --entry predict --input 64x784xf32 --compile --mlir-print-ir-after-all
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterator

from irc.cli.support.dumps import add_dump_arguments, pass_manager
from irc.cli.support.parser import CommandParser
from irc.cli.support.source import (
    add_source_arguments,
    check_output,
    module_from,
    read_source,
    write_text,
)
from irc.cli.support.terminal import coloured_ir, report
from irc.frontend.loading import is_onnx
from irc.ir import Error, Module, PassManager
from irc.ir.printer import PrintOptions, print_ir
from irc.ir.storage import save_module
from irc.testing.expectations import unmet_expectations

_SEPARATOR = "// -----"


def add_arguments(parser: CommandParser) -> None:
    add_source_arguments(parser)
    parser.add_argument("-o", dest="output", default="-", metavar="OUT", help="write the IR here")
    parser.add_passes()
    parser.add_argument(
        "--view-op-graph", action="store_true", help="print the result as a Graphviz graph"
    )
    parser.add_argument(
        "--split-input-file",
        action="store_true",
        help=f"treat the pieces between lines of '{_SEPARATOR}' as separate files",
    )
    parser.add_argument(
        "--verify-diagnostics",
        action="store_true",
        help="succeed if the errors are those that 'expected-error' comments announce",
    )
    add_dump_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    # Text may be rewritten in place, but only by text that has all of it.
    is_lossy = arguments.view_op_graph or arguments.verify_diagnostics
    is_lossy |= arguments.mlir_elide_elementsattrs_if_larger is not None
    check_output(arguments.output, arguments, in_place=not (is_lossy or is_onnx(arguments.file)))
    text, file = read_source(arguments)
    modules, has_failed = [], False
    with pass_manager(arguments, verify_each=True) as manager:
        for piece in _pieces(text) if arguments.split_input_file else [text]:
            error = None
            try:
                modules.append(_transform(piece, file, manager, arguments))
            except Error as raised:
                error = raised
            if arguments.verify_diagnostics:
                problems = unmet_expectations(piece, file, error)
            else:
                problems = [error] if error else []
            for problem in problems:
                report(problem)
                has_failed = True
        if arguments.output == "-" or not has_failed:
            _write(modules, arguments, manager.print_options)
    return int(has_failed)


def _pieces(text: str) -> Iterator[str]:
    """Each piece comes after as many line breaks as it does in the file."""
    line = 0
    for piece in re.split(rf"(?m)^[ \t]*{_SEPARATOR}[ \t\r]*$", text):
        yield "\n" * line + piece
        line += piece.count("\n")


def _transform(text: str, file: str, manager: PassManager, arguments: argparse.Namespace) -> Module:
    module, passes = module_from(text, file, arguments), arguments.passes
    if arguments.entry or arguments.input or arguments.weights or arguments.seed is not None:
        from irc.cli.support.entry import apply_entry, embed_values

        embed_values(module, arguments)
        if arguments.entry or arguments.input:
            passes = apply_entry(module, passes, arguments)
    manager.run(module, passes)
    return module


def _write(modules: list[Module], arguments: argparse.Namespace, options: PrintOptions) -> None:
    output = arguments.output
    if arguments.view_op_graph:
        from irc.views.graphviz import graphviz

        return write_text("".join(f"{graphviz(each)}\n" for each in modules), output)
    if output != "-" and len(modules) == 1:
        return save_module(modules[0], output, options)
    text = f"{_SEPARATOR}\n".join(f"{print_ir(each, options)}\n" for each in modules)
    write_text(coloured_ir(text, sys.stdout) if output == "-" else text, output)
