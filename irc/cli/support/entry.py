"""Applies `--entry`, `--input`, `--weights` and `--seed` to a module that will not be run."""

from __future__ import annotations

import argparse
from dataclasses import replace

from irc.dialects.func import STATIC, entry_function
from irc.dialects.graph.initializers import initial_value, is_random
from irc.dialects.graph.variables import Variable
from irc.frontend.compiled import isolate
from irc.frontend.data.fitting import Parameters
from irc.frontend.data.inputs import fitted_array, fitted_type, read_inputs
from irc.frontend.data.weights import embed_weights
from irc.ir import Module, Pass
from irc.ir.attributes import DenseElements
from irc.ir.types import Array, TensorType
from irc.passes.graph.shapes.specialize import fix_arguments
from irc.passes.graph.training.batch_step import BatchStep, loss_function


def embed_values(module: Module, arguments: argparse.Namespace) -> None:
    if arguments.weights:
        embed_weights(module, arguments.weights)
    if arguments.seed is not None:
        for variable in filter(is_random, module.all(Variable)):
            variable.init = DenseElements(initial_value(variable, arguments.seed))


def specialize_entry(module: Module, arguments: argparse.Namespace) -> Parameters:
    """Leaves only the entry and what it needs, with the types of the inputs."""
    parameters = Parameters(entry_function(module, arguments.entry))
    types = _input_types(parameters, arguments)
    if static := static_values(parameters, arguments):
        fix_arguments(module, parameters.function, static)
    return Parameters(isolate(module, parameters.function.sym_name, types))


def apply_entry(module: Module, passes: list[Pass], arguments: argparse.Namespace) -> list[Pass]:
    """Specialises the entry, and gives the passes to run. For a pass that makes a step, the entry
    is the loss and the inputs are the whole data set, as they are for `irc train`."""
    if not any(isinstance(each, BatchStep) for each in passes):
        specialize_entry(module, arguments)
        return passes

    def with_data(step: BatchStep) -> BatchStep:
        entry = step.entry or arguments.entry or ""
        loss = loss_function(module, step.loss or entry, entry)
        types = _input_types(Parameters(loss), arguments) if arguments.input else []
        data = tuple(each.bare_text for each in types)
        return replace(step, loss=loss.sym_name, data=step.data or data)

    return [with_data(each) if isinstance(each, BatchStep) else each for each in passes]


def static_values(parameters: Parameters, arguments: argparse.Namespace) -> dict[int, Array]:
    """The inputs that determine shapes, where they come with their data."""
    ports = {at: port for at, port in enumerate(parameters.ports) if STATIC in port.attributes}
    inputs = read_inputs(arguments.input, parameters) if ports else []
    return {
        at: parameters.fit(at, fitted_array(given, parameters, at))
        for at, given in enumerate(inputs)
        if at in ports and given and given.array is not None
    }


def _input_types(parameters: Parameters, arguments: argparse.Namespace) -> list[TensorType]:
    inputs = read_inputs(arguments.input, parameters)
    return [fitted_type(given, parameters, position) for position, given in enumerate(inputs)]
