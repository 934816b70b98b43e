"""Convolution and pooling. ONNX has channels first, so each is wrapped in transposes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from irc.dialects.elementwise import astype
from irc.dialects.graph.convolution import reduce_windows
from irc.dialects.graph.precision import widened
from irc.dialects.graph.shape import Iota, full, reshape, transpose
from irc.dialects.graph.windowing import Windowing, pad_or_crop
from irc.frontend.onnx.folding import concrete
from irc.frontend.onnx.ops.building import channels_first, channels_last, emit, item
from irc.frontend.onnx.ops.elementwise import power
from irc.frontend.onnx.table import Ints, Node, Sizes, choice, converts
from irc.ir import Error, Value
from irc.ir.expr import Expr, Size, maximum, minimum, product
from irc.ir.types import Shape, TensorType, i64


def _halves(total: Size, auto_pad: str) -> tuple[Size, Size]:
    less, more = total // 2, (total + 1) // 2
    return (less, more) if auto_pad == "SAME_UPPER" else (more, less)


@dataclass(frozen=True)
class Layout:
    """The attributes that say where windows lie."""

    kernel_shape: Ints = ()
    strides: Ints = ()
    dilations: Ints = ()
    pads: Ints = ()
    auto_pad: str = "NOTSET"

    def over(self, space: Shape, kernel: Shape | None = None) -> Windowing:
        """The windows in a tensor of `[batch, *space, channels]`."""
        count, sizes = len(space), self.kernel_shape if kernel is None else kernel
        strides, dilations = self.strides or (1,) * count, self.dilations or (1,) * count
        pads = (self.pads if self.auto_pad != "VALID" else ()) or (0,) * 2 * count
        if not count == len(sizes) == len(strides) == len(dilations) == len(pads) / 2:
            raise Error(f"it needs a size, stride, dilation and two pads for each of {count} axes")
        padding = tuple(zip(pads[:count], pads[count:], strict=True))
        windowing = Windowing(tuple(range(1, count + 1)), sizes, strides, dilations, padding)
        modes = {"NOTSET": False, "": False, "VALID": False, "SAME_UPPER": True, "SAME_LOWER": True}
        if not choice(modes, self.auto_pad, "auto_pad"):
            return windowing
        axes = zip(space, _spans(windowing), strides, strict=True)
        totals = [maximum(span - 1 - (extent - 1) % step, 0) for extent, span, step in axes]
        return replace(windowing, padding=tuple(_halves(each, self.auto_pad) for each in totals))


def _spans(windowing: Windowing) -> list[Size]:
    return [(n - 1) * gap + 1 for n, gap in zip(windowing.sizes, windowing.dilations, strict=True)]


def _has_open_padding(windowing: Windowing) -> bool:
    return any(isinstance(amount, Expr) for pair in windowing.padding for amount in pair)


def _attributes(windowing: Windowing) -> dict[str, Any]:
    """As irc's ops take them, with one number where all axes agree."""
    padding = tuple(low if low == high else (low, high) for low, high in windowing.padding)
    lists = {"stride": windowing.strides, "padding": padding, "dilation": windowing.dilations}
    return {
        name: each[0] if len(set(each)) == 1 and isinstance(each[0], int) else each
        for name, each in lists.items()
    }


def filters_last(w: Value) -> Value:
    return transpose(w, (*range(2, w.rank), 1, 0))


def convolved(x: Value, w: Value, bias: Value | None, windowing: Windowing, groups: int) -> Value:
    """In irc's layouts."""
    if _has_open_padding(windowing):
        x = pad_or_crop(x, windowing.axes, windowing.padding, 0)
        windowing = replace(windowing, padding=((0, 0),) * len(windowing.axes))
    if x.rank == 4 and x.element.is_float:
        return emit("nn.conv2d", x, w, bias, groups=groups, **_attributes(windowing))
    y = emit("graph.convolution", x, w, groups=groups, **_attributes(windowing))
    return y if bias is None else y + bias


@converts("Conv")
def _conv(x: Value, w: Value, bias: Value | None = None, *, group: int = 1, **layout: Any) -> Value:
    windowing = Layout(**layout).over(x.shape[2:], w.shape[2:])
    return channels_first(convolved(channels_last(x), filters_last(w), bias, windowing, group))


@converts("ConvTranspose")
def _conv_transpose(
    x: Value,
    w: Value,
    bias: Value | None = None,
    *,
    group: int = 1,
    output_padding: Ints = (),
    output_shape: Ints = (),
    auto_pad: str = "NOTSET",
    **layout: Any,
) -> Value:
    """A convolution of the spread-out input with the flipped filters."""
    space, (inputs, outputs, *kernel) = x.shape[2:], w.shape
    windowing, padding = Layout(**layout).over(space, tuple(kernel)), []
    for axis, (span, step) in enumerate(zip(_spans(windowing), windowing.strides, strict=True)):
        extra = output_padding[axis] if output_padding else 0
        whole = step * (space[axis] - 1) + extra + span
        before, after = windowing.padding[axis]
        if output_shape:
            total = concrete(whole - output_shape[axis - len(space)])
            before, after = _halves(total, auto_pad) if total > 0 else (0, total)
        elif auto_pad.startswith("SAME"):
            before, after = _halves(whole - space[axis] * step, auto_pad)
        padding.append((concrete(span - 1 - before), concrete(span - 1 - after + extra)))
    count = len(kernel)
    grouped = reshape(w, (group, inputs // group, outputs, *kernel))
    filters = transpose(grouped, (*range(3, 3 + count), 1, 0, 2))
    filters = reshape(filters, (*kernel, inputs // group, group * outputs))
    y = emit(
        "graph.convolution",
        channels_last(x),
        emit("graph.reverse", filters, axes=tuple(range(count))),
        padding=tuple(padding),
        dilation=windowing.dilations,
        input_dilation=windowing.strides,
        groups=group,
    )
    return channels_first(y if bias is None else y + bias)


def _rounded_up(windowing: Windowing, space: Shape, ceil_mode: int) -> Windowing:
    """With room for a last, partial window, unless that would start after the input."""
    if not ceil_mode:
        return windowing
    padding = []
    axes = zip(space, _spans(windowing), windowing.strides, windowing.padding, strict=True)
    for extent, span, step, (before, after) in axes:
        extra = (span - extent - before - after) % step
        if isinstance(extra, Expr):  # Room that no window reaches does no harm.
            extra = maximum(minimum(step - 1, span - 1 - after), 0)
        padding.append((before, after + extra * (concrete(after + extra - span) < 0)))
    return replace(windowing, padding=tuple(padding))


def _is_plain(windowing: Windowing) -> bool:
    """Whether the pooling layers of the nn dialect take it."""
    pairs = zip(windowing.padding, windowing.sizes, strict=True)
    fits = (concrete(amount) < concrete(size) for pair, size in pairs for amount in pair)
    return windowing.dilations == (1, 1) and not _has_open_padding(windowing) and all(fits)


def _pooled(name: str, x: Value, windowing: Windowing, **more: Any) -> Value:
    attributes = _attributes(windowing) | {"dilation": None}
    return channels_first(emit(name, x, size=windowing.sizes, **attributes, **more))


@converts("MaxPool")
def _max_pool(
    x: Value, *, ceil_mode: int = 0, storage_order: int = 0, node: Node, **layout: Any
) -> list[Value]:
    space, last = x.shape[2:], channels_last(x)
    windowing = _rounded_up(Layout(**layout).over(space), space, ceil_mode)
    if _is_plain(windowing):
        y = _pooled("nn.max_pool2d", last, windowing)
    else:
        y = channels_first(reduce_windows(last, "maximum", windowing))
    if node.output_count == 1:
        return [y]
    places = Iota.emit(shape=(x.shaped.count,), dtype=i64)
    places = reshape(places, (*x.shape[:2], *space[:: -1 if storage_order else 1]))
    if storage_order:
        places = transpose(places, (0, 1, *range(x.rank - 1, 1, -1)))
    # The first of the largest elements that is not padding.
    values = windowing.windows(last, x.element.limits[0])
    largest = reshape(channels_last(y), (*values.shape[: x.rank], *(1,) * len(space)))
    candidates = windowing.windows(channels_last(places), -1)
    flat = (*values.shape[: x.rank], product(windowing.sizes))
    is_best = reshape(~(values < largest) & (candidates >= 0), flat)
    first = emit("graph.argmax", astype(is_best, i64), axis=-1, keepdims=True)
    found = emit("graph.take_along_axis", reshape(candidates, flat), first)
    return [y, channels_first(item(found, x.rank, 0))]


@converts("AveragePool")
def _average_pool(
    x: Value, *, ceil_mode: int = 0, count_include_pad: int = 0, **layout: Any
) -> Value:
    space, last = x.shape[2:], channels_last(x)
    written = Layout(**layout).over(space)
    windowing = _rounded_up(written, space, ceil_mode)
    if _is_plain(windowing) and (windowing == written or not count_include_pad):
        return _pooled("nn.avg_pool2d", last, windowing, count_padding=bool(count_include_pad))
    if count_include_pad and windowing != written and set(windowing.dilations) != {1}:
        concrete(product(space))  # At other sizes, none may stick out.
        # ONNX's reference counts the part of such a window that sticks out, and runtimes do not.
        raise Error("dilations with both ceil_mode and count_include_pad have no agreed meaning")
    total = reduce_windows(widened(last), "add", windowing)
    # The room that rounding up adds is never counted.
    counted = full(TensorType((1, *space, 1), total.element), 1)
    counted = pad_or_crop(counted, written.axes, written.padding, int(bool(count_include_pad)))
    pairs = zip(windowing.padding, written.padding, strict=True)
    rest = replace(windowing, padding=tuple((0, end - own) for (_, end), (_, own) in pairs))
    return channels_first(astype(total / reduce_windows(counted, "add", rest), x.element))


@converts("LpPool")
def _lp_pool(x: Value, *, p: int = 2, ceil_mode: int = 0, **layout: Any) -> Value:
    windowing = _rounded_up(Layout(**layout).over(x.shape[2:]), x.shape[2:], ceil_mode)
    total = reduce_windows(power(abs(widened(channels_last(x))), p), "add", windowing)
    return channels_first(astype(power(total, 1 / p), x.element))


@converts("MaxUnpool")
def _max_unpool(x: Value, indices: Value, shape: Sizes = (), **layout: Any) -> Value:
    windowing = Layout(**layout).over(x.shape[2:])
    axes = zip(x.shape[2:], windowing.strides, windowing.sizes, windowing.padding, strict=True)
    shape = shape or (*x.shape[:2], *((n - 1) * step + k - sum(pads) for n, step, k, pads in axes))
    zeros = full(x.shaped.with_shape([product(shape)]), 0)
    return reshape(emit("graph.scatter", zeros, x, indices), shape)


@converts("Col2Im")
def _col2im(x: Value, space: Sizes, block: Sizes, **layout: Any) -> Value:
    windowing = Layout(**layout).over(space, block)
    axes = zip(space, windowing.padding, _spans(windowing), windowing.strides, strict=True)
    counts = [(extent + sum(pads) - span) // step + 1 for extent, pads, span, step in axes]
    batch, channels, rank = x.shape[0], x.shape[1] // product(block), len(space)
    columns = reshape(x, (batch, channels, *block, *counts))
    windows = transpose(columns, (0, *range(2 + rank, columns.rank), *range(1, 2 + rank)))
    return channels_first(windowing.overlap_add(windows, (batch, *space, channels)))
