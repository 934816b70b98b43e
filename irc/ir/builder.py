"""The insertion point: where new ops go, and which location they get.

with builder.before(op):
    doubled = op.x + op.x
"""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

from irc.ir.diagnostics import UNKNOWN, Error, Location

if TYPE_CHECKING:
    from irc.ir.op import Op
    from irc.ir.values import Region

AnyOp = TypeVar("AnyOp", bound="Op")

_current: ContextVar[InsertionPoint | None] = ContextVar("insertion point", default=None)


class InsertionPoint:
    def __init__(self, region: Region, before: Op | None, location: Location) -> None:
        self.region = region
        self.before = before
        self.location = location

    def __enter__(self) -> InsertionPoint:
        self._token = _current.set(self)
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        _current.reset(self._token)
        if isinstance(error, Error):
            error.location = error.location or self.location


def current() -> InsertionPoint:
    point = _current.get()
    assert point is not None, "ops can only be built inside `with builder.before(...)` or the like"
    return point


def before(op: Op, location: Location | None = None) -> InsertionPoint:
    return InsertionPoint(op.region, op, op.location if location is None else location)


def after(op: Op) -> InsertionPoint:
    return InsertionPoint(op.region, op.next, op.location)


def at_end(region: Region, location: Location | None = None) -> InsertionPoint:
    """New ops keep the location in force unless another is given."""
    if location is None:
        point = _current.get()
        location = point.location if point else UNKNOWN
    return InsertionPoint(region, None, location)


def located(location: Location) -> InsertionPoint:
    """The same place, with another location."""
    point = current()
    return InsertionPoint(point.region, point.before, location)


def insert(op: AnyOp) -> AnyOp:
    point = current()
    op.location = op.location or point.location
    point.region.insert(op, point.before)
    return op
