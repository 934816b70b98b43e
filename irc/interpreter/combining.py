"""Reducing and scattering with an op's combiner, for the graph and kernel dialects alike.

Floats are added and multiplied in f64, because NumPy's own f32 sums stall along outer axes.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from irc.dialects.combining import Combining
from irc.interpreter.machine import Interpreter
from irc.ir.types import Array


def widened(x: Array) -> Array:
    return x if x.dtype.kind in "iub" else x.astype(np.float64)


def ufunc(op: Combining) -> Any:
    assert op.function
    return op.function.numpy


def combine(
    interpreter: Interpreter, op: Combining, left: Sequence[Array], right: Sequence[Array]
) -> list[Array]:
    """Runs the combining region on whole arrays; without one, the right side wins."""
    if op.combining_region is None:
        return list(right)
    shape = np.broadcast_shapes(left[0].shape, right[0].shape)
    return [
        np.broadcast_to(x, shape) for x in interpreter.run(op.combining_region, [*left, *right])
    ]


def reduce_first_axis(
    interpreter: Interpreter,
    op: Combining,
    xs: Sequence[Array],
    initial: Sequence[Array],
    unordered: bool,
) -> list[Array]:
    if op.function:
        wide, identity = widened(xs[0]), op.identity(op.result.element)
        total = ufunc(op).reduce(wide, axis=0, dtype=wide.dtype, initial=identity)
        return [np.asarray(total).astype(xs[0].dtype)]
    while unordered and len(xs[0]) > 2:
        half = len(xs[0]) // 2
        pairs = combine(interpreter, op, [x[:half] for x in xs], [x[half : 2 * half] for x in xs])
        xs = [np.concatenate([pair, x[2 * half :]]) for pair, x in zip(pairs, xs, strict=True)]
    totals = [np.broadcast_to(each, xs[0].shape[1:]) for each in initial]
    for position in range(len(xs[0])):
        totals = combine(interpreter, op, totals, [x[position, ...] for x in xs])
    return totals


def scatter(
    interpreter: Interpreter,
    op: Combining,
    targets: Sequence[Array],
    positions: Array,
    updates: Sequence[Array],
) -> None:
    """Combines `updates` into `targets` in place, in order where positions repeat. All are flat."""
    if op.function:
        wide = widened(targets[0])
        ufunc(op).at(wide, positions, widened(updates[0]))
        targets[0][...] = wide
    elif op.combining_region is None:
        for target, update in zip(targets, updates, strict=True):
            target[positions] = update
    else:
        # In a kernel, the region may use scalars that differ from one update to the next.
        scalars = {x: interpreter.values[x] for x in op.inputs() if x.type is x.element}
        for now in _rounds(positions):
            for value, array in scalars.items():
                interpreter.values[value] = np.broadcast_to(array, positions.shape)[now]
            old = [target[positions[now]] for target in targets]
            new = combine(interpreter, op, old, [update[now] for update in updates])
            for target, values in zip(targets, new, strict=True):
                target[positions[now]] = values
        interpreter.values.update(scalars)


def _rounds(positions: Array) -> list[Array]:
    """Which updates are the first for their position, which the second, and so on."""
    order = np.argsort(positions, kind="stable")
    turns = np.arange(len(order)) - np.searchsorted(positions[order], positions[order])
    return np.split(order[np.argsort(turns)], np.cumsum(np.bincount(turns))[:-1])
