"""`irc.grad`, `irc.value_and_grad` and `irc.vjp`: a tape around a function."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

from irc.dialects.graph.control import StopGradient
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import as_array
from irc.frontend.arrays.locations import fail
from irc.frontend.arrays.program import apply
from irc.frontend.arrays.pytree import flatten, tree_map
from irc.frontend.arrays.scope import SCOPE, paused
from irc.frontend.arrays.signature import Positions, as_positions, check_callable
from irc.frontend.tracing.trace import joining
from irc.frontend.transforms.recording import identity
from irc.frontend.transforms.rules import Rules
from irc.frontend.transforms.tape import GradientTape
from irc.ir.diagnostics import plural


class _FunctionTape(GradientTape):
    _is_strict = True


def vjp(
    function: Callable[..., Any], *primals: Any, has_aux: bool = False, rules: Rules | None = None
) -> tuple[Any, ...]:
    """The result of `function(*primals)`, and a function from its gradient to a tuple of theirs.
    With `has_aux`, `function` gives `(result, aux)`, and `aux` comes third."""
    check_callable(function, "irc.vjp")
    sources = tree_map(lambda leaf: identity(as_array(leaf)), primals)
    with _FunctionTape(rules=rules) as tape:
        tape.watch(sources)
        # The function gets containers of its own, which it may change.
        returned = function(*tree_map(lambda leaf: leaf, sources))
        if has_aux and not (isinstance(returned, tuple | list) and len(returned) == 2):
            fail("with has_aux, the function must give a pair (result, aux)")
        result, *aux = returned if has_aux else [returned]
        result = tree_map(as_array, result)
    return result, lambda gradient: tape.gradient(result, sources, gradient), *aux


def value_and_grad(
    function: Callable[..., Any],
    argnums: Positions = 0,
    has_aux: bool = False,
    *,
    rules: Rules | None = None,
) -> Callable[..., Any]:
    """A function that gives `(value, gradient)`, or with `has_aux`, `((value, aux), gradient)`.
    The gradient has the structure of the argument at `argnums`, or is a tuple for several."""
    check_callable(function, "a gradient")
    chosen = as_positions(argnums, "argnums")

    @wraps(function)
    def differentiated(*arguments: Any, **keywords: Any) -> Any:
        count = len(arguments)
        if not all(-count <= position < count for position in chosen):
            fail(f"argnums is {argnums}, but the call has {plural(count, 'positional argument')}")
        positions = list(dict.fromkeys(position % count for position in chosen))

        def of_chosen(*primals: Any) -> Any:
            replaced = dict(zip(positions, primals, strict=True))
            return function(*(replaced.get(k, x) for k, x in enumerate(arguments)), **keywords)

        with joining(flatten(arguments)[0]):
            primals = [arguments[position] for position in positions]
            value, pull_back, *aux = vjp(of_chosen, *primals, has_aux=has_aux, rules=rules)
            _check_scalar(value)
            found = dict(zip(positions, pull_back(1), strict=True))
        gradients = tuple(found[position % count] for position in chosen)
        return (value, *aux) if has_aux else value, gradients[0] if is_one else gradients

    is_one = isinstance(argnums, int)
    return differentiated


def grad(
    function: Callable[..., Any],
    argnums: Positions = 0,
    has_aux: bool = False,
    *,
    rules: Rules | None = None,
) -> Callable[..., Any]:
    """A function that gives the gradient of `function`'s one float, or `(gradient, aux)`."""
    both = value_and_grad(function, argnums, has_aux, rules=rules)

    @wraps(function)
    def differentiated(*arguments: Any, **keywords: Any) -> Any:
        value, gradient = both(*arguments, **keywords)
        return (gradient, value[1]) if has_aux else gradient

    return differentiated


def stop_gradient(x: Any) -> Any:
    """The same arrays, which differentiation treats as constants."""
    return tree_map(_stopped, x)


def _stopped(leaf: Any) -> Array:
    with paused(*SCOPE.get().tapes):
        return apply(StopGradient, as_array(leaf))


def _check_scalar(value: Any) -> None:
    leaves, tree = flatten(value)
    if tree.kind is not None:
        fail(f"a gradient needs one result, not {tree}; has_aux=True passes a second through")
    if leaves[0].shape or not leaves[0].type.element.is_float:
        fail(f"a gradient needs a single float, not a {leaves[0].type}; sum it, or use irc.vjp")
