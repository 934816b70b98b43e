"""The quick call of a jitted function, as straight-line Python generated for one signature.

On a small model this is most of the time. For `step(w, x)` with `w` donated it reads:

    def call(arguments, keywords):
        try:
            ...  # Unpack, and return MISS unless every container and leaf is as it was.
            if x0.type is not c0 or x1.type is not c1: return MISS
        except (AttributeError, KeyError, TypeError, ValueError):
            return MISS
        b0 = x0._data is None and x0._buffer or x0._writable_buffer()
        b1 = x1._buffer or x1._readable_buffer()
        r0 = new(Array); r0.type = c0; r0._data = None; r0._buffer = b0
        ...  # Run on (b0.array, b1.array).
        x0._buffer = x0._data = None
        return r0
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import count
from typing import Any

import numpy as np

from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import EXACT_TYPES
from irc.frontend.arrays.locations import fail
from irc.frontend.arrays.pytree import NoneType, Static, Tree
from irc.frontend.arrays.variable import Variable
from irc.frontend.dispatch.call_writer import CallWriter, Find, readable
from irc.frontend.tracing.staging import LiftedProgram
from irc.runtime.native import NativeExecutable

Call = Callable[[tuple[Any, ...], dict[str, Any]], Any]

_DTYPES = {kind: element.dtype for kind, element in EXACT_TYPES.items()}


def _number_array(number: float) -> np.ndarray[Any, Any]:
    try:
        return np.array(number, _DTYPES[type(number)])
    except OverflowError:
        fail(f"the integer {number} does not fit in i64")


def generate_call(
    lifted: LiftedProgram,
    results: Tree,
    tree: Tree,
    leaves: Sequence[Any],
    donated: tuple[int, ...],
    find: Find,
) -> Call:
    """`tree` and `leaves` are those of `(arguments, keywords)`. A leaf is an `Array`, a NumPy array
    or scalar, or a Python number. Code that takes sizes at run time asks `find` for them."""
    executable = lifted.program.executable
    writer = _Writer()
    positional, named = tree.children
    with writer.block("try:"):
        writer.unpack(positional, "arguments", 0, is_checked=True)
        writer.unpack(named, "keywords", positional.size, is_checked=True)
        writer.check_leaves(leaves, [port.type for port in executable.inputs])
    writer.add("except (AttributeError, KeyError, TypeError, ValueError): return MISS")
    writer.find_sizes(executable, find)
    with writer.block("with Variable.lock:") if lifted.reads else nullcontext():
        writer.run(lifted, results, leaves, donated)
    call: Call = writer.finish()
    return call


class _Writer(CallWriter):
    """Leaf `k` is `xk`, the buffer of port `k` is `bk`, and result `k` is `rk`."""

    def __init__(self) -> None:
        super().__init__(
            "arguments, keywords", Static=Static, Variable=Variable,
            number_array=_number_array,
        )  # fmt: skip
        self.node_numbers = count()

    def unpack(self, tree: Tree, node: str, first: int, is_checked: bool = False) -> None:
        """Names the leaves below `node`, counting from `first`."""
        if tree.kind is NoneType:
            return self.miss_if(f"{node} is not None")
        if isinstance(tree.kind, Static):
            value, key = self.constant(tree.kind.value), self.constant(tree.kind.key)
            return self.miss_if(f"{node} is not {value} and Static.of({node}).key != {key}")
        if not is_checked:
            self.miss_if(f"type({node}) is not {self.constant(tree.kind)}")
        if not tree.children:
            return self.miss_if(node)
        names, starts = [], [first]
        for child in tree.children:
            names.append(f"x{starts[-1]}" if child.kind is None else f"n{next(self.node_numbers)}")
            starts.append(starts[-1] + child.size)
        if tree.kind is dict:
            self.miss_if(f"len({node}) != {len(names)}")
            items = "".join(f"{node}[{self.constant(key)}], " for key in tree.keys)
        elif tree.is_mapping:
            self.miss_if(f"tuple({node}) != {self.constant(tree.keys)}")
            items = f"{node}.values()"
        else:
            items = node
        self.add(f"{', '.join(names)}, = {items}")
        for child, name, start in zip(tree.children, names, starts, strict=False):
            if child.kind is not None:
                self.unpack(child, name, start)

    def run(
        self, lifted: LiftedProgram, results: Tree, leaves: Sequence[Any], donated: tuple[int, ...]
    ) -> None:
        executable = lifted.program.executable
        tied = {port.tied for port in executable.outputs}
        for k, (variable, is_needed) in enumerate(lifted.reads, len(leaves)):
            self.add(f"x{k} = {self.constant(variable)}._current({is_needed})")
        kinds = [type(leaf) for leaf in leaves] + [Array] * len(lifted.reads)
        bare = set()  # What is only read needs no buffer around it.
        for k, kind in enumerate(kinds):
            if kind is Array or k in tied:
                self.add(f"b{k} = {_buffer_of(f'x{k}', kind, k in tied)}")
            else:
                array = f"number_array(x{k})" if kind in _DTYPES else readable(f"x{k}", kind)
                self.add(f"b{k} = {array}")
                bare.add(f"b{k}")
        self.separate(leaves, tied, bool(executable.sizes))

        ports = [f"b{k}" for k in range(len(kinds))]
        for k, port in enumerate(executable.outputs):
            ports.append(f"b{len(ports) if port.tied is None else port.tied}")
            self.result(f"r{k}", ports[-1], port, executable.sizes)
        changes = [f"x{k}._buffer = x{k}._data = None" for k in donated if kinds[k] is Array]
        for k, variable in enumerate(lifted.writes, results.size):
            changes.append(f"{self.constant(variable)}._array = r{k}")
        commit = "; ".join(changes) or "pass"
        if isinstance(executable, NativeExecutable):
            self.call(executable, [x if x in bare else f"{x}.array" for x in ports], commit)
        else:
            buffers = ", ".join(f"Buffer({x})" if x in bare else x for x in ports)
            self.add(f"{self.constant(executable.run)}([{buffers}]); {commit}")
        self.add(f"return {self.packed(results, count())}")

    def separate(self, leaves: Sequence[Any], tied: set[int | None], may_resize: bool) -> None:
        """An array that is passed twice must not be overwritten."""
        groups: dict[Any, list[int]] = {}
        for k, leaf in enumerate(leaves):
            if type(leaf) is Array:
                kind = (leaf.ndim, leaf.dtype) if may_resize else leaf.type
                groups.setdefault(kind, []).append(k)
        for group in groups.values():
            if len(group) > 1 and (overwritten := [k for k in group if k in tied]):
                buffers = [f"b{k}" for k in group]
                are_fewer = f"len({{{', '.join(buffers)}}}) < {len(group)}"
                self.add(f"if {' is '.join(buffers) if len(group) == 2 else are_fewer}:")
                for k in overwritten:
                    self.add(f"    b{k} = Buffer.copy_of(b{k}.array)")

    def packed(self, tree: Tree, numbers: count[int]) -> str:
        if tree.kind is None:
            return f"r{next(numbers)}"
        items = [self.packed(child, numbers) for child in tree.children]
        if tree.is_mapping:
            pairs = (f"{self.constant(k)}: {x}" for k, x in zip(tree.keys, items, strict=True))
            literal = f"{{{', '.join(pairs)}}}"
            return literal if tree.kind is dict else f"{self.constant(tree.kind)}({literal})"
        joined = "".join(f"{item}, " for item in items)
        if tree.kind is list:
            return f"[{joined}]"
        return f"{'' if tree.kind is tuple else self.constant(tree.kind)}({joined})"


def _buffer_of(x: str, kind: type, is_overwritten: bool) -> str:
    if kind is not Array:
        return f"Buffer.copy_of({x})"
    if is_overwritten:
        return f"{x}._data is None and {x}._buffer or {x}._writable_buffer()"
    return f"{x}._buffer or {x}._readable_buffer()"
