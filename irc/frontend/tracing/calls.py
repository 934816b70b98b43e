"""Calling a module's function from traced code, or under a tape."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

from irc.dialects.func import Function
from irc.dialects.graph import variables as ops
from irc.dialects.graph.control import Call
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import fitted
from irc.frontend.arrays.locations import fail
from irc.frontend.arrays.scope import SCOPE, is_tracked
from irc.frontend.arrays.variable import Variable
from irc.frontend.data.fitting import Parameters
from irc.frontend.tracing.staging import traced
from irc.frontend.tracing.trace import Trace
from irc.ir import Value
from irc.ir.attributes import SymbolRef
from irc.ir.diagnostics import plural
from irc.ir.module import module_of
from irc.passes.graph.common.call_graph import callees_first
from irc.passes.graph.shapes.specialize import Specializations
from irc.passes.graph.stablehlo import lower_function
from irc.runtime import Buffer

if TYPE_CHECKING:
    from irc.frontend.compiled import CompiledFunction
    from irc.frontend.compiled.variables import Variables


def needs_tracing(arguments: Sequence[Any]) -> bool:
    """Whether a call under a trace or a tape must show it its ops."""
    is_traced = SCOPE.get().trace is not None
    return is_traced or any(isinstance(x, Variable) or is_tracked(x) for x in arguments)


def call_compiled(compiled: CompiledFunction, arguments: Sequence[Any]) -> list[Array]:
    """The function goes on using, and assigning, the variables of its compiled module."""

    def build(trace: Trace) -> list[Array]:
        function, draft = compiled.parameters.function, trace.draft
        for declaration in _variables_reached(function):
            if declaration not in draft.imports:
                shared = _CompiledVariable(declaration, compiled.variables)
                draft.imports[declaration] = shared._symbol(draft)
        return call(trace, function, arguments)

    return list(traced(build, arguments))


def call(trace: Trace, function: Function, arguments: Sequence[Any]) -> list[Array]:
    """Adds a call to a copy of `function`, which is in another module."""
    parameters = Parameters(function)
    if len(arguments) != len(function.input_ports):
        wanted = plural(len(function.input_ports), "argument")
        fail(f"@{function.sym_name} takes {wanted}, but is given {len(arguments)}")
    arrays = [
        fitted(argument, port.type, parameters.describe(position))
        for position, (argument, port) in enumerate(zip(arguments, parameters.ports, strict=True))
    ]
    for symbol in [*_variables_reached(function), *callees_first([function])]:
        trace.draft.adopt(symbol)
    lower_function(trace.draft.module.lookup(trace.draft.imports[function], Function))
    return trace.emit(_specialized_call, arrays, callee=trace.draft.imports[function])


def _specialized_call(*arguments: Value, callee: SymbolRef) -> list[Value]:
    """Python may ask for the shapes of the results, so they are worked out now."""
    op = Call.create(*arguments, callee=callee)
    if not all(result.shaped.is_static for result in op.results):
        Specializations().redirect(op)
        for result, type_ in zip(op.results, op.checked_types(), strict=True):
            result.type = type_
    return op.results


def _variables_reached(function: Function) -> list[ops.Variable]:
    names = {
        name
        for each in callees_first([function])
        for op in each.body.walk()
        for name in (op.attributes.get("variable"), *op.attributes.get("wrt", ()))
    }
    return [each for each in module_of(function).all(ops.Variable) if each.sym_name in names]


class _CompiledVariable(Variable):
    """A variable whose value a compiled module keeps."""

    def __init__(self, declaration: ops.Variable, store: Variables) -> None:
        self.type = declaration.tensor_type
        self._describe(declaration.sym_name, declaration.trainable)
        self._location, self._key, self._store = declaration.location, declaration.sym_name, store

    @property
    def _home(self) -> Hashable:
        return id(self._store), self._key

    @property
    def _array(self) -> Array | None:
        with self._store.lock:
            if self._key in self._store.unset:
                return None
            return Array.of_buffer(Buffer.copy_of(self._store.buffers[self._key].array))

    @_array.setter
    def _array(self, array: Array | None) -> None:
        assert array is not None
        self._store.replace({self._key: array._contents()})
