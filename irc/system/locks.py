"""Locks that a child finds free, whatever other threads were doing when it was forked."""

import os
import threading
from typing import Any
from weakref import WeakValueDictionary

_OWNERS: WeakValueDictionary[int, Any] = WeakValueDictionary()
_forking = threading.local()


class Locking:
    guards_variables = False
    """If so, a fork waits for the lock, so that no child sees half of an assignment."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        register(self)


def register(owner: Any) -> None:
    """For anything else with a `lock` and `guards_variables`."""
    _OWNERS[id(owner)] = owner


def _acquire() -> None:
    owners = [each() for each in _OWNERS.valuerefs()]
    # A class's lock is the outer one wherever two are held.
    owners.sort(key=lambda owner: not isinstance(owner, type))
    _forking.held = [owner.lock for owner in owners if owner and owner.guards_variables]
    for lock in _forking.held:
        lock.acquire()


def _release() -> None:
    for lock in vars(_forking).pop("held", ()):
        lock.release()


def _renew() -> None:
    for owner in _OWNERS.values():
        owner.lock = threading.RLock()


os.register_at_fork(before=_acquire, after_in_parent=_release, after_in_child=_renew)
