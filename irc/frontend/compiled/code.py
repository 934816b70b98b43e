"""The code for one function of a compiled module, and where each of its buffers comes from."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from irc.dialects.func import TYPICAL, Function
from irc.frontend.compiled.variables import Variables, check_variable_ports, values_needed
from irc.frontend.data.fitting import Parameters
from irc.frontend.dispatch.variants import Argument
from irc.ir import Error, Module, PassManager
from irc.ir.conditions import Example, collecting
from irc.ir.expr import Expr, as_function
from irc.ir.types import DYNAMIC, Array, Shape, TensorType
from irc.passes.graph.shapes.assume_sizes import assume_sizes
from irc.passes.graph.shapes.specialize import fix_arguments, keep_only, specialize
from irc.runtime import Buffer, Executable, build


def isolate(module: Module, name: str, types: Sequence[TensorType]) -> Function:
    """Cuts `module` down to one function, whose parameters get the `types`."""
    keep_only(module, name)
    function, given = module.lookup(name, Function), iter(types)
    ports = function.input_ports
    specialize(module, function, [port.type if port.variable else next(given) for port in ports])
    keep_only(module, name)  # Specialised copies have taken the place of its callees.
    return function


@dataclass(frozen=True)
class Definition:
    module: Module
    parameters: Parameters
    variables: Variables
    backend: str
    manager: PassManager | None

    @property
    def name(self) -> str:
        return self.parameters.function.sym_name


class ModuleSource:
    """A function for arguments with the ranks and elements of `types`. Those that determine
    shapes have `values`, by position."""

    def __init__(
        self, definition: Definition, types: Sequence[TensorType], values: Mapping[int, Array]
    ) -> None:
        self.definition, self.types, self.values = definition, types, values
        parameters = definition.parameters
        self.arguments: Sequence[Argument] = [
            Argument(
                port.name,
                parameters.describe(position),
                [
                    isinstance(size, Expr) and position not in values
                    for size in port.type.sizes or [DYNAMIC] * type_.rank
                ],
            )
            for position, (port, type_) in enumerate(zip(parameters.ports, types, strict=True))
        ]

    def specialized(self, shapes: Sequence[Shape]) -> Specialization:
        module, function = self._isolated(shapes)
        return Specialization(self.definition, module, values_needed(module, function))

    def generalized(
        self, shapes: Sequence[Shape], example: Example
    ) -> Callable[[Example], Specialization]:
        with collecting() as gaps:
            module, function = self._isolated(shapes)
        needs = values_needed(module, function)
        assume_sizes(module, function, gaps, example, self.definition.manager)

        def finish(typical: Example) -> Specialization:
            function.attributes[TYPICAL] = {name: typical[name] for name in function.size_names}
            return Specialization(self.definition, module, needs)

        return finish

    def _isolated(self, shapes: Sequence[Shape]) -> tuple[Module, Function]:
        module, name = self.definition.module.copy(), self.definition.name
        if self.values:
            fix_arguments(module, module.lookup(name, Function), self.values)
        types = list(map(TensorType.with_shape, self.types, shapes))
        return module, isolate(module, name, types)


class Specialization:
    """`module`, compiled. `needs` has an error for each variable that must have a value."""

    def __init__(
        self,
        source: Definition,
        module: Module,
        needs: Mapping[str, Error],
        builder: Callable[..., Executable] | None = None,
    ) -> None:
        self.needs, self.variables = needs, source.variables
        self.executable = (builder or build)(
            module, source.name, source.backend, source.manager, frozen=self.variables.frozen
        )
        inputs, outputs = self.executable.inputs, self.executable.outputs
        check_variable_ports(source.parameters.function, inputs, outputs, self.variables.assigned)
        overwritten = {port.tied for port in outputs}
        # For each input, its variable's name or what makes its buffer of an argument.
        self.inputs: list[str | Callable[[Array], Buffer]] = [
            port.variable or (Buffer.copy_of if position in overwritten else Buffer.of)
            for position, port in enumerate(inputs)
        ]
        self.outputs = [
            (
                port.tied,
                as_function(port.type.shape, self.executable.sizes),
                port.type.element.dtype,
            )
            for port in outputs
        ]
        self.returned = [at for at, port in enumerate(outputs, len(inputs)) if not port.variable]
        self.assigned = {port.variable for port in outputs if port.variable}
        self.needs_lock = bool(self.variables.assigned) and any(port.variable for port in inputs)
        self.prepared = [-1]
        """The variables' version at the last `prepare`, in a cell that generated calls share."""
        self.quick_calls: dict[Hashable, Any] = {}
        """The generated calls, by the classes of the arguments."""

    @property
    def has_run(self) -> bool:
        return self.prepared[0] >= 0

    def shed(self) -> None:
        self.quick_calls.clear()
        self.executable.shed()

    def call(self, arrays: Sequence[Array], sizes: Sequence[int] = ()) -> list[Array]:
        variables = self.variables
        if self.needs_lock:
            with variables.lock:
                buffers = self._prepared_buffers(arrays, sizes)
                self.executable.run(buffers, sizes)
                variables.unset -= self.assigned
        else:
            while True:
                if self.prepared[0] != variables.version:
                    with variables.lock:
                        self._prepared_buffers(arrays, sizes)
                version, buffers = self.prepared[0], self._buffers(arrays, sizes)
                self.executable.run(buffers, sizes)
                # A call that new weights overtook may have mixed them with the old ones.
                if version == variables.version:
                    break
        return [buffers[position].array for position in self.returned]

    def repeat(
        self, whole: Sequence[Array], stepped: Sequence[Array], results: Sequence[Array]
    ) -> None:
        """Many calls at once. Each takes the `whole` arguments and then one slice of each `stepped`
        one, and fills one slice of each of the `results`."""
        with self.variables.lock:
            buffers = self._prepared_buffers([*whole, *stepped], ())
            for position, result in zip(self.returned, results, strict=True):
                buffers[position] = Buffer(result)
            arguments = [at for at, x in enumerate(self.inputs) if not isinstance(x, str)]
            sliced = {*arguments[len(whole) :], *self.returned}
            is_stepped = [position in sliced for position in range(len(buffers))]
            self.executable.repeat(buffers, is_stepped, len(stepped[0]))
            self.variables.unset -= self.assigned

    def _buffers(self, arrays: Sequence[Array], sizes: Sequence[int]) -> list[Buffer]:
        """One for each port, as the executable takes them."""
        if self.variables.unset:
            self.variables.check_set(self.needs)
        stored, given = self.variables.buffers, iter(arrays)
        buffers = [stored[x] if isinstance(x, str) else x(next(given)) for x in self.inputs]
        for tied, shape, dtype in self.outputs:
            buffers.append(Buffer.empty(shape(*sizes), dtype) if tied is None else buffers[tied])
        return buffers

    def _prepared_buffers(self, arrays: Sequence[Array], sizes: Sequence[int]) -> list[Buffer]:
        """`_buffers`, once the executable has caught up with the variables. It needs the lock."""
        if self.prepared[0] != self.variables.version:
            self.variables.make_writable(self.assigned)
            self.executable.prepare(self._buffers(arrays, sizes))
            self.prepared[0] = self.variables.version
        return self._buffers(arrays, sizes)
