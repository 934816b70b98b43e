"""What every command starts from: a file, an entry function, its inputs and its weights."""

from __future__ import annotations

import argparse
import os
import sys
from typing import Any

from irc.frontend.loading import is_onnx, load, parse
from irc.ir import Module, PassManager, files
from irc.ir.files import read_text, replacing


class ExtendInputs(argparse.Action):
    """Adds a flag's words to its list, but for the FILE that may follow them."""

    def __call__(self, parser: Any, arguments: Any, words: Any, flag: Any = None) -> None:
        if arguments.file == "-" and (words[-1] == "-" or words[-1].endswith((".mlir", ".onnx"))):
            arguments.file = words.pop()
        setattr(arguments, self.dest, [*(getattr(arguments, self.dest) or ()), *words])


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        nargs="?",
        default=argparse.SUPPRESS,
        metavar="FILE",
        help="IR text, an .onnx model, or - for standard input",
    )
    parser.add_argument(
        "--entry",
        type=symbol,
        metavar="NAME",
        help="the function (default: main, or the only one)",
    )
    parser.add_argument(
        "--input",
        action=ExtendInputs,
        nargs="+",
        default=[],
        metavar="X",
        help="[name=] and a .npy, .npz, .safetensors or IDX file, a literal such as "
        "2x2xf32=1,2,3,4, or a type such as 64x784xf32 where no data is needed",
    )
    parser.add_argument("--weights", metavar="W", help="a safetensors or .npz file of variables")
    parser.add_argument("--seed", type=seed, metavar="N", help="seeds all that is random")
    parser.add_argument(
        "--cut",
        action="append",
        default=[],
        metavar="VALUE",
        help="return this inner value of an ONNX model in place of its outputs; may be repeated",
    )
    parser.add_argument(
        "--head", type=int, metavar="N", help="add a new dense layer, head.*, with N outputs"
    )
    parser.add_argument(
        "--allow-unregistered-dialect",
        action="store_true",
        help="accept ops of other dialects, in the generic form",
    )


def add_backend_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--backend", default="c", choices=["c", "interpreter"], help="what runs it (default: c)"
    )


def symbol(text: str) -> str:
    return text.removeprefix("@")


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**63:
        raise ValueError(text)
    return int(text)


def read_source(arguments: argparse.Namespace) -> tuple[str, str]:
    """The text, which an ONNX model lacks, and the name that errors call it by. The text stays
    in `arguments`, for a reproducer."""
    if is_onnx(arguments.file):
        return "", arguments.file
    if arguments.file != "-":
        arguments.text = read_text(arguments.file)
        return arguments.text, arguments.file
    if sys.stdin.isatty():
        print("reading IR from standard input; end it with Ctrl-D", file=sys.stderr)
    arguments.text = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace")
    return arguments.text, "<stdin>"


def read_module(arguments: argparse.Namespace) -> Module:
    return module_from(*read_source(arguments), arguments)


def module_from(text: str, file: str, arguments: argparse.Namespace) -> Module:
    if is_onnx(file) or arguments.cut:
        module = load(file, cut=arguments.cut)
    else:
        module = parse(text, file, arguments.allow_unregistered_dialect)
    for flag in ("output", "save_weights", "save_profile", "plot"):
        if (output := getattr(arguments, flag, None)) and os.path.isfile(output):
            files.check_output(output, module.data_files)
    if arguments.head is not None:
        from irc.passes.graph.training.add_head import AddHead

        AddHead(arguments.head, arguments.entry or "").run(module)
    PassManager().run(module, arguments.first_passes)
    return module


def check_output(output: str, arguments: argparse.Namespace, in_place: bool = False) -> None:
    """Refuses one that the command reads, or cannot write. `in_place` lets it be FILE."""
    words = [
        arguments.weights,
        *arguments.input,
        *arguments.load,
        *[arguments.file] * (not in_place),
    ]
    read = [path for word in words if word for path in (word, word.partition("=")[2])]
    if output != "-":
        files.check_output(output, read)


def write_text(text: str, output: str) -> None:
    if output == "-":
        sys.stdout.write(text)
    else:
        with replacing(output) as draft:
            draft.write_text(text, encoding="utf-8")
