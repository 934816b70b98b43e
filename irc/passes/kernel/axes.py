"""Splitting, merging and reordering a nest's axes, none of which changes what it computes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from irc.dialects import kernel, loop
from irc.ir import Op, Value, builder
from irc.ir.expr import Apply, Expr, Size, atoms, is_fixed, leaves, stride, substitute, variable
from irc.ir.ranges import quotient
from irc.ir.types import index
from irc.passes.graph.common.typical import typical
from irc.passes.kernel.analysis import (
    reads_weights,
    reorderable_axes,
    size_of,
    typical_stride,
)
from irc.passes.kernel.building import Point, name_axes


def _indexed_users(nest: kernel.Nest) -> list[Op]:
    """The ops that use the nest's axes, once all do so through an index expression."""
    for axis in nest.axes:
        for user in list(axis.uses):
            if axis in user.declared_operands:
                with builder.before(user):
                    value = loop.Index.emit(at=[variable(axis)], types=[index])
                count = len(user.declared_operands)
                declared = [value if each is axis else each for each in user.operands[:count]]
                user.set_operands([*declared, *user.operands[count:]])
    users = {user for axis in nest.axes for user in axis.uses}
    return [op for op in nest.body.walk() if op in users]  # Each index before what it feeds.


def _replace_axes(
    nest: kernel.Nest, sizes: Sequence[Size], old_point: Callable[[Point], Point]
) -> None:
    """Gives the nest new axes. `old_point` gives the old coordinates from the new."""
    positions, old_axes = {user: user.indices for user in _indexed_users(nest)}, nest.axes
    nest.sizes, nest.body.arguments = tuple(sizes), []
    new_point: Point = [variable(nest.body.add_argument(index)) for _ in sizes]
    name_axes(nest)
    coordinates = dict(zip(old_axes, old_point(new_point), strict=True))
    for user, expressions in positions.items():
        user.set_indices(*(substitute(each, coordinates) for each in expressions))


def split_axis(nest: kernel.Nest, axis: int, inner: Size) -> None:
    sizes = nest.sizes
    _replace_axes(
        nest,
        (*sizes[:axis], sizes[axis] // inner, inner, *sizes[axis + 1 :]),
        lambda new: [*new[:axis], new[axis] * inner + new[axis + 1], *new[axis + 2 :]],
    )


def join_first_axes(nest: kernel.Nest) -> None:
    """Where the two do not move together, addresses get a division."""
    (outer, inner, *rest), (first, second, *_) = nest.sizes, nest.axes
    joined = Value(index, nest.body, first.name)
    positions, row = {user: user.indices for user in _indexed_users(nest)}, variable(joined)
    nest.sizes, nest.body.arguments = (outer * inner, *rest), [joined, *nest.axes[2:]]

    def moved(position: Size) -> Size:
        step = stride(position, second)
        is_linear = step is not None and stride(position, first) == step * inner
        coordinates = (0, row) if is_linear else (row // inner, row % inner)
        return substitute(position, dict(zip((first, second), coordinates, strict=True)))

    for user, expressions in positions.items():
        user.set_indices(*map(moved, expressions))
    name_axes(nest)


def reorder_axes(nest: kernel.Nest, order: Sequence[int]) -> None:
    nest.sizes = tuple(nest.sizes[axis] for axis in order)
    nest.body.arguments = [nest.axes[axis] for axis in order]
    name_axes(nest)


def divisions(*positions: Size) -> list[Apply]:
    found = (atom for position in positions for atom in atoms(position))
    found = (a for a in found if isinstance(a, Apply) and a.function in ("floordiv", "mod"))
    return [atom for atom in found if not is_fixed(variable(atom))]


def split_away_division(*positions: Size) -> bool:
    """Splits one axis so that a division in `positions` becomes exact, if there is such an axis."""
    for division in divisions(*positions):
        dividend, divisor = division.arguments
        assert isinstance(dividend, Expr)
        for axis in leaves(dividend):
            nest = axis.region.op if isinstance(axis, Value) and not axis.op else None
            if isinstance(nest, kernel.Nest) and (step := stride(dividend, axis)):
                inner = quotient(divisor, -step if typical(step, axis) < 0 else step)
                outer = inner and is_fixed(inner) and quotient(size_of(axis), inner)
                if inner and outer and min(typical(inner, axis), typical(outer, axis)) > 1:
                    split_axis(nest, nest.axes.index(axis), inner)
                    return True
    return False


def output_order(op: kernel.Generic) -> list[int]:
    """The order of loops that goes through the first result from front to back."""
    if not op.stores:
        return list(range(len(op.axes)))
    free = reorderable_axes(op)
    # An axis that moves the address only through a computed index stays in front.
    position = op.stores[0].address
    steps = [(axis in free and typical_stride(position, axis)) or math.inf for axis in op.axes]
    return sorted(range(len(steps)), key=lambda axis: -abs(steps[axis]))


def normalize(op: kernel.Generic) -> None:
    """Puts the axes in the order of the output, and merges those that always move together."""
    if len(op.axes) > 1 and (order := output_order(op)) != sorted(order):
        reorder_axes(op, order)
    for nest in op.walk():
        if isinstance(nest, kernel.Reduce) and nest.may_reorder and len(nest.axes) > 1:
            _follow_memory(nest)
        if isinstance(nest, kernel.Nest) and len(nest.axes) > 1:
            merge_axes(nest)


def _follow_memory(reduce: kernel.Reduce) -> None:
    """Beside weights, which will be packed in any order, it follows the other operand."""
    loads = [op for op in reduce.body if isinstance(op, kernel.Load)]
    others = [load for load in loads if not reads_weights(load)]
    if len(others) == 1 < len(loads):
        steps = [abs(typical_stride(others[0].address, axis) or 0) for axis in reduce.axes]
        reorder_axes(reduce, sorted(range(len(steps)), key=lambda axis: -steps[axis]))


def merge_axes(nest: kernel.Nest) -> None:
    positions = [position for user in _indexed_users(nest) for position in user.indices]
    steps = [[stride(position, axis) for position in positions] for axis in nest.axes]
    sizes, owner = [nest.sizes[0]], [0]
    for axis, size in enumerate(nest.sizes[1:], 1):
        pairs = zip(steps[axis - 1], steps[axis], strict=True)
        if all(inner is not None and outer == inner * size for outer, inner in pairs):
            sizes[-1] *= size
        else:
            sizes.append(size)
        owner.append(len(sizes) - 1)
    if len(sizes) < len(owner):
        # Addresses are linear in merged axes, so the innermost of each run can stand for it.
        is_last = [axis + 1 == len(owner) or owner[axis + 1] != n for axis, n in enumerate(owner)]
        _replace_axes(
            nest, sizes, lambda new: [new[n] * last for n, last in zip(owner, is_last, strict=True)]
        )
