"""The arguments of a loss for all rows at once, from the caller or from the module's attributes."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from irc.frontend.compiled import Compiled
from irc.frontend.data.fitting import Parameters, numpy_array
from irc.frontend.data.inputs import Input, arrange, fitted_array, naming_files, read_input
from irc.frontend.training.row_order import RowOrder
from irc.ir import Error, Module
from irc.ir.attributes import DenseElements, SymbolRef
from irc.ir.declaration import plain
from irc.ir.diagnostics import plural
from irc.ir.types import Array, i32, type_of
from irc.passes.graph.training.batch_step import is_batched


@dataclass(frozen=True)
class Dataset:
    arrays: list[Array]
    is_batched: list[bool]
    sources: list[tuple[str, str]]
    """The parameter of each array, and its file if it has one."""
    given_rows: Array | None = None
    """The numbers that the rows had before a split."""

    @property
    def files(self) -> list[str]:
        return [file for _, file in self.sources if file]

    @property
    def row_count(self) -> int:
        """Data that is all passed whole is one row."""
        pairs = zip(self.arrays, self.is_batched, strict=True)
        return next((len(array) for array, is_batched in pairs if is_batched), 1)

    @property
    def type_names(self) -> tuple[str, ...]:
        return tuple(type_of(x).bare_text for x in self.arrays)

    def split(self, share: float, seed: int | None) -> tuple[Dataset, Dataset]:
        """The rows to train on, and the `share` to hold out: random ones, or else the last."""
        held = round(self.row_count * share)
        if not 0 < held < self.row_count:
            rows = plural(self.row_count, "row")
            raise Error(f"a validation split of {share} leaves one side empty with {rows}")
        order = RowOrder(self.row_count, seed).take(0, self.row_count)
        return self._only(np.sort(order[:-held])), self._only(np.sort(order[-held:]))

    def _only(self, rows: Array) -> Dataset:
        pairs = zip(self.arrays, self.is_batched, strict=True)
        arrays = [x[rows] if is_batched else x for x, is_batched in pairs]
        return replace(self, arrays=arrays, given_rows=rows)

    def not_finite(self, rows: Array) -> str | None:
        """Says where a batch of these rows holds NaN or an infinity, if it does."""
        for x, has_rows, (name, file) in zip(
            self.arrays, self.is_batched, self.sources, strict=True
        ):
            batch = x[rows] if has_rows else x[None]
            if len(bad := np.argwhere(~np.isfinite(batch))):
                row = (rows if self.given_rows is None else self.given_rows[rows])[bad[0, 0]]
                return f"{f'row {row} of ' * has_rows}{file or name} holds {batch[tuple(bad[0])]}"
        return None


def given_dataset(data: Any, parameters: Parameters, defaults: Dataset | None = None) -> Dataset:
    """Parameters that are passed whole may be left to the `defaults`."""
    return _dataset(_inputs(data, parameters, Path()), parameters, defaults)


def carried_dataset(
    module: Module, key: str, parameters: Parameters, defaults: Dataset | None = None
) -> Dataset:
    """The data that the module's attribute `key` holds or names."""
    data = module.attributes[key]
    try:
        if isinstance(data, SymbolRef):
            # Making data once is quicker than compiling the function that makes it.
            data = Compiled(module, "interpreter")[data].results()
        inputs = _inputs(data, parameters, Path(module.location.file).parent)
    except Error as error:
        error.location = error.location or module.location
        error.note(f"the module's '{key}' asks for this data", module.location)
        hint = module.attributes.get("irc.data_hint")
        raise (error.note(str(hint)) if hint else error) from None
    return _dataset(inputs, parameters, defaults)


def _inputs(data: Any, parameters: Parameters, folder: Path) -> list[Input]:
    """A list or a tuple has an entry for each argument, and a mapping has them by name."""
    entries: Sequence[tuple[str | None, Any]]
    if isinstance(data, Mapping):
        entries = list(data.items())
    else:
        entries = [(None, each) for each in (data if isinstance(data, list | tuple) else [data])]
    inputs = []
    for name, value in entries:
        if isinstance(value, str | os.PathLike):
            inputs += read_input(str(value), parameters, folder, name)
        else:
            value = value.array if isinstance(value, DenseElements) else plain(value)
            inputs.append(Input.of("", numpy_array(value, "the data"), name))
    return inputs


def _dataset(inputs: list[Input], parameters: Parameters, defaults: Dataset | None) -> Dataset:
    batched = list(map(is_batched, parameters.ports))
    arranged = arrange(inputs, parameters)
    if defaults:
        if len(inputs) == sum(batched) and not any(each.name for each in inputs):
            rest = iter(inputs)
            arranged = [next(rest) if each else None for each in batched]
        arranged = [
            given or (None if batched[position] else Input.of("", defaults.arrays[position]))
            for position, given in enumerate(arranged)
        ]
    with naming_files(inputs):
        required = parameters.require(arranged)
    arrays = []
    for position, given in enumerate(required):
        array = fitted_array(given, parameters, position)
        # The step converts each batch, so narrower elements need not grow here.
        if array.itemsize >= parameters.ports[position].type.element.bytes:
            array = parameters.fit(position, array)
        arrays.append(np.asarray(array, array.dtype.newbyteorder("="), order="C"))
    sources = [(parameters.describe(n), given.origin) for n, given in enumerate(required)]
    dataset = Dataset(arrays, batched, sources)
    with naming_files(inputs):
        _check_rows(dataset, parameters)
    return dataset


def _check_rows(dataset: Dataset, parameters: Parameters) -> None:
    batched = [position for position, each in enumerate(dataset.is_batched) if each]
    for position in batched:
        if (count := len(dataset.arrays[position])) != dataset.row_count:
            raise parameters.error(
                f"{parameters.describe(batched[0])} is given {plural(dataset.row_count, 'row')}, "
                f"but {parameters.describe(position)} is given {count}"
            )
    if not 0 < dataset.row_count <= i32.limits[1]:
        limit = f"{i32.limits[1]:,}"
        raise parameters.error(f"the data has {dataset.row_count} rows; it needs 1 to {limit}")
