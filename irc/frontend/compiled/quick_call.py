"""The quick call of a compiled module's function that assigns nothing. For `main(x)` it reads:

def call(arguments):
    try:
        [x0] = arguments
        if type(x0) is not c0 or x0.dtype is not c1 or x0.shape != c2: return MISS
    except (AttributeError, ValueError): return MISS
    p0 = x0 if x0.flags.carray else Buffer.of(x0).array
    b0 = c3()
    ...  # Run on (p0, b0.array).
    return b0.array.view()
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from irc.frontend.arrays.array import Array
from irc.frontend.compiled.code import Specialization
from irc.frontend.dispatch.call_writer import CallWriter, Find, readable
from irc.runtime.native import NativeExecutable

Call = Callable[[Sequence[Any]], Any]


def generate_call(code: Specialization, arguments: Sequence[Any], find: Find) -> Call | None:
    """For arguments of the same classes as these, which the code takes as they are."""
    executable, variables = code.executable, code.variables
    overwrites = any(port.tied is not None for port in executable.outputs)
    if not isinstance(executable, NativeExecutable):
        return None
    if overwrites or code.needs_lock or code.needs or {*map(type, arguments)} - {Array, np.ndarray}:
        return None
    writer = CallWriter("arguments", variables=variables)
    if has_variables := any(port.variable for port in executable.inputs):
        writer.add(f"version = {writer.constant(code.prepared)}[0]")
        writer.miss_if("version != variables.version")
        writer.add("stored = variables.buffers")
    with writer.block("try:"):
        writer.add(f"[{', '.join(f'x{k}' for k in range(len(arguments)))}] = arguments")
        writer.check_leaves(arguments, [x.type for x in executable.inputs if not x.variable])
    writer.add("except (AttributeError, ValueError): return MISS")
    writer.find_sizes(executable, find)
    arrays, given = [], enumerate(arguments)
    for port in executable.inputs:
        if port.variable:
            arrays.append(f"stored[{writer.constant(port.variable)}].array")
            continue
        k, x = next(given)
        arrays.append(f"p{k}")
        own = f"(x{k}._buffer or x{k}._readable_buffer()).array"
        writer.add(f"p{k} = {own if type(x) is Array else readable(f'x{k}', type(x))}")
    results = []
    for k, port in enumerate(executable.outputs):
        arrays.append(f"b{k}.array")
        if any(type(x) is Array for x in arguments):
            writer.result(f"r{k}", f"b{k}", port, executable.sizes)
            results.append(f"r{k}")
        else:  # A view, since the caller may reshape it in place and the buffer is used again.
            writer.add(f"b{k} = {writer.memory(port.type, executable.sizes)[1]}")
            results.append(f"b{k}.array.view()")
    writer.call(executable, arrays)
    if has_variables:
        writer.miss_if("version != variables.version")
    writer.add(f"return {', '.join(results)}")
    call: Call = writer.finish()
    return call
