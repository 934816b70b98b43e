"""How many threads share a loop."""

from __future__ import annotations

import os

from irc.ir import Error

MAX_THREADS = 256

_sharers = 1


def thread_count() -> int:
    """`IRC_NUM_THREADS`, or else one for each core that the process has to itself."""
    if chosen := os.environ.get("IRC_NUM_THREADS", "").strip():
        if not chosen.isdecimal() or not 1 <= int(chosen) <= MAX_THREADS:
            raise Error(f"IRC_NUM_THREADS must be from 1 to {MAX_THREADS}, not '{chosen}'")
        return int(chosen)
    return min(core_count(), MAX_THREADS)


def core_count() -> int:
    return max(len(usable_cores()) // _sharers, 1)


def usable_cores() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def share_cores(processes: int) -> None:
    """From now on, leaves room for that many busy processes, this one among them."""
    global _sharers
    _sharers = processes
