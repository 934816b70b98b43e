"""The scalar regions of reductions, scatters and sorts, once their ops are converted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from irc.dialects.constant import uniform_value
from irc.dialects.elementwise import ElementwiseFunction, astype, function_of_result
from irc.ir import Op, Region, Value


def named_function(region: Region) -> ElementwiseFunction | None:
    """The function that can combine by its name, if the region is no more than that."""
    if len(region.yielded) != 1 or len(region.arguments) != 2:
        return None
    (result,) = region.yielded
    function = function_of_result(result)
    is_direct = result.op and set(result.op.operands) == set(region.arguments)
    return function if function and function.identity and is_direct else None


def is_identity(initial: Value, function: ElementwiseFunction) -> bool:
    known = uniform_value(initial)
    assert function.identity
    return known is not None and bool(known == function.identity(initial.element))


def combiner(region: Region) -> dict[str, Any]:
    """How to ask a graph op to combine as `region` does."""
    function = named_function(region)
    return {"combine": function.name} if function else {"regions": [region.clone({})]}


def promoted(values: Sequence[Value], region: Region) -> list[Value]:
    """A region may work in wider types than the tensors have."""
    arguments = region.arguments[len(values) :]
    return [astype(x, each.element) for x, each in zip(values, arguments, strict=True)]


def halves(op: Op, values: Sequence[Value]) -> tuple[Sequence[Value], Sequence[Value]]:
    if not values or len(values) % 2:
        op.fail("needs its operands in pairs")
    return values[: len(values) // 2], values[len(values) // 2 :]
