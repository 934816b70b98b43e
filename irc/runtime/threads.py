"""The thread pool's library, and how many threads it uses."""

from __future__ import annotations

import os
import re
from functools import cache
from pathlib import Path
from typing import Any

from irc.codegen.source import CALL_HEADER, ENTRY
from irc.ir import Error
from irc.runtime.buffers import ffi
from irc.runtime.cache import load_library

MAX_THREADS = 256

_HEADER = CALL_HEADER.read_text(encoding="utf-8")
ffi.cdef(
    re.sub(r"#include.*", "", _HEADER)
    + f"""
    int {ENTRY}(irc_call *, void **);
    void irc_parallel(irc_call *, int, irc_task *, const void *, int64_t, int64_t);
    int64_t irc_repeat(void *, irc_call *, char **, const int64_t *, int64_t, int64_t);
    """
)


@cache
def pool_library() -> Any:
    source = _HEADER + Path(__file__).with_name("pool.c").read_text(encoding="utf-8")
    # Its workers run until the process ends, so it must never be unloaded.
    return load_library([source], ffi.RTLD_NODELETE)


@cache
def thread_count() -> int:
    """`IRC_NUM_THREADS`, or else one for each core that the process may use."""
    if chosen := os.environ.get("IRC_NUM_THREADS", "").strip():
        if not chosen.isdecimal() or not 1 <= int(chosen) <= MAX_THREADS:
            raise Error(f"IRC_NUM_THREADS must be from 1 to {MAX_THREADS}, not '{chosen}'")
        return int(chosen)
    return min(core_count(), MAX_THREADS)


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
