"""The training loop: runs of steps, with reports and checkpoints in between."""

from __future__ import annotations

import filecmp
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from irc.dialects.graph.variables import Variable
from irc.frontend.training.plan import Plan
from irc.frontend.training.progress import Progress, Report, save_checkpoint
from irc.frontend.training.row_order import RowOrder
from irc.frontend.training.schedules import learning_rates
from irc.frontend.training.steps import Step, Validation, train_step
from irc.ir import Error
from irc.ir.diagnostics import plural
from irc.ir.files import keep_copy
from irc.ir.types import Array
from irc.runtime import StepError
from irc.system.interrupts import interrupts_deferred

_SECONDS_A_CALL = 0.05
"""Long enough to hide Python's share, and short enough for Ctrl-C to feel prompt."""
_MOST_ROWS_A_CALL = 1 << 20
_SECONDS_BETWEEN_CHECKPOINTS = 30
_SHARE_FOR_CHECKS = 0.002
"""How much of the time may go to seeing whether the weights are still finite."""


class DivergenceError(Error):
    """Training stopped because its numbers are no longer finite."""

    def __init__(self, step: int, cause: str) -> None:
        super().__init__(f"training diverged at step {step}: {cause}")
        self.step = step


@dataclass(frozen=True)
class _Snapshot:
    step: int
    values: dict[str, Array]
    """Of the variables that a step assigns."""


class Trainer:
    """The step works on its own copy of the variables. The model and the checkpoint only ever
    receive whole steps with finite weights.

    A file that is already at the output is set aside, and only a run that finishes gives it up.
    With `keeps_earlier`, not even that one does. Of several ranks, the first decides all that
    depends on the clock, and it alone reports and saves."""

    def __init__(self, plan: Plan, keeps_earlier: bool = False, check_nan: bool = False) -> None:
        self.plan, self.team, model = plan, plan.team, plan.model
        earlier, model._steps = model._steps, {}
        is_shared = self.team.size > 1 and any(plan.data.is_batched)
        pass_ = train_step(
            plan.settings, plan.data.type_names, batch_size=plan.batch_size, open_batch=is_shared
        )
        self.update = Step.of(model, pass_, earlier, self.team)
        self.validation = plan.validation and Validation(
            model, plan.settings, plan.validation, plan.batch_size, earlier, self.team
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
        self.step = plan.start.step
        self.saved_step: int | None = None
        self.keeps_earlier, self.check_nan = keeps_earlier, check_nan
        self.earlier: Path | None = None
        """Where the file that was at the output now is."""
        self._good = self._snapshot()
        # A variable that starts out infinite, such as a lowest loss so far, may stay so.
        self._watched = dict.fromkeys(each.sym_name for each in self.trained)
        self._watched |= {n: None for n, x in self._good.values.items() if np.isfinite(x).all()}
        self._saved_at = self._next_check = time.monotonic()
        self._steps_a_call = 1
        self._losses: list[Array] = []

    def run(
        self,
        on_report: Callable[[Report], object] | None = None,
        on_steps: Callable[[int, float], object] | None = None,
    ) -> None:
        """`on_steps` hears the step and the recent loss many times a second."""
        try:
            with self.team.together():
                for mark in self.plan.report_steps():
                    while self.step < mark:
                        self._advance(mark)
                        if on_steps and not self.team.rank:
                            on_steps(self.step, float(self._losses[-1].mean()))
                    report = self._report()
                    if on_report and not self.team.rank:
                        on_report(report)
        except KeyboardInterrupt:
            if self.step > self.plan.start.step:
                self._save()
            raise
        except StepError as error:
            self._keep_after(error)
            raise
        except DivergenceError as error:
            raise self._traced_back(error) from None
        self._save(may_replace=not self.keeps_earlier)
        if self.earlier and self.earlier.exists() and self.plan.output:
            is_same = filecmp.cmp(self.earlier, self.plan.output, shallow=False)
            if is_same or not self.keeps_earlier:
                self.earlier.unlink()
                self.earlier = None

    def unreported(self) -> Report:
        """The steps since the last report, with one whose loss was not finite."""
        losses = np.concatenate([np.empty(0), *self._losses])
        step = self.step + int(not np.isfinite(losses).all())
        epoch = self._position(step) / self.plan.data.row_count
        return Report(step, epoch, losses, float(losses.mean()) if losses.size else None)

    def _position(self, step: int) -> int:
        return self.plan.start.position + (step - self.plan.start.step) * self.plan.batch_size

    def _arguments(self, first: int, count: int) -> list[Array]:
        """The rows and the rate of `count` steps, after `first` have been taken."""
        plan = self.plan
        rows = self.order.take(self._position(first), count * plan.batch_size).reshape(count, -1)
        rates = learning_rates(plan.settings, first, count, plan.last_step)
        with np.errstate(over="ignore"):
            return [rows, rates.astype(self.update.types[-1].element.dtype)]

    def _advance(self, limit: int) -> None:
        plan, every = self.plan, self.plan.settings.checkpoint_every
        count = min(self._steps_a_call, limit - self.step)
        count = min(count, every - self.step % every) if every else count
        stepped, (losses,) = self._arguments(self.step, count), self.update.empty_results(count)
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
        choices = max(1, min(affordable, most)), self._is_checkpoint_due(), self._is_check_due()
        self._steps_a_call, is_checkpoint_due, is_check_due = self.team.gather(choices)[0]
        if is_checkpoint_due:
            self._save()
        elif is_check_due:
            self._check()

    def _count(self, losses: Array) -> None:
        losses = losses.astype(np.float64)
        finite = next(iter(np.flatnonzero(~np.isfinite(losses)).tolist()), len(losses))
        self.step += finite
        self._losses.append(losses[: finite + 1])
        if finite < len(losses):
            raise DivergenceError(self.step + 1, f"the loss is {losses[finite]}")

    # Divergence.

    def _snapshot(self, step: int | None = None) -> _Snapshot:
        values = self.update.variables.arrays(self.update.code.assigned)
        return _Snapshot(self.step if step is None else step, values)

    def _divergence_in(self, snapshot: _Snapshot) -> DivergenceError | None:
        for name in self._watched:
            if not np.isfinite(snapshot.values[name]).all():
                return DivergenceError(snapshot.step, f"@{name} is no longer finite")
        return None

    def _is_check_due(self) -> bool:
        return time.monotonic() > self._next_check

    def _check(self) -> None:
        """A weight may stop being finite without the loss showing it."""
        started, snapshot = time.monotonic(), self._snapshot()
        if error := self._divergence_in(snapshot):
            raise error
        self._good = snapshot
        self._next_check = started + (time.monotonic() - started) / _SHARE_FOR_CHECKS

    def _traced_back(self, error: DivergenceError) -> Error:
        """Steps are repeatable, so bisection from the last good check finds the first bad one."""
        good, probe = self._good, error.step - 1
        while good.step < probe:
            self.update.variables.replace(good.values)
            for first in range(good.step, probe, self._steps_a_call):
                count = min(self._steps_a_call, probe - first)
                stepped, results = self._arguments(first, count), self.update.empty_results(count)
                with interrupts_deferred():
                    self.update.code.repeat(self.plan.data.arrays, stepped, results)
            if earlier := self._divergence_in(snapshot := self._snapshot(probe)):
                error = earlier
            else:
                good = snapshot
            probe = (good.step + error.step) // 2
        stepped = [each[0, ...] for each in self._arguments(good.step, 1)]
        error.message += f"; {self.plan.data.not_finite(stepped[0]) or 'try a lower learning rate'}"
        if not self.check_nan:
            return error.note("--check-nan (in Python, check_nan=True) names the op")
        self.update.variables.replace(good.values)
        cause = self.update.first_not_finite([*self.plan.data.arrays, *stepped])
        error.notes += [(cause.message, cause.location), *cause.notes]
        return error

    # Reports and checkpoints.

    def _publish(self) -> None:
        """Hands the variables to the model."""
        self._check()
        model, values = self.plan.model, self._good.values
        state = self.update.initial_state
        state = {name: values.get(name, array) for name, array in state.items()}
        with interrupts_deferred():
            model._variables.replace(values)
            model._progress = Progress(self.step, self._position(self.step), state)

    def _report(self) -> Report:
        self._publish()
        plan, report, self._losses = self.plan, self.unreported(), []
        # More than one validation an epoch could cost more than the training.
        earlier_epoch = self._position(self.step - report.losses.size) // plan.data.row_count
        if self.validation and (int(report.epoch) > earlier_epoch or self.step == plan.last_step):
            try:
                loss, accuracy = self.validation.measure(plan.model._weights())
            except StepError as error:
                error.note("that is in the validation data")
                raise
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
        self._publish()
        plan, progress = self.plan, self.plan.model._progress
        if plan.output is None or progress is None or self.saved_step == self.step:
            return
        with interrupts_deferred():
            copy = keep_copy(plan.output) if self._is_output_taken() and not may_replace else None
            try:
                save_checkpoint(plan.output, plan.model._weights(), progress, plan.settings)
            except Error:
                if copy:
                    copy.unlink()  # The output is still what it was.
                raise
            self.earlier = self.earlier or copy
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
