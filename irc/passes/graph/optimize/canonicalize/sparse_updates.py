"""Adds scattered updates straight to their destination, so that no dense gradient is made.

%g = graph.scatter %zeros, %u, %i {combine = "add"}
%step = graph.multiply %rate, %g
%new = graph.subtract %w, %step

becomes `graph.scatter %w, -%rate * %u, %i`, which touches only the rows that change. The
others stay exactly as they were, even if they hold -0.0 or the rate is not finite.
"""

from irc.dialects.constant import uniform_value
from irc.dialects.elementwise import function_of_result
from irc.dialects.functions import add, multiply, subtract
from irc.dialects.graph.indexing import Scatter
from irc.ir import OPS, Op, Value
from irc.passes.graph.common.matching import before_broadcast, has_exact_shapes, is_used_only_by
from irc.passes.graph.optimize.canonicalize.patterns import simplifies


@simplifies(OPS["graph.add"], OPS["graph.subtract"])
def _sparse_update(op: Op) -> Value | None:
    function = function_of_result(op.result)
    for dense, sparse in [op.operands, op.operands[::-1]] if function is add else [op.operands]:
        scale, scatters = _scaled_scatters(sparse, op)
        if scatters and dense.type == sparse.type and has_exact_shapes(dense):
            if function is subtract and scale is not None:
                scale = -scale
            for scatter in reversed(scatters):
                (update,) = scatter.updates
                update = scale * update if scale else update if function is add else -update
                dense = Scatter.emit(dense, update, *scatter.index_tensors, **scatter.attributes)
                scatter.out_of_range = "skip"  # Its check has moved, so it can die.
            return dense
    return None


def _scaled_scatters(value: Value, user: Op) -> tuple[Value | None, list[Scatter]]:
    product = value.op
    if product and function_of_result(value) is multiply and is_used_only_by(value, user):
        for scale, other in (product.operands, product.operands[::-1]):
            if scale.shaped.sizes == ():
                return scale, _scatters_into_zeros(other, product)
    return None, _scatters_into_zeros(value, user)


def _scatters_into_zeros(value: Value, user: Op) -> list[Scatter]:
    """The chain of additions that makes `value` from zeros, last first; empty if there is none."""
    chain = []
    while isinstance(op := value.op, Scatter) and op.combine == "add":
        if not is_used_only_by(value, user):
            return []
        chain.append(op)
        value, user = op.targets[0], op
    return chain if chain and uniform_value(before_broadcast(value)) == 0 else []
