"""Which functions `irc build` bundles, and for which inputs."""

from __future__ import annotations

import argparse
from dataclasses import fields, replace
from typing import Any

from irc.cli.entry import embed_values, specialize_entry
from irc.cli.run import refuse_random_variables
from irc.cli.source import symbol
from irc.dialects.func import STATIC, entry_function
from irc.frontend.bundle import Source
from irc.frontend.data.fitting import Parameters
from irc.frontend.data.inputs import fitted_type, read_input, read_inputs
from irc.frontend.training.plan import file_settings
from irc.frontend.training.schedules import learning_rates
from irc.frontend.training.settings import FIELDS, Settings, merge
from irc.ir import Error, Module, PassManager
from irc.ir.diagnostics import UNKNOWN
from irc.passes.graph.training.batch_step import is_batched, loss_function
from irc.passes.graph.training.losses import LOSSES
from irc.passes.graph.training.train_step import TrainStep

_STEP_OPTIONS = [each.name for each in fields(TrainStep) if each.name in FIELDS]
TRAINING_FLAGS = [
    name for name in (*_STEP_OPTIONS, "learning_rate") if name not in ("seed", "entry")
]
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
            rate = float(
                learning_rates(replace(settings, schedule="constant", warmup=0), 0, 1, 1)[0]
            )
            own.input = []
        own.entry = name
        embed_values(copy, own)
        parameters = Parameters(entry_function(copy, name))
        given = read_inputs(own.input, parameters) if _has_static(parameters) else []
        fixed = [
            at
            for at, (port, each) in enumerate(zip(parameters.ports, given, strict=False))
            if STATIC in port.attributes and each and each.array is not None
        ]
        refuse_random_variables(copy, specialize_entry(copy, own).function)
        found.append(Source(copy, fixed))
    return found, rate


def _has_static(parameters: Parameters) -> bool:
    return any(STATIC in port.attributes for port in parameters.ports)


def _inputs_by_entry(module: Module, arguments: argparse.Namespace) -> dict[str | None, list[str]]:
    inputs, entries = arguments.input, []
    for text, start in arguments.entries:
        is_list = text is not _TRAINING and not module.find(text)
        entries += [(name, start) for name in (map(symbol, text.split(",")) if is_list else [text])]
    implies_training = any(getattr(arguments, name) is not None for name in TRAINING_FLAGS)
    if implies_training and _TRAINING not in dict(entries):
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
    names = [None, *parameters.names]
    return [x for x in shared if read_input(x, parameters)[0].name in names][
        : len(parameters.ports)
    ]


def _settings(module: Module, arguments: argparse.Namespace) -> Settings:
    given = {name: getattr(arguments, name) for name in (*TRAINING_FLAGS, "seed")}
    given["entry"] = arguments.entry if arguments.loss in LOSSES else None
    return merge(file_settings(module), (given, UNKNOWN))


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
    data = tuple(str(each).removeprefix("tensor<").removesuffix(">") for each in types)
    options = {name: getattr(settings, name) for name in _STEP_OPTIONS if name != "batch_size"}
    return TrainStep(**options, data=data, takes_rows=False)
