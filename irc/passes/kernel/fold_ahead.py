"""Work on frozen parameters, done now with the values that their variables start from."""

from __future__ import annotations

import math
from dataclasses import dataclass

from irc.dialects.constant import constant
from irc.dialects.func import VARIABLE, Function
from irc.dialects.graph.initializers import initial_value
from irc.dialects.graph.variables import Variable
from irc.interpreter import Interpreter
from irc.ir import Module, Pass, builder
from irc.ir.attributes import SymbolRef
from irc.ir.rewriter import erase_dead
from irc.passes.kernel.analysis import is_ahead

SOURCE = "irc.made_from"
"""On a constant: the largest of the variables that it was computed from."""


@dataclass(frozen=True)
class FoldAhead(Pass, name="fold-ahead"):
    """Replaces what would be computed ahead of the calls by constants. The code is then only right
    while each frozen variable has the value of its `init`.

        %packed = kernel.tiles with {ahead = true} { ... kernel.load %w[...] ... }

    becomes

        %packed = graph.constant dense<...> {irc.made_from = @w}
    """

    def run(self, module: Module) -> None:
        for function in module.all(Function):
            _fold(module, function)


def _count(variable: Variable) -> int:
    return math.prod(variable.tensor_type.static_shape)


def _fold(module: Module, function: Function) -> None:
    pairs = zip(function.parameters, function.parameter_attributes, strict=True)
    sources = {
        x: module.lookup(marks[VARIABLE], Variable) for x, marks in pairs if VARIABLE in marks
    }
    for op in filter(is_ahead, function.body):
        interpreter, inputs = Interpreter(), op.inputs()
        for value in inputs:
            if value.op is None:
                interpreter.values[value] = initial_value(sources[value])
            else:
                interpreter.evaluate(value.op, ())
        source = max((sources[x] for x in inputs if x in sources), key=_count, default=None)
        with builder.before(op):
            results = list(map(constant, interpreter.evaluate(op, ())))
        for result in results if source else ():
            assert result.op and source
            result.op.attributes[SOURCE], sources[result] = SymbolRef(source.sym_name), source
        op.replace(results)
    erase_dead(function.body)
