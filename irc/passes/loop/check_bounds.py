"""Making hand-written loops as safe as generated ones."""

from __future__ import annotations

from dataclasses import dataclass

from irc.dialects import loop
from irc.dialects.constant import constant_like
from irc.dialects.func import RESULT, TIED, Function
from irc.ir import Module, Pass, Value, builder
from irc.ir.attributes import UNIT
from irc.ir.expr import Size
from irc.ir.ranges import proves
from irc.ir.types import DYNAMIC
from irc.passes.loop.building import Storage, copy_buffer, for_range

CHECKED = "irc.checked"
"""On a function: its accesses are in range or checked, and it reads nothing that it did not set."""


@dataclass(frozen=True)
class CheckBounds(Pass, name="check-bounds"):
    """Checks at run time each index that cannot be proved in range, and zeroes new buffers.

        %v = loop.load %x[%n]

    becomes

        loop.check [%n] {high = 8}
        %v = loop.load %x[%n]
    """

    def run(self, module: Module) -> None:
        for function in module.all(Function):
            if CHECKED not in function.attributes and function.works_on_buffers:
                _check_function(function)


def _check_function(function: Function) -> None:
    for op in function.body.walk():
        if isinstance(op, loop.Access):
            with builder.before(op):
                _check(op)
        elif isinstance(op, loop.Alloc):
            if DYNAMIC in op.result.shape:
                op.fail(f"needs the sizes of {op.result.type} to be known")
            if op.kept:
                op.fail("can only be kept in code that the passes have made")
            with builder.after(op):
                _zero(op.result)
    assert function.body.first
    with builder.before(function.body.first, function.location):
        for buffer, attributes in zip(
            function.parameters, function.parameter_attributes, strict=True
        ):
            if RESULT in attributes and TIED not in attributes:
                _zero(buffer)
            elif RESULT in attributes:
                _write_last(buffer, function)
    function.attributes[CHECKED] = UNIT


def _check(op: loop.Access) -> None:
    positions: list[tuple[Size, Size]] = list(zip(op.indices, op.accessed.shape, strict=True))
    if op.active_lanes != 1:
        last, size = positions[-1]
        positions.append((last + (op.active_lanes - 1) * op.stride, size))
    for position, size in positions:
        if not (proves(position) and proves(size - 1 - position)):
            loop.Check.create(at=[position], high=size)


def _write_last(buffer: Value, function: Function) -> None:
    """Works on a copy of a tied result, to keep its input intact for loads and failures."""
    draft = loop.Alloc.emit(types=[buffer.type]).named(buffer.name)
    buffer.replace_uses(draft)
    copy_buffer(buffer, draft)
    assert function.body.last
    with builder.before(function.body.last):
        copy_buffer(draft, buffer)


def _zero(buffer: Value) -> None:
    flat, zero = Storage.of(buffer), constant_like(0, buffer.element)
    for_range(0, buffer.shaped.count, lambda position, _: flat.store(zero, position))
