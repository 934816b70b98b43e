"""Work on frozen parameters, done once for all calls."""

from __future__ import annotations

from dataclasses import dataclass

from irc.dialects import kernel
from irc.dialects.constant import ConstantOp
from irc.dialects.func import Function
from irc.ir import Module, Op, Pass
from irc.ir.expr import Expr, leaves
from irc.passes.graph.typical import typical_count
from irc.passes.kernel.analysis import (
    independent_axes,
    is_free,
    is_fresh,
    is_frozen,
    point_count,
    run_count,
)
from irc.passes.kernel.lower_to_kernel import LowerToKernel
from irc.passes.kernel.parallelize import enclose
from irc.passes.kernel.split_reductions import LONGEST_SUM

_MOST_GROWTH = 4
"""How many times larger than what it is made from a result may be."""


@dataclass(frozen=True)
class Precompute(Pass, name="precompute"):
    """Sets apart the kernels that read nothing but frozen parameters and constants.

        %scale = kernel.generic %i in [64] { ... kernel.load %variance[%i] ... }

    becomes

        %scale = kernel.tiles with {ahead = true, rows = 64} { ... }
    """

    requires = (LowerToKernel(),)

    def run(self, module: Module) -> None:
        for function in module.all(Function):
            for op in function.body:
                if isinstance(op, kernel.Generic) and is_free(op) and _can_go_ahead(op):
                    put_ahead(op)


def put_ahead(op: kernel.Generic) -> kernel.Tiles:
    region, following = op.region, op.next
    rows = op.sizes[0] if op.axes and op.axes[0] in independent_axes(op) else 0
    region.insert(tiles := enclose([op], rows, ahead=True), following)
    return tiles


def _has_named_sizes(op: Op) -> bool:
    sizes = [size for each in op.walk() if isinstance(each, kernel.Nest) for size in each.sizes]
    positions = [position for each in op.walk() if each.is_indexed for position in each.indices]
    return any(isinstance(size, Expr) for size in sizes) or str in map(type, leaves(*positions))


def _can_go_ahead(op: kernel.Generic) -> bool:
    sources = {x.tensor for x in op.loads if not isinstance(x.tensor.op, ConstantOp)}
    if not (sources and all(map(is_frozen, sources))) or _has_named_sizes(op):
        return False
    is_only_read = all(isinstance(user, kernel.Load) for x in op.results for user in x.uses)
    is_compact = point_count(op.axes) <= _MOST_GROWTH * sum(map(typical_count, sources))
    is_short = all(run_count(load) <= LONGEST_SUM * point_count(op.axes) for load in op.loads)
    return is_only_read and is_compact and is_short and all(map(is_fresh, op.destinations))
