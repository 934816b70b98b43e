"""Where the time of compiled functions goes, kernel by kernel."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from irc.codegen.emitter import source_lines
from irc.dialects import loop
from irc.runtime.buffers import ffi

_LINES_SHOWN = 6


@dataclass(frozen=True)
class _Kernel:
    name: str
    flops: int
    lines: list[str]
    timers: Any
    number: int

    @property
    def calls(self) -> int:
        return int(self.timers[self.number].calls)

    @property
    def nanoseconds(self) -> int:
        return int(self.timers[self.number].nanoseconds)


@dataclass
class Profile:
    """It prints as a table, slowest kernel first. Kernels are named as in the C."""

    kernels: list[_Kernel] = field(default_factory=list)

    def __str__(self) -> str:
        kernels = sorted((k for k in self.kernels if k.calls), key=lambda k: -k.nanoseconds)
        total = sum(kernel.nanoseconds for kernel in kernels) or 1
        rows = [f"{'share':>6} {'calls':>8} {'µs a call':>10} {'GFLOP/s':>8}  kernel"]
        for kernel in kernels:
            each = max(kernel.nanoseconds / kernel.calls, 1)
            rows.append(
                f"{kernel.nanoseconds / total:6.1%} {kernel.calls:8} {each / 1e3:10.2f} "
                f"{kernel.flops / each:8.1f}  {kernel.name}"
            )
            lines = kernel.lines[:_LINES_SHOWN] + ["..."] * (len(kernel.lines) > _LINES_SHOWN)
            rows += [f"{'':39}{line[:100]}" for line in lines]
        return "\n".join(rows)


_ACTIVE: ContextVar[Profile | None] = ContextVar("profile", default=None)


@contextmanager
def profiling() -> Iterator[Profile]:
    """Functions that are compiled inside this block time their kernels, on every call."""
    token = _ACTIVE.set(profile := Profile())
    try:
        yield profile
    finally:
        _ACTIVE.reset(token)


def is_profiling() -> bool:
    return _ACTIVE.get() is not None


def watch(function: str, kernels: Sequence[loop.Parallel]) -> Any:
    """The timers for a function that is being compiled; a null pointer unless profiling."""
    profile = _ACTIVE.get()
    if profile is None:
        return ffi.NULL
    timers = ffi.new("irc_timer[]", len(kernels))
    for number, op in enumerate(kernels):
        name, flops = f"@{function} kernel_{number}", op.attributes.get(loop.FLOPS, 0)
        profile.kernels.append(_Kernel(name, flops, source_lines(op), timers, number))
    return timers
