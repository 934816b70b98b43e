"""Inputs as the command line spells them: `[name=]` and then a file, a literal or a bare type."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from textwrap import shorten

import numpy as np

from irc.frontend.data.fitting import Parameters, check_fit, fit_rows, with_fitted_rows
from irc.ir import Error, Location
from irc.ir.diagnostics import plural
from irc.ir.files.arrays import read_arrays
from irc.ir.literals import parse_number
from irc.ir.syntax import parse_type
from irc.ir.types import Array, TensorType, compatible, type_of

_NAME = r"%?(?P<name>[\w$.:/-]+)="
_LITERAL = re.compile(
    rf"(?:{_NAME})??(?P<type>(?:(?:\d+|\?)x)*(?:u?i|b?f)\d+)(?:=(?P<elements>.*))?", re.DOTALL
)
_NUMBER = re.compile(
    rf"(?:{_NAME})?(?P<number>[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|inf|nan))"
)


@dataclass(frozen=True)
class Input:
    origin: str
    """The file or the words that it came from, for errors."""
    type: TensorType
    array: Array | None = None
    name: str | None = None
    """The parameter that it is for, unless its position decides."""

    @staticmethod
    def of(origin: str, array: Array, name: str | None = None) -> Input:
        return Input(origin, type_of(array), array, name)


def read_input(
    text: str, parameters: Parameters, folder: Path = Path(), name: str | None = None
) -> list[Input]:
    """An archive gives several inputs. Files are sought in `folder`. `name` stands for `name=`."""
    if match := _LITERAL.fullmatch(re.sub(r"tensor<(.*?)>", r"\1", text)):
        try:
            return [_literal(name or match["name"], match["type"], match["elements"])]
        except Error as error:
            raise Error(f"in the input '{text[:60]}': {error.message}") from None
    if match := _NUMBER.fullmatch(text):
        return [Input.of("", np.array(parse_number(match["number"])), name or match["name"])]
    match = None if name or os.path.exists(folder / text) else re.match(_NAME, text)
    name, file = (match["name"], text[match.end() :]) if match else (name, text)
    return _from_file(folder / os.path.expanduser(file), name, parameters)


def _literal(name: str | None, type_text: str, elements: str | None) -> Input:
    type_ = parse_type(f"tensor<{type_text}>")
    assert isinstance(type_, TensorType)
    if elements is None:
        return Input("", type_, None, name)
    numbers = [parse_number(word, type_.element) for word in re.findall(r"[^\s,\[\]]+", elements)]
    if not type_.is_static or len(numbers) not in (1, type_.count):
        raise Error(f"{plural(len(numbers), 'element')} cannot fill {type_}")
    with np.errstate(over="ignore"):
        flat = np.array(numbers, type_.element.dtype)
    shape = type_.static_shape
    array = np.broadcast_to(flat[0], shape) if len(flat) == 1 else flat.reshape(shape)
    return Input.of("", array, name)


def _from_file(path: Path, name: str | None, parameters: Parameters) -> list[Input]:
    """The arrays of an archive go to the parameters of their names; if no name fits, in order."""
    wanted = [name] if name else parameters.names
    arrays, origin = read_arrays(path, wanted), str(path)
    if named := [Input.of(origin, array, key) for key, array in arrays.items() if key in wanted]:
        return named
    if len(arrays) == 1 or (name is None and path.suffix.lower() == ".npz"):
        return [Input.of(origin, array, name) for array in arrays.values()]
    names = " or ".join(f"'{each}'" for each in wanted if each)
    message = f"it has no array named {names or 'like a parameter'}, only {', '.join(arrays)}"
    raise Error(message, Location(origin))


@contextmanager
def naming_files(inputs: Iterable[Input | None], kind: type[Error] = Error) -> Iterator[None]:
    """For errors that no one input is to blame for: they also say what each file gave."""
    try:
        yield
    except kind as error:
        for origin, group in groupby(filter(None, inputs), lambda each: each.origin):
            gave = ", ".join(f"{f'%{x.name}: ' if x.name else ''}{x.type}" for x in group)
            if origin:
                error.note(f"this file gave {shorten(gave, 200)}", Location(origin))
        raise


def arrange(inputs: Sequence[Input], parameters: Parameters) -> list[Input | None]:
    positional: list[Input] = []
    named: dict[str, Input] = {}
    for each in inputs:
        if each.name is None:
            positional.append(each)
        elif named.setdefault(each.name, each) is not each:
            raise parameters.error(f"%{each.name} is given twice")
    with naming_files(inputs):
        return parameters.arrange(positional, named)


def read_inputs(texts: Iterable[str], parameters: Parameters) -> list[Input | None]:
    """What the `texts` give each parameter."""
    return arrange([each for text in texts for each in read_input(text, parameters)], parameters)


def fitted_type(given: Input | None, parameters: Parameters, position: int) -> TensorType:
    """The type that a parameter takes for an input, or keeps without one."""
    declared = parameters.ports[position].type
    if given is None:
        return declared
    fitted = fit_rows(given.type, declared).with_element(declared.element)
    is_lossy = given.type.element.is_float and not declared.element.is_float
    if is_lossy or not compatible(fitted, declared):
        what = parameters.describe(position)
        raise _blame(f"{what} is {declared}, but is given {given.type}", given, parameters)
    return fitted


def fitted_array(given: Input, parameters: Parameters, position: int) -> Array:
    """The input in the parameter's shape. Its elements fit, but keep their own type."""
    declared, what = parameters.ports[position].type, parameters.describe(position)
    if given.array is None:
        raise parameters.error(f"{what} needs data, not just the type {given.type}")
    array = with_fitted_rows(given.array, declared)
    try:
        check_fit(array, declared, what)
    except Error as error:
        raise _blame(error.message, given, parameters) from None
    return array


def _blame(message: str, given: Input, parameters: Parameters) -> Error:
    error = parameters.error(message)
    return error.note("the data came from here", Location(given.origin)) if given.origin else error
