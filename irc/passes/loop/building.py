"""Making loops and buffers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from irc.dialects import loop
from irc.ir import Region, Value, builder
from irc.ir.expr import Size, minimum, variable
from irc.ir.types import MemRefType, ScalarType, Type, index

LoopBody = Callable[[Size, Sequence[Value]], Sequence[Value] | None]


@dataclass(frozen=True)
class Storage:
    """Where a tensor's elements are: in a buffer of rank 1, which begins at address `start`."""

    buffer: Value
    start: Size = 0

    @staticmethod
    def of(buffer: Value) -> Storage:
        """For a buffer of any rank."""
        return Storage(view(buffer, [buffer.shaped.count]))

    def load(self, position: Size, type_: Type | None = None, **attributes: Any) -> Value:
        types = [type_ or self.buffer.element]
        return loop.Load.emit(self.buffer, at=[position - self.start], types=types, **attributes)

    def store(self, value: Value, position: Size, **attributes: Any) -> None:
        loop.Store.create(value, self.buffer, at=[position - self.start], types=[], **attributes)


def allocate(
    count: Size, element: ScalarType, name: str | None = None, kept: bool = False
) -> Value:
    return loop.Alloc.emit(types=[MemRefType([count], element)], kept=kept).named(name)


def view(buffer: Value, shape: Sequence[Size]) -> Value:
    if buffer.shape == tuple(shape):
        return buffer
    return loop.View.emit(buffer, types=[MemRefType(shape, buffer.element)]).named(buffer.name)


def index_value(size: Size) -> Value:
    return loop.Index.emit(at=[size], types=[index])


def for_range(
    start: Size, stop: Size, body: LoopBody, initial: Sequence[Value] = (), name: str | None = "i"
) -> Sequence[Value]:
    """`body` takes the index and the carried values, and gives the next ones."""
    if isinstance(start, int) and isinstance(stop, int) and stop - start <= 1:
        return (body(start, initial) or ()) if stop > start else initial
    types = [value.type for value in initial]
    region = Region([index, *types])
    op = loop.For.create(*initial, regions=[region], at=[start, stop], types=types)
    for carry, value in zip(op.carries, initial, strict=True):
        carry.name = value.name
    with builder.at_end(region):
        following = body(variable(op.variable.named(name)), op.carries)
        if following:
            loop.Yield.create(*following, types=[])
    return [result.named(value.name) for result, value in zip(op.results, initial, strict=True)]


def copy_buffer(source: Value, destination: Value) -> None:
    count, old, new = source.shaped.count, Storage.of(source), Storage.of(destination)
    for_range(0, count, lambda position, _: new.store(old.load(position), position))


def parallel(count: Size, most: int | None, body: Callable[[Size, Size], object]) -> loop.Parallel:
    """`body` takes a range of the `count` steps."""
    region = Region([index, index])
    op = loop.Parallel.create(regions=[region], at=[0, count], types=[], most=most)
    begin, end = region.arguments[0].named("begin"), region.arguments[1].named("end")
    with builder.at_end(region):
        body(*((variable(begin), variable(end)) if count != 1 else (0, 1)))
    return op


def if_positive(
    amount: Size, body: Callable[..., Sequence[Value] | None], initial: Sequence[Value] = ()
) -> Sequence[Value]:
    """Runs `body`, which takes the `initial` values one by one, once or not at all."""
    return for_range(0, minimum(amount, 1), lambda _, carried: body(*carried), initial, "once")


def when(condition: Value, body: Callable[[], None]) -> None:
    op = loop.If.create(condition, regions=[Region()], types=[])
    with builder.at_end(op.if_true):
        body()
