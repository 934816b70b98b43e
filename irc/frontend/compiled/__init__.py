"""`irc.compile`: a module's functions as Python methods."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from irc.dialects.func import STATIC, Function
from irc.frontend.arrays.operators import Tensor
from irc.frontend.arrays.scope import IDLE, SCOPE, is_recording
from irc.frontend.compiled.code import Definition, ModuleSource, Specialization, isolate
from irc.frontend.compiled.variables import Variables
from irc.frontend.data.fitting import Parameters
from irc.frontend.data.weights import Weights, weights_for
from irc.frontend.dispatch.call_writer import MISS, Find, try_first
from irc.frontend.dispatch.size_history import Dimensions
from irc.frontend.dispatch.size_option import SizesOption, check_sizes_option
from irc.frontend.dispatch.variants import Policy
from irc.ir import Error, Module, PassManager, verify
from irc.ir.diagnostics import suggestion
from irc.ir.types import Array, TensorType, type_of
from irc.runtime import choose_backend

if TYPE_CHECKING:
    from irc.frontend.training.progress import Progress, Report
    from irc.frontend.training.steps import Step
    from irc.passes.graph.training.batch_step import BatchStep

__all__ = ["Compiled", "compile", "isolate", "verified_copy", "weights"]

_scope = SCOPE.get


def compile(
    module: Module,
    backend: str = "c",
    weights: Weights | None = None,
    *,
    seed: int = 0,
    sizes: SizesOption = "auto",
    check_nan: bool = False,
) -> Compiled:
    """An object with one method for each function of `module`, which is compiled when it is
    called. Variables start from `weights`, or else from their initialisers. `sizes` says which
    sizes the code takes at run time; by default, those that keep changing. With `check_nan`, calls
    are interpreted, and raise at the first op that produces NaN."""
    return Compiled(module, choose_backend(backend, check_nan), weights, seed, sizes=sizes)


def weights(compiled: Compiled) -> dict[str, Array]:
    """A copy of each variable's value now, by name."""
    if not isinstance(compiled, Compiled):
        raise Error(f"only a compiled module has weights, not a {type(compiled).__name__}")
    return compiled._weights()


def verified_copy(module: Module) -> Module:
    if not isinstance(module, Module):
        hint = "irc.parse, irc.load and irc.trace make one"
        raise Error(f"this needs a module, not a {type(module).__name__}; {hint}")
    verify(copy := module.copy())
    return copy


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
        sizes: SizesOption = "auto",
    ) -> None:
        self._backend, self._manager = choose_backend(backend), manager
        self._module = verified_copy(module)
        given = {} if weights is None else weights_for(module, weights)
        self._variables = Variables(self._module, given, seed)
        self._progress: Progress | None = None
        self._steps: dict[BatchStep, Step] = {}
        self._reports: list[Report] = []
        self.history = self._reports
        """What training has reported so far, unless a function has this name."""
        functions = self._module.all(Function)
        check_sizes_option(sizes, [x.name for each in functions for x in each.parameters if x.name])
        self._sizes = sizes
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
        self.definition = Definition(
            owner._module, Parameters(function), owner._variables, owner._backend, owner._manager
        )
        self.name, self.parameters = function.sym_name, self.definition.parameters
        self.variables = owner._variables
        self._policy: Policy[Specialization] = Policy(owner._sizes, owner._backend)
        self._recent: list[Callable[[Sequence[Any]], Any]] = []
        ports = self.parameters.ports
        self._fixed = [at for at, port in enumerate(ports) if STATIC in port.attributes]

    @property
    def compile_count(self) -> int:
        """How many times it has been compiled."""
        return self._policy.counts["compile_count"]

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        """One result comes bare, several as a tuple, and none as None. They are NumPy arrays,
        unless an argument is an irc array."""
        if not named and _scope() is IDLE:
            for call in self._recent:
                result = call(arguments)
                if result is not MISS:
                    return result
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
            from irc.frontend.tracing.calls import call_compiled, needs_tracing

            if needs_tracing(arrays):
                return call_compiled(self, arrays)
        # Arrays that some code takes as they are need no checks.
        given, arrays = arrays, [x.numpy() if isinstance(x, Tensor) else x for x in arrays]
        key, dimensions = self._signature(arrays)
        found = (family := self._policy.families.get(key)) and family.find(dimensions)
        if not found:
            arrays = [parameters.fit(position, x) for position, x in enumerate(arrays)]
            key, dimensions = self._signature(arrays)
            found = self._policy.family(key, lambda: self._source(arrays)).get(dimensions)
        elif family and not self._fixed and found[0].has_run:
            self._expect_again(found[0], given, family.find)
        code, sizes = found
        results = code.call(arrays, sizes)
        if any(isinstance(x, Tensor) for x in given):
            from irc.frontend.arrays.array import Array as IrcArray

            return list(map(IrcArray.of_data, results))
        return results

    def _expect_again(self, code: Specialization, arguments: Sequence[Any], find: Find) -> None:
        """Code that is called a second time gets a quicker way in."""
        call = code.quick_calls.get(kinds := tuple(map(type, arguments)), MISS)
        if call is MISS:
            from irc.frontend.compiled.quick_call import generate_call

            call = code.quick_calls[kinds] = generate_call(code, arguments, find)
        if call:
            try_first(call, self._recent)

    def _signature(self, arrays: Sequence[Any]) -> tuple[Hashable, Dimensions]:
        """The key of the code's family, and all sizes end to end."""
        key: tuple[Hashable, ...] = ()
        dimensions: Dimensions = ()
        for x in arrays:
            if type(x) is not np.ndarray:
                return None, ()
            key += (x.ndim, x.dtype)
            dimensions += x.shape
        for position in self._fixed:
            key += (arrays[position].shape, arrays[position].tobytes())
        return key, dimensions

    def _source(self, arrays: Sequence[Array]) -> ModuleSource:
        values = {position: arrays[position].copy() for position in self._fixed}
        return ModuleSource(self.definition, list(map(type_of, arrays)), values)

    def specialized(self, types: Sequence[TensorType]) -> Specialization:
        """New code for these very types."""
        return ModuleSource(self.definition, types, {}).specialized([x.shape for x in types])

    def __repr__(self) -> str:
        return f"<irc function @{self.name}: {self.parameters.function.function_type}>"
