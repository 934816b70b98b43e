"""The compiled training and validation steps, each of which runs many batches in one call."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, replace

import numpy as np

from irc.dialects.func import entry_function
from irc.frontend.compiled import Compiled
from irc.frontend.training.dataset import Dataset
from irc.frontend.training.settings import FIELDS, Settings
from irc.frontend.weights import weights_for
from irc.ir import PassManager
from irc.ir.types import Array
from irc.passes.graph.batch_step import BatchStep
from irc.passes.graph.train_step import TrainStep
from irc.passes.graph.validation_step import ValidationStep

_VALIDATION_BATCHES_A_CALL = 16


class Step:
    """The function that a pass makes from the model's loss, with its own copy of the variables."""

    def __init__(self, model: Compiled, pass_: BatchStep) -> None:
        self.module = model._module.copy()
        (model._manager or PassManager()).run(self.module, [pass_])
        compiled = Compiled(self.module, model._backend, model, manager=model._manager)
        function = compiled[entry_function(self.module).sym_name]
        self.types = [port.type for port in function.parameters.ports]
        self.code = function.specialized(self.types)
        self.variables = compiled._variables
        self.initial_state = {
            name: array
            for name, array in self.variables.arrays().items()
            if name not in model._variables.buffers
        }

    @staticmethod
    def of(model: Compiled, pass_: BatchStep, earlier: Mapping[BatchStep, Step]) -> Step:
        """The model keeps its last run's steps, so that training it further compiles nothing."""
        step = model._steps[pass_] = earlier.get(pass_) or Step(model, pass_)
        return step

    def load(self, values: Mapping[str, Array]) -> None:
        self.variables.replace(weights_for(self.module, values))

    def empty_results(self, count: int) -> list[Array]:
        ports = [port for port in self.code.executable.outputs if not port.variable]
        return [np.empty(count, port.type.element.dtype) for port in ports]


def train_step_pass(settings: Settings, dataset: Dataset, batch_size: int) -> TrainStep:
    options = {f.name: getattr(settings, f.name) for f in fields(TrainStep) if f.name in FIELDS}
    return replace(TrainStep(**options), batch_size=batch_size, data=dataset.type_names)


class Validation:
    """Counts each row once: whole batches, and then a shorter one for the rest."""

    def __init__(
        self,
        model: Compiled,
        settings: Settings,
        dataset: Dataset,
        batch_size: int,
        earlier: Mapping[BatchStep, Step],
    ) -> None:
        self.dataset = dataset
        rows = np.arange(dataset.row_count, dtype=np.int32)
        whole = len(rows) // batch_size * batch_size
        pass_ = ValidationStep(settings.loss, data=dataset.type_names, entry=settings.entry)
        self.parts = [
            (Step.of(model, replace(pass_, batch_size=batches.shape[1]), earlier), batches)
            for batches in (rows[:whole].reshape(-1, batch_size), rows[None, whole:])
            if batches.size
        ]

    def measure(self, weights: Mapping[str, Array]) -> tuple[float, float | None]:
        """The loss, weighted by the batches' rows, and the accuracy if the loss has labels."""
        loss, counts = 0.0, np.zeros(2, np.int64)
        for step, batches in self.parts:
            step.load(weights)
            losses, *tallies = results = step.empty_results(len(batches))
            for start in range(0, len(batches), _VALIDATION_BATCHES_A_CALL):
                some = slice(start, start + _VALIDATION_BATCHES_A_CALL)
                step.code.repeat(self.dataset.arrays, [batches[some]], [x[some] for x in results])
            loss += float(losses.astype(np.float64).sum()) * batches.shape[1]
            counts += [tally.sum() for tally in tallies] or 0
        right, labelled = counts.tolist()
        return loss / self.dataset.row_count, right / labelled if labelled else None
