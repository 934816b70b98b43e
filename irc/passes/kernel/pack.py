"""Laying out an operand in the order in which register tiles read it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from irc.dialects import kernel
from irc.dialects.constant import TensorConstant, constant
from irc.ir import Module, Pass, Value, builder
from irc.ir.expr import Size, evaluate, stride, variable
from irc.ir.rewriter import erase_dead
from irc.passes.kernel.analysis import Dependence, extent, footprint, keeps_order
from irc.passes.kernel.axes import divisions
from irc.passes.kernel.building import address
from irc.passes.kernel.cost_model import can_pack
from irc.target import DEFAULT_TARGET, Target, target_named

_USES_TO_REPAY_COPY = 4


@dataclass(frozen=True)
class Pack(Pass, name="pack"):
    """Makes the vectors that a reduction loads again and again lie side by side.

    A constant is rearranged now. For anything else the load is marked, and the loops are ordered
    so that a panel is copied once and then used by all tiles that need it:

        kernel.generic %i, %j in [256, 1024] with {order = [1, 0], tile = [4, 24], ...} {
          ... kernel.load %w[1024 * %k + %j] {pack}
    """

    target: str = DEFAULT_TARGET

    def run(self, module: Module) -> None:
        for op in module.walk():
            is_ready = isinstance(op, kernel.Generic) and op.tile and op.order is None
            if isinstance(op, kernel.Generic) and is_ready and op.vector_axis is not None:
                _pack(op, op.axes[op.vector_axis], target_named(self.target))
        erase_dead(module.body)


def _pack(op: kernel.Generic, vector_axis: Value, target: Target) -> None:
    dependence = Dependence(op)
    tile = dict(zip(op.axes, op.tile or (), strict=True))
    loads = [load for load in op.loads if can_pack(load, vector_axis, dependence)]
    if not loads or keeps_order(op):
        return
    # All panels have to be ready at the same depth of the loop nest.
    outer = dependence[max(loads, key=lambda load: footprint(load, dependence[load]))] & set(
        op.axes
    )
    uses = math.prod(-(-extent(axis) // tile[axis]) for axis in op.axes if axis not in outer)
    wants_panels = False
    for load in loads:
        is_large = footprint(load, dependence[load] - (outer - {vector_axis})) > target.l1_bytes
        is_strided = stride(load.address, vector_axis) != 1
        is_whole = tile[vector_axis] >= extent(vector_axis)
        if divisions(load.address) or not (is_strided or (is_large and not is_whole)):
            continue
        wants_panels = True
        if isinstance(load.tensor.op, TensorConstant):
            _pack_constant(load, vector_axis, tile[vector_axis])
        elif dependence[load] & set(op.axes) <= outer and (
            is_strided or uses >= _USES_TO_REPAY_COPY
        ):
            load.pack = True
    order = sorted(range(len(op.axes)), key=lambda axis: op.axes[axis] not in outer)
    op.order = tuple(order if wants_panels else range(len(op.axes)))


def _pack_constant(load: kernel.Load, vector_axis: Value, width: int) -> None:
    assert isinstance(load.tensor.op, TensorConstant)
    nests = [each for each in load.ancestors() if isinstance(each, kernel.Nest)][::-1]
    others = [a for n in nests for a in n.axes if a is not vector_axis and stride(load.address, a)]
    shape = [-(-extent(vector_axis) // width), *map(extent, others), width]
    panel, *grid, lane = np.indices(shape, sparse=True)
    # The last panel is filled up with its last element.
    coordinates = {vector_axis: np.minimum(panel * width + lane, extent(vector_axis) - 1)}
    coordinates.update(zip(others, grid, strict=True))
    positions = evaluate(load.address, coordinates.__getitem__, {})
    with builder.after(load.tensor.op):
        packed = constant(load.tensor.op.dense.array.reshape(-1)[positions]).named(load.tensor.name)
    along = variable(vector_axis)
    point: list[Size] = [along // width, *map(variable, others), along % width]
    load.set_operands([packed, *load.operands[1:]])
    load.set_indices(address(shape, point))
