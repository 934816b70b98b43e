"""Switches dropout and batch normalisation to what they do in a training step."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from irc.dialects.constant import constant
from irc.dialects.func import Function, entry_function
from irc.dialects.graph.random import KEY_TYPE, key_from_seed
from irc.dialects.graph.shape import Cast
from irc.dialects.graph.variables import Assign, Read, Variable
from irc.dialects.nn.dropout import Dropout
from irc.dialects.nn.normalization import BatchNorm
from irc.ir import Module, Pass, Value, builder
from irc.ir.attributes import DenseElements, SymbolRef

KEY_VARIABLE = "irc.dropout_key"


@dataclass(frozen=True)
class TrainingMode(Pass, name="training-mode"):
    """Makes the dropout and batch norm ops of `func` act as in training. Inline its calls first.

        %y = nn.dropout %x

    becomes

        %key = graph.read @irc.dropout_key
        %next = graph.add %key, %one
        graph.assign @irc.dropout_key, %next
        %y = nn.dropout %x, %key

    A batch norm takes the batch's statistics, and assigns the running ones to their variables.
    """

    func: str = ""
    seed: int = 0

    def run(self, module: Module) -> None:
        enter_training(module, entry_function(module, self.func or None), self.seed)


def enter_training(module: Module, function: Function, seed: int = 0) -> None:
    """Changes `function`, whose calls must be inlined. If it has dropout, the module gains the
    variable `KEY_VARIABLE`. Ops that have a key or a `training` attribute stay as they are."""
    for op in function.body.walk():
        with builder.before(op):
            if isinstance(op, Dropout) and op.key is None:
                op.set_operands([op.x, _next_key(module, seed)])
            elif isinstance(op, BatchNorm) and op.training is None:
                _use_batch_statistics(op)


def _next_key(module: Module, seed: int) -> Value:
    if module.find(KEY_VARIABLE) is None:
        # The second word counts the uses, so the seed goes in the first.
        init = DenseElements(key_from_seed(seed)[::-1].copy())
        with builder.before(next(iter(module.body))):
            Variable.create(sym_name=KEY_VARIABLE, type=KEY_TYPE, init=init)
    key = Read.emit(variable=SymbolRef(KEY_VARIABLE)).named("key")
    Assign.create(key + constant(np.array([0, 1], np.uint32)), variable=SymbolRef(KEY_VARIABLE))
    return key


def _use_batch_statistics(op: BatchNorm) -> None:
    variables = [_variable_of(op, op.mean, "mean"), _variable_of(op, op.variance, "variance")]
    # Read anew, because the layer may have run since: in a loop, or on another input.
    running = [Read.emit(variable=variable) for variable in variables]
    new = BatchNorm.create(op.x, op.scale, op.bias, *running, training=True, **op.attributes)
    for variable, value in zip(variables, new.results[1:], strict=True):
        Assign.create(value, variable=variable)
    op.replace(new.results[:1])


def _variable_of(op: BatchNorm, statistic: Value, what: str) -> str:
    while isinstance(statistic.op, Cast):
        statistic = statistic.op.x
    if not isinstance(statistic.op, Read) or statistic.op.declaration.trainable:
        op.fail(
            f"must read its running {what} from a variable that is not trainable; "
            "to keep the statistics fixed, give it {training = false}"
        )
    return statistic.op.variable
