"""The graph ops that cannot evaluate themselves: those with regions, symbols or expansions."""

import math
from collections.abc import Sequence

import numpy as np

from irc.dialects.composite import Composite
from irc.dialects.graph.control import Call, Cond, Grad, Scan, While
from irc.dialects.graph.custom_gradient import CustomGradient
from irc.dialects.graph.indexing import Scatter
from irc.dialects.graph.reduction import Cumulative, Reduce, Sort
from irc.dialects.graph.variables import Assign, Read
from irc.interpreter.combining import combine, reduce_first_axis, scatter, ufunc, widened
from irc.interpreter.machine import Interpreter, handles
from irc.ir.types import Array, type_of


@handles(Composite)
def _composite(interpreter: Interpreter, op: Composite, *operands: Array) -> list[Array]:
    region, results = op.expansion([type_of(operand) for operand in operands])
    inner = Interpreter(interpreter.variables)
    inner.run(region, operands)
    return [inner.values[result] for result in results]


@handles(Call)
def _call(interpreter: Interpreter, op: Call, *arguments: Array) -> list[Array]:
    return interpreter.call(op.function, arguments)


@handles(Grad)
def _grad(interpreter: Interpreter, op: Grad, *arguments: Array) -> None:
    op.fail("must be expanded by --autodiff before it can run")


@handles(CustomGradient)
def _custom_gradient(interpreter: Interpreter, op: CustomGradient, *xs: Array) -> list[Array]:
    return interpreter.run(op.forward, xs)


@handles(Read)
def _read(interpreter: Interpreter, op: Read) -> Array:
    if op.variable not in interpreter.variables:
        op.fail(f"reads @{op.variable}, which has no value yet")
    return interpreter.variables[op.variable]


@handles(Assign)
def _assign(interpreter: Interpreter, op: Assign, value: Array) -> None:
    interpreter.variables[str(op.variable)] = value


@handles(Cond)
def _cond(interpreter: Interpreter, op: Cond, condition: Array) -> list[Array]:
    return interpreter.run(op.if_true if condition else op.if_false)


@handles(While)
def _while(interpreter: Interpreter, op: While, *initial: Array) -> Sequence[Array]:
    carries: Sequence[Array] = initial
    while interpreter.run(op.condition, carries)[0]:
        carries = interpreter.run(op.body, carries)
    return carries


@handles(Scan)
def _scan(interpreter: Interpreter, op: Scan, *operands: Array) -> list[Array]:
    carries, sequences = list(operands[: op.carry_count]), operands[op.carry_count :]
    stacks = [np.empty(r.shaped.static_shape, r.element.dtype) for r in op.results[len(carries) :]]
    count = len(sequences[0]) if sequences else op.step_count
    assert isinstance(count, int)
    for step in range(count)[:: -1 if op.reverse else 1]:
        yielded = interpreter.run(op.body, carries + [each[step, ...] for each in sequences])
        carries = yielded[: op.carry_count]
        for stack, value in zip(stacks, yielded[op.carry_count :], strict=True):
            stack[step] = value
    return carries + stacks


@handles(Reduce)
def _reduce(interpreter: Interpreter, op: Reduce, *operands: Array) -> list[Array]:
    xs, initial, axes = operands[: len(op.xs)], operands[len(op.xs) :], op.reduced_axes
    count = math.prod(xs[0].shape[axis] for axis in axes)
    moved = [np.moveaxis(x, axes, range(len(axes))) for x in xs]
    flat = [x.reshape(count, *x.shape[len(axes) :]) for x in moved]
    totals = reduce_first_axis(interpreter, op, flat, initial, op.unordered)
    return [np.expand_dims(total, axes) if op.keepdims else total for total in totals]


@handles(Cumulative)
def _cumulative(interpreter: Interpreter, op: Cumulative, *xs: Array) -> list[Array]:
    results = [x.copy() for x in xs]
    views = [np.moveaxis(x, op.along, 0)[:: -1 if op.reverse else 1] for x in results]
    if op.function:
        wide = widened(views[0])
        views[0][...] = ufunc(op).accumulate(wide, dtype=wide.dtype)
        return results
    for step in range(1, len(views[0])):
        before, now = ([view[position, ...] for view in views] for position in (step - 1, step))
        combined = [x.copy() for x in combine(interpreter, op, before, now)]
        for view, value in zip(views, combined, strict=True):
            view[step] = value
    return results


@handles(Sort)
def _sort(interpreter: Interpreter, op: Sort, *xs: Array) -> list[Array]:
    """A merge sort in which every element finds its place by a binary search in the other run."""
    rows = [np.moveaxis(x, op.along, -1) for x in xs]
    length = rows[0].shape[-1]
    position, run = np.arange(length), 1
    while run < length:
        pair, is_right = position // (2 * run) * (2 * run), position // run % 2 == 1
        other = np.minimum(np.where(is_right, pair, pair + run), length)
        low = np.broadcast_to(other, rows[0].shape)
        high = np.broadcast_to(np.minimum(other + run, length), rows[0].shape)
        for _ in range(run.bit_length()):
            middle = (low + high) // 2
            probes = [np.take_along_axis(row, np.minimum(middle, length - 1), -1) for row in rows]
            # Among equals, those of the left run come first.
            goes_after = np.where(
                is_right,
                ~interpreter.run(op.precedes, rows + probes)[0],
                interpreter.run(op.precedes, probes + rows)[0],
            ) & (low < high)
            low, high = np.where(goes_after, middle + 1, low), np.where(goes_after, high, middle)
        order = np.argsort(pair + position % run + low - other, axis=-1, kind="stable")
        rows, run = [np.take_along_axis(row, order, -1) for row in rows], run * 2
    return [np.moveaxis(row, -1, op.along) for row in rows]


@handles(Scatter)
def _scatter(interpreter: Interpreter, op: Scatter, *operands: Array) -> list[Array]:
    targets = [target.copy() for target in operands[: op.count]]
    positions, is_valid = op.positions(targets[0].shape, operands[2 * op.count :])
    updates = [update[is_valid] for update in operands[op.count : 2 * op.count]]
    flat = [target.reshape(-1) for target in targets]
    scatter(interpreter, op, flat, np.asarray(positions)[is_valid], updates)
    return targets
