"""Compiles a function, calls it, and prints or saves its results.

irc run add.mlir --input 2x2xf32=1,2,3,4 --input 2x2xf32=5,6,7,8
irc run model.mlir --entry predict --weights weights.safetensors --input x.npy -o scores.npy
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from os.path import realpath
from pathlib import Path

import numpy as np

from irc.cli.support.dumps import (
    add_dump_arguments,
    add_profile_argument,
    pass_manager,
    profile_report,
)
from irc.cli.support.source import (
    add_backend_argument,
    add_source_arguments,
    check_output,
    read_module,
)
from irc.dialects.func import Function, entry_function
from irc.dialects.graph.initializers import is_random
from irc.dialects.graph.variables import Variable
from irc.frontend.compiled import Compiled, weights
from irc.frontend.data.fitting import Parameters
from irc.frontend.data.inputs import fitted_array, naming_files, read_inputs
from irc.frontend.data.outputs import check_format, write_arrays
from irc.frontend.data.weights import check_replaceable, check_weights_output, save_weights
from irc.ir import Error, Module
from irc.ir.diagnostics import VerificationError
from irc.ir.types import Array, type_of
from irc.passes.graph.common.call_graph import callees_first
from irc.passes.graph.variables.variable_state import variables_used
from irc.runtime import choose_backend
from irc.system.interrupts import interrupts_enforced


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source_arguments(parser)
    add_backend_argument(parser)
    parser.add_argument(
        "-o", dest="output", metavar="OUT", help="save the results as .npy, .npz or .safetensors"
    )
    parser.add_argument(
        "--save-weights", metavar="W", help="save the variables as the call leaves them"
    )
    parser.add_argument(
        "--sizes",
        default="auto",
        choices=["auto", "symbolic"],
        help="symbolic compiles code that takes open sizes at run time (default: auto)",
    )
    parser.add_argument(
        "--check-nan",
        action="store_true",
        help="run on the interpreter, and stop at the first op that produces NaN",
    )
    add_profile_argument(parser)
    add_dump_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    if arguments.check_nan and arguments.profile:
        raise Error("--profile times compiled kernels, and --check-nan runs none")
    module = read_module(arguments)
    function = entry_function(module, arguments.entry)
    names = _result_names(function)
    if arguments.save_weights:
        check_output(arguments.save_weights, arguments)
        check_weights_output(arguments.save_weights)
    if arguments.output:
        if arguments.save_weights and realpath(arguments.save_weights) == realpath(
            arguments.output
        ):
            raise Error("the results and the weights need files of their own")
        check_output(arguments.output, arguments)
        check_replaceable(arguments.output)
        check_format(Path(arguments.output), len(names))
    if arguments.weights is None and arguments.seed is None:
        refuse_random_variables(module, function)
    parameters = Parameters(function)
    with naming_files(arranged := read_inputs(arguments.input, parameters)):
        inputs = parameters.require(arranged)
    arrays = [fitted_array(given, parameters, position) for position, given in enumerate(inputs)]
    with profile_report(arguments), pass_manager(arguments) as manager, interrupts_enforced():
        seed, backend = arguments.seed or 0, choose_backend(arguments.backend, arguments.check_nan)
        compiled = Compiled(
            module, backend, arguments.weights, seed, manager, sizes=arguments.sizes
        )
        with naming_files(inputs, VerificationError):
            results = dict(zip(names, compiled[function.sym_name].results(*arrays), strict=True))
    if arguments.save_weights:
        save_weights(arguments.save_weights, weights(compiled))
    if arguments.output:
        write_arrays(Path(arguments.output), results)
    else:
        for name, array in results.items():
            print(_format(name, array))


def refuse_random_variables(module: Module, entry: Function) -> None:
    used = [module.lookup(p.variable, Variable) for p in entry.input_ports if p.variable]
    used += [variable for each in callees_first([entry]) for variable in variables_used(each)]
    for variable in filter(is_random, used):
        raise Error(
            f"@{variable.sym_name} has only a random initialiser; give trained values with "
            "--weights, or ask for random ones with --seed",
            variable.location,
        )


def _result_names(function: Function) -> Sequence[str]:
    """The names in the text, where they tell the results apart."""
    names = [port.name for port in function.output_ports if not port.variable]
    if all(names) and len(set(names)) == len(names):
        return list(map(str, names))
    return [f"result{position}" for position in range(len(names))]


def _format(name: str, array: Array) -> str:
    shown = array.astype(np.float32) if array.dtype.name == "bfloat16" else array
    text = np.array2string(shown, max_line_width=100, separator=", ", floatmode="unique")
    gap = "\n" if "\n" in text else " "
    return f"{name}: {type_of(array)} ={gap}{text}"
