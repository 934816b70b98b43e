"""Ctrl-C, where it would come too soon or too late."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_SECONDS_OF_GRACE = 2


def _can_be_interrupted() -> bool:
    is_main = threading.current_thread() is threading.main_thread()
    return is_main and callable(signal.getsignal(signal.SIGINT))


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Holds Ctrl-C back until the block is over."""
    if not _can_be_interrupted():
        yield
        return
    received = []
    previous = signal.signal(signal.SIGINT, lambda number, frame: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
    if received:
        signal.raise_signal(signal.SIGINT)


@contextmanager
def interrupts_enforced() -> Iterator[None]:
    """Compiled code cannot be interrupted, and may loop for ever. So Ctrl-C ends the whole process,
    unless the block ends soon after it."""
    if not _can_be_interrupted():
        yield
        return
    (reader, writer), is_over = os.pipe(), threading.Event()

    def watch() -> None:
        with open(reader, "rb", buffering=0) as signals:
            has_come = bytes([signal.SIGINT]) in iter(lambda: signals.read(1), b"")
            if has_come and not is_over.wait(_SECONDS_OF_GRACE):
                os.write(2, b"interrupted\n")
                os._exit(128 + signal.SIGINT)

    os.set_blocking(writer, False)
    with suppress(RuntimeError):
        threading.Thread(target=watch, daemon=True).start()
    previous = signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    try:
        yield
    finally:
        is_over.set()
        signal.set_wakeup_fd(previous)
        os.close(writer)
