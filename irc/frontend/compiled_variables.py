"""The memory of a compiled module's variables, which all of its functions share."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Mapping

from irc.dialects.func import Function
from irc.dialects.graph.initializers import initial_value
from irc.dialects.graph.variables import Access, Assign, Variable
from irc.ir import Error, Module
from irc.ir.types import Array
from irc.passes.graph.inline import Inline
from irc.runtime import Buffer

_ALL: weakref.WeakSet[Variables] = weakref.WeakSet()


class Variables:
    def __init__(self, module: Module, weights: Mapping[str, Array], seed: int) -> None:
        self.buffers: dict[str, Buffer] = {}
        self.unset: set[str] = set()
        """The variables that have no value yet."""
        for variable in module.all(Variable):
            name = variable.sym_name
            if name in weights:
                self.buffers[name] = Buffer.copy_of(weights[name])
            elif variable.init is not None:
                self.buffers[name] = Buffer.copy_of(initial_value(variable, seed))
            else:
                self.buffers[name] = Buffer.for_type(variable.tensor_type)
                self.unset.add(name)
        self.lock = threading.RLock()
        """Held by every call that uses variables, if any function of the module assigns one."""
        _ALL.add(self)

    def arrays(self) -> dict[str, Array]:
        """A copy of each value."""
        with self.lock:
            return {n: b.array.copy() for n, b in self.buffers.items() if n not in self.unset}

    def replace(self, arrays: Mapping[str, Array]) -> None:
        """Takes new values all at once. A call that is under way keeps the old ones."""
        fresh = {n: Buffer.copy_of(array) for n, array in arrays.items() if n in self.buffers}
        with self.lock:
            self.buffers = self.buffers | fresh
            self.unset -= fresh.keys()

    def check_set(self, needs: Mapping[str, Error]) -> None:
        for name in self.unset & needs.keys():
            raise Error(needs[name].message, needs[name].location)


def values_needed(module: Module, function: Function) -> dict[str, Error]:
    """The variables without an initialiser whose old value `function` uses, each with the error
    for its having none. The function is the module's only public one."""
    declared = {each.sym_name: each for each in module.all(Variable) if each.init is None}
    if not declared:
        return {}
    module = module.copy()
    Inline().run(module)
    entry = module.lookup(function.sym_name, Function)
    first: dict[str, Access] = {}
    for op in [*entry.walk(), *module.walk()]:
        if isinstance(op, Access) and op.variable in declared:
            first.setdefault(str(op.variable), op)
    places = {
        name: op.location
        for name, op in first.items()
        if not (isinstance(op, Assign) and op.region is entry.body)
    }
    places |= {p.variable: entry.location for p in entry.input_ports if p.variable in declared}
    advice = "assign it first, or give it an 'init' or weights"
    return {name: Error(f"@{name} has no value yet; {advice}", at) for name, at in places.items()}


def _renew_locks() -> None:
    # The thread that held a lock does not exist in a forked child.
    for variables in _ALL:
        variables.lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)
