"""A function that runs as compiled C."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from irc.codegen import ENTRY
from irc.dialects.checks import RangeCheck
from irc.dialects.func import Function
from irc.ir import Error
from irc.ir.diagnostics import ExecutionError
from irc.runtime.buffers import Buffer, ffi
from irc.runtime.executable import Executable, StepError
from irc.runtime.machine_code import MachineCode
from irc.runtime.threads import pool_library, thread_count


class NativeExecutable(Executable):
    def __init__(self, function: Function, code: MachineCode) -> None:
        super().__init__(function)
        self._code = replace(code, constants=[])
        self._function = getattr(code.library, ENTRY)
        self._pool = pool_library()
        self._constants = [Buffer.aligned(array) for array in code.constants]
        self._constant_table = ffi.new("void *[]", [each.pointer for each in self._constants])
        self._memory: list[Buffer] = []
        self._idle: list[Any] = []
        """An `irc_call` with its memory, for each call that has run beside the others."""

    def _new_call(self) -> Any:
        workspace_bytes, scratch_bytes = self._code.workspace_bytes, self._code.scratch_bytes
        threads = thread_count()
        size = workspace_bytes + threads * scratch_bytes
        try:
            memory = Buffer.empty((size + 4096,), np.dtype(np.uint8))
        except (MemoryError, ValueError):
            raise Error(f"out of memory: the function needs {size:,} bytes to work in") from None
        self._memory.append(memory)
        call = ffi.new("irc_call *")
        call.parallel, call.threads = self._pool.irc_parallel, threads
        call.timers = self._code.timers
        call.constants, call.workspace = self._constant_table, memory.pointer
        call.scratch, call.scratch_bytes = call.workspace + workspace_bytes, scratch_bytes
        return call

    def _take_call(self) -> Any:
        try:
            return self._idle.pop()
        except IndexError:
            return self._new_call()

    def _failure(self, call: Any) -> ExecutionError:
        check, call.failed_check = self._code.checks[call.failed_check - 1], 0
        return RangeCheck.out_of_range(call.failed_value, *check)

    def run(self, buffers: Sequence[Buffer]) -> None:
        self.run_on_pointers([buffer.pointer for buffer in buffers])

    def run_on_pointers(self, pointers: Sequence[Any]) -> None:
        """`run`, for a caller that counts nanoseconds."""
        try:
            call = self._idle.pop()
        except IndexError:
            call = self._new_call()
        try:
            if self._function(call, pointers):
                raise self._failure(call)
        finally:
            self._idle.append(call)

    def repeat(self, buffers: Sequence[Buffer], is_stepped: Sequence[bool], count: int) -> None:
        pairs = zip(buffers, is_stepped, strict=True)
        strides = [b.array[0].nbytes if stepped and count else 0 for b, stepped in pairs]
        pointers, call = [buffer.pointer for buffer in buffers], self._take_call()
        try:
            done = self._pool.irc_repeat(
                self._function, call, pointers, strides, len(strides), count
            )
            if done < count:
                raise StepError(self._failure(call), done)
        finally:
            self._idle.append(call)
