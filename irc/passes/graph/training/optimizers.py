"""Update rules, as ordinary IR. Their state is in variables that are not trainable."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from irc.dialects.constant import constant
from irc.dialects.elementwise import astype
from irc.dialects.functions import expm1, sqrt
from irc.dialects.graph.variables import Assign, Read, Variable
from irc.ir import Module, Value, builder
from irc.ir.attributes import SymbolRef
from irc.ir.types import TensorType, Type, i64

if TYPE_CHECKING:
    from irc.passes.graph.training.train_step import TrainStep

Update = Callable[[str, Value, Value], Value]
"""From a variable's name, value and gradient to its new value."""


def _sgd(options: TrainStep, module: Module, rate: Value) -> Update:
    def update(name: str, weights: Value, gradient: Value) -> Value:
        descent = astype(rate, weights.element) * gradient
        if not options.momentum:
            return weights - descent
        return weights + _advance(
            module, f"irc.velocity.{name}", weights.type, lambda v: v * options.momentum - descent
        )

    return update


def _adam(options: TrainStep, module: Module, rate: Value) -> Update:
    steps = _advance(module, "irc.adam.steps", TensorType((), i64), lambda count: count + 1)

    def unbiasing(decay: float) -> Value:
        """`1 / (1 - decay ** steps)`, without the cancellation."""
        if decay == 0:
            return constant(1, rate.element)
        return -1 / expm1(astype(steps, rate.element) * math.log(decay))

    step_size, square_scale = rate * unbiasing(options.beta1), unbiasing(options.beta2)

    def update(name: str, weights: Value, gradient: Value) -> Value:
        def average(kind: str, new: Value, decay: float) -> Value:
            state = f"irc.adam.{kind}.{name}"
            return _advance(module, state, new.type, lambda old: old * decay + new * (1 - decay))

        mean = average("mean", gradient, options.beta1)
        square = average("square", gradient * gradient, options.beta2)
        deviation = sqrt(square * astype(square_scale, weights.element)) + options.epsilon
        return weights - astype(step_size, weights.element) * mean / deviation

    return update


OPTIMIZERS = {"sgd": _sgd, "adam": _adam, "adamw": _adam}


def _advance(module: Module, name: str, type_: Type, change: Callable[[Value], Value]) -> Value:
    """Declares a piece of state that starts at zero, changes it, and gives its new value."""
    step = builder.current().region.op
    assert step and step.parent is module.body
    with builder.before(step):
        Variable.create(sym_name=name, type=type_, init=0)
    value = change(Read.emit(variable=SymbolRef(name)))
    Assign.create(value, variable=SymbolRef(name))
    return value
