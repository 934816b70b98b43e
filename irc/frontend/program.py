"""Programs: pure functions of arrays. Whatever runs eagerly, from one op up, is one."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import numpy as np

from irc.dialects.func import Function
from irc.dialects.graph.custom_gradient import inherit_lost_gradient
from irc.frontend.array import Array
from irc.frontend.locations import located
from irc.frontend.scope import IDLE, SCOPE, within
from irc.frontend.trace import Build, Trace, active_trace, built
from irc.interpreter import Interpreter
from irc.ir import Error, Location, Module, Region, Value, builder
from irc.ir.attributes import attribute_key
from irc.ir.caching import cached_property
from irc.ir.diagnostics import UNKNOWN
from irc.ir.types import TensorType, bind_sizes
from irc.passes.graph.call_graph import callees_first
from irc.passes.graph.lower_to_graph import LowerToGraph
from irc.passes.graph.regions import build_region
from irc.passes.graph.sizes import substitute_within
from irc.runtime import Buffer, Executable, build

T = TypeVar("T")

_MOST_CACHED_OPS = 4096


class Program:
    """`function`, which has no variables. Without a `backend` it is interpreted, with
    no pipeline before that. Tapes note a call as one step."""

    def __init__(self, module: Module, function: Function, backend: str | None = None) -> None:
        self.module = module
        self.function = function
        self.backend = backend
        self.is_open = bool(function.size_names)
        self.pullbacks: dict[Hashable, Any] = {}
        """The gradients that tapes have derived from it."""

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        scope = SCOPE.get()
        if scope.trace:
            return self.inline(scope.trace, arrays)
        try:
            results = self._run(arrays) if self.backend else self._interpret(arrays)
        except Error as error:
            raise located(error) from None
        for tape in scope.tapes:
            tape.record(self, arrays, results)
        return results

    def _interpret(self, arrays: Sequence[Array]) -> list[Array]:
        with np.errstate(all="ignore"):
            results = Interpreter().run(self._primitives, [x._contents() for x in arrays])
        return list(map(Array.of_data, results))

    @cached_property
    def _primitives(self) -> Region:
        """The body with its composite ops expanded, which saves doing that at every run."""
        module = self.module.copy()
        LowerToGraph().run(module)
        return module.lookup(self.function.sym_name, Function).body

    @cached_property
    def executable(self) -> Executable:
        assert self.backend
        return build(self.module.copy(), self.function.sym_name, self.backend)

    def jitted(self, function: Callable[..., T]) -> Callable[..., T]:
        """For a program with named sizes: `function`, whose first arguments are the program's."""
        from irc.frontend.transforms.jit import jit

        def with_fixed_sizes(*arrays: Array) -> T:
            for array, port in zip(arrays, self.function.input_ports, strict=False):
                for size, wanted in zip(array.shape, port.type.shape, strict=True):
                    if isinstance(wanted, int):
                        int(size)  # That makes it a constant of the code.
            return function(*arrays)

        return jit(with_fixed_sizes, sizes="symbolic")

    @cached_property
    def _for_any_sizes(self) -> Callable[..., list[Array]]:
        return self.jitted(lambda *arrays: self(arrays))

    def _run(self, arrays: Sequence[Array]) -> list[Array]:
        if self.is_open:
            with within(IDLE):
                return self._for_any_sizes(*arrays)
        outputs = [Buffer.for_type(port.type) for port in self.executable.outputs]
        self.executable.run([array._readable_buffer() for array in arrays] + outputs)
        return [Array.of_buffer(output) for output in outputs]

    def inline(self, trace: Trace, arrays: Sequence[Array], at: Location = UNKNOWN) -> list[Array]:
        values = [trace.value_of(array) for array in arrays]
        body = self.function.body
        inherit_lost_gradient(self.function, trace.draft.function)
        if self.is_open:
            copy, types = self.function.clone({}), [value.type for value in values]
            substitute_within(copy, bind_sizes(copy.function_type.inputs, types))
            body = copy.body
        if callees := callees_first([self.function])[:-1]:
            for callee in callees:
                trace.draft.adopt(callee)
            body = body.clone({})
            trace.draft.relink(body.walk(), self.module)
        with trace.building(at):
            return trace.wrap(build_region(body, values))


def cached(cache: dict[Any, T], key: object, make: Callable[[], T], limit: int) -> T:
    """The entry for `key`, made if need be. A full cache loses its older half."""
    found = cache.get(key)
    if found is None:
        if len(cache) >= limit:
            for old in list(cache)[: limit // 2]:
                cache.pop(old, None)
        found = cache[key] = make()
    return found


_OPS: dict[Hashable, Program] = {}


def apply_all(build: Build, *operands: Array, **attributes: Any) -> list[Array]:
    """The one way to apply an op: under a trace it is added, and otherwise it is run."""
    if trace := active_trace(operands):
        return trace.emit(build, operands, **attributes)
    types = [operand.type for operand in operands]
    key = (build, attribute_key(attributes) if attributes else None, *types)
    program = cached(_OPS, key, lambda: _single_op(build, types, attributes), _MOST_CACHED_OPS)
    return program(operands)


def apply(build: Build, *operands: Array, **attributes: Any) -> Array:
    """`apply_all`, for the one result."""
    return apply_all(build, *operands, **attributes)[0]


def _single_op(build: Build, types: Sequence[TensorType], attributes: dict[str, Any]) -> Program:
    """Many lines share it, so it has no location."""
    module, function = Module.empty(), Function.empty("main")
    module.add(function)
    values: list[Value] = [function.add_parameter(type_) for type_ in types]
    try:
        with builder.at_end(function.body, UNKNOWN):
            function.set_returns(built(build, values, attributes))
    except Error as error:
        raise located(error) from None
    return Program(module, function)
