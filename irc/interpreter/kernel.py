"""Kernels, evaluated at many points at once: each axis is an array that broadcasts with the rest.

Schedules never change a result, so they are ignored.
"""

import math

import numpy as np

from irc.dialects import kernel
from irc.interpreter.combining import reduce_first_axis, scatter
from irc.interpreter.machine import Interpreter, handles
from irc.ir.types import Array

_POINTS_AT_ONCE = 1 << 22


@handles(kernel.Empty)
def _empty(interpreter: Interpreter, op: kernel.Empty) -> Array:
    return np.broadcast_to(np.zeros((), op.result.element.dtype), op.result.shaped.static_shape)


@handles(kernel.Tiles)
def _tiles(interpreter: Interpreter, op: kernel.Tiles) -> list[Array]:
    return interpreter.run(op.body)


@handles(kernel.Generic)
def _generic(interpreter: Interpreter, op: kernel.Generic) -> list[Array]:
    """The kernel's own points lie along the last array axis; each reduction adds one before."""
    values = interpreter.values
    results = {store: [values[each].copy() for each in store.destinations] for store in op.stores}
    reductions = [each for each in op.body.walk() if isinstance(each, kernel.Reduce)]
    inner = [
        math.prod(math.prod(n.extents) for n in [r, *kernel.nests_around(r)[:-1]])
        for r in reductions
    ]
    count, chunk = math.prod(op.extents), max(_POINTS_AT_ONCE // max(inner, default=1), 1)
    for start in range(0, count, chunk):
        points = np.arange(start, min(start + chunk, count))
        values.update(zip(op.axes, np.unravel_index(points, op.extents or (1,)), strict=False))
        for each in op.body:
            if isinstance(each, kernel.Store):
                positions = np.broadcast_to(interpreter.indices(each)[0], points.shape)
                updates = [np.broadcast_to(values[value], points.shape) for value in each.values]
                flat = [target.reshape(-1) for target in results[each]]
                scatter(interpreter, each, flat, positions, updates)
            else:
                interpreter.execute(each)
    return [target for targets in results.values() for target in targets]


@handles(kernel.Reduce)
def _reduce(interpreter: Interpreter, op: kernel.Reduce, *initial: Array) -> list[Array]:
    points = np.arange(math.prod(op.extents)).reshape(-1, *(1,) * len(kernel.nests_around(op)))
    axes = [
        axis.reshape(points.shape) for axis in np.unravel_index(points.ravel(), op.extents or 1)
    ]
    yielded = interpreter.run(op.body, axes[: len(op.axes)])
    captured = [interpreter.values[x] for x in op.inputs() if x.type is x.element]
    shape = np.broadcast_shapes(points.shape, *(x.shape for x in yielded + captured))
    xs = [np.broadcast_to(x, shape) for x in yielded]
    return reduce_first_axis(interpreter, op, xs, initial, op.unordered)


@handles(kernel.Load)
def _load(interpreter: Interpreter, op: kernel.Load, tensor: Array) -> Array:
    (position,), elements = interpreter.indices(op), tensor.reshape(-1)
    if op.word:
        position, elements = position * tensor.itemsize // 4, elements.copy().view(np.int32)
    element: Array = elements[position]
    return element
