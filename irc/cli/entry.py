"""Applies `--entry`, `--input`, `--weights` and `--seed` to a module that will not be run."""

from __future__ import annotations

import argparse

from irc.dialects.func import entry_function
from irc.dialects.graph.initializers import initial_value, is_random
from irc.dialects.graph.variables import Variable
from irc.frontend.compiled import isolate
from irc.frontend.data import fitted_type, read_inputs
from irc.frontend.data_fitting import Parameters
from irc.frontend.weights import embed_weights
from irc.ir import Module
from irc.ir.attributes import DenseElements


def embed_values(module: Module, arguments: argparse.Namespace) -> None:
    if arguments.weights:
        embed_weights(module, arguments.weights)
    if arguments.seed is not None:
        for variable in filter(is_random, module.all(Variable)):
            variable.init = DenseElements(initial_value(variable, arguments.seed))


def specialize_entry(module: Module, arguments: argparse.Namespace) -> Parameters:
    """Leaves only the entry and what it needs, with the types of the inputs."""
    parameters = Parameters(entry_function(module, arguments.entry))
    inputs = read_inputs(arguments.input, parameters)
    types = [fitted_type(given, parameters, position) for position, given in enumerate(inputs)]
    return Parameters(isolate(module, parameters.function.sym_name, types))
