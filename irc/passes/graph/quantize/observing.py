"""Runs a function on samples, and shows each value to an observer."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from irc.dialects.func import Function
from irc.dialects.graph.initializers import initial_value
from irc.dialects.graph.variables import Variable
from irc.interpreter import Interpreter
from irc.ir import Module, Op, Region, Value
from irc.ir.types import Array, type_of
from irc.passes.graph.shapes.infer_shapes import infer_function
from irc.passes.graph.shapes.specialize import set_input_types

Observer = Callable[[Value, Array], None]


class _Observed(Interpreter):
    """It forgets a value after its last use, or a batch of images would fill the memory."""

    def __init__(self, variables: dict[str, Array], observe: Observer, body: Region) -> None:
        super().__init__(variables)
        self.observe = observe
        last_users = {x: op for op in body for x in op.inputs()}
        self.last_uses: dict[Op, list[Value]] = {op: [] for op in body}
        for value, op in last_users.items():
            self.last_uses[op].append(value)

    def run(self, region: Region, arguments: Iterable[Array] = ()) -> list[Array]:
        arguments = list(arguments)
        for argument, array in zip(region.arguments, arguments, strict=True):
            self.observe(argument, array)
        return super().run(region, arguments)

    def execute(self, op: Op) -> None:
        super().execute(op)
        for result in op.results:
            self.observe(result, self.values[result])
        for value in self.last_uses.get(op, ()):
            del self.values[value]


class Runner:
    """Calls a function of any sizes. What it assigns to variables lasts from call to call."""

    def __init__(self, module: Module, function: Function) -> None:
        self.module, self.function = module, function
        declared = [each for each in module.all(Variable) if each.init is not None]
        self.variables = {each.sym_name: initial_value(each) for each in declared}

    def __call__(self, arguments: Sequence[Array], observe: Observer) -> list[Array]:
        copies: dict[Value, Value] = {}
        module = self.module.clone(copies)
        function = module.lookup(self.function.sym_name, Function)
        set_input_types(function, list(map(type_of, arguments)))
        infer_function(function)
        originals = {copy: value for value, copy in copies.items()}

        def observe_original(value: Value, array: Array) -> None:
            if value in originals:
                observe(originals[value], array)

        with np.errstate(all="ignore"):
            interpreter = _Observed(self.variables, observe_original, function.body)
            return interpreter.run(function.body, arguments)
