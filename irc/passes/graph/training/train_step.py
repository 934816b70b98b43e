"""One step of training, as a function like any other."""

import fnmatch
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from irc.dialects.constant import constant
from irc.dialects.elementwise import astype
from irc.dialects.func import Function
from irc.dialects.functions import sign
from irc.dialects.graph.custom_gradient import check_differentiable
from irc.dialects.graph.precision import widened
from irc.dialects.graph.variables import Access, Assign, Read, Variable
from irc.ir import Error, Module, Value, builder
from irc.ir.attributes import SymbolRef
from irc.ir.diagnostics import suggestion
from irc.ir.types import TensorType, f32, f64
from irc.passes.graph.autodiff import Autodiff, pull_back
from irc.passes.graph.common.regions import at_start, before_yield
from irc.passes.graph.training.batch_step import BatchStep
from irc.passes.graph.training.optimizers import OPTIMIZERS
from irc.passes.graph.training.training_mode import enter_training
from irc.passes.graph.variables.variable_state import variables_used

_ADAMW_DECAY = 0.01


@dataclass(frozen=True)
class TrainStep(BatchStep, name="train-step"):
    """Replaces the module's functions by `@train_step`, which updates the trainable variables to
    lower the loss on the rows that it is given.

        func.func @loss(%x: tensor<?x4xf32>) -> tensor<f32>

    becomes

        func.func @train_step(%x: tensor<?x4xf32>, %rows: tensor<64xi32>, %rate: tensor<f32>) {
          %w = graph.read @w
          %x_batch = graph.gather %x, %rows {out_of_range = "clamp"}
          ...
          %descent = graph.multiply %rate, %gradient
          %new = graph.subtract %w, %descent
          graph.assign @w, %new
          return %loss
    """

    optimizer: str = "sgd"
    momentum: float = 0.0
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    l1: float = 0.0
    l2: float = 0.0
    weight_decay: float | None = None
    train_only: tuple[str, ...] = ()
    seed: int = 0

    def run(self, module: Module) -> None:
        self._check_options()
        step = self.begin(module, "train_step")
        enter_training(module, step, self.seed)
        Autodiff().run(module)
        check_differentiable(step)
        trained = _trained_variables(step, self.train_only)
        values = _read_once(step, trained)
        is_wide = any(value.element is f64 for value in values)
        rate = step.add_parameter(TensorType((), f64 if is_wide else f32), "rate")
        (loss,) = step.returned
        with before_yield(step.body):
            gradients = pull_back([loss], [constant(1, loss.element)], values)
            update = OPTIMIZERS[self.optimizer](self, module, rate)
            for variable, value, gradient in zip(trained, values, gradients, strict=True):
                name = variable.sym_name
                with builder.located(variable.location):
                    weights = widened(value)
                    gradient = self._penalised(widened(gradient.named(f"d{name}")), weights)
                    new = update(name, self._decayed(weights, rate), gradient)
                    new = astype(new, value.element)
                    Assign.create(new.named(f"new_{name}"), variable=SymbolRef(name))

    def _check_options(self) -> None:
        if self.optimizer not in OPTIMIZERS:
            hint = suggestion(self.optimizer, OPTIMIZERS) or f"; there are {', '.join(OPTIMIZERS)}"
            raise Error(f"unknown optimizer '{self.optimizer}'{hint}")
        if self.momentum and self.optimizer != "sgd":
            raise Error(f"momentum is for sgd; {self.optimizer} has beta1")
        for name in ("momentum", "beta1", "beta2"):
            if not 0 <= getattr(self, name) < 1:
                raise Error(f"{name} must be at least 0 and below 1, not {getattr(self, name)}")

    def _penalised(self, gradient: Value, weights: Value) -> Value:
        if self.l1:
            gradient = gradient + sign(weights) * self.l1
        return gradient + weights * self.l2 if self.l2 else gradient

    def _decayed(self, weights: Value, rate: Value) -> Value:
        decay = self.weight_decay
        if decay is None and self.optimizer == "adamw":
            decay = _ADAMW_DECAY
        return weights - astype(rate * decay, weights.element) * weights if decay else weights


def _trained_variables(step: Function, patterns: Sequence[str]) -> list[Variable]:
    """The trainable variables that `step` uses and, if there are `patterns`, that match one."""
    variables = {each.sym_name: each for each in variables_used(step) if each.trainable}
    if not variables:
        raise Error("the loss reads no variable that is marked {trainable}", step.location)
    chosen = {name for pattern in patterns for name in _matches(pattern, list(variables))}
    return [variable for name, variable in variables.items() if name in chosen or not patterns]


def _matches(pattern: str, names: list[str]) -> list[str]:
    """A pattern is a name, a shell's pattern, or failing those a regular expression."""
    pattern = pattern.removeprefix("@")
    found = [pattern] if pattern in names else [n for n in names if fnmatch.fnmatchcase(n, pattern)]
    with suppress(re.error):
        found = found or [name for name in names if re.fullmatch(pattern, name)]
    if not found:
        raise Error(f"no trainable variable matches '{pattern}'{suggestion(pattern, names)}")
    return found


def _read_once(step: Function, variables: list[Variable]) -> list[Value]:
    """Gives each variable one value for the whole step, at which its gradient is taken."""
    accesses = [op for op in step.walk() if isinstance(op, Access)]
    with at_start(step.body):
        values = {v.sym_name: Read.emit(variable=SymbolRef(v.sym_name)) for v in variables}
    for op in accesses:
        if op.variable in values:
            if isinstance(op, Assign):
                op.fail(f"changes @{op.variable}, which is being trained; make it not trainable")
            op.replace([values[op.variable]])
    return list(values.values())
