"""The thread pool's library, and how many threads it uses."""

from __future__ import annotations

import os
import re
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from irc.codegen.source import CALL_HEADER
from irc.ir import Error
from irc.runtime.buffers import ffi
from irc.runtime.libraries import load_library

MAX_THREADS = 256

_sharers = 1

_HEADER = CALL_HEADER.read_text(encoding="utf-8")
ffi.cdef(re.sub(r"#include.*", "", _HEADER))
# Reading a type takes a lock, which a forked child could find held. So all are read here.
_PARALLEL = ffi.typeof("void(*)(irc_call *, int, irc_task *, const void *, int64_t, int64_t)")
_REPEAT = ffi.typeof("int64_t(*)(void *, irc_call *, char **, const int64_t *, int64_t, int64_t)")
FUNCTION, CALL, POINTERS, SIZES = map(
    ffi.typeof, ("irc_function *", "irc_call *", "void *[]", "int64_t[]")
)


class Pool(NamedTuple):
    parallel: Any
    repeat: Any


@cache
def pool() -> Pool:
    source = _HEADER + Path(__file__).with_name("pool.c").read_text(encoding="utf-8")
    # Its workers run until the process ends, so it must never be unloaded.
    library = load_library([source], "irc_parallel", ffi.RTLD_NODELETE)
    load = library.load_function
    return Pool(load(_PARALLEL, "irc_parallel"), load(_REPEAT, "irc_repeat"))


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
