"""Runs passes on IR and prints the result, with mlir-opt's flags.

irc opt model.mlir --inline --canonicalize --cse
irc opt model.mlir --entry predict --input 64x784xf32 --compile --mlir-print-ir-after-all
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterator

from irc.cli.dumps import add_dump_arguments, pass_manager
from irc.cli.expectations import unmet_expectations
from irc.cli.parser import CommandParser
from irc.cli.source import add_source_arguments, check_output, module_from, read_source, write_text
from irc.cli.terminal import coloured_ir, report
from irc.frontend.loading import is_onnx
from irc.ir import Error, Module, Pass, PassManager
from irc.ir.printer import PrintOptions, print_ir
from irc.ir.storage import save_module

_SEPARATOR = "// -----"


def add_arguments(parser: CommandParser) -> None:
    add_source_arguments(parser)
    parser.add_argument("-o", dest="output", default="-", metavar="OUT", help="write the IR here")
    add_pass_arguments(parser)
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


def add_pass_arguments(parser: CommandParser) -> None:
    parser.takes_passes = True
    parser.add_argument(
        "--pass-pipeline", metavar="P", help="passes as text: builtin.module(cse,func.func(dce))"
    )


def run(arguments: argparse.Namespace) -> int:
    passes = named_passes(arguments)
    if arguments.output != "-":
        # Text may be rewritten in place, but anything else would lose the model.
        model = arguments.file if is_onnx(arguments.file) or arguments.view_op_graph else None
        check_output(arguments.output, [*arguments.input, arguments.weights, model])
    text, file = read_source(arguments)
    modules, has_failed = [], False
    with pass_manager(arguments, verify_each=True) as manager:
        for piece in _pieces(text) if arguments.split_input_file else [text]:
            error = None
            try:
                modules.append(_transform(piece, file, passes, manager, arguments))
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


def named_passes(arguments: argparse.Namespace) -> list[Pass]:
    if not arguments.pass_flags and arguments.pass_pipeline is None:
        return []
    from irc.cli.pass_flags import pass_from_flag, passes_from_pipeline

    if arguments.pass_pipeline is None:
        return list(map(pass_from_flag, arguments.pass_flags))
    if arguments.pass_flags:
        raise Error(f"{arguments.pass_flags[0]} cannot stand beside --pass-pipeline; put it inside")
    return list(passes_from_pipeline(arguments.pass_pipeline))


def _pieces(text: str) -> Iterator[str]:
    """Each piece comes after as many line breaks as it does in the file."""
    line = 0
    for piece in re.split(rf"(?m)^[ \t]*{_SEPARATOR}[ \t\r]*$", text):
        yield "\n" * line + piece
        line += piece.count("\n")


def _transform(
    text: str, file: str, passes: list[Pass], manager: PassManager, arguments: argparse.Namespace
) -> Module:
    module = module_from(text, file, arguments)
    if arguments.entry or arguments.input or arguments.weights or arguments.seed is not None:
        from irc.cli.entry import apply_entry, embed_values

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
