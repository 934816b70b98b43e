"""How a user's arrays meet a function's parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from irc.dialects.func import Function, Port
from irc.ir import Error
from irc.ir.diagnostics import OutOfMemoryError, plural, suggestion
from irc.ir.expr import product
from irc.ir.types import Array, TensorType, compatible, scalar_type, shapes_may_agree

T = TypeVar("T")


def numpy_array(value: Any, what: str) -> Array:
    try:
        array = np.asarray(value)
        if array.dtype == object and not array.ndim:
            raise TypeError(f"it is a {type(value).__name__}")
        scalar_type(array.dtype)
    except Error as error:
        raise Error(f"{what} is no array of numbers: {error.message}") from None
    except (ValueError, TypeError) as error:
        raise Error(f"{what} is no array of numbers: {error}") from None
    return array


def fit(value: Any, declared: TensorType, what: str) -> Array:
    """`value` as an array of the `declared` type, copied only if its elements must change. Floats
    take any numbers, and integers any integers that fit. `what` names the parameter in errors."""
    array = numpy_array(value, what)
    check_fit(array, declared, what)
    try:
        with np.errstate(over="ignore"):
            return array.astype(declared.element.dtype, copy=False)
    except MemoryError as error:
        raise OutOfMemoryError.of(error) from None


def check_fit(array: Array, declared: TensorType, what: str) -> None:
    given, wanted = scalar_type(array.dtype), declared.element
    if not compatible(declared.with_shape(array.shape), declared):
        raise Error(f"{what} is {declared}, but is given {TensorType(array.shape, given)}")
    if wanted.is_float or given is wanted or not array.size:
        return
    if given.is_float:
        raise Error(f"{what} is {declared}, but is given floats ({given}); convert them first")
    low, high = wanted.limits
    for extreme in (int(array.min()), int(array.max())):
        if not low <= extreme <= high:
            raise Error(f"{what} is {declared}, but is given {extreme}, which does not fit")


def fit_rows(given: TensorType, declared: TensorType) -> TensorType:
    """`given`, with its rows flattened or their axes of size 1 changed where that makes it fit."""
    if not given.sizes or not declared.sizes:
        return given
    if shapes_may_agree(given.sizes, declared.sizes):
        return given
    rows, *row = given.sizes
    have, want = [size for size in row if size != 1], [s for s in declared.sizes[1:] if s != 1]
    if len(want) == 1:
        have = [product(row)]
    if not shapes_may_agree((rows, *have), (declared.sizes[0], *want)):
        return given
    return given.with_shape([rows, *(1 if s == 1 else have.pop(0) for s in declared.sizes[1:])])


def with_fitted_rows(array: Array, declared: TensorType) -> Array:
    return array.reshape(fit_rows(declared.with_shape(array.shape), declared).static_shape)


class Parameters:
    """What a caller passes to a function: its input ports, other than those of variables."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.ports: list[Port] = [port for port in function.input_ports if not port.variable]
        self.names = [port.name for port in self.ports]

    def describe(self, position: int) -> str:
        name = self.names[position]
        return f"{f'%{name}' if name else f'parameter {position}'} of @{self.function.sym_name}"

    def error(self, message: str) -> Error:
        return Error(message, self.function.location)

    def arrange(self, positional: Sequence[T], named: Mapping[str, T]) -> list[T | None]:
        """One entry for each parameter. The positional ones fill the places that no name takes."""
        for name in named:
            if name not in self.names:
                hint = suggestion(name, filter(None, self.names), "%")
                raise self.error(f"@{self.function.sym_name} has no parameter %{name}{hint}")
        if len(positional) + len(named) > len(self.ports):
            count, given = plural(len(self.ports), "argument"), len(positional) + len(named)
            raise self.error(f"@{self.function.sym_name} takes {count}, but is given {given}")
        rest = iter(positional)
        return [named[name] if name and name in named else next(rest, None) for name in self.names]

    def require(self, arranged: Sequence[T | None]) -> list[T]:
        for position, value in enumerate(arranged):
            if value is None:
                type_ = self.ports[position].type
                raise self.error(f"{self.describe(position)}, a {type_}, is given no value")
        return [value for value in arranged if value is not None]

    def fit(self, position: int, value: Any) -> Array:
        try:
            return fit(value, self.ports[position].type, self.describe(position))
        except Error as error:
            error.location = error.location or self.function.location
            raise
