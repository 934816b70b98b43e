"""`irc.custom_vjp`: a function with a gradient of the user's own."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import update_wrapper
from itertools import compress
from typing import Any

from irc.dialects.graph.custom_gradient import CustomGradient
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import as_array
from irc.frontend.arrays.locations import fail
from irc.frontend.arrays.pytree import Tree, flatten, spread, tree_map
from irc.frontend.arrays.scope import SCOPE, paused
from irc.frontend.arrays.signature import Positions, as_positions, check_callable
from irc.frontend.tracing.trace import Trace, Tracer, active_trace
from irc.frontend.transforms.recording import EagerRecording, Gradients, Step, identity
from irc.frontend.transforms.rules import Rules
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
        if bound.kwargs:
            fail(f"a custom_vjp function takes its arguments in order, so not {[*bound.kwargs]}")
        bound.apply_defaults()
        arguments = [
            x if k in self.fixed else tree_map(as_array, x) for k, x in enumerate(bound.args)
        ]
        call = _Call(arguments, self.fixed, *self.rules)
        if trace := active_trace(call.operands):
            if self not in _UNDER_WAY.get():
                token = _UNDER_WAY.set((*_UNDER_WAY.get(), self))
                try:
                    with trace.entered():
                        return call.build(trace)
                finally:
                    _UNDER_WAY.reset(token)
        elif tapes := [tape for tape in SCOPE.get().tapes if tape.tracks(call.operands)]:
            return call.record(tapes[-1])
        return tree_map(as_array, self.function(*arguments))


class _Call:
    def __init__(
        self,
        arguments: list[Any],
        fixed: list[int],
        forward: Callable[..., Any],
        backward: Callable[..., Any],
    ) -> None:
        self.arguments, self.user_forward, self.user_backward = arguments, forward, backward
        self.fixed = {k: x for k, x in enumerate(arguments) if k in fixed}
        self.operands, self.tree = flatten([x for k, x in enumerate(arguments) if k not in fixed])

    def forward(self, operands: Sequence[Array]) -> tuple[list[Array], Tree, Any]:
        """The outputs, their structure, and the residuals."""
        free, positions = iter(self.tree.build(operands)), range(len(self.arguments))
        pair = self.user_forward(
            *(self.fixed[k] if k in self.fixed else next(free) for k in positions)
        )
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            fail("the forward of a custom_vjp function must give a pair (result, residuals)")
        return *flatten(tree_map(as_array, pair[0])), pair[1]

    def backward(self, residuals: Any, gradient: Any) -> list[Array]:
        gradients = self.user_backward(*self.fixed.values(), residuals, gradient)
        if not isinstance(gradients, tuple | list) or len(gradients) != len(self.tree.children):
            wanted = plural(len(self.tree.children), "gradient")
            fail(f"the backward of a custom_vjp function must give a tuple of {wanted}")
        return _filled(self.operands, spread(gradients, self.tree, "the result of backward"))

    def build(self, trace: Trace) -> Any:
        with trace.nested([each.type for each in self.operands]) as (forward,), forward.entered():
            outputs, output_tree, kept = self.forward(forward.arguments)
            residuals, residual_tree = flatten(kept)
            # A residual that is an output stays one, so that higher orders use this gradient too.
            known = set(map(id, outputs))
            saved = outputs + [x for x in residuals if isinstance(x, Tracer) and id(x) not in known]
            forward.give(saved)
        with trace.nested([x.type for x in saved + outputs]) as (backward,), backward.entered():
            inside = dict(zip(map(id, saved), backward.arguments, strict=False))
            kept = residual_tree.build(inside.get(id(each), each) for each in residuals)
            backward.give(self.backward(kept, output_tree.build(backward.arguments[len(saved) :])))
        regions = [forward.region, backward.region]
        return output_tree.build(
            trace.emit(CustomGradient, self.operands, regions=regions, count=len(outputs))
        )

    def record(self, tape: EagerRecording) -> Any:
        """`tape` follows only what `forward` closes over. Outer tapes follow all of it."""
        with paused(tape):
            copies = list(map(identity, self.operands))
        outputs, output_tree, residuals = self.forward(copies)
        with paused(tape):
            results = list(map(identity, outputs))

        def cross(step: Step, given: Gradients, wanted: Sequence[bool], rules: Rules) -> Gradients:
            own = self.backward(residuals, output_tree.build(_filled(outputs, given)))
            return list(compress([*own, *given], wanted))

        tape.add(Step([*self.operands, *outputs], results, cross))
        return output_tree.build(results)


def _filled(arrays: Sequence[Array], gradients: Sequence[Any]) -> list[Array]:
    return [gradient_for(x, 0 if g is None else g) for x, g in zip(arrays, gradients, strict=True)]
