"""The training loop: runs of steps, with reports and checkpoints in between."""

from __future__ import annotations

import filecmp
import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from irc.dialects.graph.variables import Variable
from irc.frontend.training.plan import Plan
from irc.frontend.training.progress import Progress, Report, save_checkpoint
from irc.frontend.training.row_order import RowOrder
from irc.frontend.training.schedules import learning_rates
from irc.frontend.training.steps import Step, Validation, train_step_pass
from irc.interrupts import interrupts_deferred
from irc.ir import Error
from irc.ir.diagnostics import plural
from irc.ir.files import keep_copy
from irc.ir.types import Array
from irc.runtime import StepError

_SECONDS_A_CALL = 0.05
"""Long enough to hide Python's share, and short enough for Ctrl-C to feel prompt."""
_MOST_ROWS_A_CALL = 1 << 20
_SECONDS_BETWEEN_CHECKPOINTS = 30


class DivergenceError(Error):
    """Training stopped because its numbers are no longer finite."""

    def __init__(self, step: int, cause: str) -> None:
        super().__init__(f"training diverged at step {step}: {cause}; try a lower learning rate")
        self.step = step


class Trainer:
    """The step works on its own copy of the variables. The model and the checkpoint only ever
    receive whole steps with finite weights.

    A file that is already at the output is set aside, and only a run that finishes gives it up.
    With `keeps_earlier`, not even that one does."""

    def __init__(self, plan: Plan, keeps_earlier: bool = False) -> None:
        self.plan, model = plan, plan.model
        earlier, model._steps = model._steps, {}
        pass_ = train_step_pass(plan.settings, plan.data, plan.batch_size)
        self.update = Step.of(model, pass_, earlier)
        self.validation = plan.validation and Validation(
            model, plan.settings, plan.validation, plan.batch_size, earlier
        )
        state = plan.start.state
        if state.keys() != self.update.initial_state.keys():
            state = self.update.initial_state  # Another optimiser, or other variables.
        self.update.load({**model._weights(), **state})
        self.trained = [
            variable
            for variable in self.update.module.all(Variable)
            if variable.trainable and variable.sym_name in self.update.code.assigned
        ]
        self.order = RowOrder(plan.data.row_count, plan.shuffle_seed)
        self.step, self.position = plan.start.step, plan.start.position
        self.saved_step: int | None = None
        self.keeps_earlier = keeps_earlier
        self.earlier: Path | None = None
        """Where the file that was at the output now is."""
        self._saved_at, self._steps_a_call = time.monotonic(), 1
        self._losses: list[Array] = []

    def run(
        self,
        on_report: Callable[[Report], object] | None = None,
        on_steps: Callable[[int, float], object] | None = None,
    ) -> None:
        """`on_steps` hears the step and the recent loss many times a second."""
        try:
            for mark in self.plan.report_steps():
                while self.step < mark:
                    self._advance(mark)
                    if on_steps:
                        on_steps(self.step, float(self._losses[-1].mean()))
                    if self._is_checkpoint_due():
                        self._save()
                report = self._report()
                if on_report:
                    on_report(report)
        except KeyboardInterrupt:
            if self.step > self.plan.start.step:
                self._save()
            raise
        except StepError as error:
            self._keep_after(error)
            raise
        self._save(may_replace=not self.keeps_earlier)
        if self.earlier and self.earlier.exists() and self.plan.output:
            is_same = filecmp.cmp(self.earlier, self.plan.output, shallow=False)
            if is_same or not self.keeps_earlier:
                self.earlier.unlink()
                self.earlier = None

    def _advance(self, limit: int) -> None:
        plan, every = self.plan, self.plan.settings.checkpoint_every
        count = min(self._steps_a_call, limit - self.step)
        count = min(count, every - self.step % every) if every else count
        rows = self.order.take(self.position, count * plan.batch_size).reshape(count, -1)
        rates = learning_rates(plan.settings, self.step, count, plan.last_step)
        stepped = [rows, rates.astype(self.update.types[-1].element.dtype)]
        (losses,) = self.update.empty_results(count)
        started = time.perf_counter()
        with interrupts_deferred():
            try:
                self.update.code.repeat(plan.data.arrays, stepped, [losses])
            except StepError as error:
                self._count(losses[: error.completed])
                raise
            self._count(losses)
        affordable = int(count * _SECONDS_A_CALL / (time.perf_counter() - started))
        most = min(self._steps_a_call * 16, _MOST_ROWS_A_CALL // plan.batch_size)
        self._steps_a_call = max(1, min(affordable, most))

    def _count(self, losses: Array) -> None:
        losses = losses.astype(np.float64)
        for position in np.flatnonzero(~np.isfinite(losses))[:1].tolist():
            raise DivergenceError(self.step + position + 1, f"the loss is {losses[position]}")
        self.step += len(losses)
        self.position += len(losses) * self.plan.batch_size
        self._losses.append(losses)

    def _publish(self) -> dict[str, Array]:
        """Hands the variables to the model, and gives its weights."""
        model, values = self.plan.model, self.update.variables.arrays()
        for name in [*(each.sym_name for each in self.trained), *self.update.initial_state]:
            if not np.isfinite(values[name]).all():
                raise DivergenceError(self.step, f"@{name} is no longer finite")
        state = {name: values.pop(name) for name in self.update.initial_state}
        with interrupts_deferred():
            model._variables.replace(values)
            model._progress = Progress(self.step, self.position, state)
        return values

    def _report(self) -> Report:
        weights, losses = self._publish(), np.concatenate([np.empty(0), *self._losses])
        plan, self._losses = self.plan, []
        epoch = self.position / plan.data.row_count
        report = Report(self.step, epoch, losses, float(losses.mean()) if losses.size else None)
        # More than one validation an epoch could cost more than the training.
        earlier_epoch = (self.position - losses.size * plan.batch_size) // plan.data.row_count
        if self.validation and (int(epoch) > earlier_epoch or self.step == plan.last_step):
            loss, accuracy = self.validation.measure(weights)
            report = replace(report, validation_loss=loss, validation_accuracy=accuracy)
        plan.model._reports.append(report)
        return report

    def _is_checkpoint_due(self) -> bool:
        if self.plan.output is None:
            return False
        if every := self.plan.settings.checkpoint_every:
            return self.step % every == 0
        return time.monotonic() - self._saved_at > _SECONDS_BETWEEN_CHECKPOINTS

    def _save(self, may_replace: bool = False) -> None:
        plan, weights = self.plan, self._publish()
        if plan.output is not None and plan.model._progress and self.saved_step != self.step:
            with interrupts_deferred():
                if self._is_output_taken() and not may_replace:
                    self.earlier = keep_copy(plan.output)
                save_checkpoint(plan.output, weights, plan.model._progress, plan.settings)
                self.saved_step, self._saved_at = self.step, time.monotonic()

    def _is_output_taken(self) -> bool:
        """Whether the output holds something that is not this run's."""
        output, is_ours = self.plan.output, self.saved_step is not None or self.plan.resumes_output
        return output is not None and not is_ours and os.path.isfile(output)

    def _keep_after(self, error: StepError) -> None:
        """Keeps the last whole step, but not at the cost of another run's file."""
        if not self._is_output_taken() and self.step > self.plan.start.step:
            self._save()
        else:
            self._publish()
        error.note(f"training stopped after {plural(self.step, 'whole step')}")
