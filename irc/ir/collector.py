"""Keeps Python's garbage collector away while IR is being built. It would walk the growing graph
again and again, and each walk is slower once that has outgrown the processor's caches."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_is_paused = False


@contextmanager
def collector_paused() -> Iterator[None]:
    """Of blocks that nest, or that overlap in several threads, only the first counts."""
    global _is_paused
    if not gc.isenabled():
        yield
        return
    try:
        _is_paused = True
        gc.disable()
        yield
    finally:
        _resume()


def _resume() -> None:
    global _is_paused
    if _is_paused:
        _is_paused = False
        gc.enable()


os.register_at_fork(after_in_child=_resume)  # The thread that would have done it is gone.
