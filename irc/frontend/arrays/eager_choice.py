"""Which eager work is compiled, and which is left to NumPy.

The two round differently, so the choice follows from the work and is never revised. Each new shape
that is compiled raises the bar for its kind of work. So a process that meets thousands of shapes
compiles, and remembers, a few dozen.
"""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from irc.dialects.composite import Composite
from irc.dialects.constant import ConstantOp
from irc.dialects.elementwise import FunctionOp
from irc.dialects.func import Function
from irc.dialects.graph import shape
from irc.dialects.graph.contraction import Contract, OverlapAdd, Windows
from irc.dialects.graph.control import Scan, StopGradient
from irc.dialects.graph.reduction import Reduce, Sort
from irc.ir import Op, Region, Value
from irc.ir.expr import product
from irc.ir.printer import PrintOptions, print_ir
from irc.ir.types import TensorType

_SMALL = 8192
"""An op on tensors of fewer elements never waits for the C compiler."""
_LEAST_NANOSECONDS = 10_000
_LEAST_NANOSECONDS_ONCE = 5_000_000
"""For a trace, which takes milliseconds to find its code again at each call."""
_SHAPES_TO_DOUBLE_THE_BAR = 6
_NANOSECONDS_AN_OP = 3000

_CHOSEN: dict[frozenset[str], set[bytes]] = defaultdict(set)


def is_view(op: Op) -> bool:
    """Whether NumPy is done without touching the elements. With gaps in its rows, a slice only
    puts off a slow copy."""
    if isinstance(op, shape.Slice):
        return not op.step or op.step[-1] == 1
    return isinstance(op, ConstantOp | StopGradient | shape.Broadcast | shape.Cast | shape.Reshape)


def is_compiled(function: Function, is_reused: bool) -> bool:
    least = _LEAST_NANOSECONDS if is_reused else _LEAST_NANOSECONDS_ONCE
    ops = list(_primitives(function.body))
    values = [x for op, _ in ops for x in (*op.operands, *op.results)]
    if not all(isinstance(x.type, TensorType) and x.type.is_static for x in values):
        return False
    # A convolution's windows are only a view, and make no small image large.
    is_large = any(_count(x) >= _SMALL for x in (*function.parameters, *function.returned))
    time = sum(_nanoseconds(op) * runs for op, runs in ops) if is_large or not is_reused else 0
    time += sum(_NANOSECONDS_AN_OP * (runs - 1) for _, runs in ops)
    holds_data = any(isinstance(op, ConstantOp) and _count(op.result) >= _SMALL for op, _ in ops)
    if time < least or holds_data:
        return False
    chosen = _CHOSEN[frozenset(op.name for op in function.body)]
    text = hashlib.sha256(print_ir(function, PrintOptions(generic=True)).encode()).digest()
    if time >= least * 2 ** (len(chosen) / _SHAPES_TO_DOUBLE_THE_BAR):
        chosen.add(text)
    return text in chosen


def _primitives(region: Region, runs: int = 1) -> Iterator[tuple[Op, int]]:
    """Each with how often it runs. A `while` counts as one trip."""
    for op in region:
        if isinstance(op, Composite) and all(x.shaped.is_static for x in op.operands):
            yield from _primitives(op.expansion([x.type for x in op.operands])[0], runs)
        elif not op.is_terminator:
            yield op, runs
            steps = op.step_count if isinstance(op, Scan) else 1
            for inner in op.regions:
                yield from _primitives(inner, runs * steps if isinstance(steps, int) else runs)


def _count(value: Value) -> int:
    count = value.shaped.count
    return count if isinstance(count, int) else 0


def _nanoseconds(op: Op) -> float:
    """Roughly what NumPy takes over the elements."""
    if is_view(op) or isinstance(op, Windows) or not op.results:
        return 0
    count = _count(op.operands[0] if isinstance(op, Reduce | OverlapAdd) else op.results[0])
    if isinstance(op, Contract):
        multiplications = product(op.letter_sizes().values())
        assert isinstance(multiplications, int)
        return multiplications / 20 + sum(map(_count, op.operands))
    if isinstance(op, FunctionOp):
        is_plain = isinstance(op.function.numpy, np.ufunc)
        is_aligned = all(_count(x) in (1, count) for x in op.operands)
        return count * (op.function.cost / 4 + (not is_aligned) / 2 + 2 * (not is_plain))
    return count * (20 if isinstance(op, Sort) else 1)
