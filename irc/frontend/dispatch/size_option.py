"""The `sizes` option of `irc.compile` and `irc.jit`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from irc.ir import Error
from irc.ir.diagnostics import suggestion

SizesOption: TypeAlias = str | Mapping[str, int | Iterable[int]]
"""One of the modes, or the axes to take at run time by the names of their parameters."""

_MODES = ("auto", "static", "symbolic")


def asked_axes(sizes: SizesOption) -> dict[str, tuple[int, ...]]:
    pairs = sizes.items() if isinstance(sizes, Mapping) else ()
    return {name: tuple(axes) if isinstance(axes, Iterable) else (axes,) for name, axes in pairs}


def check_sizes_option(sizes: SizesOption, parameters: Sequence[str]) -> None:
    if not isinstance(sizes, Mapping) and not (isinstance(sizes, str) and sizes in _MODES):
        choices = f"{', '.join(map(repr, _MODES))} or axes by name, as in {{'x': 0}}"
        raise Error(f"sizes must be {choices}, not {sizes!r}")
    for name, axes in asked_axes(sizes).items():
        if name not in parameters:
            hint = suggestion(str(name), parameters)
            raise Error(f"sizes names '{name}', which is no parameter{hint}")
        if not all(type(axis) is int for axis in axes):
            raise Error(f"sizes needs an axis or a list of axes for '{name}', not {axes!r}")
