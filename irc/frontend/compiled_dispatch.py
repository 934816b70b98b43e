"""The repeat call of a compiled module's function that assigns nothing. For `main(x)` it reads:

def call(arguments):
    try:
        x0, = arguments
        if type(x0) is not c0 or x0.shape != c1 or x0.dtype is not c2: return MISS
        ...
        p0 = from_buffer(x0)
    except (AttributeError, ValueError): return MISS
    b0 = c3()
    ...  # Run on (p0, b0.pointer).
    return b0.array.view()
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from irc.frontend.array import Array
from irc.frontend.compiled_code import Specialization
from irc.frontend.generated import CallWriter
from irc.runtime.buffers import ffi, result_buffers
from irc.runtime.native import NativeExecutable

Repeat = Callable[[Sequence[Any]], Any]


def generate_repeat(code: Specialization, arguments: Sequence[Any]) -> Repeat | None:
    """For arguments of the same classes, if the code can read them as they are."""
    executable, variables = code.executable, code.variables
    overwrites = any(port.tied is not None for port in executable.outputs)
    if not isinstance(executable, NativeExecutable):
        return None
    if executable.sizes or overwrites or code.needs_lock or code.needs:
        return None
    writer = CallWriter("arguments", from_buffer=ffi.from_buffer, variables=variables)
    if has_variables := any(port.variable for port in executable.inputs):
        writer.add(f"version = {writer.constant(code.prepared)}[0]")
        writer.miss_if("version != variables.version")
        writer.add("stored = variables.buffers")
    writer.add("try:")
    writer.indent += 1
    writer.add(f"[{', '.join(f'x{k}' for k in range(len(arguments)))}] = arguments")
    pointers, given = [], enumerate(arguments)
    for port in executable.inputs:
        if port.variable:
            pointers.append(f"stored[{writer.constant(port.variable)}].pointer")
            continue
        (k, x), dtype = next(given), port.type.element.dtype
        pointers.append(f"p{k}")
        if type(x) is Array and x.type == port.type:
            writer.miss_if(f"x{k}.type is not {writer.constant(x.type)}")
            writer.add(f"p{k} = (x{k}._buffer or x{k}._readable_buffer()).pointer")
        elif type(x) is np.ndarray and x.dtype is dtype and dtype.kind in "fiub":
            kind, shape, element = map(writer.constant, (np.ndarray, x.shape, dtype))
            writer.miss_if(f"type(x{k}) is not {kind} or x{k}.shape != {shape}")
            writer.miss_if(f"x{k}.dtype is not {element} or not x{k}.flags.aligned")
            writer.add(f"p{k} = from_buffer(x{k})")  # It refuses any layout but row-major.
        else:
            return None
    writer.indent -= 1
    writer.add("except (AttributeError, ValueError): return MISS")
    results = []
    for k, port in enumerate(executable.outputs):
        pointers.append(f"b{k}.pointer")
        if any(type(x) is Array for x in arguments):
            writer.fresh_array(f"r{k}", f"b{k}", port.type)
            results.append(f"r{k}")
        else:  # A view, since the caller may reshape it in place and the buffer is used again.
            writer.add(f"b{k} = {writer.constant(result_buffers(port.type))}()")
            results.append(f"b{k}.array.view()")
    writer.call(executable, pointers)
    if has_variables:
        writer.miss_if("version != variables.version")
    writer.add(f"return {', '.join(results)}")
    repeat: Repeat = writer.finish()
    return repeat
