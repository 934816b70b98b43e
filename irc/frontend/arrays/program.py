"""Programs: pure functions of arrays. Whatever runs eagerly, from one op up, is one."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, TypeVar

import numpy as np

from irc.dialects.func import Function
from irc.dialects.graph.custom_gradient import inherit_lost_gradient
from irc.frontend.arrays.array import Array, array_type
from irc.frontend.arrays.eager_choice import is_compiled, is_view
from irc.frontend.arrays.locations import located
from irc.frontend.arrays.scope import IDLE, SCOPE, within
from irc.frontend.bounded_cache import cached
from irc.frontend.tracing.trace import Build, Trace, active_trace, built
from irc.interpreter.prepared import prepared, quietly
from irc.ir import Error, Location, Module, Value, builder
from irc.ir.caching import cached_property
from irc.ir.diagnostics import UNKNOWN, OutOfMemoryError
from irc.ir.types import TensorType, bind_sizes
from irc.passes.graph.common.call_graph import callees_first
from irc.passes.graph.common.regions import build_region
from irc.passes.graph.shapes.sizes import substitute_within
from irc.runtime import Buffer, Executable, build
from irc.runtime.buffers import result_buffers
from irc.runtime.native import NativeExecutable

T = TypeVar("T")
Run = Callable[[Sequence[Array]], list[Array]]

_MOST_CACHED_OPS = 1024
_LARGE_BYTES = 1 << 20


class Program:
    """`function`, which has no variables. Without a `backend` it is eager work, which goes to NumPy
    or to compiled code by its size and by whether it `is_reused`. Tapes note a call as one step."""

    def __init__(
        self,
        module: Module,
        function: Function,
        backend: str | None = None,
        is_reused: bool = False,
    ) -> None:
        self.module = module
        self.function = function
        self.backend = backend
        self.is_reused = is_reused
        self.is_open = bool(function.size_names)
        self.pullbacks: dict[Hashable, Any] = {}
        """The gradients that tapes have derived from it."""

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        scope = SCOPE.get()
        if scope.trace:
            return self.inline(scope.trace, arrays)
        try:
            results = self._run(arrays)
        except Error as error:
            raise located(error) from None
        except MemoryError as error:
            raise located(OutOfMemoryError.of(error)) from None
        for tape in scope.tapes:
            tape.record(self, arrays, results)
        return results

    @cached_property
    def _run(self) -> Run:
        if self.backend:
            return self._run_open if self.is_open else _on_buffers(self.executable)
        if is_compiled(self.function, self.is_reused):
            with suppress(Error):  # Eager mode also works where there is no C compiler.
                return _on_buffers(self._eager_executable(), is_eager=True)
        return _on_numpy(self.function)

    def _eager_executable(self) -> Executable:
        module = self.module.copy()
        for op in module.walk() if self.is_reused else ():
            op.location = UNKNOWN  # So that all lines share one entry of the cache.
        return build(module, self.function.sym_name)

    @cached_property
    def executable(self) -> Executable:
        assert self.backend
        return build(self.module.copy(), self.function.sym_name, self.backend)

    def jitted(self, function: Callable[..., T]) -> Callable[..., T]:
        """For a program with named sizes: `function`, whose first arguments are the program's."""
        from irc.frontend.jit import jit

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

    def _run_open(self, arrays: Sequence[Array]) -> list[Array]:
        with within(IDLE):
            return self._for_any_sizes(*arrays)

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


def _on_numpy(function: Function) -> Run:
    evaluate, of_data = prepared(function.body), Array.of_data
    # The order of a sum follows the layout, which an array may change unseen.
    order: Any = "K" if all(is_view(x) or x.is_terminator for x in function.body) else "C"

    def run(arrays: Sequence[Array]) -> list[Array]:
        contents = []
        for x in arrays:
            contents.append(np.asarray(x._contents(), None, order))
        return [*map(of_data, quietly().run(evaluate, *contents))]

    return run


def _on_buffers(executable: Executable, is_eager: bool = False) -> Run:
    types = [array_type(x.type.static_shape, x.type.element.dtype) for x in executable.outputs]
    sources = []
    for shape, dtype in ((x.static_shape, x.element.dtype) for x in types):
        is_large = math.prod(shape) * dtype.itemsize > _LARGE_BYTES
        sources.append(partial(_large_source if is_large else _small_source, shape, dtype))
    call: Callable[[Sequence[Buffer]], None] = executable.run
    if is_eager and isinstance(executable, NativeExecutable):
        call = executable.run_frugally

    def run(arrays: Sequence[Array]) -> list[Array]:
        outputs = [source()() for source in sources]
        call([x._buffer or x._readable_buffer() for x in arrays] + outputs)
        return [*map(Array, types, outputs)]

    return run


def _new_source(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Callable[[], Buffer]:
    return result_buffers(array_type(shape, dtype))


# All programs share their sources of buffers, so that few buffers are kept for reuse.
_small_source, _large_source = lru_cache(16)(_new_source), lru_cache(4)(_new_source)


_OPS: dict[Hashable, Program] = {}
"""An array's type goes by its `id`, which stays its own since the program holds on to it."""


def apply_all(build: Build, *operands: Array, **attributes: Any) -> list[Array]:
    """The one way to apply an op: under a trace it is added, and otherwise it is run."""
    return _applied(build, operands, attributes)


def apply(build: Build, *operands: Array, **attributes: Any) -> Array:
    """`apply_all`, for the one result."""
    return _applied(build, operands, attributes)[0]


def _applied(build: Build, operands: Sequence[Array], attributes: dict[str, Any]) -> list[Array]:
    # Their text tells 0, 0.0 and -0.0 apart, as comparing the attributes would not.
    key: list[Any] = [build, repr(attributes) if attributes else None]
    for operand in operands:
        key.append(id(operand.type))
    program = None if SCOPE.get().trace else _OPS.get(tuple(key))
    if program is None:
        if trace := active_trace(operands):
            return trace.emit(build, operands, **attributes)
        make = partial(_single_op, build, [operand.type for operand in operands], attributes)
        program = cached(_OPS, tuple(key), make, _MOST_CACHED_OPS)
    return program(operands)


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
    return Program(module, function, is_reused=True)
