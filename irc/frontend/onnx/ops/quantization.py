"""Quantised ops. Products stay contractions of 8-bit integers; zero points are put right after."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from irc.dialects.constant import constant
from irc.dialects.elementwise import astype
from irc.dialects.graph.precision import widened
from irc.dialects.graph.quantization import Dequantize, Quantize
from irc.dialects.graph.shape import Pad, full, reshape, size_value
from irc.frontend.onnx.messages import element_type
from irc.frontend.onnx.ops.building import (
    along,
    axis_in,
    channels_first,
    channels_last,
    emit,
    positions,
    scalar,
    with_item,
)
from irc.frontend.onnx.ops.windows import Layout, convolved, filters_last
from irc.frontend.onnx.table import Node, converts
from irc.ir import Value
from irc.ir.expr import product
from irc.ir.types import f32, i32, ui8
from irc.passes.graph.common.constants import folded, summed


def _spread(parameter: Value, x: Value, axis: int, block_size: int = 0) -> Value:
    """A scale or zero point, shaped to meet the elements of `x` that it is for."""
    if parameter.shaped.count == 1:
        return reshape(parameter, ())
    if not block_size:
        return along(parameter, axis, x.rank) if parameter.rank == 1 else parameter
    blocks = positions(x.shape[axis]) // block_size
    return emit("graph.gather", parameter, blocks, axis=axis_in(x.rank, axis))


def _rounded(sums: Value, factor: Value, zero: Value) -> Value:
    return Quantize.emit(astype(sums, f32) * factor, constant(1.0), zero)


@converts("QuantizeLinear")
def _quantize(
    x: Value,
    scale: Value,
    zero: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Value:
    element = zero.element if zero else element_type(output_dtype) if output_dtype else ui8
    exact = element_type(precision) if precision else scale.element
    exact = exact if exact.is_float else f32
    zero = _spread(zero, x, axis, block_size) if zero else constant(0, element)
    return Quantize.emit(astype(x, exact), _spread(astype(scale, exact), x, axis, block_size), zero)


@converts("DequantizeLinear")
def _dequantize(
    x: Value,
    scale: Value,
    zero: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Value:
    given = filter(None, (astype(scale, f32), zero))
    y = Dequantize.emit(x, *(_spread(each, x, axis, block_size) for each in given))
    return astype(y, element_type(output_dtype) if output_dtype else scale.element)


def _offset(zero: Value | None, node: Node) -> Value | None:
    """The zero point in i32, unless it is surely 0."""
    known = node.known(zero) if zero else None
    return None if zero is None or (known is not None and not known.any()) else astype(zero, i32)


@converts("MatMulInteger")
def _matmul_integer(
    a: Value,
    b: Value,
    a_zero: Value | None = None,
    b_zero: Value | None = None,
    *,
    node: Node,
) -> Value:
    rows = a if a.rank > 1 else reshape(a, (1, *a.shape))
    columns = b if b.rank > 1 else reshape(b, (*b.shape, 1))
    y = emit("graph.matmul", rows, columns)
    a_zero, b_zero = _offset(a_zero, node), _offset(b_zero, node)
    if a_zero:
        a_zero = _spread(a_zero, rows, -2)
        y -= a_zero * summed(columns, [-2])
    if b_zero:
        sums = summed(rows, [-1])
        y -= b_zero * (sums - a_zero * size_value(a.shape[-1], i32) if a_zero else sums)
    y = y if a.rank > 1 else reshape(y, with_item(y.shape, y.rank - 2))
    return y if b.rank > 1 else reshape(y, y.shape[:-1])


@converts("QLinearMatMul")
def _qlinear_matmul(
    a: Value,
    a_scale: Value,
    a_zero: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value,
    y_scale: Value,
    y_zero: Value,
    *,
    node: Node,
) -> Value:
    y = _matmul_integer(a, b, a_zero, b_zero, node=node)
    scale = _spread(widened(a_scale), y, -2) * _spread(widened(b_scale), y, -1)
    scale /= _spread(widened(y_scale), y, -2)
    return _rounded(y, scale, _spread(y_zero, y, -2))


@converts("ConvInteger")
def _conv_integer(
    x: Value,
    w: Value,
    x_zero: Value | None = None,
    w_zero: Value | None = None,
    *,
    group: int = 1,
    node: Node,
    **layout: Any,
) -> Value:
    windowing = Layout(**layout).over(x.shape[2:], w.shape[2:])
    x, w, offset = channels_last(x), folded(filters_last(w)), _offset(x_zero, node)
    if x_zero and offset:
        low, high = zip((0, 0), *windowing.padding, (0, 0), strict=True)
        x = Pad.emit(x, scalar(x_zero, x.element), low=low, high=high)
        windowing = replace(windowing, padding=((0, 0),) * (x.rank - 2))
    y = convolved(x, w, None, windowing, group)
    if offset:
        y -= offset * summed(w, range(w.rank - 1))
    if w_zero := _offset(w_zero, node):
        sums = convolved(x, full(w.shaped, 1), None, windowing, group)
        y -= w_zero * (sums - offset * size_value(product(w.shape[:-1]), i32) if offset else sums)
    return channels_first(y)


@converts("QLinearConv")
def _qlinear_conv(
    x: Value,
    x_scale: Value,
    x_zero: Value,
    w: Value,
    w_scale: Value,
    w_zero: Value,
    y_scale: Value,
    y_zero: Value,
    bias: Value | None = None,
    *,
    node: Node,
    **attributes: Any,
) -> Value:
    y = _conv_integer(x, w, x_zero, w_zero, node=node, **attributes)
    y = y + along(bias, 1, y.rank) if bias else y
    scale = _spread(x_scale * w_scale / y_scale, y, 1)
    return _rounded(y, scale, reshape(y_zero, ()))
