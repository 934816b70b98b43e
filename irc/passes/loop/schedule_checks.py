"""Refusing a hand-written schedule that would change what its kernels compute."""

from __future__ import annotations

from irc.dialects import kernel
from irc.ir import Op, Value
from irc.passes.kernel.analysis import (
    Dependence,
    independent_axes,
    keeps_order,
    stays_in_row,
    store_of,
)
from irc.passes.kernel.storage import overwritten
from irc.passes.kernel.workload import lane_step


def check_lanes(op: kernel.Generic) -> None:
    if op.vector_axis is None or op.lanes == 1:
        return
    axis, dependence = op.axes[op.vector_axis], Dependence(op)
    if axis not in independent_axes(op) and (
        keeps_order(op) or not all(lane_step(store, axis, dependence) for store in op.stores)
    ):
        op.fail(f"cannot put {axis} in vectors, since points along it may store to one place")


def check_rows(tiles: kernel.Tiles) -> None:
    """Threads take the rows in any order, so no row may depend on another."""
    loads: dict[Value, list[kernel.Access]] = {}
    made: set[Op | None] = set()

    def require_own_row(tensor: Value, *accesses: kernel.Access) -> None:
        for access in accesses:
            if not stays_in_row(access):
                access.fail(f"reaches beyond its own row of {tensor}, which these tiles write")

    for op in tiles.kernels:
        if op.axes[0] not in independent_axes(op):
            op.fail("cannot be divided by rows, since two of them may store to one place")
        for new, old in overwritten(op).items():
            earlier = loads.get(old, []) + ([store_of(old)] if old.op in made else [])
            if earlier:
                require_own_row(old, *earlier, store_of(new))
        for load in op.loads:
            loads.setdefault(load.tensor, []).append(load)
            if load.tensor.op in made:
                require_own_row(load.tensor, store_of(load.tensor), load)
        made.add(op)
