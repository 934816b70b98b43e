"""Times a compiled function's kernels, on made-up data where none is given."""

from __future__ import annotations

import multiprocessing
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from irc.dialects.func import Function
from irc.frontend.compiled.variables import Variables
from irc.frontend.data.fitting import fit
from irc.ir import Error
from irc.ir.conditions import describe, value_at
from irc.ir.diagnostics import ExecutionError
from irc.ir.expr import variable
from irc.ir.module import module_of
from irc.ir.types import Array, TensorType, substitute_sizes
from irc.passes.graph.common.typical import typical
from irc.runtime.buffers import Buffer
from irc.runtime.machine_code import MachineCode
from irc.runtime.native import NativeExecutable
from irc.runtime.profile import Profile, profiling
from irc.runtime.support import support
from irc.runtime.threads import thread_count

T = TypeVar("T")

_SECONDS = 0.25
_MOST_CALLS = 200


@dataclass(frozen=True)
class Times:
    """Medians over the `calls`."""

    seconds: float
    kernels: list[tuple[float, float, int]]
    """Each kernel's seconds and runs in one call, and its floating-point operations in one run."""
    calls: int
    threads: int
    made_up: list[str]
    """The inputs that had no data."""


def measure(function: Function, given: Sequence[Array | None], seed: int, limit: float) -> Times:
    """`given` has an entry for each parameter that is no variable. `limit` is in seconds."""
    with profiling() as profile:
        executable = NativeExecutable(
            function, MachineCode.of(module_of(function), function.sym_name)
        )
    support()
    sizes = {name: typical(variable(name), function) for name in executable.sizes}
    for gap in executable.assumed:
        if value_at(gap, sizes) < 0:
            raise Error(f"the code needs {describe(gap)}; give the sizes with --input")

    def run() -> Times:
        buffers, made_up = _buffers(function, given, sizes, seed)
        executable.prepare(buffers)
        samples = _samples(lambda: executable.run(buffers, list(sizes.values())), profile)
        (seconds, _), *kernels = np.median(samples, axis=0).tolist()
        pairs = zip(kernels, profile.kernels, strict=True)
        rows = [(spent, runs, kernel.flops) for (spent, runs), kernel in pairs]
        return Times(seconds, rows, len(samples), thread_count(), made_up)

    return _in_a_child(run, limit)


def _buffers(
    function: Function, given: Sequence[Array | None], sizes: dict[str, int], seed: int
) -> tuple[list[Buffer], list[str]]:
    def sized(type_: TensorType) -> TensorType:
        result = substitute_sizes(type_, sizes)
        assert isinstance(result, TensorType)
        return result

    variables, random = Variables(module_of(function), {}, seed), np.random.default_rng(seed)
    variables.make_writable(variables.assigned)
    buffers, made_up, arrays = [], [], iter(given)
    for position, port in enumerate(function.input_ports):
        type_, name = sized(port.type), f"%{port.name or position}"
        if port.variable:
            buffers.append(variables.buffers[port.variable])
        elif (array := next(arrays)) is not None:
            buffers.append(Buffer.copy_of(fit(array, type_, name)))
        else:
            # Zero is the one integer that is an index into anything.
            buffers.append(buffer := Buffer.for_type(type_))
            is_float = type_.element.is_float
            buffer.array[...] = random.random(buffer.array.shape, np.float32) if is_float else 0
            made_up.append(f"{name} ({type_.bare_text})")
    for port in function.output_ports:
        buffers.append(
            Buffer.for_type(sized(port.type)) if port.tied is None else buffers[port.tied]
        )
    return buffers, made_up


def _samples(call: Callable[[], None], profile: Profile) -> Array:
    """For each call, the seconds and runs of the whole and then of each kernel."""
    totals, spent = [[(0.0, 0)] * (1 + len(profile.kernels))], 0.0
    while spent < _SECONDS and len(totals) <= _MOST_CALLS:
        start = time.perf_counter()
        try:
            call()
        except ExecutionError:
            if len(totals) == 1:
                raise
            break  # A variable that counts the calls has run out of range.
        spent += time.perf_counter() - start
        kernels = ((kernel.nanoseconds / 1e9, kernel.calls) for kernel in profile.kernels)
        totals.append([(spent, len(totals)), *kernels])
    samples = np.diff(totals, axis=0)
    return samples[1:] if len(samples) > 1 else samples  # The first warms the caches.


def _in_a_child(job: Callable[[], T], limit: float) -> T:
    """Made-up data may keep a loop from ending, and a new pass may make code that crashes."""

    def serve() -> None:
        try:
            sender.send(job())
        except (Error, MemoryError) as error:
            sender.send(error if isinstance(error, Error) else Error("out of memory"))
        except KeyboardInterrupt:
            pass  # The parent reports it.

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=serve)
    with receiver:
        with sender:
            child.start()
        try:
            if not receiver.poll(limit):
                raise Error(f"the code ran for more than {limit:g} s; --time-limit allows more")
            outcome: T | Error = receiver.recv()
        except EOFError:
            raise Error("the compiled code crashed") from None
        finally:
            child.kill()
            child.join()
    if isinstance(outcome, Error):
        raise outcome
    return outcome
