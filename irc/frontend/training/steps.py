"""The compiled training and validation steps, each of which runs many batches in one call."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np

from irc.dialects.func import ASSUMED, entry_function
from irc.frontend.compiled import Compiled
from irc.frontend.compiled.code import Specialization, isolate
from irc.frontend.compiled.variables import values_needed
from irc.frontend.data.weights import weights_for
from irc.frontend.training.dataset import Dataset
from irc.frontend.training.settings import FIELDS, Settings
from irc.frontend.training.team import Team
from irc.interpreter.nan_check import NanCheck
from irc.ir import Error, PassManager
from irc.ir.conditions import collecting
from irc.ir.types import Array
from irc.passes.graph.prepare import Prepare
from irc.passes.graph.training.batch_step import BatchStep
from irc.passes.graph.training.train_step import TrainStep
from irc.passes.graph.training.validation_step import ValidationStep

STEP_SETTINGS = [each.name for each in fields(TrainStep) if each.name in FIELDS]
"""Those that change the code of a step."""
_VALIDATION_BATCHES_A_CALL = 16


class Step:
    """The function that a pass makes from the model's loss, with its own copy of the variables.
    If the pass leaves the batch open, each rank of the `team` takes a share of it."""

    def __init__(self, model: Compiled, pass_: BatchStep, team: Team) -> None:
        self.module = model._module.copy()
        (model._manager or PassManager()).run(self.module, [replace(pass_, open_batch=False)])
        compiled = Compiled(self.module, model._backend, model, manager=model._manager)
        self._function = function = compiled[entry_function(self.module).sym_name]
        self.types = [port.type for port in function.parameters.ports]
        shared = self._shared(model, pass_, team) if pass_.open_batch else None
        self.is_shared, self.code = bool(shared), shared or function.specialized(self.types)
        self.variables = compiled._variables
        own = self.variables.buffers.keys() - model._variables.buffers.keys()
        self.initial_state = self.variables.arrays(own)

    def _shared(self, model: Compiled, pass_: BatchStep, team: Team) -> Specialization | None:
        """None for a loss that can only be compiled for a fixed number of rows."""
        from irc.passes.graph.training.split_batch import SplitBatch
        from irc.runtime.staged import StagedExecutable

        module, manager = model._module.copy(), model._manager or PassManager()
        try:
            with collecting() as gaps:
                manager.run(module, [pass_])
            function = entry_function(module)
            function.attributes[ASSUMED], needs = tuple(gaps), values_needed(module, function)
            manager.run(module, [SplitBatch(pass_.batch_size, team.rank, team.size)])
        except Error:
            return None
        staged = partial(StagedExecutable, team.add_up)
        return Specialization(self._function.definition, module, needs, staged)

    @staticmethod
    def of(
        model: Compiled, pass_: BatchStep, earlier: Mapping[BatchStep, Step], team: Team
    ) -> Step:
        """The model keeps its last run's steps, so that training it further compiles nothing."""
        step = model._steps[pass_] = earlier.get(pass_) or Step(model, pass_, team)
        return step

    def first_not_finite(self, arguments: Sequence[Array]) -> Error:
        """Interprets one step, to see where its NaN or else its infinity comes from."""
        module, check = self.module.copy(), NanCheck()
        function = isolate(module, self._function.name, self.types)
        Prepare().run(module)
        ports, stored = function.input_ports, self.variables.buffers
        values = [stored[port.variable].array for port in ports if port.variable]
        try:
            check.check(function, [*arguments, *values])
        except Error as error:
            return error
        if op := check.first_infinity:
            return Error(f"'{op.name}' produced the first infinity", op.location)
        return Error("no op makes one in the interpreter: an input is infinite, or a sum overflows")

    def load(self, values: Mapping[str, Array]) -> None:
        self.variables.replace(weights_for(self.module, values))

    def empty_results(self, count: int) -> list[Array]:
        ports = [port for port in self.code.executable.outputs if not port.variable]
        return [np.empty(count, port.type.element.dtype) for port in ports]


def train_step(settings: Settings, data: Iterable[str], **options: Any) -> TrainStep:
    """`data` has the types of the whole data set."""
    given = {name: getattr(settings, name) for name in STEP_SETTINGS}
    given["batch_size"] = settings.batch_size or TrainStep.batch_size
    return TrainStep(**given | options, data=tuple(data))


class Validation:
    """Counts each row once: whole batches, and then a shorter one for the rest. The ranks take
    the batches in turn."""

    def __init__(
        self,
        model: Compiled,
        settings: Settings,
        dataset: Dataset,
        batch_size: int,
        earlier: Mapping[BatchStep, Step],
        team: Team,
    ) -> None:
        self.dataset, self.team = dataset, team
        rows = np.arange(dataset.row_count, dtype=np.int32)
        whole = len(rows) // batch_size * batch_size
        pass_ = ValidationStep(settings.loss, data=dataset.type_names, entry=settings.entry)
        full = rows[:whole].reshape(-1, batch_size)[team.rank :: team.size]
        is_last = team.rank == whole // batch_size % team.size
        self.parts = [
            (Step.of(model, replace(pass_, batch_size=batches.shape[1]), earlier, team), batches)
            for batches in (full, *[rows[None, whole:]] * is_last)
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
        loss, right, labelled = map(
            sum, zip(*self.team.gather((loss, *counts.tolist())), strict=True)
        )
        return loss / self.dataset.row_count, right / labelled if labelled else None
