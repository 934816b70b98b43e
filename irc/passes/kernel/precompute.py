"""Work on frozen parameters, done once for all calls."""

from __future__ import annotations

from dataclasses import dataclass

from irc.dialects import kernel
from irc.dialects.constant import constant
from irc.dialects.func import Function
from irc.interpreter import Interpreter
from irc.ir import Module, Pass, builder
from irc.ir.rewriter import erase_dead
from irc.passes.graph.common.typical import typical_count
from irc.passes.kernel.analysis import (
    has_named_sizes,
    independent_axes,
    is_free,
    is_frozen,
    is_weights,
    makes_new_tensors,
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
    """Sets apart the kernels that read nothing but frozen parameters and constants. Those that
    read only constants are worked out now.

        %scale = kernel.generic %i in [64] { ... kernel.load %variance[%i] ... }

    becomes

        %scale = kernel.tiles with {ahead = true, rows = 64} { ... }
    """

    requires = (LowerToKernel(),)

    def run(self, module: Module) -> None:
        for function in module.all(Function):
            for op in function.body:
                if isinstance(op, kernel.Generic) and is_free(op) and _can_go_ahead(op):
                    is_constant = not any(is_frozen(load.tensor) for load in op.loads)
                    _fold(op) if is_constant else put_ahead(op)
            erase_dead(function.body)


def put_ahead(op: kernel.Generic) -> None:
    region, following = op.region, op.next
    rows = op.sizes[0] if op.axes and op.axes[0] in independent_axes(op) else 0
    region.insert(enclose([op], rows, ahead=True), following)


def _fold(op: kernel.Generic) -> None:
    interpreter = Interpreter()
    for each in (*(value.op for value in op.inputs()), op):
        assert each is not None
        interpreter.evaluate(each, ())
    with builder.before(op):
        op.replace([constant(interpreter.values[result]) for result in op.results])


def _can_go_ahead(op: kernel.Generic) -> bool:
    sources = {load.tensor for load in op.loads}
    if not (sources and all(map(is_weights, sources))) or has_named_sizes(op):
        return False
    points, read = point_count(op.axes), sum(map(typical_count, sources))
    most_loads = LONGEST_SUM * points if any(map(is_frozen, sources)) else _MOST_GROWTH * read
    is_short = all(run_count(x) <= min(most_loads, LONGEST_SUM * points) for x in op.loads)
    is_only_read = all(isinstance(user, kernel.Load) for x in op.results for user in x.uses)
    return makes_new_tensors(op) and is_only_read and is_short and points <= _MOST_GROWTH * read
