"""Which functions `irc build` bundles, and for which inputs."""

from __future__ import annotations

import argparse
from dataclasses import replace
from typing import Any

from irc.cli.run import refuse_random_variables
from irc.cli.support.entry import embed_values, specialize_entry, static_values
from irc.cli.support.source import symbol
from irc.cli.support.training import given_settings, has_training_flags, settings_for
from irc.dialects.func import entry_function
from irc.frontend.bundle import Source
from irc.frontend.data.fitting import Parameters
from irc.frontend.data.inputs import fitted_type, read_input, read_inputs
from irc.frontend.training.schedules import learning_rates
from irc.frontend.training.settings import Settings
from irc.frontend.training.steps import train_step
from irc.ir import Error, Module, PassManager
from irc.passes.graph.training.batch_step import is_batched, loss_function
from irc.passes.graph.training.losses import LOSSES
from irc.passes.graph.training.train_step import TrainStep

_TRAINING = None
"""Stands for the training step among the names of the entries."""


class AddEntry(argparse.Action):
    """Notes each entry with the number of inputs that came before it."""

    def __call__(self, parser: Any, arguments: Any, name: Any, flag: Any = None) -> None:
        name = _TRAINING if self.nargs == 0 else name
        arguments.entries = (*arguments.entries, (name, len(arguments.input)))
        arguments.entry = arguments.entry or name


def sources(
    module: Module, arguments: argparse.Namespace, manager: PassManager
) -> tuple[list[Source], float | None]:
    """Also gives the learning rate, if there is a training step."""
    found, rate = [], None
    for name, inputs in _inputs_by_entry(module, arguments).items():
        own, copy = argparse.Namespace(**vars(arguments) | {"input": inputs}), module.copy()
        if name is _TRAINING:
            settings = _settings(module, arguments)
            manager.run(copy, [_step(copy, settings, own)])
            steady = replace(settings, schedule="constant", warmup=0)
            rate = float(learning_rates(steady, 0, 1, 1)[0])
            own.input = []
        own.entry = name
        embed_values(copy, own)
        fixed = list(static_values(Parameters(entry_function(copy, name)), own))
        refuse_random_variables(copy, specialize_entry(copy, own).function)
        found.append(Source(copy, fixed))
    return found, rate


def _inputs_by_entry(module: Module, arguments: argparse.Namespace) -> dict[str | None, list[str]]:
    inputs, entries = arguments.input, []
    for text, start in arguments.entries:
        is_list = text is not _TRAINING and not module.find(text)
        entries += [(name, start) for name in (map(symbol, text.split(",")) if is_list else [text])]
    if has_training_flags(arguments) and _TRAINING not in dict(entries):
        entries.append((_TRAINING, len(inputs)))
    entries = entries or [(entry_function(module).sym_name, 0)]
    starts, found = [start for _, start in entries], dict[str | None, list[str]]()
    for number, (name, start) in enumerate(entries):
        if name in found:
            raise Error(f"{'--train' if name is _TRAINING else f'@{name}'} is asked for twice")
        stop = next((each for each in starts if each > start), len(inputs))
        found[name] = [*inputs[: starts[0]], *inputs[start:stop]]
        if len(entries) > 1 and name is _TRAINING:  # Its batch is seldom that of the others.
            found[name] = inputs[start : [*starts, len(inputs)][number + 1]]
        elif len(entries) > 1 and (starts[0] or starts.count(start) > 1):
            found[name] = _those_for(Parameters(entry_function(module, name)), found[name])
    if _TRAINING in found and "train_step" in found:
        raise Error("--train adds a train_step, and the module has one of its own")
    return found


def _those_for(parameters: Parameters, shared: list[str]) -> list[str]:
    """Of inputs that several entries share, those that this one has a parameter for."""
    names = [None, *parameters.names]
    fitting = [x for x in shared if read_input(x, parameters)[0].name in names]
    return fitting[: len(parameters.ports)]


def _settings(module: Module, arguments: argparse.Namespace) -> Settings:
    """Here --entry names another function of the bundle, which is never the loss."""
    model = arguments.entry if arguments.loss in LOSSES else None
    return settings_for(
        module, given_settings(arguments) | {"loss": arguments.loss, "entry": model}
    )


def _step(module: Module, settings: Settings, arguments: argparse.Namespace) -> TrainStep:
    """The rows are --batch-size, or else the inputs', or else open under --max, or the file's."""
    parameters = Parameters(loss_function(module.copy(), settings.loss, settings.entry))
    inputs = read_inputs(arguments.input, parameters)
    types = [fitted_type(given, parameters, at) for at, given in enumerate(inputs)]
    batched = [at for at, port in enumerate(parameters.ports) if is_batched(port)]
    counts: list[object] = [arguments.batch_size, *(types[at].shape[0] for at in batched)]
    counts += [] if arguments.max else [settings.batch_size, TrainStep.batch_size]
    rows = next((count for count in counts if isinstance(count, int)), None)
    for at in batched:
        if rows and (arguments.batch_size or not isinstance(types[at].shape[0], int)):
            types[at] = types[at].with_shape([rows, *types[at].shape[1:]])
    return train_step(settings, (each.bare_text for each in types), takes_rows=False)
