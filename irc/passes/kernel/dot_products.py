"""Products of 8-bit integers, on the target's dot-product instructions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from irc.dialects import kernel, loop
from irc.dialects.constant import TensorConstant, constant, constant_like
from irc.dialects.dots import DOTS
from irc.dialects.elementwise import AsType, astype
from irc.dialects.functions import where
from irc.dialects.graph.contraction import Contract, Windows
from irc.dialects.graph.reduction import reduce
from irc.dialects.graph.shape import Pad, reshape, transpose
from irc.ir import Module, Pass, Value, builder
from irc.ir.expr import Size, bounds, minimum, product
from irc.ir.rewriter import erase_dead
from irc.ir.types import DYNAMIC, ScalarType, TensorType, i8, i16, i32, ui8
from irc.passes.graph.common.typical import typical
from irc.passes.graph.variables.weights import is_known_ahead
from irc.passes.kernel import building
from irc.passes.kernel.building import Point, address
from irc.target import DEFAULT_TARGET, Target, target_named

_FEWEST_PRODUCTS = 4096


@dataclass(frozen=True)
class DotProducts(Pass, name="dot-products"):
    """Puts neighbours along a summed axis into one i32 word, so that an instruction multiplies and
    adds several. Without an instruction for bytes they become i16, since x86's would saturate.

        %y = graph.contract %x, %w {spec = "ik,kj->ij"}      // of 64 i8 along k

    becomes

        kernel.reduce %k in [32] with {combine = "add"} { ... loop.dot_i16 %a, %b, %zero }
    """

    target: str = DEFAULT_TARGET

    def run(self, module: Module) -> None:
        target = target_named(self.target)
        for op in module.walk():
            if isinstance(op, Contract) and op.result.element is i32:
                with builder.before(op):
                    if result := _on_words(op, target):
                        op.replace([result])
        erase_dead(module.body)


def _on_words(op: Contract, target: Target) -> Value | None:
    sizes, kept = op.letter_sizes(), op.letters[2]
    if DYNAMIC in sizes.values() or typical(product(sizes.values()), op) < _FEWEST_PRODUCTS:
        return None
    sides = list(zip(map(_narrow, op.operands), op.letters, strict=False))
    elements = {operand.element for operand, _ in sides}
    if not elements <= {i8, ui8, i16}:
        return None
    if is_known_ahead(op.left) and not is_known_ahead(op.right):
        sides.reverse()
    (data, data_letters), (weights, weight_letters) = sides
    if target.byte_dot and weights.element is i8 and i16 not in elements:
        return _with_bytes(data, data_letters, weights, weight_letters, kept, target.byte_dot)
    spec = data_letters, weight_letters, kept
    return _word_product(data, weights, spec, (i16, i16)) if target.has_i16_dot else None


def _narrow(x: Value) -> Value:
    if isinstance(x.op, TensorConstant) and x.element is i32:
        narrow = x.op.dense.array.astype(np.int16)
        return constant(narrow).named(x.name) if np.array_equal(narrow, x.op.dense.array) else x
    return x.op.operands[0] if isinstance(x.op, AsType) and x.element is i32 else x


def _with_bytes(
    data: Value, own: str, weights: Value, other: str, kept: str, element: ScalarType
) -> Value | None:
    """Data of the other signedness are moved by 128, which the sums of the weights make good."""
    total = _word_product(data, weights, (own, other, kept), (element, i8))
    if total is None or data.element is element:
        return total
    summed = [axis for axis, letter in enumerate(other) if letter not in kept]
    sums, left = reduce(astype(weights, i32), "add", summed), [x for x in other if x in kept]
    sums = transpose(sums, [left.index(letter) for letter in kept if letter in left])
    spread = [size if letter in left else 1 for letter, size in zip(kept, total.shape, strict=True)]
    return total + reshape(sums * (128 if element is i8 else -128), spread)


def _word_product(
    data: Value, weights: Value, spec: tuple[str, str, str], parts: tuple[ScalarType, ScalarType]
) -> Value | None:
    """The contraction in i32, if a summed axis of both operands can be gathered into words."""
    own, other, kept = spec
    choices = [
        letter
        for letter in own
        if letter not in kept
        and _is_whole_axis(data, own.index(letter))
        and _is_whole_axis(weights, other.index(letter))
    ]
    if not choices:
        return None
    data = _words(data, own.index(choices[-1]), parts[0])
    weights = _words(weights, other.index(choices[-1]), parts[1])
    sizes = dict(zip(own + other, data.shape + weights.shape, strict=True))

    def term(first: Value, second: Value) -> Value:
        return DOTS[parts](first, second, constant_like(0, i32))

    def total(point: Point) -> list[Value]:
        return [building.contraction(spec, [data, weights], point, term)]

    return building.tabulate([TensorType([sizes[letter] for letter in kept], i32)], total)[0]


def _is_whole_axis(x: Value, axis: int) -> bool:
    if isinstance(x.op, Windows):
        is_windowed = axis in x.op.sliding_axes or axis >= x.op.x.rank
        return not is_windowed and _is_whole_axis(x.op.x, axis)
    size = x.shape[axis]
    return isinstance(size, int) and size > 1


def _words(x: Value, axis: int, element: ScalarType) -> Value:
    if isinstance(x.op, Windows):
        return Windows.emit(_words(x.op.x, axis, element), **x.op.attributes)
    count, length = 32 // element.bits, x.shape[axis]
    is_viewed = axis == x.rank - 1 and not is_known_ahead(x)
    x = _converted(x, element)
    if is_viewed and length % count:
        high = tuple(-length % count * (each == axis) for each in range(x.rank))
        x = Pad.emit(x, constant(0, element), low=(0,) * x.rank, high=high)

    def position(point: Point, along: Size) -> Size:
        return address(x.shape, [*point[:axis], along, *point[axis + 1 :]])

    def part(point: Point, number: int) -> Value:
        along, mask = point[axis] * count + number, 2**element.bits - 1
        bits: Value = (
            astype(building.load(x, position(point, minimum(along, length - 1))), i32) & mask
        )
        if bounds(length - 1 - along)[0] >= 0:
            return bits
        return where(loop.Index.emit(at=[along - length], types=[i32]) < 0, bits, 0)

    def word(point: Point) -> list[Value]:
        if is_viewed:
            return [kernel.Load.emit(x, at=[position(point, point[axis] * count)], word=True)]
        shifted = [part(point, number) << number * element.bits for number in range(count)]
        return [sum(shifted[1:], shifted[0])]

    shape = [*x.shape[:axis], (length + count - 1) // count, *x.shape[axis + 1 :]]
    return building.tabulate([TensorType(shape, i32)], word)[0].named(f"{x.name or 'x'}_words")


def _converted(x: Value, element: ScalarType) -> Value:
    """Before any padding, so that it joins the kernel that made the elements."""
    if isinstance(x.op, Pad) and x.element is not element:
        return Pad.emit(*(_converted(each, element) for each in x.op.operands), **x.op.attributes)
    is_moved = x.element is not element and element.bits == 8
    return (
        astype(x ^ (-128 if x.element is i8 else 128), element) if is_moved else astype(x, element)
    )
