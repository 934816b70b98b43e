"""Dot products and convolutions."""

from __future__ import annotations

import re
from collections.abc import Sequence
from string import ascii_letters, ascii_lowercase, ascii_uppercase

import numpy as np

from irc.dialects.constant import constant
from irc.dialects.elementwise import astype
from irc.dialects.graph import convolution, shape
from irc.dialects.graph.contraction import contract
from irc.dialects.graph.matmul import Matmul
from irc.dialects.graph.precision import widened
from irc.dialects.graph.shape import reshape, transpose
from irc.dialects.graph.windowing import Windowing
from irc.dialects.stablehlo import attributes
from irc.dialects.stablehlo.attributes import Axes, array, integer_list, integers
from irc.dialects.stablehlo.base import Pretty, StableHlo, others
from irc.dialects.stablehlo.shapes import padded
from irc.ir import Value
from irc.ir.attributes import DenseElements, DialectAttribute
from irc.ir.declaration import POSITIVE, Attribute, Operand
from irc.ir.expr import Size
from irc.ir.syntax import OpSyntax
from irc.ir.types import i1, i32


class _Product(StableHlo):
    """It works at full precision, whatever less the attributes would allow."""

    lhs = Operand()
    rhs = Operand()
    hints = ("precision_config", "algorithm")

    def multiply(self, lhs: Value, rhs: Value) -> Value:
        raise NotImplementedError

    def convert(self) -> Value:
        wanted, own = self.result.element, self.lhs.element
        is_narrow_integer = own.is_integer and own.bits == 8 and wanted.bits <= 32
        is_wider_float = own.is_float and own.bits > wanted.bits
        can_stay = own is self.rhs.element and own.is_float == wanted.is_float
        element = own if can_stay and (is_narrow_integer or is_wider_float) else wanted
        lhs, rhs = (astype(x, i32 if element is i1 else element) for x in (self.lhs, self.rhs))
        return astype(self.multiply(lhs, rhs), wanted)

    @classmethod
    def read(cls, syntax: OpSyntax, pretty: Pretty) -> None:
        if words := re.findall(r"\w+", pretty.settings.get("precision", "")):
            precisions = (attributes.enumerator("precision", word) for word in words)
            syntax.attributes["precision_config"] = tuple(precisions)
        if text := pretty.settings.get("algorithm"):
            syntax.attributes["algorithm"] = DialectAttribute(
                "#stablehlo.dot_algorithm", text[1:-1]
            )


class Dot(_Product, name="stablehlo.dot"):
    def multiply(self, lhs: Value, rhs: Value) -> Value:
        return Matmul.emit(lhs, rhs)


class DotGeneral(_Product, name="stablehlo.dot_general"):
    dot_dimension_numbers = attributes.axis_lists(
        "dot",
        "lhs_batching_dimensions",
        "rhs_batching_dimensions",
        "lhs_contracting_dimensions",
        "rhs_contracting_dimensions",
    )

    @classmethod
    def read(cls, syntax: OpSyntax, pretty: Pretty) -> None:
        super().read(syntax, pretty)
        fields = []
        for role in ("batching", "contracting"):
            lists = map(integers, pretty.settings.get(f"{role}_dims", "").split("x"))
            sides = zip(("lhs", "rhs"), lists, strict=False)
            fields += [f"{side}_{role}_dimensions = {list(axes)}" for side, axes in sides if axes]
        numbers = DialectAttribute("#stablehlo.dot", ", ".join(fields))
        syntax.attributes["dot_dimension_numbers"] = numbers

    def multiply(self, lhs: Value, rhs: Value) -> Value:
        left_batch, right_batch, left_summed, right_summed = self.dot_dimension_numbers
        left, right = ascii_letters[: lhs.rank], list(ascii_letters[lhs.rank :][: rhs.rank])
        for own, other in zip(right_batch + right_summed, left_batch + left_summed, strict=True):
            right[own] = left[other]
        kept = [left[axis] for axis in (*left_batch, *others(lhs.rank, left_batch, left_summed))]
        kept += [right[axis] for axis in others(rhs.rank, right_batch, right_summed)]
        return contract(f"{left},{''.join(right)}->{''.join(kept)}", lhs, rhs)


def _arranged(x: Value, layout: Sequence[str], wanted: Sequence[str]) -> Value:
    return transpose(x, [layout.index(label) for label in wanted])


def _grouped(x: Value, groups: int) -> Value:
    """Splits the last axis, unless there is just one group."""
    return reshape(x, (*x.shape[:-1], groups, x.shape[-1] // groups)) if groups > 1 else x


class Convolving(_Product):
    """JAX also spells both gradients of a convolution with this op. They become the contractions
    that irc's own differentiation gives, which multiply no zeros and keep the images' layout."""

    dimension_numbers = attributes.convolution_layouts()
    window_strides = integer_list((), least=1)
    padding = integer_list((), least=None)
    lhs_dilation = integer_list((), least=1)
    rhs_dilation = integer_list((), least=1)
    window_reversal = integer_list(())
    feature_group_count = Attribute(POSITIVE)
    batch_group_count = Attribute(POSITIVE)

    @classmethod
    def read(cls, syntax: OpSyntax, pretty: Pretty) -> None:
        super().read(syntax, pretty)
        layouts = DialectAttribute("#stablehlo.conv", pretty.settings.get("dim_numbers"))
        syntax.attributes["dimension_numbers"] = layouts
        for keyword, text in attributes.settings(pretty.settings.get("window", "")).items():
            numbers = integers(text)
            if keyword == "pad" and len(numbers) % 2 == 0:
                ends = np.array(numbers, np.int64).reshape(-1, 2)
                syntax.attributes["padding"] = DenseElements(ends)
            elif keyword == "reverse":
                syntax.attributes["window_reversal"] = array(map(bool, numbers), "i1")
            else:
                name = keyword.replace("stride", "window_strides").replace("dilate", "dilation")
                syntax.attributes[name] = array(numbers)

    @property
    def space(self) -> list[str]:
        return [str(axis) for axis in range(len(self.dimension_numbers[0]) - 2)]

    def each(self, values: Axes) -> Axes:
        return values or (1,) * len(self.space)

    @property
    def ends(self) -> tuple[Size, ...]:
        return self.padding

    @property
    def amounts(self) -> list[tuple[Size, Size]]:
        ends = self.ends or (0, 0) * len(self.space)
        return list(zip(ends[::2], ends[1::2], strict=True))

    def multiply(self, lhs: Value, rhs: Value) -> Value:
        (lhs_layout, rhs_layout, result_layout), space = self.dimension_numbers, self.space
        flipped = {rhs_layout.index(str(k)) for k, flag in enumerate(self.window_reversal) if flag}
        if isinstance(reverse := rhs.op, shape.Reverse):
            rhs, flipped = reverse.x, flipped ^ set(reverse.reversed_axes)
        spatial = set(map(rhs_layout.index, space))
        is_spread = set(self.lhs_dilation) - {1} or flipped == spatial
        is_transposed = is_spread and not set(self.window_strides) - {1}
        if axes := flipped ^ spatial if is_transposed else flipped:
            rhs = shape.Reverse.emit(rhs, axes=tuple(sorted(axes)))
        sums_over_images = lhs_layout.index("f") < lhs_layout.index("b")
        if sums_over_images and not is_transposed and self.feature_group_count == 1:
            x = _arranged(lhs, lhs_layout, ["f", *space, "b"])
            y = self._correlated(x, _arranged(rhs, rhs_layout, ["i", *space, "o"]))
            return _arranged(y, [*space, "b", "f"], result_layout)
        x = _arranged(lhs, lhs_layout, ["b", *space, "f"])
        filters = _arranged(rhs, rhs_layout, [*space, "i", "o"])
        groups = self.feature_group_count * self.batch_group_count
        if self.batch_group_count > 1:  # The groups move from the batch to the channels.
            x = reshape(x, (groups, x.shape[0] // groups, *x.shape[1:]))
            x = transpose(x, [*range(1, x.rank - 1), 0, x.rank - 1])
            x = reshape(x, (*x.shape[:-2], groups * x.shape[-1]))
        y = (self._spread if is_transposed else self._convolved)(x, filters, groups)
        return _arranged(y, ["b", *space, "f"], result_layout)

    def _convolved(self, x: Value, filters: Value, groups: int) -> Value:
        return convolution.Convolution.emit(
            x,
            filters,
            stride=self.each(self.window_strides),
            padding=tuple(self.amounts),
            dilation=self.each(self.rhs_dilation),
            input_dilation=self.each(self.lhs_dilation),
            groups=groups,
        )

    def _spread(self, x: Value, filters: Value, groups: int) -> Value:
        """Each element of `x` adds a multiple of the filters to a window of the result."""
        count, g = len(self.space), "g" * (groups > 1)
        sizes, dilations = filters.shape[:count], self.each(self.rhs_dilation)
        place, offset = ascii_uppercase[:count], ascii_lowercase[:count]
        spec = f"n{place}{g}i,{offset}i{g}o->n{place}{g}o{offset}"
        terms = contract(spec, *(_grouped(widened(each), groups) for each in (x, filters)))
        reaches = [(size - 1) * step for size, step in zip(sizes, dilations, strict=True)]
        spans = zip(reaches, self.amounts, strict=True)
        cropped = tuple((reach - low, reach - high) for reach, (low, high) in spans)
        axes, strides = tuple(range(1, count + 1)), self.each(self.lhs_dilation)
        spread = zip(x.shape[1:-1], strides, reaches, cropped, strict=True)
        extents = ((size - 1) * step + reach + 1 - sum(cuts) for size, step, reach, cuts in spread)
        whole = (x.shape[0], *extents, filters.shape[-1])
        summed = Windowing(axes, sizes, strides, dilations, cropped).overlap_add(terms, whole)
        return reshape(summed, whole)

    def _correlated(self, x: Value, filters: Value) -> Value:
        """Both are batches of images. The result is the offsets inside a window, so the roles of
        stride and dilation are swapped, and what no window reaches is cut off."""
        count, groups = len(self.space), self.batch_group_count
        gaps = [each - 1 for each in (1, *self.each(self.lhs_dilation), 1)]
        x = padded(x, constant(0, x.element), [(0, 0), *self.amounts, (0, 0)], gaps)
        strides, dilations = self.each(self.rhs_dilation), self.each(self.window_strides)
        spans = zip(x.shape[1:-1], filters.shape[1:-1], strides, dilations, strict=True)
        rooms = [(whole - (size - 1) * stride - 1, step) for whole, size, stride, step in spans]
        sizes = tuple(room // step + 1 for room, step in rooms)
        cuts = tuple((0, -(room % step)) for room, step in rooms)
        windowing = Windowing(tuple(range(1, count + 1)), sizes, strides, dilations, cuts)
        place, offset, g = ascii_uppercase[:count], ascii_lowercase[:count], "g" * (groups > 1)
        spec = f"n{place}{g}i{offset},n{place}{g}o->{offset}i{g}o"
        y = contract(spec, windowing.windows(_grouped(x, groups), 0), _grouped(filters, groups))
        return reshape(y, (*y.shape[: count + 1], filters.shape[-1]))


class Convolution(Convolving, name="stablehlo.convolution"): ...
