"""Differentiation of traced arrays, with gradient rules that users write on arrays."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from irc.dialects.elementwise import broadcast_shapes
from irc.dialects.graph.custom_gradient import check_differentiable
from irc.dialects.graph.shape import broadcast_to
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import as_array
from irc.frontend.arrays.locations import fail, located
from irc.frontend.arrays.program import apply
from irc.frontend.arrays.signature import check_callable
from irc.frontend.tracing.trace import Trace
from irc.ir import OPS, Error, Op, Value, builder
from irc.ir.diagnostics import plural, suggestion
from irc.passes.graph.autodiff import Rule, pull_back
from irc.passes.graph.autodiff.rules import unbroadcast

Rules: TypeAlias = Mapping[str, Callable[..., Any]]
"""By op name, `rule(gradient, result, *operands)`, which gives a gradient or None for each operand.

For an op with several results, the first two are tuples. A keyword-only parameter is given the op's
attribute of that name.
"""


def checked_rules(rules: Rules | None) -> Rules:
    for name, rule in (rules or {}).items():
        if name not in OPS:
            fail(f"there is no op '{name}' to give a gradient rule{suggestion(str(name), OPS)}")
        check_callable(rule, f"the rule for '{name}'")
    return dict(rules or {})


def traced_gradients(
    trace: Trace,
    seeds: Sequence[tuple[Array, Array]],
    sources: Sequence[Value],
    rules: Rules,
) -> list[Array]:
    """The gradient of each source, given that of each output in `seeds`."""
    outputs, gradients = ([trace.value_of(seed[k]) for seed in seeds] for k in (0, 1))
    on_values = {name: _on_values(rule, trace) for name, rule in rules.items()}
    try:
        check_differentiable(trace.draft.function)
        with trace.building():
            return trace.wrap(pull_back(outputs, gradients, sources, on_values))
    except Error as error:
        raise located(error) from None


def _on_values(rule: Callable[..., Any], outer: Trace) -> Rule:
    signature = inspect.signature(rule)
    wanted = [p.name for p in signature.parameters.values() if p.kind is p.KEYWORD_ONLY]

    def on_values(op: Op, *gradients: Value | None) -> list[Value | None]:
        point = builder.current()
        with Trace(outer.draft, point.region, outer, point.before).running() as trace:
            given = tuple(None if each is None else trace.wrap([each])[0] for each in gradients)
            results = tuple(trace.wrap(op.results))
            first = (given[0], results[0]) if len(results) == 1 else (given, results)
            arguments = (*first, *trace.wrap(op.operands))
            attributes = {name: getattr(op, name) for name in wanted if name in op.attribute_fields}
            try:
                signature.bind(*arguments, **attributes)
            except TypeError as error:
                operands = plural(len(op.operands), "operand")
                op.fail(f"gives its rule the gradient, the result and {operands}: {error}")
            returned = rule(*arguments, **attributes)
            found = list(returned) if isinstance(returned, list | tuple) else [returned]
            if len(found) != len(op.operands):
                op.fail(
                    f"needs {plural(len(op.operands), 'gradient')} of its rule, not {len(found)}"
                )
            return [_for_operand(trace, x, y) for x, y in zip(found, op.operands, strict=True)]

    return on_values


def _for_operand(trace: Trace, gradient: Any, operand: Value) -> Value | None:
    """A number stands for an array full of it, and what the op broadcast is summed."""
    if gradient is None or not operand.element.is_float:
        return None
    array = as_array(gradient, operand.element)
    if not array.shape:
        array = apply(broadcast_to, array, shape=operand.shape)
    elif broadcast_shapes(array._sizes, operand.shape) == array._sizes:
        array = apply(unbroadcast, array, shape=operand.shape)
    return trace.value_of(array)
