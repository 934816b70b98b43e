"""What can stand between a dequantisation and a quantisation, and be done in one step."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from irc.dialects import functions
from irc.dialects.constant import constant
from irc.dialects.elementwise import astype, bitcast, function_of_result
from irc.dialects.graph.indexing import Gather
from irc.dialects.graph.quantization import Dequantize, Quantize, Rescale
from irc.dialects.graph.shape import Transpose, transpose
from irc.interpreter import Interpreter
from irc.ir import Op, Value
from irc.ir.types import Array, ScalarType, i32, ui8
from irc.passes.graph.common.constants import (
    evaluated,
    folded,
    is_zero,
    known,
    known_operands,
    number,
)
from irc.passes.graph.common.matching import before_broadcast
from irc.passes.graph.quantize.dependence import Dependence
from irc.passes.graph.quantize.parameters import transposed

_MOST_TERMS = 8


@dataclass(frozen=True)
class Affine:
    """Integers times their factors, plus an offset, kept from `low` to `high`."""

    terms: tuple[tuple[Value, Value], ...]
    offset: Value | None = None
    low: float = -math.inf
    high: float = math.inf

    @staticmethod
    def of(op: Dequantize) -> Affine:
        if op.zero is None or is_zero(op.zero):
            return Affine(((op.x, op.scale),))
        if op.x.element.bits > 16:
            return Affine(((op.x - op.zero, op.scale),))
        steps = folded(-folded(astype(op.zero, op.scale.element)))
        return Affine(((op.x, op.scale),), folded(steps * op.scale))

    @property
    def is_clamped(self) -> bool:
        return (self.low, self.high) != (-math.inf, math.inf)

    def changed(self, change: Callable[[Value], Value]) -> Affine:
        terms = tuple((x, folded(change(factor))) for x, factor in self.terms)
        return replace(self, terms=terms, offset=self.offset and folded(change(self.offset)))

    def plus(self, other: Affine) -> Affine:
        both = self.offset and other.offset and folded(self.offset + other.offset)
        return Affine(self.terms + other.terms, both or self.offset or other.offset)


def is_clamp(op: Op) -> bool:
    is_extremum = function_of_result(op.result) in (functions.maximum, functions.minimum)
    limits = [limit for x in op.operands if (limit := number(x)) is not None]
    return is_extremum and len(limits) == 1 and not math.isnan(limits[0])


def is_linear(op: Op, dependence: Dependence) -> bool:
    function, varying = function_of_result(op.result), dependence.varying(op)
    if function in (functions.multiply, functions.divide):
        return len(varying) == 1 and (
            function is functions.multiply or varying[0] is op.operands[0]
        )
    return function in (functions.add, functions.subtract, functions.negative)


class Rescaling:
    """Follows values from their dequantisations, and builds the quantisations of them."""

    def __init__(self, dependence: Dependence) -> None:
        self.dependence = dependence
        self.forms: dict[Value, Affine] = {}

    def form(self, value: Value) -> Affine | None:
        if isinstance(value.op, Dequantize) and not value.element.is_half:
            return Affine.of(value.op)
        return self.forms.get(value)

    def note(self, op: Op) -> None:
        is_followed = isinstance(op, Transpose) or is_clamp(op) or is_linear(op, self.dependence)
        varying = self.dependence.varying(op)
        # What has other uses is computed anyway.
        if is_followed and all(isinstance(x.op, Dequantize) or len(x.uses) == 1 for x in varying):
            forms = {x: form for x in varying if (form := self.form(x))}
            is_small = sum(len(form.terms) for form in forms.values()) <= _MOST_TERMS
            is_whole = forms and len(forms) == len(set(varying)) and is_small
            if is_whole and (form := self._form_of(op, forms)):
                self.forms[op.result] = form

    def _form_of(self, op: Op, forms: dict[Value, Affine]) -> Affine | None:
        first, function = next(iter(forms.values())), function_of_result(op.result)
        if isinstance(op, Transpose):
            if any(x.rank != op.x.rank for x, _ in first.terms):
                return None
            terms = tuple((transpose(x, op.order), factor) for x, factor in first.terms)
            return replace(first, terms=terms).changed(lambda x: transposed(x, op.order))
        if is_clamp(op):
            (limit,) = (limit for x in op.operands if (limit := number(x)) is not None)
            pick = max if function is functions.maximum else min
            return replace(first, low=pick(first.low, limit), high=pick(first.high, limit))
        if any(form.is_clamped for form in forms.values()):
            return None
        fixed = [before_broadcast(x) for x in op.operands if x not in forms]
        if function in (functions.multiply, functions.divide):
            return first.changed(lambda x: function(x, fixed[0]))
        parts = [forms.get(x) or Affine((), self._worked_out(fixed[0])) for x in op.operands]
        if function is not functions.add:
            parts[-1] = parts[-1].changed(functions.negative)
        return parts[0].plus(parts[1]) if parts[1:] else parts[0]

    @staticmethod
    def _worked_out(value: Value) -> Value:
        """A bias may be stored in integers."""
        is_stored = isinstance(value.op, Dequantize) and known_operands(value.op)
        results = evaluated(value.op) if value.op and is_stored else None
        return results[0] if results else value

    def quantized(self, op: Quantize) -> Value | None:
        scale, zero = number(op.scale), number(op.zero)
        if scale is None or zero is None or not 0 < scale < math.inf or op.x.rank < op.result.rank:
            return None
        form = self.form(op.x)
        return self._rescaled(op, form, int(zero)) if form else self._looked_up(op)

    def _rescaled(self, op: Quantize, form: Affine, zero: int) -> Value | None:
        source, element = op.x.op, op.result.element
        if isinstance(source, Dequantize) and has_parameters(source, op.scale, op.zero, element):
            return source.x
        form = form.changed(lambda x: x / op.scale)
        ends = _evaluated(op, np.array([form.low, form.high], op.x.element.dtype)).ravel().tolist()
        low, high = (
            None if x == limit else x for x, limit in zip(ends, element.limits, strict=True)
        )
        operands = [x for term in form.terms for x in term] + ([form.offset] if form.offset else [])
        result = Rescale.emit(*operands, dtype=element, zero=zero, low=low, high=high)
        return result if result.type == op.result.type else None

    def _looked_up(self, op: Quantize) -> Value | None:
        source = self.dependence.root(op.x).op
        if not isinstance(source, Dequantize) or source.x.element.bits != 8:
            return None
        if any(number(x) is None for x in source.operands[1:]):
            return None
        arrays = {source.x: np.arange(256, dtype=np.uint8).view(source.x.element.dtype)}
        for each in (source, *self.dependence.chain(op.x), op):
            operands = [arrays[x] if x in arrays else _scalar(x) for x in each.operands]
            (arrays[each.result],) = Interpreter().evaluate(each, operands)
        table = constant(arrays[op.result]).named("table")
        return Gather.emit(table, astype(bitcast(source.x, ui8), i32), out_of_range="clamp")


def has_parameters(op: Dequantize, scale: Value, zero: Value | None, element: ScalarType) -> bool:
    """Whether `op` has this one scale and zero point, for integers of `element`."""
    is_same_type = op.x.element is element and op.scale.element is scale.element
    own, other = (_numbers(*pair) for pair in ((op.scale, op.zero), (scale, zero)))
    return is_same_type and own == other and None not in own and not op.scale.rank


def _numbers(scale: Value, zero: Value | None) -> Sequence[float | None]:
    return number(scale), number(zero) if zero else 0


def _scalar(value: Value) -> Array:
    array = known(value)
    assert array is not None
    return array.reshape(())


def _evaluated(op: Quantize, x: Array) -> Array:
    return Interpreter().evaluate(op, [x, _scalar(op.scale), _scalar(op.zero)])[0]
