"""`irc.jit`: traces and compiles a function once for each signature that it is called with."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from functools import wraps
from typing import Any

import numpy as np

from irc.frontend.array import Array, array_type
from irc.frontend.conversion import EXACT_TYPES, TracedNumber, as_array, is_number, number_as
from irc.frontend.dispatch import MISS, Call, generate_call
from irc.frontend.locations import fail
from irc.frontend.operators import Tensor
from irc.frontend.program import cached
from irc.frontend.pytree import Static, Tree, flatten
from irc.frontend.scope import IDLE, SCOPE
from irc.frontend.signature import (
    Positions,
    as_positions,
    check_callable,
    flatten_arguments,
    leaf_names,
    positional_names,
)
from irc.frontend.staging import Staged
from irc.frontend.trace import active_trace
from irc.ir.types import TensorType
from irc.runtime import BACKENDS

_MOST_SIGNATURES = 256
_MOST_RECENT = 4


def jit(
    function: Callable[..., Any] | None = None,
    donate_argnums: Positions = (),
    static_argnums: Positions = (),
    *,
    static_argnames: str | Iterable[str] = (),
    backend: str = "c",
) -> Callable[..., Any]:
    """`function`, compiled. Its arguments and results are arrays, numbers and pytrees of them.

    Static arguments are any hashable values, and each new one compiles again. The memory of
    donated arguments may hold the results, so using them after the call raises. Without a
    function, it gives a decorator.
    """
    if function is None:
        options: dict[str, Any] = {"static_argnames": static_argnames, "backend": backend}
        return lambda decorated: jit(decorated, donate_argnums, static_argnums, **options)
    cache = _Cache(function, donate_argnums, static_argnums, static_argnames, backend)
    recent, scope = cache.recent, SCOPE.get

    @wraps(function)
    def jitted(*arguments: Any, **keywords: Any) -> Any:
        if scope() is IDLE:
            for call in recent:
                result = call(arguments, keywords)
                if result is not MISS:
                    return result
        return cache.call(arguments, keywords)

    return jitted


class _Cache:
    def __init__(
        self,
        function: Callable[..., Any],
        donated: Positions,
        static: Positions,
        static_names: str | Iterable[str],
        backend: str,
    ) -> None:
        check_callable(function, "irc.jit")
        if backend not in BACKENDS:
            fail(f"unknown back end '{backend}'; there are {' and '.join(BACKENDS)}")
        self.function, self.backend = function, backend
        self.donated = self._selected(as_positions(donated, "donate_argnums"), ())
        names = [static_names] if isinstance(static_names, str) else list(static_names)
        self.static = self._selected(as_positions(static, "static_argnums"), names)
        if self.donated & self.static:
            fail("an argument cannot be both static and donated")
        self.staged: dict[Hashable, Staged] = {}
        self.calls: dict[Hashable, Call] = {}
        self.recent: list[Call] = []

    def _selected(self, positions: tuple[int, ...], names: Iterable[str]) -> set[int | str]:
        """The chosen parameters by position and by name, since a call may use either."""
        selected: set[int | str] = {*positions, *names}
        for position, name in enumerate(positional_names(self.function)):
            if selected & {position, name}:
                selected |= {position, name}
        return selected

    def call(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        count = len(arguments)
        marked = tuple([self._marked(x, {k, k - count}) for k, x in enumerate(arguments)])
        named = {name: self._marked(value, {name}) for name, value in keywords.items()}
        leaves, tree = flatten_arguments((marked, named))
        if trace := active_trace(leaves):
            with trace.entered():
                results, result_tree = flatten(self._apply(tree, leaves, map(_exact, leaves)))
                return result_tree.build(map(as_array, results))
        leaves = [leaf if _is_passed_as_is(leaf) else as_array(leaf) for leaf in leaves]
        types = tuple(map(_parameter_type, leaves))
        signature = (tree, types, tuple(map(is_number, leaves)))
        staged = cached(
            self.staged, signature, lambda: self._stage(tree, leaves, types), _MOST_SIGNATURES
        )
        if SCOPE.get().tapes:
            return staged([_exact(leaf) for leaf in leaves])
        call = cached(
            self.calls,
            (signature, *map(type, leaves)),
            lambda: generate_call(staged, tree, leaves, self._donated_leaves(tree, leaves)),
            _MOST_SIGNATURES,
        )
        self.recent[:] = [call, *(each for each in self.recent if each is not call)][:_MOST_RECENT]
        return call(*tree.build(leaves))

    def _marked(self, value: Any, places: set[Any]) -> Any:
        if not places & self.static:
            return value
        try:
            hash(value)
        except TypeError:
            fail(f"a static argument must be hashable, which a {type(value).__name__} is not")
        return Static.by_identity(value) if isinstance(value, Tensor) else Static.of(value)

    def _apply(self, tree: Tree, leaves: list[Any], arrays: Iterable[Array]) -> Any:
        pairs = zip(leaves, arrays, strict=True)
        arguments, keywords = tree.build(TracedNumber(x) if is_number(n) else x for n, x in pairs)
        return self.function(*arguments, **keywords)

    def _stage(self, tree: Tree, leaves: list[Any], types: tuple[TensorType, ...]) -> Staged:
        positional, named = tree.children
        names = [*positional_names(self.function, len(positional.children)), *named.keys]
        paths = leaf_names(positional.children + named.children, names)
        return Staged(lambda *xs: self._apply(tree, leaves, xs), types, paths, self.backend)

    def _donated_leaves(self, tree: Tree, leaves: list[Any]) -> tuple[int, ...]:
        positional, named = tree.children
        count = len(positional.children)
        places: list[set[Any]] = [{k, k - count} for k in range(count)]
        places += [{name} for name in named.keys]
        pairs = zip(places, positional.children + named.children, strict=True)
        flags = [bool(place & self.donated) for place, child in pairs for _ in range(child.size)]
        return tuple(k for k, leaf in enumerate(leaves) if flags[k] and not is_number(leaf))


def _is_passed_as_is(leaf: Any) -> bool:
    is_numpy = type(leaf) is np.ndarray or isinstance(leaf, np.generic)
    return leaf.dtype.isnative if is_numpy else type(leaf) in (bool, int, float)


def _parameter_type(leaf: Any) -> TensorType:
    if isinstance(leaf, Array):
        return leaf.type
    if is_number(leaf):
        return TensorType((), EXACT_TYPES[type(leaf)])
    return array_type(leaf.shape, leaf.dtype)


def _exact(leaf: Any) -> Array:
    if isinstance(leaf, TracedNumber):
        return leaf.exact
    return number_as(leaf, EXACT_TYPES[type(leaf)]) if is_number(leaf) else as_array(leaf)
