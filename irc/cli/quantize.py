"""Profiles a float function on sample inputs, and converts it to int8.

irc quantize model.mlir --entry predict --weights weights.safetensors --input x.npy -o q.mlir
irc quantize model.onnx --input samples.npz --keep-float softmax --strict -o q.mlir
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from os.path import realpath
from pathlib import Path
from typing import get_args

from irc.cli.support.source import add_source_arguments, check_output, read_module, write_text
from irc.dialects.func import entry_function
from irc.frontend.data.fitting import Parameters
from irc.frontend.data.inputs import Input, fitted_array, read_inputs
from irc.frontend.quantization import quantize
from irc.ir import Error, files
from irc.ir.types import Array
from irc.passes.graph.quantize.scales import Calibration, Granularity, Scheme, Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    parser.add_argument("-o", dest="output", default="-", metavar="OUT", help="write the IR here")
    for name, choices, meaning in (
        ("scheme", Scheme, "the scales and zero points of activations"),
        ("granularity", Granularity, "how many scales weights have"),
        ("calibration", Calibration, "how a range follows from the samples"),
    ):
        default = getattr(Settings, name)
        parser.add_argument(
            f"--{name}", choices=get_args(choices), default=default,
            help=f"{meaning} (default: {default})",
        )  # fmt: skip
    parser.add_argument(
        "--keep-float", action="append", default=[], metavar="OP,...", help="ops to leave in float"
    )
    parser.add_argument("--strict", action="store_true", help="fail if any other op stays in float")
    parser.add_argument("--save-profile", metavar="P", help="write the values' ranges to this file")
    parser.add_argument("--load-profile", metavar="P", help="take the ranges from this file")
    parser.add_argument(
        "--batch-size", type=int, default=32, metavar="N", help="rows at a time (default: 32)"
    )
    parser.add_argument("--samples", type=int, metavar="N", help="profile on the first N rows only")


def run(arguments: argparse.Namespace) -> None:
    is_piped, path = arguments.output == "-", Path(arguments.output)
    outputs = [] if is_piped else [arguments.output, f"{path.parent / path.stem}.safetensors"]
    if arguments.save_profile and realpath(arguments.save_profile) in map(realpath, outputs):
        raise Error("the profile and the module need files of their own")
    for output in filter(None, [*outputs, arguments.save_profile]):
        check_output(output, arguments)
        if arguments.load_profile:
            files.check_output(output, [arguments.load_profile])
    if arguments.batch_size < 1 or (arguments.samples is not None and arguments.samples < 1):
        raise Error("--batch-size and --samples must be at least 1")
    module = read_module(arguments)
    parameters = Parameters(entry_function(module, arguments.entry))
    needs_samples = arguments.input or not arguments.load_profile
    quantized = quantize(
        module,
        _batches(parameters, arguments) if needs_samples else (),
        entry=arguments.entry,
        weights=arguments.weights,
        seed=arguments.seed,
        scheme=arguments.scheme,
        granularity=arguments.granularity,
        calibration=arguments.calibration,
        keep_float=[kind for kinds in arguments.keep_float for kind in kinds.split(",")],
        strict=arguments.strict,
        profile=arguments.load_profile,
        save_profile=arguments.save_profile,
        report=lambda report: print(report, file=sys.stderr if is_piped else sys.stdout),
    )
    if is_piped:
        write_text(f"{quantized}\n", "-")
    else:
        quantized.save(arguments.output)


def _batches(parameters: Parameters, arguments: argparse.Namespace) -> Iterator[tuple[Array, ...]]:
    """Parameters whose first size is open take a few rows at a time, and the others all. One whose
    first size is fixed may be given several batches end to end."""
    inputs = parameters.require(read_inputs(arguments.input, parameters))
    given = {at: x.array for at, x in enumerate(inputs) if x.array is not None and x.array.ndim}
    split, fixed = {}, []
    for at, array in given.items():
        for first in (parameters.ports[at].type.sizes or ())[:1]:
            if isinstance(first, int) and 0 < first < len(array):
                split[at] = array
                fixed.append(first)
            elif not isinstance(first, int) and len(array):
                split[at] = array
    counts = set(map(len, split.values()))
    size, total = min(fixed, default=arguments.batch_size), max(counts, default=1)
    if len(counts) > 1 or (fixed and total % size):
        split, total = {}, 1
    stop = min(total, arguments.samples or total)
    for start in range(0, stop, size):
        rows = slice(start, start + size if fixed else min(start + size, stop))
        parts = [
            Input.of(x.origin, split[at][rows]) if at in split else x for at, x in enumerate(inputs)
        ]
        yield tuple(fitted_array(x, parameters, at) for at, x in enumerate(parts))
