"""Loops and buffers, one element or vector at a time. Every access is checked."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from irc.dialects import loop
from irc.dialects.checks import RangeCheck
from irc.dialects.graph.shape import known
from irc.interpreter.machine import Interpreter, handles
from irc.ir.types import Array, VectorType


@handles(loop.Index)
def _index(interpreter: Interpreter, op: loop.Index) -> Array:
    (value,), type_ = interpreter.indices(op), op.result.type
    if isinstance(type_, VectorType):
        value = value + np.arange(type_.lanes) * known(op, [op.stride])[0]
    return np.asarray(value).astype(type_.element.dtype)


@handles(loop.Alloc)
def _alloc(interpreter: Interpreter, op: loop.Alloc) -> Array:
    return np.zeros(op.result.shaped.static_shape, op.result.element.dtype)


@handles(loop.View)
def _view(interpreter: Interpreter, op: loop.View, buffer: Array) -> Array:
    return buffer.reshape(op.result.shaped.static_shape)


def _place(interpreter: Interpreter, op: loop.Access, buffer: Array) -> tuple[Any, ...]:
    place = interpreter.indices(op)
    extremes = list(zip(place, buffer.shape, strict=True))
    if isinstance(op.moved_type, VectorType):
        count, stride = known(op, [op.active_lanes, op.stride])
        place[-1] = place[-1] + np.arange(count) * stride
        extremes += [(last, buffer.shape[-1]) for last in place[-1][-1:]]
    for position, size in extremes:
        if not 0 <= position < size:
            raise RangeCheck.out_of_range(position, 0, size, "index", op.location)
    return tuple(place)


@handles(loop.Load)
def _load(interpreter: Interpreter, op: loop.Load, buffer: Array) -> Any:
    loaded = buffer[_place(interpreter, op, buffer)]
    if isinstance(op.result.type, VectorType):
        return np.concatenate([loaded, np.zeros(op.result.type.lanes - len(loaded), buffer.dtype)])
    return loaded


@handles(loop.Store)
def _store(interpreter: Interpreter, op: loop.Store, value: Array, buffer: Array) -> None:
    place = _place(interpreter, op, buffer)
    buffer[place] = value[: len(place[-1])] if value.ndim else value


@handles(loop.Check)
def _check(interpreter: Interpreter, op: loop.Check) -> None:
    op.evaluate(np.asarray(interpreter.indices(op)[0]))


@handles(loop.For)
def _for(interpreter: Interpreter, op: loop.For, *initial: Array) -> Sequence[Array]:
    carries: Sequence[Array] = initial
    start, stop = interpreter.indices(op)
    for position in range(start, stop, op.step):
        carries = interpreter.run(op.body, [np.asarray(position), *carries])
    return carries


@handles(loop.Parallel)
def _parallel(interpreter: Interpreter, op: loop.Parallel) -> None:
    (start, stop), count = interpreter.indices(op), len(op.body.arguments)
    width = op.step if count == 1 else op.most or max(stop - start, 1)
    for begin in range(start, stop, width):
        interpreter.run(op.body, map(np.asarray, [begin, min(begin + width, stop)][:count]))


@handles(loop.Ahead)
@handles(loop.Block)
def _block(interpreter: Interpreter, op: loop.Ahead | loop.Block) -> None:
    interpreter.run(op.body)


@handles(loop.If)
def _if(interpreter: Interpreter, op: loop.If, condition: Array) -> list[Array]:
    if not condition and len(op.regions) == 1:
        return []
    return interpreter.run(op.if_true if condition else op.if_false)


@handles(loop.While)
def _while(interpreter: Interpreter, op: loop.While) -> None:
    while interpreter.run(op.condition)[0]:
        interpreter.run(op.body)


@handles(loop.Call)
def _call(interpreter: Interpreter, op: loop.Call, *arguments: Array) -> list[Array]:
    return Interpreter().run(op.function.body, arguments)
