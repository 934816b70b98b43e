"""A function that runs as compiled C."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from irc.codegen import ENTRY
from irc.dialects.checks import RangeCheck
from irc.dialects.func import FROZEN, Function
from irc.ir.diagnostics import ExecutionError
from irc.ir.expr import as_function
from irc.ir.files import release
from irc.runtime.buffers import Buffer, ffi
from irc.runtime.executable import Executable, StepError
from irc.runtime.machine_code import MachineCode
from irc.runtime.threads import CALL, FUNCTION, POINTERS, SIZES, pool, thread_count

_MOST_OWN_BYTES, _MOST_SHARED_BYTES = 1 << 20, 64 << 20
_SHARED_MEMORY: deque[Buffer] = deque(maxlen=1)


def _memory(size: int) -> Buffer:
    return Buffer.empty((max(size, 4096),), np.dtype(np.uint8))


class _Call:
    """An `irc_call`, and all that it points to."""

    __slots__ = ("constants", "memory", "record", "sizes", "table")

    def __init__(self, constants: list[Buffer], size_count: int, timers: Any) -> None:
        self.constants, self.memory = constants, _memory(0)
        self.table = ffi.new(POINTERS, [each.pointer for each in constants])
        self.sizes = ffi.new(SIZES, size_count)
        self.record = record = ffi.new(CALL)
        record.parallel, record.threads = pool().parallel, thread_count()
        record.constants, record.sizes, record.timers = self.table, self.sizes, timers

    def fit(self, sizes: Sequence[int], workspace_bytes: int, scratch_bytes: int) -> None:
        record = self.record
        if (needed := workspace_bytes + record.threads * scratch_bytes) > self.memory.array.size:
            self.memory = _memory(0)  # The old and the new need not both exist.
            self.memory = _memory(needed)
        self.sizes[0 : len(sizes)] = sizes
        record.workspace = self.memory.pointer
        record.scratch, record.scratch_bytes = record.workspace + workspace_bytes, scratch_bytes


class NativeExecutable(Executable):
    def __init__(self, function: Function, code: MachineCode) -> None:
        super().__init__(function)
        self.assumed = code.assumed
        self._code = replace(code, constants=[])
        self.entry = code.library.load_function(FUNCTION, ENTRY)
        self._needs = as_function([code.workspace_bytes, code.scratch_bytes], self.sizes)
        self._kept = {at: size for at, size in enumerate(code.constants) if isinstance(size, int)}
        self._constants = [
            Buffer.aligned(np.empty(0) if isinstance(each, int) else each).shared()
            for each in code.constants
        ]
        self._is_ready = not self._kept
        self.idle: list[_Call] = []
        """One for each call that has run beside the others."""
        self._has_frozen = any(FROZEN in port.attributes for port in self.inputs)
        if self._kept and not self._has_frozen:
            self._work_ahead([_memory(0)] * len([*self.inputs, *self.outputs]))

    def prepare(self, buffers: Sequence[Buffer]) -> None:
        if self._kept and self._has_frozen:
            self._work_ahead(buffers)

    def _work_ahead(self, buffers: Sequence[Buffer]) -> None:
        """It reads nothing but constants and frozen inputs."""
        constants = list(self._constants)
        for position, size in self._kept.items():
            constants[position] = _memory(size)
            constants[position].array[size:] = 0
        call = _Call(constants, len(self.sizes), ffi.NULL)
        self.resize(call, [1] * len(self.sizes))
        call.record.is_ahead = True
        self.entry(call.record, [buffer.pointer for buffer in buffers])
        pairs = zip(self.inputs, buffers, strict=False)
        for buffer in (*constants, *(each for port, each in pairs if FROZEN in port.attributes)):
            release(buffer.array)
        # A call that is under way keeps the old buffers, and returns to the old list.
        self._constants = [each.shared() for each in constants]
        self.idle, self._is_ready = [], True

    def shed(self) -> None:
        self.idle.clear()

    def new_call(self) -> _Call:
        assert self._is_ready, "`prepare` must come before the first call"
        call = _Call(self._constants, len(self.sizes), self._code.timers)
        if not self.sizes:
            self.resize(call, ())
        return call

    def resize(self, call: _Call, sizes: Sequence[int]) -> None:
        call.fit(sizes, *self._needs(*sizes))

    def failure(self, record: Any) -> ExecutionError:
        check = self._code.checks[record.failed_check - 1]
        found = record.failed_value, record.failed_low, record.failed_high
        return RangeCheck.out_of_range(*found, *check)

    def run(self, buffers: Sequence[Buffer], sizes: Sequence[int] = ()) -> None:
        self._with_call(self.entry, buffers, sizes)

    def run_frugally(self, buffers: Sequence[Buffer]) -> None:
        """`run`, for one of many functions without named sizes. Those that need much working
        memory keep one block of it between them, since new pages take longer than most ops."""
        if sum(self._needs()) <= _MOST_OWN_BYTES:
            return self._with_call(self.entry, buffers, ())
        call = _Call(self._constants, 0, self._code.timers)
        with suppress(IndexError):
            call.memory = _SHARED_MEMORY.pop()
        self.resize(call, ())
        if self.entry(call.record, [buffer.pointer for buffer in buffers]):
            raise self.failure(call.record)
        if call.memory.array.size <= _MOST_SHARED_BYTES:
            _SHARED_MEMORY.append(call.memory)

    def _with_call(self, function: Any, buffers: Sequence[Buffer], sizes: Sequence[int]) -> None:
        idle = self.idle
        try:
            call = idle.pop()
        except IndexError:
            call = self.new_call()
        if sizes:
            self.resize(call, sizes)
        if function(call.record, [buffer.pointer for buffer in buffers]):
            raise self.failure(call.record)
        idle.append(call)  # Only now, since after Ctrl-C it might still hold a failure.

    def repeat(
        self,
        buffers: Sequence[Buffer],
        is_stepped: Sequence[bool],
        count: int,
        sizes: Sequence[int] = (),
    ) -> None:
        pairs = zip(buffers, is_stepped, strict=True)
        strides = [b.array[0].nbytes if stepped and count else 0 for b, stepped in pairs]

        def all_steps(record: Any, pointers: Sequence[Any]) -> None:
            done = pool().repeat(self.entry, record, pointers, strides, len(strides), count)
            if done < count:
                raise StepError(self.failure(record), done)

        self._with_call(all_steps, buffers, sizes)
