"""`irc.custom_vjp`: a function with a gradient of the user's own."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from functools import update_wrapper
from typing import Any

from irc.dialects.graph.custom_gradient import CustomGradient
from irc.frontend.array import Array
from irc.frontend.conversion import as_array
from irc.frontend.locations import fail
from irc.frontend.pytree import Tree, flatten, spread, tree_map
from irc.frontend.scope import is_recording
from irc.frontend.signature import Positions, as_positions, check_callable
from irc.frontend.staging import traced
from irc.frontend.trace import Trace, Tracer
from irc.frontend.transforms.tape import gradient_for
from irc.ir.diagnostics import plural

_UNDER_WAY: ContextVar[tuple[custom_vjp, ...]] = ContextVar("custom gradients", default=())
"""The functions whose `forward` or `backward` is being traced. Those often call the function."""


class custom_vjp:
    """Wraps `function`, to which `defvjp` then gives a gradient.

    `forward(*arguments)` gives the function's result and residuals. `backward(residuals, gradient)`
    gives a tuple with a gradient, or None, for each argument. The arguments at `nondiff_argnums`
    may be any values; they get no gradient, and `backward` takes them first.
    """

    def __init__(self, function: Callable[..., Any], nondiff_argnums: Positions = ()) -> None:
        check_callable(function, "irc.custom_vjp")
        update_wrapper(self, function)
        self.function = function
        self.fixed = sorted(as_positions(nondiff_argnums, "nondiff_argnums"))
        self.rules: tuple[Callable[..., Any], Callable[..., Any]] | None = None

    def defvjp(self, forward: Callable[..., Any], backward: Callable[..., Any]) -> None:
        self.rules = forward, backward

    def __call__(self, *given: Any, **keywords: Any) -> Any:
        if self.rules is None:
            fail("this custom_vjp function has no gradient yet; call its defvjp first")
        bound = inspect.signature(self.function).bind(*given, **keywords)
        bound.apply_defaults()
        if bound.kwargs:
            fail("a custom_vjp function cannot have keyword-only parameters")
        arguments = [
            x if k in self.fixed else tree_map(as_array, x) for k, x in enumerate(bound.args)
        ]
        if not is_recording() or self in _UNDER_WAY.get():
            return tree_map(as_array, self.function(*arguments))
        token = _UNDER_WAY.set((*_UNDER_WAY.get(), self))
        try:
            return traced(lambda trace: self._build(trace, arguments), arguments)
        finally:
            _UNDER_WAY.reset(token)

    def _build(self, trace: Trace, arguments: list[Any]) -> Any:
        assert self.rules
        fixed = {k: x for k, x in enumerate(arguments) if k in self.fixed}
        operands, tree = flatten([x for k, x in enumerate(arguments) if k not in fixed])
        with trace.nested([each.type for each in operands]) as (forward,), forward.entered():
            free = iter(tree.build(forward.arguments))
            pair = self.rules[0](
                *(fixed[k] if k in fixed else next(free) for k in range(len(arguments)))
            )
            if not (isinstance(pair, tuple | list) and len(pair) == 2):
                fail("the forward of a custom_vjp function must give a pair (result, residuals)")
            outputs, output_tree = flatten(tree_map(as_array, pair[0]))
            residuals, residual_tree = flatten(pair[1])
            # A residual that is an output stays one, so that higher orders use this gradient too.
            known = set(map(id, outputs))
            saved = outputs + [x for x in residuals if isinstance(x, Tracer) and id(x) not in known]
            forward.give(saved)

        types = [each.type for each in saved + outputs]
        with trace.nested(types) as (backward,), backward.entered():
            inside = dict(zip(map(id, saved), backward.arguments, strict=False))
            gradients = self.rules[1](
                *fixed.values(),
                residual_tree.build(inside.get(id(each), each) for each in residuals),
                output_tree.build(backward.arguments[len(saved) :]),
            )
            backward.give(_checked(gradients, operands, tree))
        regions = [forward.region, backward.region]
        return output_tree.build(
            trace.emit(CustomGradient, operands, regions=regions, count=len(outputs))
        )


def _checked(gradients: Any, operands: list[Array], tree: Tree) -> list[Array]:
    if not isinstance(gradients, tuple | list) or len(gradients) != len(tree.children):
        wanted = plural(len(tree.children), "gradient")
        fail(f"the backward of a custom_vjp function must give a tuple of {wanted}")
    leaves = spread(gradients, tree, "the result of backward")
    return [gradient_for(x, 0 if g is None else g) for x, g in zip(operands, leaves, strict=True)]
