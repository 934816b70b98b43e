"""A region as straight-line Python, to be run many times. For a mean it reads:

def run(x0):
    v0_0 = asarray(c1(x0))
    v1_0 = asarray(c3(v0_0, c2))
    return [v1_0]

Each `c` is a constant, or the shortcut for one op.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextvars import Context
from typing import Any

import numpy as np

from irc.dialects.composite import Composite
from irc.dialects.graph.control import Cond, Scan, While
from irc.interpreter.machine import Interpreter
from irc.interpreter.shortcuts import Step, shortcut
from irc.ir import Error, Location, Op, Region, Value
from irc.ir.types import Array, TensorType

_QUIET = Context()
_QUIET.run(np.seterr, all="ignore")
quietly = _QUIET.copy
"""`quietly().run(f, ...)` calls `f` without NumPy's warnings, far faster than `np.errstate`."""


def prepared(region: Region, captured: Sequence[Value] = ()) -> Callable[..., list[Array]]:
    """From the region's arguments and the `captured` values to what it yields. Run it `quietly`."""
    writer = _Writer()
    names = {value: f"x{at}" for at, value in enumerate([*region.arguments, *captured])}
    head = f"def run({', '.join(names.values())}):"
    writer.add_ops(region, names, None)
    tail = f"return [{', '.join(names[value] for value in region.yielded)}]"
    exec("\n    ".join([head, *writer.lines, tail]), writer.globals)
    run: Callable[..., list[Array]] = writer.globals.pop("run")
    return run


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.globals: dict[str, Any] = {"asarray": np.asarray}

    def constant(self, value: Any) -> str:
        self.globals[name := f"c{len(self.globals)}"] = value
        return name

    def add_ops(self, region: Region, names: dict[Value, str], outer: Location | None) -> None:
        for op in region:
            if op.is_terminator:
                continue
            is_static = all(map(_is_static, (*op.operands, *op.results)))
            step, inputs = is_static and shortcut(op), op.operands
            if not step and is_static and isinstance(op, Composite):
                expansion, results = op.expansion([x.type for x in inputs])
                inner = dict(zip(expansion.arguments, map(names.__getitem__, inputs), strict=True))
                self.add_ops(expansion, inner, op.location or outer)
                names.update(zip(op.results, map(inner.__getitem__, results), strict=True))
                continue
            if step and not inputs:
                names[op.result] = self.constant(step())
                continue
            arguments = ", ".join(names[x] for x in (inputs if step else op.inputs()))
            call = f"{self.constant(step or _interpreted(op, outer))}({arguments})"
            names.update((x, f"v{len(self.lines)}_{x.position}") for x in op.results)
            targets = ", ".join(names[result] for result in op.results)
            if step and not op.result.rank:
                call = f"asarray({call})"  # NumPy gives a scalar.
            self.lines.append(f"{targets if step else f'[{targets}]'} = {call}")


def _is_static(value: Value) -> bool:
    return isinstance(value.type, TensorType) and value.type.is_static


def _interpreted(op: Op, outer: Location | None) -> Step:
    """From the op's `inputs` to a list of its results."""
    inputs = op.inputs()
    # A combiner runs on arrays that are not of its types, so it is not prepared.
    regions = op.regions if isinstance(op, Cond | Scan | While) else []
    bodies = {region: prepared(region, inputs) for region in regions}

    def step(*arrays: Array) -> list[Array]:
        interpreter = _WithBodies(bodies, arrays) if bodies else Interpreter()
        interpreter.values.update(zip(inputs, arrays, strict=True))
        try:
            interpreter.execute(op)
        except Error as error:
            error.location = error.location or outer or op.location
            raise
        return [interpreter.values[result] for result in op.results]

    return step


class _WithBodies(Interpreter):
    def __init__(self, bodies: dict[Region, Step], captured: Sequence[Array]) -> None:
        super().__init__()
        self.bodies, self.captured = bodies, captured

    def run(self, region: Region, arguments: Iterable[Array] = ()) -> list[Array]:
        return list(self.bodies[region](*arguments, *self.captured))
