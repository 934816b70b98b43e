"""The memory of a compiled module's variables, which all of its functions share."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence

from irc.dialects.func import FROZEN, Function, Port
from irc.dialects.graph.initializers import initial_value
from irc.dialects.graph.variables import Access, Assign, Variable
from irc.ir import Error, Module
from irc.ir.attributes import DenseElements
from irc.ir.diagnostics import memory_errors
from irc.ir.files import is_spilled
from irc.ir.module import module_of
from irc.ir.types import Array
from irc.passes.graph.inline import Inline
from irc.runtime import Buffer
from irc.system.locks import Locking


class Variables(Locking):
    """Every call that uses variables holds the lock, if any function of the module assigns one."""

    guards_variables = True

    @memory_errors()
    def __init__(self, module: Module, weights: Mapping[str, Array], seed: int) -> None:
        super().__init__()
        self.buffers: dict[str, Buffer] = {}
        self.version = 0
        """It rises just before `replace` changes anything."""
        self.unset: set[str] = set()
        """The variables that have no value yet."""
        for variable in module.all(Variable):
            name, init = variable.sym_name, variable.init
            if name in weights:
                self.buffers[name] = _kept(weights[name])
            elif isinstance(init, DenseElements):
                self.buffers[name] = Buffer.aligned(init.array)
            elif init is not None:
                self.buffers[name] = Buffer.copy_of(initial_value(variable, seed))
            else:
                self.buffers[name] = Buffer.for_type(variable.tensor_type)
                self.unset.add(name)
        self.assigned = {str(op.variable) for op in module.walk() if isinstance(op, Assign)}
        ports = (port for function in module.all(Function) for port in function.output_ports)
        self.assigned |= {port.variable for port in ports if port.variable}
        self.frozen = self.buffers.keys() - self.assigned

    def make_writable(self, names: Iterable[str]) -> None:
        """Until it is first assigned, a variable may share the read-only array it was given."""
        arrays = {name: self.buffers[name].array for name in names}
        if copies := {n: Buffer.copy_of(x) for n, x in arrays.items() if not x.flags.writeable}:
            self.buffers = self.buffers | copies

    def arrays(self, names: Container[str] | None = None) -> dict[str, Array]:
        """A copy of each value, or only of those with these `names`."""
        with self.lock, memory_errors():
            chosen = (name for name in self.buffers if names is None or name in names)
            return {n: self.buffers[n].array.copy() for n in chosen if n not in self.unset}

    def replace(self, arrays: Mapping[str, Array]) -> None:
        """Takes new values all at once. A call that is under way keeps the old ones."""
        fresh = {n: _kept(array) for n, array in arrays.items() if n in self.buffers}
        with self.lock:
            self.version += 1
            self.buffers = self.buffers | fresh
            self.unset -= fresh.keys()

    def check_set(self, needs: Mapping[str, Error]) -> None:
        for name in self.unset & needs.keys():
            raise Error(needs[name].message, needs[name].location)


def _kept(array: Array) -> Buffer:
    """Memory that nobody else can write to."""
    return Buffer.aligned(array) if is_spilled(array) else Buffer.copy_of(array)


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


def check_variable_ports(
    function: Function, inputs: Sequence[Port], outputs: Sequence[Port], assigned: Container[str]
) -> None:
    """Text may mark parameters and results as variables by hand. `assigned` are the variables that
    any function assigns."""
    for port in outputs:
        if port.variable and (port.tied is None or inputs[port.tied].variable != port.variable):
            function.fail(f"must tie the new @{port.variable} to the old")
    for port in inputs:
        if name := port.variable:
            declared = module_of(function).find(name)
            if not isinstance(declared, Variable) or declared.type != port.type:
                function.fail(f"takes @{name} as a {port.type}, but it is not declared as one")
            if FROZEN in port.attributes and name in assigned:
                function.fail(f"marks @{name} '{FROZEN}', but a function assigns it")
