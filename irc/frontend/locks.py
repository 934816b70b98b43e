"""Locks that a forked child can use."""

import os
import threading
import weakref

_ALL: "weakref.WeakSet[Locking]" = weakref.WeakSet()


class Locking:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        _ALL.add(self)


def _renew_locks() -> None:
    # The thread that held a lock does not exist in a forked child.
    for each in _ALL:
        each.lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)
