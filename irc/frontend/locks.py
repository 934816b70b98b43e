"""Locks that a child finds free, whatever other threads were doing when it was forked."""

import os
import threading
import weakref

_ALL: "weakref.WeakSet[Locking]" = weakref.WeakSet()


class Locking:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        _ALL.add(self)


def _renew_locks() -> None:
    for each in _ALL:
        each.lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)
