"""`irc.train`: fits a module's variables to data."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from irc.frontend.compiled import Compiled
from irc.frontend.data.weights import Weights
from irc.frontend.training.plan import make_plan
from irc.frontend.training.progress import Report
from irc.frontend.training.team import find_team
from irc.frontend.training.trainer import Trainer
from irc.ir import Module
from irc.ir.diagnostics import memory_errors
from irc.ir.files import PathLike

__all__ = ["Report", "train"]


def train(
    module: Module | Compiled,
    data: Any = None,
    *,
    validate: Any = None,
    weights: Weights | None = None,
    output: PathLike | None = None,
    resume: PathLike | bool = False,
    backend: str | None = None,
    callback: Callable[[Report], object] | None = None,
    check_nan: bool = False,
    mpi: bool = True,
    **settings: Any,
) -> Compiled:
    """Trains, and gives the compiled module with its new weights and its `history` of reports.

    `data` and `validate` give the loss's arguments, as a tuple or by name; each is an array or a
    file. `settings` are the flags of `irc train`, as in `batch_size=32`. A module is left as it is.
    A compiled module is trained in place, from where its last training stopped.

    With `check_nan`, a run that diverges names the op at fault. Under `mpiexec` the ranks share
    each batch, unless `mpi` is false; only the first calls `callback` and writes `output`.
    """
    team = find_team(mpi)
    with team.together(), memory_errors():
        plan = make_plan(
            module, data, validate, settings, team,
            weights=weights, output=output, resume=resume, backend=backend,
        )  # fmt: skip
        Trainer(plan, check_nan=check_nan).run(on_report=callback)
    return plan.model
