"""`irc.vmap`: traces a function on one example, and has the vmap pass batch it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from irc.dialects.graph.variables import Assign
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import as_array
from irc.frontend.arrays.locations import fail, located
from irc.frontend.arrays.pytree import Tree, flatten, spread
from irc.frontend.arrays.signature import check_callable, plain
from irc.frontend.namespace.manipulation import moveaxis
from irc.frontend.tracing.staging import traced
from irc.frontend.tracing.trace import Trace
from irc.ir import Error
from irc.ir.expr import Size
from irc.ir.types import most_precise, sizes_may_agree
from irc.passes.graph.common.regions import dependencies
from irc.passes.graph.vmap import build_batched


def vmap(
    function: Callable[..., Any],
    in_axes: Any = 0,
    out_axes: Any = 0,
    *,
    axis_size: int | None = None,
) -> Callable[..., Any]:
    """`function`, applied to each slice along `in_axes`, with the results stacked along `out_axes`.

    Each is an axis, None for a value that all slices share, or a pytree of those that matches the
    top of the arguments or results. Keyword arguments are sliced along axis 0.
    """
    check_callable(function, "irc.vmap")

    def build(trace: Trace, leaves: list[Any], tree: Tree) -> Any:
        axes = spread((in_axes, 0), tree, "in_axes")
        pairs = list(zip(leaves, axes, strict=True))
        batches = [moveaxis(leaf, axis, 0) for leaf, axis in pairs if axis is not None]
        size = _common_size(batches, plain(axis_size))
        with trace.nested([x.type.with_shape(x._sizes[1:]) for x in batches]) as (body,):
            slices = iter(body.arguments)
            with body.entered():
                arguments, keywords = tree.build(x if a is None else next(slices) for x, a in pairs)
                results, result_tree = flatten(function(*arguments, **keywords))
                body.give([as_array(result) for result in results])
        region, result_axes = body.region, spread(out_axes, result_tree, "out_axes")
        for op in region.walk():
            if isinstance(op, Assign):
                op.fail("cannot be under irc.vmap; return the value, or give dropout a key")
        shared = [x for x, axis in zip(region.yielded, result_axes, strict=True) if axis is None]
        if not dependencies(region, shared).isdisjoint(region.arguments):
            fail("out_axes is None for a result that differs between slices")
        values = [trace.value_of(batch) for batch in batches]
        try:
            with trace.holding([region]), trace.building():
                stacked = trace.wrap(build_batched(region, values, [True] * len(values), size))
        except Error as error:
            raise located(error) from None
        finally:
            body.discard()
        return result_tree.build(
            x[0] if axis is None else moveaxis(x, 0, axis)
            for x, axis in zip(stacked, result_axes, strict=True)
        )

    @wraps(function)
    def mapped(*arguments: Any, **keywords: Any) -> Any:
        leaves, tree = flatten((arguments, keywords))
        return traced(lambda trace: build(trace, leaves, tree), leaves)

    return mapped


def _common_size(batches: Sequence[Array], given: Size | None) -> Size:
    sizes = [batch._sizes[0] for batch in batches] + ([] if given is None else [given])
    if not sizes:
        fail("irc.vmap needs an argument to slice, or an axis_size")
    size: Size = sizes[0]
    for other in sizes:
        if not sizes_may_agree(size, other):
            fail(f"irc.vmap needs one size along the mapped axes, but has {size} and {other}")
        size = most_precise(size, other)
    return size
