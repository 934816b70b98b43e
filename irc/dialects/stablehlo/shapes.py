"""The ops that make elements or move them about."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from irc.dialects.constant import ConstantOp, TensorConstant, constant
from irc.dialects.elementwise import astype
from irc.dialects.graph import random, shape
from irc.dialects.graph.shape import broadcast_to, reshape, transpose
from irc.dialects.graph.windowing import pad_or_crop
from irc.dialects.stablehlo.attributes import array, enumerator, integer_list, integers
from irc.dialects.stablehlo.base import Pretty, StableHlo
from irc.ir import Value
from irc.ir.attributes import DenseElements
from irc.ir.declaration import INT, Attribute, Operand, Operands
from irc.ir.expr import Size, maximum, minimum
from irc.ir.literals import format_dense
from irc.ir.parser.rules import SyntaxBuilder
from irc.ir.printer import Printer
from irc.ir.syntax import OpSyntax
from irc.ir.types import Shape, Type, ui32


class Constant(ConstantOp, StableHlo, name="stablehlo.constant"):
    grammar = r'/(stablehlo|chlo)\.constant\b/ [dictionary] (DENSE | DIALECT_ATTRIBUTE) ":" type'

    @classmethod
    def from_grammar(cls, syntax: OpSyntax, *children: Any) -> None:
        attributes, elements, type_ = children
        rules = SyntaxBuilder()
        read = rules.dense if elements.type == "DENSE" else rules.dialect_attribute
        syntax.attributes = {**(attributes or {}), "value": read(elements, type_)}

    def infer(self) -> Type:
        assert self.value.type is not None
        return self.value.type

    def convert(self) -> Value:
        return TensorConstant.emit(value=self.value)

    def print(self, printer: Printer) -> None:
        value = self.value
        if (
            len(self.attributes) > 1
            or not isinstance(value, DenseElements)
            or printer.is_elided(value)
        ):
            return printer.generic_form(self)
        printer.short_form(self, ["value"], format_dense(value))


class ChloConstant(Constant, name="chlo.constant"): ...


class Iota(StableHlo, name="stablehlo.iota"):
    iota_dimension = Attribute(INT)

    def convert(self) -> Value:
        result = self.result
        return shape.Iota.emit(shape=result.shape, axis=self.iota_dimension, dtype=result.element)


class RngBitGenerator(StableHlo, name="stablehlo.rng_bit_generator"):
    """The specification leaves the bits open. These are irc's own, from a key that takes in every
    word of the state. The last word counts the draws."""

    state = Operand()
    hints = ("rng_algorithm",)

    @classmethod
    def read(cls, syntax: OpSyntax, pretty: Pretty) -> None:
        algorithm = pretty.settings.get("algorithm", "DEFAULT")
        syntax.attributes["rng_algorithm"] = enumerator("rng_algorithm", algorithm)

    def convert(self) -> list[Value]:
        state, key = self.state, constant([0, 0], ui32)
        (count,), (_, output) = state.shaped.static_shape, self.results
        for position in range(count):
            word = shape.Slice.emit(state, start=(position,), stop=(position + 1,))
            key = random.RandomFoldIn.emit(key, reshape(word, ()))
        is_last = shape.Iota.emit(shape=(count,)) >= count - 1
        bits = random.RandomBits.emit(key, shape=output.shape, dtype=output.element)
        return [state + astype(is_last, state.element), bits]


class GetDimensionSize(StableHlo, name="stablehlo.get_dimension_size"):
    x = Operand()
    dimension = Attribute(INT)

    def convert(self) -> Value:
        return shape.size_value(self.x.shape[self.dimension], self.result.element)


def aligned(x: Value, axes: Sequence[int], rank: int) -> Value:
    """`x`, ready to broadcast to `rank` axes, of which its own become `axes`."""
    sizes = dict(zip(axes, x.shape, strict=True))
    x = transpose(x, sorted(range(x.rank), key=axes.__getitem__))
    return reshape(x, [sizes.get(axis, 1) for axis in range(min(axes, default=rank), rank)])


def broadcast_in_dim(x: Value, axes: Sequence[int], sizes: Shape) -> Value:
    x = aligned(x, axes, len(sizes))
    repeats_nothing = sizes == (1,) * (len(sizes) - x.rank) + x.shape
    return reshape(x, sizes) if repeats_nothing else broadcast_to(x, sizes)


class BroadcastInDim(StableHlo, name="stablehlo.broadcast_in_dim"):
    x = Operand()
    broadcast_dimensions = integer_list()

    def convert(self) -> Value:
        return broadcast_in_dim(self.x, self.broadcast_dimensions, self.result.shape)


class Broadcast(StableHlo, name="stablehlo.broadcast"):
    x = Operand()
    broadcast_sizes = integer_list()

    def convert(self) -> Value:
        return broadcast_to(self.x, self.broadcast_sizes + self.x.shape)


class Reshape(StableHlo, name="stablehlo.reshape"):
    x = Operand()

    def convert(self) -> Value:
        return reshape(self.x, self.result.shape)


class Transpose(StableHlo, name="stablehlo.transpose"):
    x = Operand()
    permutation = integer_list()

    def convert(self) -> Value:
        return transpose(self.x, self.permutation)


class Reverse(StableHlo, name="stablehlo.reverse"):
    x = Operand()
    dimensions = integer_list()

    def convert(self) -> Value:
        return shape.Reverse.emit(self.x, axes=self.dimensions)


class Slice(StableHlo, name="stablehlo.slice"):
    x = Operand()
    start_indices = integer_list()
    limit_indices = integer_list()
    strides = integer_list(least=1)

    @classmethod
    def read(cls, syntax: OpSyntax, pretty: Pretty) -> None:
        texts = ",".join(pretty.words).split(",")
        spans = [(*span, 1) for text in texts if (span := integers(text.replace(":", " ")))]
        for part, name in enumerate(("start_indices", "limit_indices", "strides")):
            syntax.attributes[name] = array(span[part] for span in spans if part < len(span))

    def convert(self) -> Value:
        step = self.strides if set(self.strides) - {1} else None
        return shape.Slice.emit(
            self.x, start=self.start_indices, stop=self.limit_indices, step=step
        )


class Concatenate(StableHlo, name="stablehlo.concatenate"):
    parts = Operands()
    dimension = Attribute(INT)

    def convert(self) -> Value:
        return shape.Concat.emit(*self.parts, axis=self.dimension)


def padded(
    x: Value, fill: Value, amounts: Sequence[tuple[Size, Size]], gaps: Sequence[int]
) -> Value:
    """Spreads `x` out by `gaps`, then adds `(before, after)` to each axis, or cuts it off."""
    low, high = (tuple(maximum(each[end], 0) for each in amounts) for end in (0, 1))
    if any(each != 0 for each in (*low, *high, *gaps)):
        x = shape.Pad.emit(x, fill, low=low, high=high, interior=tuple(gaps) if any(gaps) else None)
    cuts = [(minimum(before, 0), minimum(after, 0)) for before, after in amounts]
    return pad_or_crop(x, range(x.rank), cuts, 0)


class Pad(StableHlo, name="stablehlo.pad"):
    x = Operand()
    fill = Operand()
    edge_padding_low = integer_list(least=None)
    edge_padding_high = integer_list(least=None)
    interior_padding = integer_list()

    def convert(self) -> Value:
        amounts = list(zip(self.edge_padding_low, self.edge_padding_high, strict=True))
        return padded(self.x, self.fill, amounts, self.interior_padding)
