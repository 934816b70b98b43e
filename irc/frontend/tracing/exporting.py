"""`irc.trace`: a Python function as a module."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from irc.frontend.arrays.conversion import as_array
from irc.frontend.arrays.locations import fail, located
from irc.frontend.arrays.operators import Tensor
from irc.frontend.arrays.pytree import flatten
from irc.frontend.arrays.scope import IDLE, within
from irc.frontend.arrays.signature import (
    check_callable,
    flatten_arguments,
    leaf_names,
    positional_names,
)
from irc.frontend.arrays.variable import publish_variables
from irc.frontend.tracing.trace import Draft
from irc.ir import Error, Module, verify
from irc.ir.expr import Expr, leaves, variable
from irc.ir.syntax import parse_type
from irc.ir.types import ShapedType, TensorType
from irc.passes.graph.optimize.dce import Dce
from irc.passes.graph.shapes.sizes import name_anonymous_sizes, size_names, substitute_within


def trace(function: Callable[..., Any], *examples: Any, name: str = "main") -> Module:
    """A module with `function` as `@name`, and the variables that it uses with their values now.

    Each example is an array, a type such as "?x784xf32" or "*xf32", or a pytree of those. Every
    leaf becomes a parameter, and every leaf of what the function gives becomes a result.
    """
    check_callable(function, "irc.trace")
    given, tree = flatten_arguments(examples)
    types = [tensor_type(each) for each in given]
    draft = Draft(name, is_exported=True)
    names = leaf_names(tree.children, positional_names(function, len(examples)))
    for type_, path in zip(types, names, strict=True):
        draft.parameter(type_, path)
    name_anonymous_sizes(draft.function)
    with draft.trace.running():
        results = flatten(function(*tree.build(draft.trace.arguments)))[0]
        draft.finish([as_array(result) for result in results])
    Dce().run(draft.module)
    return exported(draft, size_names(types))


def tensor_type(example: Any) -> TensorType:
    """The type that `example` has or spells."""
    if isinstance(example, str):
        try:
            example = parse_type(example if "<" in example else f"tensor<{example}>")
        except Error as error:
            raise located(error) from None
        if not isinstance(example, TensorType):
            fail(f"a parameter must be a tensor, not {example}")
    if isinstance(example, TensorType):
        return example
    with within(IDLE):
        return (example if isinstance(example, Tensor) else as_array(example)).type


def exported(draft: Draft, own_names: Sequence[str]) -> Module:
    """The finished draft's module. Sizes keep only the user's names, and those that ops need."""
    function = draft.function
    used = (n for op in function.body.walk() for n in _names_in(tuple(op.attributes.values())))
    substitute_within(function, {name: variable(name) for name in {*own_names, *used} - {"?"}})
    function.set_returns(function.returned)
    publish_variables(draft)
    verify(draft.module)
    return draft.module


def _names_in(attribute: Any) -> Iterator[str]:
    if isinstance(attribute, Expr):
        yield from leaves(attribute)
    elif isinstance(attribute, ShapedType):
        yield from size_names([attribute])
    elif isinstance(attribute, tuple):
        for item in attribute:
            yield from _names_in(item)
