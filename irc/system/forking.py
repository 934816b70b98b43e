"""Makes `fork` wait while another thread is in the middle of something that no child survives."""

import _imp
import _thread
import os
import sys
import time
from types import FrameType

no_fork = _thread.RLock()
"""Nobody forks while another thread holds this."""

_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_MOST_SECONDS = 30
"""An import could itself be waiting for the thread that forks."""


def _is_importing_for_irc(frame: FrameType | None) -> bool:
    is_importing = False
    while frame is not None:
        code, frame = frame.f_code, frame.f_back
        if code.co_filename.startswith(_FOLDER) and (is_importing or code.co_name == "<module>"):
            return True
        is_importing |= code.co_filename.startswith("<frozen importlib")
    return False


def _before() -> None:
    # A child would wait for ever for a module that another thread was importing.
    deadline = time.monotonic() + _MOST_SECONDS
    no_fork.acquire()
    _imp.acquire_lock()  # No import begins without it.
    while time.monotonic() < deadline and any(
        thread != _thread.get_ident() and _is_importing_for_irc(frame)
        for thread, frame in sys._current_frames().items()
    ):
        _imp.release_lock()
        time.sleep(0.005)
        _imp.acquire_lock()


def _after() -> None:
    no_fork.release()
    _imp.release_lock()


os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_after)
