"""What is watching the ops of this thread: a trace, gradient tapes, or nothing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from irc.frontend.tracing.trace import Trace
    from irc.frontend.transforms.recording import EagerRecording


class Scope(NamedTuple):
    """Under a trace, ops become IR. Otherwise they run, and `tapes` (outermost first) note them."""

    trace: Trace | None = None
    tapes: tuple[EagerRecording, ...] = ()


IDLE = Scope()
SCOPE = ContextVar("irc scope", default=IDLE)


def is_recording() -> bool:
    return SCOPE.get() is not IDLE


def is_tracked(array: object) -> bool:
    """Whether an eager tape follows this array's gradient."""
    return any(id(array) in tape.tracked for tape in SCOPE.get().tapes)


def set_tapes(tapes: tuple[EagerRecording, ...]) -> None:
    SCOPE.set(Scope(None, tapes) if tapes else IDLE)


@contextmanager
def within(scope: Scope) -> Iterator[None]:
    token = SCOPE.set(scope)
    try:
        yield
    finally:
        SCOPE.reset(token)


def paused(*tapes: EagerRecording) -> AbstractContextManager[None]:
    """Hides a block from these tapes."""
    scope = SCOPE.get()
    return within(scope._replace(tapes=tuple(each for each in scope.tapes if each not in tapes)))
