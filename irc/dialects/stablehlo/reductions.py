"""Reductions, plain and over windows, and sorting."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from irc.dialects.combining import build_scalar_region
from irc.dialects.constant import constant
from irc.dialects.functions import add, equal, greater, less, maximum, where
from irc.dialects.graph import indexing, ordering, reduction
from irc.dialects.graph.precision import index_type
from irc.dialects.graph.shape import Iota, Slice, broadcast_to, reshape, scalar_tensor, transpose
from irc.dialects.graph.windowing import Windowing
from irc.dialects.nn.pooling import MaxPool2d
from irc.dialects.stablehlo.attributes import Axes, integer_list
from irc.dialects.stablehlo.base import Pretty, StableHlo, others
from irc.dialects.stablehlo.floats import total_order
from irc.dialects.stablehlo.regions import combiner, halves, is_identity, named_function, promoted
from irc.dialects.stablehlo.shapes import padded
from irc.ir import Region, Value
from irc.ir.declaration import INT, Attribute, Body, Operand, Operands
from irc.ir.expr import Size, product
from irc.ir.syntax import ArgumentSyntax, OpSyntax, RegionSyntax


def _combined(region: Region, left: Sequence[Value], right: Sequence[Value]) -> list[Value]:
    """`left` holds initial values, which are mostly the identity."""
    function = named_function(region)
    if function and is_identity(left[0], function):
        return list(right)
    values = build_scalar_region(region, [*left, *right])
    return [broadcast_to(each, right[0].shape) for each in values]


def _reduced(
    xs: Sequence[Value], initial: Sequence[Value], region: Region, axes: Sequence[int]
) -> list[Value]:
    function = named_function(region)
    if function or not axes:
        totals = [reduction.reduce(xs[0], function.name, axes)] if function else xs
        return _combined(region, initial, totals)
    return reduction.Reduce.create(*xs, *initial, axes=tuple(axes), **combiner(region)).results


class _Reducing(StableHlo):
    arguments = Operands()
    body = Body()

    def inputs_and_initial_values(self) -> tuple[list[Value], list[Value]]:
        xs, initial = halves(self, self.operands)
        return promoted(xs, self.body), promoted(initial, self.body)


class Reduce(_Reducing, name="stablehlo.reduce"):
    dimensions = integer_list()

    @classmethod
    def read(cls, syntax: OpSyntax, pretty: Pretty) -> None:
        super().read(syntax, pretty)
        syntax.operands = syntax.operands[::2] + syntax.operands[1::2]
        if reducer := pretty.regions.get("hlo_reducer"):
            *pairs, body = reducer
            body.arguments = [each for side in zip(*pairs, strict=False) for each in side]
            syntax.regions = [body]
        elif len(pretty.words) == 3 and syntax.types:  # applies NAME across
            name, type_ = pretty.words[1], scalar_tensor(syntax.types[0].element)
            # No value of the text can have these names, and like all numbered ones, they are lost.
            left, right, result = (name.update(value=f"%0{'_' * 9}{k}") for k in range(3))
            combine = OpSyntax(name, name, [left, right], types=[type_], results=result)
            arguments = [ArgumentSyntax(each, type_) for each in (left, right)]
            ops = [combine, OpSyntax("stablehlo.return", name, [result])]
            syntax.regions = [RegionSyntax(arguments, ops)]

    def convert(self) -> list[Value]:
        return _reduced(*self.inputs_and_initial_values(), self.body, self.dimensions)


class _Windowed(StableHlo):
    window_dimensions = integer_list(least=1)
    window_strides = integer_list((), least=1)
    padding = integer_list((), least=None)

    def windowing(self, dilations: Axes = ()) -> Windowing:
        """Over the axes along which windows are more than the elements themselves."""
        rank = self.operands[0].rank
        ones, ends = (1,) * rank, self.padding or (0, 0) * rank
        amounts = tuple(zip(ends[::2], ends[1::2], strict=True))
        columns = (self.window_dimensions, self.window_strides or ones, dilations or ones, amounts)
        rows = zip(range(rank), *columns, strict=True)
        kept: list[Any] = [row for row in rows if row[1:3] != (1, 1) or row[4] != (0, 0)]
        return Windowing(*(tuple(row[column] for row in kept) for column in range(5)))


class ReduceWindow(_Reducing, _Windowed, name="stablehlo.reduce_window"):
    base_dilations = integer_list((), least=1)
    window_dilations = integer_list((), least=1)

    def convert(self) -> list[Value]:
        xs, initial = self.inputs_and_initial_values()
        windowing, rank = self.windowing(self.window_dilations), xs[0].rank
        gaps = [each - 1 for each in self.base_dilations or (1,) * rank]
        function = named_function(self.body)
        if not any(gaps) and (function is None or is_identity(initial[0], function)):
            if totals := self._as_cumulative(xs, windowing):
                return _combined(self.body, initial, totals)
            if function is maximum and (pooled := _as_max_pool(xs[0], windowing)):
                return [pooled]
        by_axis = dict(zip(windowing.axes, windowing.padding, strict=True))
        amounts = [by_axis.get(axis, (0, 0)) for axis in range(rank)]
        xs = [padded(x, fill, amounts, gaps) for x, fill in zip(xs, initial, strict=True)]
        inside = replace(windowing, padding=((0, 0),) * len(windowing.axes))
        windows = [inside.windows(x, 0) for x in xs]
        return _reduced(windows, initial, self.body, range(rank, windows[0].rank))

    def _as_cumulative(self, xs: list[Value], windowing: Windowing) -> list[Value] | None:
        """JAX spells a running total as windows that are as long as their axis."""
        if windowing.strides != (1,) or windowing.dilations != (1,):
            return None
        (axis,), (size,), (ends,) = windowing.axes, windowing.sizes, windowing.padding
        if size != xs[0].shape[axis] or ends not in ((size - 1, 0), (0, size - 1)):
            return None
        how, reverse = combiner(self.body), ends[0] == 0
        for region in how.get("regions", ()) if reverse else ():
            region.arguments = region.arguments[len(xs) :] + region.arguments[: len(xs)]
        return reduction.Cumulative.create(*xs, axis=axis, reverse=reverse, **how).results


def _as_max_pool(x: Value, windowing: Windowing) -> Value | None:
    """The layer, whose gradient goes to the first of equal elements, as JAX's does."""
    spans: Any = zip(windowing.sizes, windowing.padding, strict=True)
    is_inside = all(0 <= amount < size for size, ends in spans for amount in ends)
    if x.rank != 4 or windowing.dilations != (1, 1) or not is_inside:
        return None
    batch, channels = others(4, windowing.axes)
    order = [batch, *windowing.axes, channels]
    pooled = MaxPool2d.emit(
        transpose(x, order),
        size=windowing.sizes,
        stride=windowing.strides,
        padding=windowing.padding,
    )
    return transpose(pooled, [order.index(axis) for axis in range(4)])


class SelectAndScatter(_Windowed, name="stablehlo.select_and_scatter"):
    """Each window selects one of its elements, and sends its element of `source` there."""

    x = Operand()
    source = Operand()
    initial = Operand()
    select = Body()
    scatter = Body()

    def convert(self) -> Value:
        x, windowing = self.x, self.windowing()
        (source,), (initial,) = (promoted([each], self.scatter) for each in self.operands[1:])
        is_sum = named_function(self.scatter) is add and source.element.kind != "b"
        # A sum only has to tell the places in a window apart. Padding is at -1.
        grid = [n if axis in windowing.axes or not is_sum else 1 for axis, n in enumerate(x.shape)]
        places = Iota.emit(shape=(product(grid),), dtype=index_type(product(grid)))
        places = windowing.windows(reshape(places, grid), -1)
        chosen = self._selected(windowing.windows(x, 0), places)
        if is_sum:
            single = (*source.shape, *(1 for _ in windowing.axes))
            shares = where(equal(places, reshape(chosen, single)), reshape(source, single), 0)
            return _combined(self.scatter, [initial], [windowing.overlap_add(shares, x.shape)])[0]
        flat = broadcast_to(initial, [x.shaped.count])
        how = combiner(self.scatter)
        flat = indexing.Scatter.emit(flat, source, chosen, out_of_range="skip", **how)
        return reshape(flat, x.shape)

    def _selected(self, windows: Value, places: Value) -> Value:
        def better(kept: Value, at: Value, new: Value, new_at: Value) -> list[Value]:
            (stays,) = build_scalar_region(self.select, [kept, new])
            stays = stays & (at >= 0)
            if any(self.padding):
                stays = stays | (new_at < 0)
            return [where(stays, kept, new), where(stays, at, new_at)]

        xs = [windows, broadcast_to(places, windows.shape)]
        nothing = [constant(0, windows.element), constant(-1, places.element)]
        region = ordering.pairwise_region(xs, better)
        return _reduced(xs, nothing, region, range(self.x.rank, windows.rank))[1]


class Map(StableHlo, name="stablehlo.map"):
    arguments = Operands()
    body = Body()
    hints = ("dimensions",)

    def convert(self) -> list[Value]:
        values = build_scalar_region(self.body, self.operands)
        return [broadcast_to(each, self.operands[0].shape) for each in values]


class Sort(StableHlo, name="stablehlo.sort"):
    arguments = Operands()
    dimension = Attribute(INT, -1)
    comparator = Body()
    hints = ("is_stable",)

    def convert(self) -> list[Value]:
        # StableHLO's region takes both elements of one tensor, and then both of the next.
        (region,) = self.take_regions()
        region.arguments = region.arguments[::2] + region.arguments[1::2]
        return reduction.Sort.create(*self.operands, regions=[region], axis=self.dimension).results


def leading(x: Value, positions: Value, count: Size, axis: int, largest: bool) -> list[Value]:
    """The `count` largest or smallest in the total order of floats. Of equals, the first leads."""

    def precedes(a: Value, at_a: Value, b: Value, at_b: Value) -> list[Value]:
        return [(greater if largest else less)(total_order(a), total_order(b))]

    region, stop = ordering.pairwise_region([x, positions], precedes), list(x.shape)
    stop[axis] = count
    ordered = reduction.Sort.create(x, positions, regions=[region], axis=axis).results
    return [Slice.emit(each, start=(0,) * x.rank, stop=tuple(stop)) for each in ordered]


def top_k(x: Value, count: Size) -> list[Value]:
    return leading(x, Iota.emit(shape=x.shape, axis=-1), count, -1, largest=True)


class TopK(StableHlo, name="chlo.top_k"):
    x = Operand()
    k = Attribute(INT)
    hints = ("is_stable",)

    def convert(self) -> list[Value]:
        return top_k(self.x, self.k)
