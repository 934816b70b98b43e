"""The rules by which ops are done on integers, ahead of their operands' dequantisation."""

from __future__ import annotations

import math
from collections.abc import Collection

import numpy as np

from irc.dialects import functions
from irc.dialects.constant import constant
from irc.dialects.elementwise import astype, function_of_result, operands_of
from irc.dialects.func import Function
from irc.dialects.graph.contraction import Contract, Windows, contract
from irc.dialects.graph.indexing import Gather
from irc.dialects.graph.quantization import Dequantize, Quantize
from irc.dialects.graph.reduction import Reduce
from irc.dialects.graph.shape import (
    Cast,
    Concat,
    Pad,
    Reshape,
    Slice,
    Transpose,
    broadcast_to,
    reshape,
    size_value,
)
from irc.dialects.graph.statistics import count_along
from irc.ir import Op, Value
from irc.ir.conditions import may_be_nonnegative
from irc.ir.expr import Size, product
from irc.ir.rewriter import erase_dead
from irc.ir.types import i32
from irc.passes.graph.common.constants import folded, is_zero, known, number, summed
from irc.passes.graph.common.regions import sweep
from irc.passes.graph.quantize.dependence import Dependence
from irc.passes.graph.quantize.parameters import (
    full_shape,
    relabelled,
    reshaped,
    transposed,
    varies_only_along,
)
from irc.passes.graph.quantize.primitives import VIEWS, is_ranked, simplified
from irc.passes.graph.quantize.rescaling import Rescaling, has_parameters
from irc.passes.graph.shapes.infer_shapes import name_sizes

LARGEST_SUM = 2**31 - 1
LARGEST_STEP = 255
"""The furthest that an 8-bit integer can be from its zero point."""


def sink(function: Function, kept: Collection[Op] = ()) -> None:
    """The ops in `kept` stay in float."""
    name_sizes(function)
    sweep(function.body, _Sinking(function, kept).replacement)
    erase_dead(function.body)


def _source(value: Value, bits: int | None = None) -> Dequantize | None:
    """The dequantisation that gives `value`, if its integers have that shape, and so many bits."""
    op = value.op
    if not isinstance(op, Dequantize) or value.element.is_half or op.x.shape != value.shape:
        return None
    return op if bits in (None, op.x.element.bits) else None


def _zero(op: Dequantize) -> Value | None:
    return None if op.zero is None or is_zero(op.zero) else op.zero


def _wide(x: Value) -> Value:
    return folded(astype(x, i32))


def _centred(op: Dequantize) -> Value:
    zero = _zero(op)
    return _wide(op.x) - _wide(zero) if zero else _wide(op.x)


def _is_per_tensor(op: Dequantize) -> bool:
    return not any(x.rank for x in op.operands[1:])


def _rebuilt(op: Op, *operands: Value) -> Value:
    return type(op).emit(*operands, **op.attributes)


class _Sinking:
    def __init__(self, function: Function, kept: Collection[Op]) -> None:
        self.kept, self.dependence = kept, Dependence(function)
        self.rescaling = Rescaling(self.dependence)
        self.reaches: dict[Value, Size] = {}
        """For sums of products, the largest magnitude that they can have."""

    def replacement(self, op: Op) -> list[Value] | None:
        if values := simplified(op):
            return values
        is_open = op not in self.kept and len(op.results) == 1 and is_ranked(op)
        if is_open and (value := self._on_integers(op)):
            return [value]
        self.dependence.note(op, may_chain=is_open)
        if is_open:
            self.rescaling.note(op)
        return None

    def _on_integers(self, op: Op) -> Value | None:
        if isinstance(op, Quantize):
            return _quantized_parts(op) or self.rescaling.quantized(op)
        if isinstance(op, Contract):
            return self._product(op)
        if isinstance(op, Reduce):
            return _sum(op) if op.combine == "add" else _extremum(op)
        if isinstance(op, Concat):
            return _concat(op)
        if isinstance(op, (*VIEWS, Slice, Pad, Gather)):
            return _moved(op)
        if function_of_result(op.result) is functions.add:
            return self._biased(*op.operands) or self._biased(*op.operands[::-1])
        if function_of_result(op.result) is functions.multiply:
            left, right = (_source(x, bits=8) for x in op.operands)
            if left and right and left is not right:  # A square may be part of a table.
                return Dequantize.emit(_centred(left) * _centred(right), left.scale * right.scale)
        return None

    def _product(self, op: Contract) -> Value | None:
        """Σ (a - p)(b - q) = Σ ab - p Σ (b - q) - q Σ a. The parts may wrap around."""
        left, right = (_source(x, bits=8) for x in op.operands)
        *letters, result = op.letters
        if not left or not right:
            return None
        sides = list(zip((left, right), letters, strict=True))
        if not all(varies_only_along(x, own, result) for y, own in sides for x in y.operands[1:]):
            return None
        count = product(n for letter, n in op.letter_sizes().items() if letter not in result)
        reach = min(_reaches(sides, result), default=LARGEST_STEP**2 * count)
        if not may_be_nonnegative(LARGEST_SUM - reach):
            return None
        total = contract(op.spec, left.x, right.x)
        p, q = ((z := _zero(x)) and relabelled(_wide(z), own, result) for x, own in sides)
        if q:
            total -= q * _sums(left.x, letters[0], result)
        if p:
            sums = _sums(right.x, letters[1], result)
            sums = folded(sums - folded(q * size_value(count, i32))) if q else sums
            total += folded(folded(-p) * sums)
        self.reaches[total] = reach
        first, second = (relabelled(x.scale, own, result) for x, own in sides)
        return Dequantize.emit(total, folded(first * second))

    def _biased(self, value: Value, other: Value) -> Value | None:
        """A bias in the steps of a sum of products is added to the sum."""
        sums, bias = _source(value), _source(other)
        if not sums or not bias or _zero(bias) or not isinstance(self.reaches.get(sums.x), int):
            return None
        own, given, steps = known(sums.scale), known(bias.scale), known(bias.x)
        if own is None or given is None or steps is None or not np.all(own == given):
            return None
        reach = self.reaches[sums.x] + int(np.abs(steps.astype(np.int64)).max(initial=0))
        if not may_be_nonnegative(LARGEST_SUM - reach):
            return None
        total, offset = sums.x, _wide(bias.x)
        terms = operands_of(total, functions.add)
        if terms and known(terms[1]) is not None:
            total, offset = terms[0], folded(offset + terms[1]).named(offset.name)
        total += offset
        self.reaches[total] = reach
        return Dequantize.emit(total, sums.scale)


def _reaches(sides: list[tuple[Dequantize, str]], result: str) -> list[int]:
    """How large a sum of products can get, as far as each constant operand tells."""
    found = []
    for op, letters in sides:
        weights, zero = known(op.x), known(op.zero) if op.zero else np.array(0)
        if weights is not None and zero is not None and weights.shape == op.x.shape:
            axes = tuple(axis for axis, letter in enumerate(letters) if letter not in result)
            steps = np.abs(weights.astype(np.int16) - zero.astype(np.int16))
            found.append(LARGEST_STEP * int(steps.sum(axes, np.int64).max(initial=0)))
    return found


def _sums(x: Value, letters: str, result: str) -> Value:
    """An operand's sums along the axes that the product sums, shaped to meet its result."""
    axes = [axis for axis, letter in enumerate(letters) if letter not in result]
    return relabelled(summed(x, axes), letters, result)


def _sum(op: Reduce) -> Value | None:
    source, count = _source(op.xs[0], bits=8), count_along(op.xs[0], op.reduced_axes)
    if source and _is_per_tensor(source) and may_be_nonnegative(LARGEST_SUM - LARGEST_STEP * count):
        return Dequantize.emit(_rebuilt(op, _centred(source)), source.scale)
    return None


def padding_of_extremum(op: Reduce) -> Pad | None:
    """The padding of a max pooling, which is the only kind of infinity that integers can mimic."""
    windows = op.xs[0].op
    if isinstance(windows, Windows) and isinstance(pad := windows.x.op, Pad) and not pad.interior:
        axes, sizes = windows.sliding_axes, windows.sizes
        reduced = set(range(windows.x.rank, windows.result.rank)) <= set(op.reduced_axes)
        room = dict(zip(axes, sizes, strict=True)) if set(windows.spacings) == {1} else {}
        amounts = [(room.get(k, 1), n) for ends in (pad.low, pad.high) for k, n in enumerate(ends)]
        # A window of nothing but padding must stay infinite.
        if reduced and all(isinstance(x := size - n, int) and x > 0 for size, n in amounts):
            fill = {"maximum": -math.inf, "minimum": math.inf}.get(op.combine or "")
            return pad if fill and number(pad.fill) == fill else None
    return None


def _extremum(op: Reduce) -> Value | None:
    if op.combine not in ("maximum", "minimum"):
        return None
    pad, windows = padding_of_extremum(op), op.xs[0].op
    source = _source(pad.x if pad else op.xs[0])
    if not source or not _is_per_tensor(source) or not (number(source.scale) or 0) > 0:
        return None
    x = source.x
    if pad and windows:
        fill = constant(x.element.limits[op.combine == "minimum"], x.element)
        x = _rebuilt(windows, _rebuilt(pad, x, fill))
    elif count_along(x, op.reduced_axes) == 0:
        return None
    return Dequantize.emit(_rebuilt(op, x), *source.operands[1:])


def _concat(op: Concat) -> Value | None:
    sources = [source for x in op.parts if (source := _source(x))]
    if len(sources) < len(op.parts):
        return None
    first = sources[0]
    if not all(has_parameters(x, first.scale, first.zero, first.x.element) for x in sources):
        return None
    return Dequantize.emit(_rebuilt(op, *(x.x for x in sources)), *first.operands[1:])


def _quantized_parts(op: Quantize) -> Value | None:
    joined = op.x.op
    if not isinstance(joined, Concat) or op.scale.rank or op.zero.rank:
        return None
    return _rebuilt(joined, *(Quantize.emit(x, op.scale, op.zero) for x in joined.parts))


def _moved(op: Op) -> Value | None:
    # A sum of products is best scaled where it is made, and a reshape moves nothing.
    source = _source(op.operands[0], bits=None if isinstance(op, Reshape) else 8)
    if not source or (isinstance(op, Pad) and number(op.fill) != 0):
        return None
    if isinstance(op, Gather) and op.out_of_range == "skip" and _zero(source):
        return None
    parameters = [_moved_parameter(op, x) for x in source.operands[1:]]
    if None in parameters:
        return None
    if isinstance(op, Pad):
        x = _rebuilt(op, source.x, source.zero or constant(0, source.x.element))
    elif isinstance(op, Cast):
        x = Cast.emit(source.x, to=op.to.with_element(source.x.element))
    else:
        x = _rebuilt(op, source.x, *op.operands[1:])
    return Dequantize.emit(x, *filter(None, parameters))


def _moved_parameter(op: Op, parameter: Value) -> Value | None:
    if not parameter.rank:
        return parameter
    shape = op.operands[0].shape
    if isinstance(op, Transpose):
        return transposed(parameter, op.order)
    if isinstance(op, Reshape):
        return reshaped(parameter, shape, op.result.shape)
    if isinstance(op, Gather):
        own = full_shape(parameter, len(shape))
        whole = [shape[k] if k in op.indexed_axes else size for k, size in enumerate(own)]
        return _rebuilt(op, broadcast_to(folded(reshape(parameter, own)), whole), *op.operands[1:])
    return None
