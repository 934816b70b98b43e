"""Tracing: running Python on stand-ins for arrays, so that its ops become IR."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

from irc.dialects.constant import constant
from irc.dialects.func import Function
from irc.dialects.graph.control import Yield
from irc.dialects.graph.custom_gradient import inherit_lost_gradient
from irc.dialects.graph.shape import Cast
from irc.dialects.graph.variables import Assign, Read
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.locations import fail, user_location
from irc.frontend.arrays.scope import SCOPE, Scope, within
from irc.frontend.tracing.traced_size import TracedCall
from irc.ir import Error, Location, Module, Op, Region, Value, builder
from irc.ir.attributes import SymbolRef
from irc.ir.limits import SHALLOW, check_depth
from irc.ir.module import module_of, rename_symbols
from irc.ir.types import TensorType, Type

if TYPE_CHECKING:
    from irc.frontend.arrays.variable import Variable

Build = type[Op] | Callable[..., Value | Sequence[Value]]
"""An op, or a function that builds ops from values."""


class Tracer(Array):
    """An array that has a type and a value in the IR, but no contents."""

    __slots__ = ("trace", "value")

    def __init__(self, trace: Trace, value: Value) -> None:
        super().__init__(TensorType(value.shaped.sizes, value.element))
        self.trace = trace
        self.value = value

    @property
    def shape(self) -> tuple[Any, ...]:
        call = self.trace.draft.call
        return tuple(map(call.shown, self._sizes)) if call else self._sizes

    def refuse(self, message: str) -> NoReturn:
        owner = self.value.op or self.value.region.op
        error = Error(message, user_location())
        raise error.note("it was made here", owner.location) if owner else error

    def check_alive(self) -> None:
        if not self.trace.is_open:
            self.refuse(
                f"this {self.type} is used after its trace ended; return it from the traced "
                "function instead of storing it"
            )

    def _contents(self) -> NoReturn:
        self.check_alive()
        self.refuse(
            f"a traced {self.type} has no contents yet; choose with irc.where or irc.cond, "
            "or make the argument static"
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        self.check_alive()
        self.refuse(
            f"a traced {self.type} has no contents yet, so NumPy cannot take it; use irc's "
            "function, and to index a NumPy array, irc.asarray(table)[index]"
        )

    def __repr__(self) -> str:
        return f"Array(traced, {self.type})"


class Draft:
    """A function being traced, in a module of its own, and what it takes from around it."""

    def __init__(
        self, name: str, is_exported: bool = False, call: TracedCall | None = None
    ) -> None:
        self.call = call
        """The call that it is traced for, if some of that call's sizes are symbolic here."""
        self.is_exported = is_exported
        """Whether the user gets the module, as opposed to the results of running it."""
        self.module = Module.empty()
        self.function = Function.empty(name, replace(user_location()))
        self.module.add(self.function)
        self.trace = Trace(self, self.function.body)
        self.captured: dict[int, tuple[Array, Value]] = {}
        """The arrays that became constants, by `id`."""
        self.variables: dict[Variable, SymbolRef] = {}
        self.imports: dict[Op, SymbolRef] = {}
        """The names that the functions and variables of other modules have here."""

    def parameter(self, type_: Type, name: str | None = None) -> Tracer:
        # The signature is brought up to date once, in `finish`.
        return Tracer(self.trace, self.function.body.add_argument(type_, name))

    def constant(self, array: Array, is_at_top: bool) -> Value:
        """Constants belong to the whole function, wherever they are first used."""
        if id(array) not in self.captured:
            body = self.function.body
            with builder.InsertionPoint(body, None if is_at_top else body.first, user_location()):
                self.captured[id(array)] = array, constant(array._contents())
        return self.captured[id(array)][1]

    def adopt(self, symbol: Op) -> None:
        """Copies in a function or variable of another module, after all that it refers to."""
        if symbol not in self.imports:
            copy = symbol.clone({})
            self.relink(copy.walk(), module_of(symbol))
            name = copy.attributes["sym_name"] = self.module.unused_name(
                copy.attributes["sym_name"]
            )
            if isinstance(copy, Function):
                copy.sym_visibility = "private"
                inherit_lost_gradient(copy, self.function)
            self.module.body.insert(copy, before=self.function)
            self.imports[symbol] = SymbolRef(name)

    def relink(self, ops: Iterable[Op], source: Module) -> None:
        """Points ops that were copied from `source` at what was adopted from it."""
        rename_symbols(ops, lambda name: self.imports[source.lookup(name, Op)])

    def finish(self, results: Iterable[Array]) -> None:
        self.function.set_returns([self.trace.value_of(result) for result in results])
        self.trace.is_open = False
        for op in self.function.body.walk():
            if isinstance(op, Cast) and op.x.type == op.to:
                op.replace([op.x])


class Trace:
    """The place in a draft where ops go: its body, or a region inside that."""

    def __init__(
        self, draft: Draft, region: Region, parent: Trace | None = None, before: Op | None = None
    ) -> None:
        self.draft = draft
        self.region = region
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        if self.depth > SHALLOW:
            check_depth(self.depth, "branches and loops", user_location())
        self.before = before
        self.is_open = True
        self.aliases: dict[int, tuple[Array, Value]] = {}
        """The copies that stand for arrays, by `id`, since a tape began to watch them."""

    @contextmanager
    def running(self) -> Iterator[Trace]:
        """Takes this thread's ops until the block ends, and is then over."""
        try:
            with within(Scope(self)):
                yield self
        finally:
            self.is_open = False

    def building(self, location: Location | None = None) -> builder.InsertionPoint:
        return builder.InsertionPoint(self.region, self.before, location or user_location())

    def value_of(self, array: Array) -> Value:
        trace: Trace | None = self
        while trace:
            if id(array) in trace.aliases:
                return trace.aliases[id(array)][1]
            trace = trace.parent
        if not isinstance(array, Tracer):
            return self.draft.constant(array, is_at_top=self.parent is None)
        array.check_alive()
        if array.trace.draft is not self.draft:
            array.refuse(f"this {array.type} belongs to another trace; pass it in as an argument")
        return array.value

    def wrap(self, values: Iterable[Value]) -> list[Array]:
        return [Tracer(self, value) for value in values]

    def emit(self, build: Build, operands: Iterable[Array], **attributes: Any) -> list[Array]:
        values = [self.value_of(operand) for operand in operands]
        with self.building():
            try:
                return self.wrap(built(build, values, attributes))
            except Error as error:
                error.location = error.location or builder.current().location
                raise

    @contextmanager
    def nested(self, *argument_types: Sequence[Type]) -> Iterator[list[Trace]]:
        """A trace for each region of an op, which is to be built right after the block."""
        regions = [Region(types) for types in argument_types]
        traces = [Trace(self.draft, region, self) for region in regions]
        try:
            with self.holding(regions) as holder:
                yield traces
                _hoist_reads(holder)
        finally:
            for trace in traces:
                trace.is_open = False

    @contextmanager
    def holding(self, regions: Sequence[Region]) -> Iterator[Op]:
        """Puts `regions` here for a block, since ops find their module through their owners."""
        holder = Op(regions=regions, location=user_location())
        self.region.insert(holder, self.before)
        try:
            yield holder
        except BaseException:
            holder.erase()
            raise
        finally:
            holder.detach()

    @property
    def arguments(self) -> list[Array]:
        return self.wrap(self.region.arguments)

    def entered(self) -> AbstractContextManager[None]:
        return within(Scope(self))

    def give(self, results: Iterable[Array]) -> None:
        """Ends a nested region."""
        self.emit(Yield, results)

    def discard(self) -> None:
        """Erases a nested region that no op is going to hold."""
        for op in self.region:
            op.erase()


def built(build: Build, values: Sequence[Value], attributes: dict[str, Any]) -> Sequence[Value]:
    make: Callable[..., Op | Value | Sequence[Value]] = getattr(build, "create", build)
    results = make(*values, **attributes)
    if isinstance(results, Op):
        return results.results
    return [results] if isinstance(results, Value) else results


def _hoist_reads(holder: Op) -> None:
    """Gives a variable that the regions only read one value outside, to differentiate by."""
    assigned = {op.variable for op in holder.walk() if isinstance(op, Assign)}
    for region in holder.regions:
        for op in region:
            if isinstance(op, Read) and op.variable not in assigned:
                holder.region.insert(op, before=holder)


def active_trace(operands: Iterable[Any] = ()) -> Trace | None:
    """Where an op goes: to this thread's trace, or to the builder that made one of `operands`."""
    if trace := SCOPE.get().trace:
        return trace
    for operand in operands:
        if isinstance(operand, Tracer):
            operand.check_alive()
            if not operand.trace.draft.is_exported:
                fail(f"this {operand.type} belongs to another trace, which is in another thread")
            return operand.trace
    return None


def joining(operands: Iterable[Any]) -> AbstractContextManager[None]:
    """Makes the trace that `operands` call for, if any, this thread's for a block."""
    trace = active_trace(operands)
    return trace.entered() if trace else nullcontext()
