"""What lets a child go on, whatever other threads were doing when it was forked."""

import importlib
import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

_ALL: "weakref.WeakSet[Locking]" = weakref.WeakSet()
_COMPILING: list[int] = []
"""The thread of each compile that is under way."""
_IMPORTED_BY_COMPILES = (
    "concurrent.futures.thread",
    "platformdirs",
    "irc.frontend.namespace.indexing",
    "irc.frontend.namespace.updating",
    "irc.frontend.nn",
    "irc.frontend.api",
    "irc.ir.parser",
    "irc.passes.graph.equivalence",
    "irc.passes.graph.stablehlo.conversion",
    "irc.passes.pipeline",
)


class Locking:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        _ALL.add(self)


@contextmanager
def compiling() -> Iterator[None]:
    _COMPILING.append(thread := threading.get_ident())
    try:
        yield
    finally:
        _COMPILING.remove(thread)


def _finish_imports() -> None:
    # A child would wait for ever for a module that another thread was importing.
    if set(_COMPILING) - {threading.get_ident()}:
        for name in _IMPORTED_BY_COMPILES:
            importlib.import_module(name)


def _renew_locks() -> None:
    # The thread that held a lock does not exist in a forked child.
    for each in _ALL:
        each.lock = threading.RLock()


os.register_at_fork(before=_finish_imports, after_in_child=_renew_locks)
