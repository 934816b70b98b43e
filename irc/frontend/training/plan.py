"""What a training run is going to do, worked out from the call, the module and any checkpoint."""

from __future__ import annotations

import math
import os
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from irc.dialects.constant import ConstantOp
from irc.frontend.compiled import Compiled
from irc.frontend.data.fitting import Parameters
from irc.frontend.data.weights import Weights, check_weights_output, weights_for
from irc.frontend.training.dataset import Dataset, carried_dataset, given_dataset
from irc.frontend.training.progress import Progress, load_checkpoint
from irc.frontend.training.settings import Layer, Settings, merge
from irc.frontend.training.team import ALONE, Team
from irc.ir import Error, Location, Module, PassManager
from irc.ir.diagnostics import UNKNOWN, suggestion
from irc.ir.files import PathLike, check_output
from irc.ir.types import Array
from irc.passes.graph.training.batch_step import FILE_ATTRIBUTES, loss_function

_DEFAULT_BATCH_SIZE = 64
_MOST_EPOCH_REPORTS = 50
_REPORTS_OTHERWISE = 10


@dataclass(frozen=True)
class Plan:
    model: Compiled
    settings: Settings
    data: Dataset
    validation: Dataset | None
    batch_size: int
    start: Progress
    last_step: int
    output: PathLike | None
    """Only the first rank has one."""
    resumes_output: bool
    team: Team

    @property
    def shuffle_seed(self) -> int | None:
        return self.settings.seed if self.settings.shuffle and self.data.row_count > 1 else None

    def report_steps(self) -> list[int]:
        """The end of each epoch or, where those are too few or too many, of each tenth."""
        period = Fraction(self.data.row_count, self.batch_size)
        if not 2 <= self.last_step / period <= _MOST_EPOCH_REPORTS:
            period = Fraction(max(self.last_step, 1), _REPORTS_OTHERWISE)
        marks = {math.ceil(period * count) for count in range(int(self.last_step / period) + 1)}
        return [*sorted(m for m in marks if self.start.step < m < self.last_step), self.last_step]


def make_plan(
    source: Module | Compiled,
    data: Any,
    validate: Any,
    given: Mapping[str, Any],
    team: Team,
    *,
    weights: Weights | None = None,
    output: PathLike | None = None,
    resume: PathLike | bool = False,
    backend: str | None = None,
    manager: PassManager | None = None,
) -> Plan:
    module = source._module if isinstance(source, Compiled) else source
    if not isinstance(module, Module):
        raise Error(f"training needs a module or a compiled one, not a {type(module).__name__}")
    layers, resumed = [file_settings(module)], None
    if resume:
        if weights is not None or (resume is True and output is None):
            raise Error("resuming takes a checkpoint, by default the output, and no other weights")
        weights = checkpoint = output if isinstance(resume, bool) else resume
        assert checkpoint is not None
        resumed, earlier = load_checkpoint(checkpoint)
        layers.append((earlier, Location(str(checkpoint))))
    settings = merge(*layers, (given, UNKNOWN))
    training, validation = _datasets(module, settings, data, validate, given)
    output = None if team.rank else output
    if output is not None:
        files = training.files + (validation.files if validation else [])
        check_output(output, [module.location.file, *module.data_files, *files])
        check_weights_output(output)
    model = _model(source, backend, weights, settings.seed, manager)
    start = resumed or model._progress or Progress()
    rows = training.row_count
    batch_size = settings.batch_size or min(rows, _DEFAULT_BATCH_SIZE)
    batch_size = batch_size if any(training.is_batched) else 1
    # A resumed run finishes what it began, and any other adds to what is there.
    done = resumed or Progress()
    if settings.steps is None:
        steps = math.ceil((Fraction(str(settings.epochs)) * rows - done.position) / batch_size)
    else:
        steps = settings.steps - done.step
    last_step = start.step + max(steps, 0)
    if start.step and not resumed:  # Its checkpoints must count from the beginning.
        settings = replace(settings, steps=last_step)
    resumes_output = bool(resume) and _is_same_file(weights, output)
    plan = Plan(
        model, settings, training, validation, batch_size, start, last_step,
        output, resumes_output, team,
    )  # fmt: skip
    if team.size > 1:
        _align(plan)
    return plan


def _align(plan: Plan) -> None:
    """Sees to it that all ranks do the same run, from the first rank's weights."""

    def checksums(arrays: Iterable[Array]) -> list[object]:
        return [
            (x.shape, x.dtype.name, zlib.crc32(np.ravel(x).view(np.uint8).data)) for x in arrays
        ]

    ops, weights = list(plan.model._module.walk()), plan.model._weights()
    constants = (op.dense.array for op in ops if isinstance(op, ConstantOp))
    shapes = {name: x.shape for name, x in weights.items()}
    facts = {
        "model": ([op.name for op in ops], shapes, checksums(constants), plan.model._backend),
        "data": [each and checksums(each.arrays) for each in (plan.data, plan.validation)],
        "settings": [callable(x) or x for x in vars(plan.settings).values()],
        "starting point": (plan.start.step, plan.start.position),
    }
    for rank, theirs in enumerate(everyone := plan.team.gather(facts)):
        for name in (name for name in facts if theirs[name] != everyone[0][name]):
            raise Error(f"ranks 0 and {rank} differ in their {name}").note(
                "ranks that train together each need the same model, settings and whole data set; "
                f"{ALONE}"
            )
    plan.team.spread([weights[name] for name in sorted(weights)])
    plan.model._variables.replace(weights)


def _is_same_file(left: Any, right: PathLike | None) -> bool:
    return right is not None and os.path.exists(right) and os.path.samefile(left, right)


def file_settings(module: Module) -> Layer:
    for name in module.attributes.keys() - FILE_ATTRIBUTES:
        if name.startswith("irc."):
            hint = suggestion(name, FILE_ATTRIBUTES)
            raise Error(f"the module has the unknown attribute '{name}'{hint}", module.location)
    settings = module.attributes.get("irc.train", {})
    if not isinstance(settings, dict):
        raise Error("'irc.train' must be a dictionary, such as {steps = 100}", module.location)
    return settings, module.location


def _datasets(
    module: Module, settings: Settings, data: Any, validate: Any, given: Mapping[str, Any]
) -> tuple[Dataset, Dataset | None]:
    parameters = Parameters(loss_function(module.copy(), settings.loss, settings.entry))
    uses_own_data = data is None and "irc.data" in module.attributes
    if uses_own_data:
        training = carried_dataset(module, "irc.data", parameters)
    elif data is None and parameters.ports:
        name = parameters.function.sym_name
        raise parameters.error(f"there is no data; give the arguments of @{name} with --input")
    else:
        training = given_dataset(() if data is None else data, parameters)
    if validate is not None and given.get("validation_split"):
        raise Error("give either validation data or a validation split, not both")
    held_out = None
    if settings.validation_split and validate is None:
        seed = settings.seed if settings.shuffle else None
        training, held_out = training.split(settings.validation_split, seed)
    if validate is not None:
        held_out = given_dataset(validate, parameters, training)
    elif held_out is None and uses_own_data and "irc.validate" in module.attributes:
        held_out = carried_dataset(module, "irc.validate", parameters, training)
    return training, held_out


def _model(
    source: Module | Compiled,
    backend: str | None,
    weights: Weights | None,
    seed: int,
    manager: PassManager | None,
) -> Compiled:
    if not isinstance(source, Compiled):
        return Compiled(source, backend or "c", weights, seed, manager)
    if backend not in (None, source._backend):
        raise Error(f"the module is compiled for '{source._backend}', so it trains there too")
    if weights is not None:
        source._variables.replace(weights_for(source._module, weights))
        source._progress = None
    return source
