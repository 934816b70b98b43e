"""How many threads share a loop."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from irc.ir import Error

MAX_THREADS = 256

_CGROUP = Path("/sys/fs/cgroup")

_sharers = 1


def thread_count() -> int:
    """`IRC_NUM_THREADS`, or else one for each core that the process has to itself."""
    if chosen := os.environ.get("IRC_NUM_THREADS", "").strip():
        if not chosen.isdecimal() or not 1 <= int(chosen) <= MAX_THREADS:
            raise Error(f"IRC_NUM_THREADS must be from 1 to {MAX_THREADS}, not '{chosen}'")
        return int(chosen)
    return min(core_count(), MAX_THREADS)


def core_count() -> int:
    return max(min(len(usable_cores()), _quota() or MAX_THREADS) // _sharers, 1)


@cache
def _quota() -> int | None:
    """How many cores' worth of time a container may use. More threads would stall each other."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            time, period = (int(x) for name in names for x in (_CGROUP / name).read_bytes().split())
            return -(-time // period) if time > 0 else None
    return None


def usable_cores() -> set[int]:
    if hasattr(os, "sched_getaffinity"):
        return os.sched_getaffinity(0)
    return set(range(os.cpu_count() or 1))


def share_cores(processes: int) -> None:
    """From now on, leaves room for that many busy processes, this one among them."""
    global _sharers
    _sharers = processes
