"""The repeat call of a compiled module's function that assigns nothing. For `main(x)` it reads:

def call(arguments):
    try:
        x0, = arguments
        if type(x0) is not c0 or x0.shape != c1 or x0.dtype is not c2: return MISS
        ...
        p0 = from_buffer(x0)
    except (AttributeError, ValueError): return MISS
    b0 = c3()
    c4((p0, b0.pointer))
    rb0 = b0.array.view()
    return rb0
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from irc.frontend.array import Array, array_type
from irc.frontend.compiled_code import Specialization
from irc.frontend.generated import CallWriter
from irc.runtime.buffers import ffi, result_buffers

Repeat = Callable[[Sequence[Any]], Any]


def generate_repeat(code: Specialization, arguments: Sequence[Any]) -> Repeat | None:
    """For arguments of the same classes, if the code can read them as they are."""
    executable, variables = code.executable, code.variables
    run = getattr(executable, "run_on_pointers", None)
    overwrites = any(port.tied is not None for port in executable.outputs)
    if not run or executable.sizes or overwrites or code.needs_lock or code.needs:
        return None
    writer = CallWriter(
        "arguments",
        from_buffer=ffi.from_buffer,
        variables=variables,
        Array=Array,
        new=object.__new__,
    )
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
    results = [f"b{k}" for k in range(len(executable.outputs))]
    for name, port in zip(results, executable.outputs, strict=True):
        writer.add(f"{name} = {writer.constant(result_buffers(port.type))}()")
        pointers.append(f"{name}.pointer")
    writer.add(f"{writer.constant(run)}(({''.join(f'{each}, ' for each in pointers)}))")
    if has_variables:
        writer.miss_if("version != variables.version")
    for name, port in zip(results, executable.outputs, strict=True):
        if any(type(x) is Array for x in arguments):
            type_ = writer.constant(array_type(port.type.shape, port.type.element.dtype))
            writer.add(f"r{name} = new(Array); r{name}.type = {type_}")
            writer.add(f"r{name}._buffer = {name}; r{name}._data = None")
        else:  # A view, since the caller may reshape it in place and the buffer is used again.
            writer.add(f"r{name} = {name}.array.view()")
    writer.add(f"return {', '.join(f'r{name}' for name in results)}")
    repeat: Repeat = writer.finish()
    return repeat
