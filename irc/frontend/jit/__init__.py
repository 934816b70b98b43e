"""`irc.jit`: traces and compiles a function for the arguments that it is called with."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import partial, wraps
from typing import Any, TypeVar, cast, overload

import numpy as np

from irc.frontend.arrays.array import Array, array_type
from irc.frontend.arrays.conversion import EXACT_TYPES, TracedNumber, as_array, is_number, number_as
from irc.frontend.arrays.locations import fail, located
from irc.frontend.arrays.operators import Tensor
from irc.frontend.arrays.pytree import Static, Tree, flatten
from irc.frontend.arrays.scope import IDLE, SCOPE
from irc.frontend.arrays.signature import (
    Positions,
    as_positions,
    check_callable,
    flatten_arguments,
    leaf_names,
    may_take,
    parameter_names,
    positional_names,
)
from irc.frontend.bounded_cache import cached
from irc.frontend.dispatch.call_writer import MISS, try_first
from irc.frontend.dispatch.size_option import SizesOption, check_sizes_option
from irc.frontend.dispatch.variants import Argument, Policy
from irc.frontend.jit.quick_call import Call, generate_call
from irc.frontend.jit.source import JitCode, JitSource
from irc.frontend.tracing.staging import Staged
from irc.frontend.tracing.trace import active_trace
from irc.frontend.tracing.traced_size import TracedCall
from irc.ir import Error
from irc.ir.types import TensorType
from irc.runtime import choose_backend

Result = TypeVar("Result")

_MOST_SIGNATURES = 256


@overload
def jit(
    function: Callable[..., Result], *positions: Any, **options: Any
) -> Callable[..., Result]: ...


@overload
def jit(**options: Any) -> Callable[[Callable[..., Result]], Callable[..., Result]]: ...


def jit(  # type: ignore[misc]
    function: Callable[..., Any] | None = None,
    donate_argnums: Positions = (),
    static_argnums: Positions = (),
    *,
    static_argnames: str | Iterable[str] = (),
    backend: str = "c",
    sizes: SizesOption = "auto",
    check_nan: bool = False,
) -> Callable[..., Any]:
    """`function`, compiled. Its arguments and results are arrays, numbers and pytrees of them.

    Static arguments are any hashable values, and each new one compiles again. The memory of
    donated arguments may hold the results, so using them after the call raises. `sizes` says which
    sizes the code takes at run time; by default, those that keep changing. With `check_nan`, calls
    are interpreted, and raise at the first op that produces NaN. Without a function, it gives a
    decorator.
    """
    try:
        backend = choose_backend(backend, check_nan)
    except Error as error:
        raise located(error) from None
    if function is None:
        options: dict[str, Any] = {"static_argnames": static_argnames, "backend": backend}
        return lambda f: jit(f, donate_argnums, static_argnums, sizes=sizes, **options)
    cache = _Cache(function, donate_argnums, static_argnums, static_argnames, backend, sizes)
    recent, scope = cache.recent, SCOPE.get

    @wraps(function)
    def jitted(*arguments: Any, **keywords: Any) -> Any:
        if scope() is IDLE:
            for call in recent:
                result = call(arguments, keywords)
                if result is not MISS:
                    return result
        return cache.call(arguments, keywords)

    # The policy counts in this very dictionary, since a function cannot have a property.
    cache.policy.counts |= vars(jitted) | cache.policy.counts
    jitted.__dict__ = cache.policy.counts
    return jitted


class _Cache:
    def __init__(
        self,
        function: Callable[..., Any],
        donated: Positions,
        static: Positions,
        static_names: str | Iterable[str],
        backend: str,
        sizes: SizesOption,
    ) -> None:
        check_callable(function, "irc.jit")
        self.function, self.backend = function, backend
        self.donated = self._selected(as_positions(donated, "donate_argnums"), ())
        names = [static_names] if isinstance(static_names, str) else list(static_names)
        self.static = self._selected(as_positions(static, "static_argnums"), names)
        if self.donated & self.static:
            fail("an argument cannot be both static and donated")
        try:
            check_sizes_option(sizes, parameter_names(function))
        except Error as error:
            raise located(error) from None
        self.policy: Policy[JitCode] = Policy(sizes, backend)
        self.recent: list[Call] = []

    def _selected(self, positions: tuple[int, ...], names: Iterable[str]) -> set[int | str]:
        """The chosen parameters by position and by name, since a call may use either."""
        selected: set[int | str] = {*positions, *names}
        for each in selected:
            if not may_take(self.function, each):
                fail(f"the function has no argument {each!r} to make static or to donate")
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
                numbers, arrays = list(map(is_number, leaves)), map(_exact, leaves)
                results, result_tree = flatten(_apply(self.function, tree, numbers, *arrays))
                return result_tree.build(map(as_array, results))
        try:
            leaves = [leaf if _is_passed_as_is(leaf) else as_array(leaf) for leaf in leaves]
        except Error as error:
            raise error.note(
                "a jitted function takes arrays and numbers, also in lists, tuples, named tuples "
                "and dicts; name any other argument in static_argnums or static_argnames"
            ) from None
        types = tuple(map(_parameter_type, leaves))
        key = (tree, *((x.rank, x.element) for x in types), *map(is_number, leaves))
        family = self.policy.family(key, lambda: self._source(tree, leaves, types))
        dimensions = tuple([size for x in types for size in x.static_shape])
        if SCOPE.get().tapes:
            source = partial(replace, cast(JitSource, family.source), is_taped=True)
            code, _ = self.policy.family((key, "taped"), source).get(dimensions)
            return code.staged(list(map(_exact, leaves)))
        code, _ = family.get(dimensions)
        kinds = tuple(map(type, leaves))
        if (call := code.calls.get(kinds)) is None:
            donated = self._donated_leaves(tree, leaves)
            call = generate_call(code.lifted, code.staged.tree, tree, leaves, donated, family.find)
            code.calls[kinds] = call
        try_first(call, self.recent)
        return call(*tree.build(leaves))

    def _marked(self, value: Any, places: set[Any]) -> Any:
        if not places & self.static:
            return value
        try:
            hash(value)
        except TypeError:
            fail(f"a static argument must be hashable, which a {type(value).__name__} is not")
        return Static.by_identity(value) if isinstance(value, Tensor) else Static.of(value)

    def _source(self, tree: Tree, leaves: list[Any], types: tuple[TensorType, ...]) -> JitSource:
        positional, named = tree.children
        trees, function, backend = positional.children + named.children, self.function, self.backend
        names = [*positional_names(function, len(positional.children)), *named.keys]
        paths, numbers = leaf_names(trees, names), list(map(is_number, leaves))
        pairs = zip(names, trees, strict=True)
        owners = [name.partition(".")[0] for name, each in pairs for _ in range(each.size)]
        arguments = [
            Argument(owner, f"'{path}'", [True] * type_.rank)
            for owner, path, type_ in zip(owners, paths, types, strict=True)
        ]
        static: dict[Hashable, Staged] = {}

        def trace(types: Sequence[TensorType], call: TracedCall | None) -> Staged:
            def stage() -> Staged:
                body = partial(_apply, function, tree, numbers)
                return Staged(body, types, paths, backend, call)

            return stage() if call else cached(static, tuple(types), stage, _MOST_SIGNATURES)

        return JitSource(arguments, types, self._donated_leaves(tree, leaves), trace)

    def _donated_leaves(self, tree: Tree, leaves: list[Any]) -> tuple[int, ...]:
        positional, named = tree.children
        count = len(positional.children)
        places: list[set[Any]] = [{k, k - count} for k in range(count)]
        places += [{name} for name in named.keys]
        pairs = zip(places, positional.children + named.children, strict=True)
        flags = [bool(place & self.donated) for place, child in pairs for _ in range(child.size)]
        return tuple(k for k, leaf in enumerate(leaves) if flags[k] and not is_number(leaf))


def _apply(function: Callable[..., Any], tree: Tree, numbers: list[bool], *arrays: Array) -> Any:
    pairs = zip(numbers, arrays, strict=True)
    arguments, keywords = tree.build(TracedNumber(x) if is_one else x for is_one, x in pairs)
    return function(*arguments, **keywords)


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
