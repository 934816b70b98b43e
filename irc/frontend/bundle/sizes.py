"""The sizes that a bundled function takes at run time, each up to a stated maximum."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import reduce

import numpy as np

from irc.dialects.func import ASSUMED, Function
from irc.interpreter.machine import INDEX_FUNCTIONS
from irc.ir import Error
from irc.ir.conditions import Example
from irc.ir.expr import Expr, Size, evaluate, variable
from irc.ir.types import Array

Maxima = Mapping[str, int]
"""By the name of a size or of a parameter, or by "" for all the others."""

_MOST_POINTS = 1 << 20

Limits = dict[tuple[int, int], int | None]
"""For each open axis, by its input's position and its own."""


def names_for_maxima(function: Function) -> set[str]:
    ports = [port for port in function.input_ports if not port.type.is_static]
    return {*function.size_names, *(port.name for port in ports if port.name)}


def stated_limits(function: Function, maxima: Maxima) -> Limits:
    """The function's sizes must have their names, and equal ones may then still merge."""
    return {
        (position, axis): maxima.get(str(size), maxima.get(port.name or "", maxima.get("")))
        for position, port in enumerate(function.input_ports)
        for axis, size in enumerate(port.type.shape)
        if isinstance(size, Expr)
    }


class Range:
    """The sizes that are allowed: all of them or, where those are too many, a sample."""

    def __init__(self, function: Function, limits: Limits) -> None:
        ports = function.input_ports
        stated = [(ports[at].type.shape[axis], n) for (at, axis), n in limits.items() if n]
        self.maxima: dict[str, int] = {}
        for name in function.size_names:
            if not (own := [most for size, most in stated if size == variable(name)]):
                port = next(each for each in ports if variable(name) in each.type.shape)
                raise Error(
                    f"the size {name} of {f'%{port.name}' if port.name else 'an input'} of "
                    f"@{function.sym_name} is open; fix it with --input, or limit it with --max",
                    function.location,
                )
            self.maxima[name] = min(own)
        plain = {*map(variable, self.maxima)}
        self.conditions = [*function.attributes.get(ASSUMED, ())]
        self.conditions += [most - size for size, most in stated if size not in plain]
        count = int(_MOST_POINTS ** (1 / max(len(self.maxima), 1)))
        axes = [_sample(most, count) for most in self.maxima.values()]
        self._grid = dict(zip(self.maxima, np.meshgrid(*axes, sparse=True), strict=True))
        self._unserved = np.ones(np.broadcast_shapes(*(x.shape for x in self._grid.values())), bool)
        self._unserved &= self._where(self.conditions)

    def _where(self, gaps: Iterable[Size]) -> Array:
        holds = np.array(True)
        with np.errstate(all="ignore"):
            for gap in gaps:
                holds = holds & (evaluate(gap, self._grid.__getitem__, INDEX_FUNCTIONS) >= 0)
        return holds

    def serve(self, gaps: Iterable[Size]) -> None:
        """Notes that there is code for the sizes at which no gap is negative."""
        self._unserved &= ~self._where(gaps)

    def unserved(self) -> Example | None:
        """The largest sizes that have no code yet."""
        if not self._unserved.any():
            return None
        at = np.argmax(reduce(np.multiply, self._grid.values(), self._unserved))
        return {
            name: int(np.broadcast_to(values, self._unserved.shape).flat[at])
            for name, values in self._grid.items()
        }


def _sample(most: int, count: int) -> Array:
    """As floats, whose products cannot wrap around."""
    if most <= count:
        return np.arange(1.0, most + 1)
    return np.unique([*np.geomspace(1, most, max(count - 1, 1)).round(), most])
