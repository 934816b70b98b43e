"""Describes an op or a pass, or lists the ops of a dialect, or all passes.

irc help nn.dense
irc help fuse
irc help graph
irc help passes
"""

from __future__ import annotations

import argparse
import importlib
from collections.abc import Mapping

from irc.cli.support.parser import CommandParser
from irc.cli.support.reference import describe_op, describe_pass, ops_page, passes_page, summary
from irc.ir import OPS, Error, Op
from irc.ir.diagnostics import suggestion
from irc.ir.syntax import LAZY_DIALECTS
from irc.passes import all_passes


def add_arguments(parser: CommandParser) -> None:
    parser.usage = "%(prog)s NAME [options]"
    parser.add_argument("name", metavar="NAME", help="an op, a pass, a dialect, ops or passes")
    parser.add_argument(
        "--page", action="store_true", help="with ops or passes: the whole reference, in Markdown"
    )


def run(arguments: argparse.Namespace) -> None:
    name, passes = arguments.name, all_passes()
    for prefix, module in LAZY_DIALECTS.items():
        if f"{name}.".startswith(prefix):
            importlib.import_module(module)
    if name == "passes":
        print(passes_page(passes.values()) if arguments.page else _list(passes))
    elif name == "ops":
        ops = {key: op for key, op in OPS.items() if not key.startswith(tuple(LAZY_DIALECTS))}
        print(ops_page(ops.values()) if arguments.page else _list(ops))
    elif members := {key: op for key, op in OPS.items() if key.startswith(f"{name}.")}:
        print(_list(members))
    else:
        kinds = [op for op in OPS.values() if name in _names_of(op)]
        entries = [describe_pass(passes[name])] if name in passes else []
        if not (entries := entries + list(map(describe_op, kinds))):
            raise Error(f"there is no op or pass '{name}'{suggestion(name, [*OPS, *passes])}")
        print("\n\n".join(entries))


def _names_of(kind: type[Op]) -> list[str]:
    """With and without the dialect, so that `tanh` stands for each op of that name."""
    return [x for name in (kind.name, kind.other_name) if name for x in (name, name.split(".")[-1])]


def _list(kinds: Mapping[str, type]) -> str:
    width = max(map(len, kinds)) + 2
    lines = (f"{name:{width}}{summary(kind)}" for name, kind in sorted(kinds.items()))
    return "\n".join(line if len(line) <= 100 else f"{line[:97]}..." for line in lines)
