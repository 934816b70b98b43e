"""Weights: the values of a module's variables, by name, in memory or in a file."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from irc.dialects.graph.variables import Variable
from irc.frontend.data.fitting import fit
from irc.ir import Error, Location, Module
from irc.ir.attributes import DenseElements
from irc.ir.diagnostics import memory_errors, suggestion
from irc.ir.files import PathLike, is_spilled, read_metadata, read_tensors, write_tensors
from irc.ir.storage import MODULE_KEY
from irc.ir.types import Array

STATE_PREFIX = "irc."
"""Starts the names of what training keeps for itself. Weights may have these or lack them."""

_MOST_NAMES_SHOWN = 8


class HasWeights(Protocol):
    def _weights(self) -> dict[str, Array]: ...


Weights: TypeAlias = PathLike | Mapping[str, Any] | HasWeights


@memory_errors()
def weights_for(module: Module, source: Weights) -> dict[str, Array]:
    """The arrays of `source`, checked against the module's variables and given their types."""
    place = Location()
    if isinstance(source, str | os.PathLike):
        source, place = _read(Path(source)), Location(str(source))
    elif hasattr(source, "_weights"):
        source = source._weights()
    elif not isinstance(source, Mapping):
        kinds = "a path, arrays by name, or a compiled module"
        raise Error(f"weights are {kinds}, not {type(source).__name__}")
    variables = {variable.sym_name: variable for variable in module.all(Variable)}
    _check_names(variables, source, place)
    try:
        return {
            name: fit(source[name], variable.tensor_type, f"the variable @{name}")
            for name, variable in variables.items()
            if name in source
        }
    except Error as error:
        error.location = place
        raise


def _read(path: Path) -> dict[str, Array]:
    if path.suffix.lower() != ".npz":
        return read_tensors(path)
    from irc.ir.files.arrays import read_arrays

    return read_arrays(path)


def _check_names(variables: dict[str, Variable], given: Mapping[str, Any], place: Location) -> None:
    def only_in(these: Mapping[str, Any], those: Mapping[str, Any]) -> list[str]:
        return [str(n) for n in these if n not in those and not str(n).startswith(STATE_PREFIX)]

    def listed(names: list[str], form: str) -> str:
        more = len(names) - _MOST_NAMES_SHOWN
        shown = ", ".join(map(form.format, names[:_MOST_NAMES_SHOWN]))
        return f"{shown} and {more} more" if more > 0 else shown

    # A variable that is declared without a value may go on having none.
    missing = [name for name in only_in(variables, given) if variables[name].init is not None]
    extra, problems = only_in(given, variables), []
    if missing:
        problems.append(f"lack {listed(missing, '@{}')}")
    if extra:
        names, hint = listed(extra, "'{}'"), suggestion(extra[0], missing)
        problems.append(f"have {names}, for which the module has no variable{hint}")
    if problems:
        raise Error(f"the weights {' and '.join(problems)}", place)


def embed_weights(module: Module, source: Weights) -> None:
    """Makes the weights the initial values of the module's variables."""
    for name, array in weights_for(module, source).items():
        module.lookup(name, Variable).init = DenseElements(
            array if is_spilled(array) else array.copy()
        )


def check_replaceable(path: PathLike) -> None:
    """Fails if `path` holds the tensors of a saved module, which its text cannot do without."""
    try:
        metadata = read_metadata(path) if os.path.isfile(path) else {}
    except Error:
        return
    if MODULE_KEY in metadata:
        message = "this file holds the tensors of a saved module; choose another name"
        raise Error(message, Location(str(path)))


def check_weights_output(path: PathLike) -> None:
    if Path(path).suffix.lower() in (".npy", ".npz"):
        raise Error("weights are saved as safetensors; name the file so", Location(str(path)))
    check_replaceable(path)


def save_weights(
    path: PathLike, arrays: Mapping[str, Array], metadata: dict[str, str] | None = None
) -> None:
    check_replaceable(path)
    write_tensors(path, arrays, metadata)
