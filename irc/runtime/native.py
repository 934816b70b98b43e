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
from irc.runtime.support import CALL, FUNCTION, POINTERS, SIZES, support
from irc.runtime.threads import thread_count

_MOST_OWN_BYTES, _MOST_SHARED_BYTES = 1 << 20, 64 << 20
_SHARED_MEMORY: deque[Buffer] = deque(maxlen=1)


def _memory(size: int) -> Buffer:
    return Buffer.empty((max(size, 4096),), np.dtype(np.uint8))


class _Call:
    """An `irc_call` and all that it points to. `run` takes an array for each port."""

    __slots__ = ("constants", "memory", "record", "run", "sizes", "table")

    def __init__(self, code: NativeExecutable, constants: list[Buffer], timers: Any) -> None:
        self.constants = constants
        self.table = ffi.new(POINTERS, [each.pointer for each in constants])
        self.sizes = ffi.new(SIZES, len(code.sizes))
        self.record = record = ffi.new(CALL)
        record.parallel, record.threads = support().parallel, thread_count()
        record.constants, record.sizes, record.timers = self.table, self.sizes, timers
        self.use(_memory(0))
        self.run = support().direct_call(code.entry, record, len(code.inputs) + len(code.outputs))

    def use(self, memory: Buffer) -> None:
        self.memory, self.record.workspace = memory, memory.pointer

    def fit(self, sizes: Sequence[int], workspace_bytes: int, scratch_bytes: int) -> None:
        record = self.record
        if (needed := workspace_bytes + record.threads * scratch_bytes) > self.memory.array.size:
            self.use(_memory(0))  # The old and the new need not both exist.
            self.use(_memory(needed))
        self.sizes[0 : len(sizes)] = sizes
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
        call = _Call(self, constants, ffi.NULL)
        self.resize(call, [1] * len(self.sizes))
        call.record.is_ahead = True
        call.run(*[buffer.array for buffer in buffers])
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
        call = _Call(self, self._constants, self._code.timers)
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
        idle = self.idle
        call = self._take(idle, sizes)
        if call.run(*[buffer.array for buffer in buffers]):
            raise self.failure(call.record)
        idle.append(call)  # Only now, since after Ctrl-C it might still hold a failure.

    def run_frugally(self, buffers: Sequence[Buffer]) -> None:
        """`run`, for one of many functions without named sizes. Those that need much working
        memory keep one block of it between them, since new pages take longer than most ops."""
        if sum(self._needs()) <= _MOST_OWN_BYTES:
            return self.run(buffers)
        call = _Call(self, self._constants, self._code.timers)
        with suppress(IndexError):
            call.use(_SHARED_MEMORY.pop())
        self.resize(call, ())
        if call.run(*[buffer.array for buffer in buffers]):
            raise self.failure(call.record)
        if call.memory.array.size <= _MOST_SHARED_BYTES:
            _SHARED_MEMORY.append(call.memory)

    def _take(self, idle: list[_Call], sizes: Sequence[int]) -> _Call:
        try:
            call = idle.pop()
        except IndexError:
            call = self.new_call()
        if sizes:
            self.resize(call, sizes)
        return call

    def repeat(
        self,
        buffers: Sequence[Buffer],
        is_stepped: Sequence[bool],
        count: int,
        sizes: Sequence[int] = (),
    ) -> None:
        pairs = zip(buffers, is_stepped, strict=True)
        strides = [b.array[0].nbytes if stepped and count else 0 for b, stepped in pairs]
        idle, pointers = self.idle, [buffer.pointer for buffer in buffers]
        call = self._take(idle, sizes)
        done = support().repeat(self.entry, call.record, pointers, strides, len(strides), count)
        if done < count:
            raise StepError(self.failure(call.record), done)
        idle.append(call)
