"""The C that all compiled functions share: the thread pool, and the call from Python."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from irc.codegen.source import CALL_HEADER
from irc.runtime.buffers import ffi
from irc.runtime.libraries import load_library

ffi.cdef(re.sub(r"#include.*", "", CALL_HEADER.read_text(encoding="utf-8")))
# Reading a type takes a lock, which a forked child could find held. So all are read here.
_PARALLEL = ffi.typeof("void(*)(irc_call *, int, irc_task *, const void *, int64_t, int64_t)")
_REPEAT = ffi.typeof("int64_t(*)(void *, irc_call *, char **, const int64_t *, int64_t, int64_t)")
_DIRECT_CALL = ffi.typeof("uintptr_t(*)(int64_t, uintptr_t, uintptr_t, uintptr_t)")
FUNCTION, CALL, POINTERS, SIZES, _ADDRESS = map(
    ffi.typeof, ("irc_function *", "irc_call *", "void *[]", "int64_t[]", "uintptr_t")
)

_new_builtin = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


class Support:
    def __init__(self) -> None:
        files = [CALL_HEADER, *map(Path(__file__).with_name, ("pool.c", "direct_call.c"))]
        source = "".join(file.read_text(encoding="utf-8") for file in files)
        # The pool's workers run until the process ends, so it must never be unloaded.
        load = load_library([source], "irc_parallel", ffi.RTLD_NODELETE).load_function
        self.parallel, self.repeat = load(_PARALLEL, "irc_parallel"), load(_REPEAT, "irc_repeat")
        names = ("PyEval_SaveThread", "PyEval_RestoreThread", "PyLong_FromLong")
        python = [ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value for name in names]
        self._method = load(_DIRECT_CALL, "irc_direct_call")(object.__basicsize__, *python)

    def direct_call(self, function: Any, record: Any, most_arrays: int) -> Callable[..., int]:
        """What calls `function` with `record` and the memory of some arrays, one call at a time.
        It checks nothing, and keeps nothing alive."""
        frame = np.empty(2 + most_arrays, np.uintp)
        frame[:2] = [int(ffi.cast(_ADDRESS, each)) for each in (function, record)]
        call: Callable[..., int] = _new_builtin(self._method, frame, None)
        return call


support = cache(Support)
