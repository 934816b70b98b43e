"""What `irc train` shows: a line for each report and, on a terminal, a progress bar below."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from irc.frontend.training.plan import Plan
from irc.frontend.training.progress import Report
from irc.frontend.training.trainer import Trainer
from irc.ir.diagnostics import plural

Listeners = tuple[Callable[[Report], object], Callable[[int, float], object] | None]


def describe(trainer: Trainer) -> str:
    plan, sizes = trainer.plan, [math.prod(v.tensor_type.static_shape) for v in trainer.trained]
    text = f"training {sum(sizes):,} weights in {plural(len(sizes), 'variable')}"
    if any(plan.data.is_batched):
        text += f" on {plan.data.row_count:,} rows, {plan.batch_size} at a time,"
    text += f" with {plan.settings.optimizer}"
    if plan.team.size > 1:
        text += f", on {plan.team.size} ranks"
        text += (
            "" if trainer.update.is_shared else " that each do it all (the batch cannot be split)"
        )
    return f"{text}, from step {plan.start.step}" if plan.start.step else text


@contextmanager
def display(plan: Plan) -> Iterator[Listeners]:
    started = time.monotonic()

    def show(report: Report) -> None:
        print(f"{_line(report, plan)}  {time.monotonic() - started:.1f} s", flush=True)

    if plan.team.size > 1 or not sys.stdout.isatty():  # mpiexec always poses as a terminal.
        yield show, None
        return
    from rich import progress

    with progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        "{task.description}",
        progress.TimeRemainingColumn(),
        transient=True,
    ) as bar:
        task = bar.add_task("", total=plan.last_step, completed=plan.start.step)
        yield (
            show,
            lambda step, loss: bar.update(task, completed=step, description=f"loss {loss:.4g}"),
        )


def _line(report: Report, plan: Plan) -> str:
    parts = [f"step {report.step:{len(str(plan.last_step))}}/{plan.last_step}"]
    if any(plan.data.is_batched):
        width = len(f"{plan.last_step * plan.batch_size / plan.data.row_count:.1f}")
        parts.append(f"epoch {report.epoch:{width}.1f}")
    if report.loss is not None:
        parts.append(f"loss {report.loss:<#9.4g}")
    if report.validation_loss is not None:
        parts.append(f"validation loss {report.validation_loss:<#7.4g}")
    if report.validation_accuracy is not None:
        parts.append(f"accuracy {report.validation_accuracy:.2%}")
    return "  ".join(parts)
