"""What each value is computed from, gathered in one walk from the top."""

from __future__ import annotations

from irc.dialects.elementwise import OnTensors
from irc.dialects.func import VARIABLE, Function
from irc.dialects.graph.variables import Assign, Read
from irc.ir import Op, Value
from irc.passes.graph.common.constants import known, number


class Dependence:
    """It never goes by sizes, so that symbolic and specialised code are given the same answers."""

    def __init__(self, function: Function) -> None:
        pairs = zip(function.parameters, function.parameter_attributes, strict=True)
        self._fixed = {parameter for parameter, marks in pairs if VARIABLE in marks}
        self._state = {op.variable for op in function.walk() if isinstance(op, Assign)}
        self._roots: dict[Value, Value] = {}

    def note(self, op: Op, may_chain: bool = True) -> None:
        is_state = isinstance(op, Read) and op.variable in self._state
        if not (is_state or op.regions or self.varying(op)):
            self._fixed.update(op.results)
        elif isinstance(op, OnTensors) and may_chain:
            roots = {self.root(x) for x in op.operands if number(x) is None}
            if len(roots) == 1 and (root := roots.pop()).shaped.sizes == op.result.shaped.sizes:
                self._roots[op.result] = root

    def is_fixed(self, value: Value) -> bool:
        """Whether it follows from constants, weights and sizes alone."""
        return value in self._fixed or known(value) is not None

    def varying(self, op: Op) -> list[Value]:
        return [x for x in op.operands if not self.is_fixed(x)]

    def root(self, value: Value) -> Value:
        """The earliest value of which `value` is one function, the same for every element."""
        return self._roots.get(value, value)

    def chain(self, value: Value) -> list[Op]:
        """The ops from the root to `value`, each after those that it uses."""
        ops: dict[Op, None] = {}
        waiting = [value]
        while waiting:
            last = waiting.pop()
            if last.op and last in self._roots and last.op not in ops:
                missing = [x for x in last.op.operands if x in self._roots and x.op not in ops]
                if missing:
                    waiting += (last, *missing)
                else:
                    ops[last.op] = None
        return list(ops)
