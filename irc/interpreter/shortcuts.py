"""A few calls of NumPy that do what an op does, with all that its types tell worked out ahead."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from operator import itemgetter, methodcaller
from typing import Any, TypeVar, cast

import numpy as np

from irc.dialects.constant import TensorConstant
from irc.dialects.elementwise import FunctionOp, TensorAsType
from irc.dialects.functions import erf, sigmoid
from irc.dialects.graph import ordering, shape
from irc.dialects.graph.contraction import Contract, Windows
from irc.dialects.graph.control import StopGradient
from irc.dialects.graph.reduction import Cumulative, Reduce
from irc.dialects.graph.selection import Take
from irc.interpreter.combining import ufunc
from irc.interpreter.machine import Interpreter
from irc.ir import Op
from irc.ir.expr import bounds
from irc.ir.types import Array, f32

Step = Callable[..., Any]
Shortcut = TypeVar("Shortcut", bound=Callable[[Any], Step | None])

_SHORTCUTS: dict[type, Callable[[Any], Step | None]] = {}
_UFUNCS = {each for each in vars(np).values() if isinstance(each, np.ufunc)}
"""These keep their operands' type, which those of other libraries may not."""
_LONGEST_NARROW_SUM = 1024
_FEW = 256
"""Up to this many elements, the number of NumPy's calls matters more than their work."""
_ERF_STEPS = 4096


def shortcut(op: Op) -> Step | None:
    """For an op whose types are static, a function from its operands to its one result, or None."""
    make = _SHORTCUTS.get(FunctionOp if isinstance(op, FunctionOp) else type(op))
    has_halves = any(x.element.is_half for x in (*op.operands, *op.results))
    return make(op) if make and not has_halves else None


def _shortcut(*kinds: type[Op]) -> Callable[[Shortcut], Shortcut]:
    def register(make: Shortcut) -> Shortcut:
        _SHORTCUTS.update(dict.fromkeys(kinds, make))
        return make

    return register


@_shortcut(TensorConstant, shape.SizeValue, shape.Concat, shape.Pad)
def _evaluation(op: Any) -> Step:
    step: Step = op.evaluate
    return step


@_shortcut(FunctionOp)
def _function(op: FunctionOp) -> Step:
    is_long = bounds(op.result.shaped.count)[0] > _FEW
    if op.function is sigmoid and op.result.element is f32:
        return _sigmoid if is_long else _sigmoid_in_f64
    if op.function is erf and op.result.element is f32 and is_long:
        return _erf
    return op.function.numpy if op.function.numpy in _UFUNCS else op.function.evaluate


def _sigmoid(x: Array) -> Any:
    small = np.exp(-abs(x))
    return np.maximum(small, x > 0) / (small + 1)


def _sigmoid_in_f64(x: Array) -> Any:
    return np.reciprocal(np.exp(-x, dtype=np.float64) + 1.0).astype(np.float32)


@cache
def _erf_table() -> tuple[Array, Array]:
    """Values and slopes up to 4, from where `erf` rounds to 1."""
    points = np.arange(4 * _ERF_STEPS + 1) / _ERF_STEPS
    return erf.evaluate(points), np.exp(-(points**2)) * (2 / math.sqrt(math.pi))


def _erf(x: Array) -> Array:
    """NumPy has none. The start of its series at the nearest entry is enough for f32."""
    values, slopes = _erf_table()
    size = np.minimum(np.abs(x), 4.0, dtype=np.float64)
    entry = np.rint(size * _ERF_STEPS)
    at, step = entry.astype(np.intp), size - entry / _ERF_STEPS
    rise = slopes.take(at, mode="clip") * step * (1.0 - step * (size - step))
    return np.asarray(np.copysign(values.take(at, mode="clip") + rise, x), np.float32)


@_shortcut(TensorAsType)
def _astype(op: TensorAsType) -> Step:
    dtype, high = op.dtype.dtype, op.dtype.limits[1]
    if op.dtype.kind != "i" or not op.operands[0].element.is_float:
        return op.evaluate
    return lambda x: x.astype(dtype) if abs(x).max(initial=0) < high else op.evaluate(x)


@_shortcut(shape.Cast, StopGradient)
def _identity(op: Op) -> Step:
    return lambda x: x


@_shortcut(shape.Reshape)
def _reshape(op: shape.Reshape) -> Step:
    return methodcaller("reshape", op.result.shape)


@_shortcut(shape.Transpose)
def _transpose(op: shape.Transpose) -> Step:
    return methodcaller("transpose", op.permutation)


@_shortcut(shape.Slice)
def _slice(op: shape.Slice) -> Step:
    return itemgetter(tuple(map(slice, op.start, op.stop, op.steps)))


@_shortcut(Windows)
def _windows(op: Windows) -> Step | None:
    if not op.result.shaped.count:
        return None
    model = op.evaluate(np.empty(op.x.shaped.static_shape, op.x.element.dtype))
    sizes, dtype, strides = model.shape, model.dtype, model.strides
    return lambda x: np.ndarray(sizes, dtype, np.asarray(x, order="C"), 0, strides)


def _accumulator(op: Reduce | Cumulative) -> np.dtype[Any]:
    is_wide = op.result.element.is_float and op.combine in ("add", "multiply")
    return np.dtype(np.float64) if is_wide else op.result.element.dtype


@_shortcut(Reduce)
def _reduce(op: Reduce) -> Step | None:
    if not op.function:
        return None
    reduce, wide, dtype = ufunc(op).reduce, _accumulator(op), op.result.element.dtype
    axes, keepdims, identity = op.reduced_axes, op.keepdims, op.identity(op.result.element)
    return lambda x: np.asarray(reduce(x, axes, wide, None, keepdims, identity), dtype)


@_shortcut(Cumulative)
def _cumulative(op: Cumulative) -> Step | None:
    if not op.function or op.reverse:
        return None
    accumulate, axis, wide = ufunc(op).accumulate, op.along, _accumulator(op)
    return lambda x: accumulate(x, axis, wide).astype(x.dtype)


@_shortcut(Contract)
def _contract(op: Contract) -> Step | None:
    """A batch of matrix products."""
    if not op.result.element.is_float:
        return None
    (left, right, result), sizes = op.letters, cast(dict[str, int], op.letter_sizes())
    batch = [x for x in result if x in left and x in right]
    rows, columns = ([x for x in result if x not in other] for other in (right, left))
    summed = [x for x in right if x not in result]
    is_short = math.prod(sizes[x] for x in summed) <= _LONGEST_NARROW_SUM
    wide = op.result.element.dtype if is_short else np.float64

    def as_matrices(letters: str, *groups: list[str]) -> Step:
        order = [letters.index(x) for group in groups for x in group]
        merged = [math.prod(sizes[x] for x in group) for group in groups]
        return lambda x: np.asarray(x.transpose(order), wide, "C").reshape(merged)

    if is_short and op.spec in ("ik,kj->ij", "ik,k->i", "k,kj->j"):
        return lambda x, y: np.asarray(x, order="C") @ np.asarray(y, order="C")
    first = as_matrices(left, batch, rows, summed)
    second = as_matrices(right, batch, summed, columns)
    found = batch + rows + columns
    split, order = [sizes[x] for x in found], [found.index(x) for x in result]
    return lambda x, y: (first(x) @ second(y)).reshape(split).transpose(order).astype(x.dtype, "C")


@_shortcut(Take)
def _take(op: Take) -> Step | None:
    axis = op.axis

    def take(x: Array, picks: Array) -> Any:
        try:
            return x.take(picks, axis)
        except IndexError:
            return Interpreter().evaluate(op, [x, picks])[0]  # It has the words for that.

    # NumPy would wrap a large unsigned index around, and check none for an empty result.
    return take if op.picks.element.kind == "i" and op.x.shaped.count else None


@_shortcut(ordering.Argmax, ordering.Argmin)
def _position_of_extreme(op: ordering.Argmax | ordering.Argmin) -> Step | None:
    axes, dtype = op.reduced_axes, op.result.element.dtype
    if len(axes) not in (1, op.x.rank):
        return None
    name, axis = op.name.removeprefix("graph."), axes[0] if len(axes) == 1 else None
    find = methodcaller(name, axis, keepdims=op.keepdims)
    return lambda x: np.asarray(find(x), dtype)


@_shortcut(ordering.Sort, ordering.Argsort)
def _sort(op: ordering.Sort | ordering.Argsort) -> Step:
    axis, dtype, gives_values = op.along, op.result.element.dtype, isinstance(op, ordering.Sort)
    last = op.x.shaped.static_shape[axis] - 1

    def ascending(x: Array) -> Array:
        return (np.sort if gives_values else np.argsort)(x, axis, "stable")

    def descending(x: Array) -> Array:
        """Reversing before and after keeps equal elements in their order."""
        found = np.flip(ascending(np.flip(x, axis)), axis)
        return found if gives_values else last - found

    sort = descending if op.descending else ascending
    return lambda x: np.asarray(sort(x), dtype, "C")
