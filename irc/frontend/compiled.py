"""`irc.compile`: a module's functions as Python methods."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np

from irc.dialects.func import Function
from irc.dialects.graph.variables import Assign, Variable
from irc.frontend.compiled_variables import Variables, values_needed
from irc.frontend.data_fitting import Parameters, fit
from irc.frontend.scope import is_recording
from irc.frontend.weights import Weights, weights_for
from irc.ir import Error, Module, PassManager, verify
from irc.ir.diagnostics import suggestion
from irc.ir.types import Array, TensorType, type_of
from irc.passes.graph.specialize import keep_only, specialize
from irc.runtime import BACKENDS, Buffer, build

if TYPE_CHECKING:
    from irc.frontend.training.progress import Progress, Report
    from irc.frontend.training.steps import Step
    from irc.passes.graph.batch_step import BatchStep

__all__ = ["Compiled", "compile", "fit", "weights"]

_MOST_SPECIALIZATIONS = 256


def compile(
    module: Module, backend: str = "c", weights: Weights | None = None, *, seed: int = 0
) -> Compiled:
    """An object with one method for each function of `module`, which is compiled at the first call
    with each set of shapes. Variables start from `weights`, or else from their initialisers."""
    return Compiled(module, backend, weights, seed)


def weights(compiled: Compiled) -> dict[str, Array]:
    """A copy of each variable's value now, by name."""
    if not isinstance(compiled, Compiled):
        raise Error(f"only a compiled module has weights, not a {type(compiled).__name__}")
    return compiled._weights()


def isolate(module: Module, name: str, types: Sequence[TensorType]) -> Function:
    """Cuts `module` down to one function, whose parameters get the `types`."""
    keep_only(module, name)
    function, given = module.lookup(name, Function), iter(types)
    ports = function.input_ports
    specialize(module, function, [port.type if port.variable else next(given) for port in ports])
    keep_only(module, name)  # Specialised copies have taken the place of its callees.
    return function


class MissingFunctionError(Error, AttributeError, KeyError):
    """A compiled module was asked for a function that it does not have."""


class Compiled:
    """`compiled.name(...)` or `compiled["any name"](...)` calls a function."""

    def __init__(
        self,
        module: Module,
        backend: str = "c",
        weights: Weights | None = None,
        seed: int = 0,
        manager: PassManager | None = None,
    ) -> None:
        if not isinstance(module, Module):
            hint = "irc.parse, irc.load and irc.trace make one"
            raise Error(f"this needs a module, not a {type(module).__name__}; {hint}")
        if backend not in BACKENDS:
            raise Error(f"unknown back end '{backend}'; there are {' and '.join(BACKENDS)}")
        self._module, self._backend, self._manager = module.copy(), backend, manager
        verify(self._module)
        given = {} if weights is None else weights_for(module, weights)
        self._variables = Variables(self._module, given, seed)
        self._progress: Progress | None = None
        self._steps: dict[BatchStep, Step] = {}
        self._reports: list[Report] = []
        self.history = self._reports
        """What training has reported so far, unless a function has this name."""
        functions = self._module.all(Function)
        self._assigns = any(isinstance(op, Assign) for op in self._module.walk()) or any(
            port.variable for function in functions for port in function.output_ports
        )
        self._functions = {each.sym_name: CompiledFunction(self, each) for each in functions}
        vars(self).update((n, f) for n, f in self._functions.items() if not n.startswith("_"))

    def _weights(self) -> dict[str, Array]:
        return self._variables.arrays()

    def __getitem__(self, name: str) -> CompiledFunction:
        functions: dict[str, CompiledFunction] = vars(self).get("_functions", {})
        if name not in functions:
            hint = suggestion(str(name), functions, "@")
            raise MissingFunctionError(f"there is no function @{name}{hint}")
        return functions[name]

    __getattr__ = __getitem__

    def __repr__(self) -> str:
        return f"<irc module on '{self._backend}': {', '.join(self._functions)}>"


class CompiledFunction:
    def __init__(self, owner: Compiled, function: Function) -> None:
        # It keeps no reference to its owner, so that dropping that frees the variables at once.
        self.module, self.variables = owner._module, owner._variables
        self.backend, self.manager, self.needs_lock = owner._backend, owner._manager, owner._assigns
        self.name, self.parameters = function.sym_name, Parameters(function)
        self._specializations: dict[Hashable, Specialization] = {}

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        """One result comes bare, several as a tuple, and none as None."""
        results = self.results(*arguments, **named)
        return results[0] if len(results) == 1 else tuple(results) or None

    def results(self, /, *arguments: Any, **named: Any) -> Sequence[Any]:
        parameters = self.parameters
        arrays: Sequence[Any] = arguments
        if named or len(arguments) != len(parameters.ports):
            for name in parameters.names[: len(arguments)]:
                if name in named:
                    raise parameters.error(f"%{name} is given twice")
            arrays = parameters.require(parameters.arrange(arguments, named))
        if is_recording():
            from irc.frontend.calls import call_compiled, needs_tracing

            if needs_tracing(arrays):
                return call_compiled(self, arrays)
        # Arrays of types that have been seen as they are need no checks.
        key = tuple([(x.shape, x.dtype) if type(x) is np.ndarray else None for x in arrays])
        specialization = self._specializations.get(key)
        if specialization is None:
            arrays = [parameters.fit(position, x) for position, x in enumerate(arrays)]
            specialization = self.specialized(list(map(type_of, arrays)))
        return specialization.call(arrays)

    def specialized(self, types: Sequence[TensorType]) -> Specialization:
        key = tuple((each.static_shape, each.element.dtype) for each in types)
        found = self._specializations.get(key)
        if found is None:
            # No lock is held meanwhile, so calls that have their code go on.
            found = Specialization(self, types)
            recent = list(self._specializations.items())[1 - _MOST_SPECIALIZATIONS :]
            self._specializations = dict([*recent, (key, found)])
        return found

    def __repr__(self) -> str:
        return f"<irc function @{self.name}: {self.parameters.function.function_type}>"


class Specialization:
    """A function compiled for one set of types, and where each of its buffers comes from."""

    def __init__(self, source: CompiledFunction, types: Sequence[TensorType]) -> None:
        module = source.module.copy()
        self.needs = values_needed(module, isolate(module, source.name, types))
        self.variables = source.variables
        self.executable = build(module, source.name, source.backend, source.manager)
        inputs, outputs = self.executable.inputs, self.executable.outputs
        for port in inputs:
            if port.variable and source.module.lookup(port.variable, Variable).type != port.type:
                raise source.parameters.error(f"@{port.variable} is not declared as {port.type}")
        overwritten = {port.tied for port in outputs}
        self.inputs: list[str | Callable[[Array], Buffer]] = [
            port.variable or (Buffer.copy_of if position in overwritten else Buffer.of)
            for position, port in enumerate(inputs)
        ]
        self.outputs = [(p.tied, p.type.static_shape, p.type.element.dtype) for p in outputs]
        self.returned = [at for at, port in enumerate(outputs, len(inputs)) if not port.variable]
        self.assigned = {port.variable for port in outputs if port.variable}
        for port in outputs:
            if port.variable and (port.tied is None or inputs[port.tied].variable != port.variable):
                raise source.parameters.error(f"the new @{port.variable} must be tied to the old")
        self.needs_lock = source.needs_lock and any(port.variable for port in inputs)

    def buffers(self, arrays: Sequence[Array]) -> list[Buffer]:
        """One for each port, as the executable takes them."""
        if self.variables.unset:
            self.variables.check_set(self.needs)
        stored, given = self.variables.buffers, iter(arrays)
        buffers = [stored[x] if isinstance(x, str) else x(next(given)) for x in self.inputs]
        for tied, shape, dtype in self.outputs:
            buffers.append(Buffer.empty(shape, dtype) if tied is None else buffers[tied])
        return buffers

    def call(self, arrays: Sequence[Array]) -> list[Array]:
        with self.variables.lock if self.needs_lock else _NO_LOCK:
            buffers = self.buffers(arrays)
            self.executable.run(buffers)
            if self.assigned:
                self.variables.unset -= self.assigned
        return [buffers[position].array for position in self.returned]

    def repeat(
        self, whole: Sequence[Array], stepped: Sequence[Array], results: Sequence[Array]
    ) -> None:
        """Many calls at once. Each takes the `whole` arguments and then one slice of each `stepped`
        one, and fills one slice of each of the `results`."""
        with self.variables.lock:
            buffers = self.buffers([*whole, *stepped])
            for position, result in zip(self.returned, results, strict=True):
                buffers[position] = Buffer(result)
            arguments = [at for at, x in enumerate(self.inputs) if not isinstance(x, str)]
            sliced = {*arguments[len(whole) :], *self.returned}
            is_stepped = [position in sliced for position in range(len(buffers))]
            self.executable.repeat(buffers, is_stepped, len(stepped[0]))
            self.variables.unset -= self.assigned


_NO_LOCK = nullcontext()
