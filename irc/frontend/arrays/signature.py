"""Reading the arguments of a call: their names, positions, leaves and options."""

from collections.abc import Callable, Iterable, Sequence
from inspect import Parameter, signature
from typing import Any

import numpy as np

from irc.frontend.arrays.locations import fail
from irc.frontend.arrays.operators import Tensor
from irc.frontend.arrays.pytree import Tree, flatten
from irc.frontend.arrays.scope import is_tracked
from irc.frontend.arrays.variable import Variable
from irc.frontend.tracing.traced_size import as_size

Positions = int | Iterable[int]


def check_callable(function: Any, what: str) -> None:
    if not callable(function):
        fail(f"{what} needs a function, not a {type(function).__name__}")


def _parameters(function: Callable[..., Any]) -> list[Parameter]:
    try:
        return list(signature(function).parameters.values())
    except ValueError:  # Some builtins do not say.
        return list(signature(lambda *argument, **keywords: None).parameters.values())


def parameter_names(function: Callable[..., Any]) -> list[str]:
    return [parameter.name for parameter in _parameters(function)]


def may_take(function: Callable[..., Any], argument: int | str) -> bool:
    """Whether a call could have an argument at this position, or of this name."""
    kinds = {parameter.kind for parameter in _parameters(function)}
    if isinstance(argument, str):
        return Parameter.VAR_KEYWORD in kinds or argument in parameter_names(function)
    count = len(positional_names(function))
    return Parameter.VAR_POSITIONAL in kinds or -count <= argument < count


def positional_names(function: Callable[..., Any], count: int | None = None) -> list[str]:
    """What the function calls its first `count` arguments; by default, all that it names."""
    parameters = _parameters(function)
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "argument")
    return [*names, *(f"{rest}.{k}" for k in range((count or 0) - len(names)))][:count]


def leaf_names(trees: Sequence[Tree], names: Sequence[str]) -> list[str]:
    return [path for tree, name in zip(trees, names, strict=True) for path in tree.paths(name)]


def as_positions(positions: Positions, what: str) -> tuple[int, ...]:
    found = tuple(positions) if isinstance(positions, Iterable) else (positions,)
    if not all(type(position) is int for position in found):
        fail(f"{what} takes the positions of arguments, not {positions!r}")
    return found


def flatten_arguments(arguments: Any) -> tuple[list[Any], Tree]:
    """A variable is passed as itself, so that the function can assign it."""
    return flatten(arguments, lambda leaf: isinstance(leaf, Variable))


def plain(option: Any) -> Any:
    """An option as an op's attribute: tuples for lists, and Python's numbers for NumPy's."""
    if option is None or type(option) is int:
        return option
    if isinstance(option, Tensor) and is_tracked(option := option._as_array()):
        fail(f"this {option.type} is used as an option, which has no gradient")
    if isinstance(option, Tensor | np.ndarray | np.generic):
        option = option.tolist()
    return (
        tuple(map(plain, option)) if isinstance(option, list | tuple | range) else as_size(option)
    )
