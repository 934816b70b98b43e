"""Reductions, running totals and order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from irc.dialects import functions
from irc.dialects.constant import constant
from irc.dialects.elementwise import astype
from irc.dialects.graph.precision import widened
from irc.dialects.graph.reduction import reduce
from irc.dialects.graph.shape import reshape, size_value
from irc.dialects.graph.statistics import count_along
from irc.frontend.onnx.ops.building import axes_in, axis_in, emit, part, wide_float
from irc.frontend.onnx.ops.elementwise import divide, power
from irc.frontend.onnx.table import Ints, converts
from irc.ir import Value
from irc.ir.expr import Size
from irc.ir.types import i64

Reducer = Callable[[Value, Sequence[int], bool], Value]
Unary = Callable[[Value], Value]


def _mean(x: Value, axes: Sequence[int], keepdims: bool) -> Value:
    if x.element.is_float:
        return emit("graph.mean", x, axes=tuple(axes), keepdims=keepdims)
    return divide(reduce(x, "add", axes, keepdims), size_value(count_along(x, axes), x.element))


def norm(p: float, x: Value, axes: Sequence[int], keepdims: bool) -> Value:
    wide = wide_float(x)
    total = reduce(power(wide if p == 2 else abs(wide), p), "add", axes, keepdims)
    return astype(power(total, 1 / p), x.element)


def _sum_between(
    before: Unary, after: Unary, x: Value, axes: Sequence[int], keepdims: bool
) -> Value:
    wide = widened(x) if after is _same else wide_float(x)
    return astype(after(reduce(before(wide), "add", axes, keepdims)), x.element)


def _same(x: Value) -> Value:
    return x


def _log_sum_exp(x: Value, axes: Sequence[int], keepdims: bool) -> Value:
    wide = wide_float(x)
    largest = emit("graph.stop_gradient", reduce(wide, "maximum", axes, True))
    shift = functions.where(functions.isfinite(largest), largest, 0)
    total = _sum_between(functions.exp, functions.log, wide - shift, axes, keepdims)
    return astype(total + reshape(shift, total.shape), x.element)


def _by(combine: str, x: Value, axes: Sequence[int], keepdims: bool) -> Value:
    return reduce(x, combine, axes, keepdims)


def _reduction(
    reducer: Reducer,
    x: Value,
    axes: Ints = (),
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Value:
    chosen = axes_in(x.rank, axes if axes or noop_with_empty_axes else None)
    return reducer(x, chosen, bool(keepdims))


_REDUCERS: dict[str, Reducer] = {
    "ReduceSum": partial(_by, "add"),
    "ReduceProd": partial(_by, "multiply"),
    "ReduceMax": partial(_by, "maximum"),
    "ReduceMin": partial(_by, "minimum"),
    "ReduceMean": _mean,
    "ReduceL2": partial(norm, 2),
    # ONNX defines these as functions, but only from opset 18 on.
    "ReduceL1": partial(_sum_between, abs, _same),
    "ReduceSumSquare": partial(_sum_between, functions.square, _same),
    "ReduceLogSum": partial(_sum_between, _same, functions.log),
    "ReduceLogSumExp": _log_sum_exp,
}
for _op, _reducer in _REDUCERS.items():
    converts(_op)(partial(_reduction, _reducer))


def _global_pool(reducer: Reducer, x: Value) -> Value:
    return reducer(x, range(2, x.rank), True)


converts("GlobalAveragePool")(partial(_global_pool, _mean))
converts("GlobalMaxPool")(partial(_global_pool, _REDUCERS["ReduceMax"]))


@converts("GlobalLpPool")
def _global_lp_pool(x: Value, *, p: int = 2) -> Value:
    return _global_pool(partial(norm, p), x)


def _position_of(
    name: str, x: Value, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> Value:
    x = emit("graph.reverse", x, axes=(axis,)) if select_last_index else x
    found = emit(name, x, axis=axis, keepdims=bool(keepdims), dtype=i64)
    return size_value(x.shape[axis] - 1, i64) - found if select_last_index else found


def _running(combine: str, x: Value, axis: int, *, exclusive: int = 0, reverse: int = 0) -> Value:
    axis = axis_in(x.rank, axis)
    if exclusive:
        none, one = (0,) * x.rank, tuple(int(at == axis) for at in range(x.rank))
        identity = constant(int(combine == "multiply"), x.element)
        low, high = (none, one) if reverse else (one, none)
        padded = emit("graph.pad", x, identity, low=low, high=high)
        x = part(padded, axis, high[axis], x.shape[axis] + high[axis])
    return emit("graph.cumulative", x, combine=combine, axis=axis, reverse=bool(reverse))


converts("ArgMax")(partial(_position_of, "graph.argmax"))
converts("ArgMin")(partial(_position_of, "graph.argmin"))
converts("CumSum")(partial(_running, "add"))
converts("CumProd")(partial(_running, "multiply"))


@converts("TopK")
def _top_k(x: Value, k: Size, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> list[Value]:
    axis = axis_in(x.rank, axis)
    order = emit("graph.argsort", x, axis=axis, descending=bool(largest), dtype=i64)
    best = part(order, axis, 0, k)
    return [emit("graph.take_along_axis", x, best, axis=axis), best]
