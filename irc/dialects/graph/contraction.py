"""Sums of products, and the sliding windows that make convolution and pooling out of them.

A convolution is `contract(windows(x), filter)` and a pooling is `reduce(windows(x))`. The gradient
of `windows` is `overlap_add` and the other way round, so none of them needs a rule or a kernel of
its own.
"""

from __future__ import annotations

import re

import numpy as np

from irc.dialects.graph.primitive import Primitive, normal_axes
from irc.dialects.graph.shape import known
from irc.ir import Value
from irc.ir.conditions import may_be_nonnegative
from irc.ir.declaration import INTS, POSITIVES, SIZES, STRING, Attribute, Operand, optional
from irc.ir.expr import Size
from irc.ir.types import (
    DYNAMIC,
    Array,
    ScalarType,
    Shape,
    format_shape,
    i32,
    most_precise,
    shapes_may_agree,
    sizes_may_agree,
)


class Contract(Primitive, name="graph.contract"):
    """Einstein summation of two tensors: `{spec = "ik,kj->ij"}` is a matrix product.

    A letter stands in at least two of the three places, and once at most in each. Integers of 8
    bits give i32.
    """

    left = Operand()
    right = Operand()
    spec = Attribute(STRING)

    @property
    def letters(self) -> tuple[str, str, str]:
        match = re.fullmatch(r"([A-Za-z]*),([A-Za-z]*)->([A-Za-z]*)", self.spec.replace(" ", ""))
        if match is None:
            self.fail(f'needs a spec such as "ik,kj->ij", not "{self.spec}"')
        return match[1], match[2], match[3]

    def letter_sizes(self) -> dict[str, Size]:
        sizes: dict[str, Size] = {}
        for letters, operand in zip(self.letters, self.operands, strict=False):
            if len(letters) != operand.rank:
                self.fail(f'has the axes "{letters}" for {operand.type}')
            for letter, size in zip(letters, operand.shape, strict=True):
                if not sizes_may_agree(sizes.setdefault(letter, size), size):
                    self.fail(
                        f"cannot multiply {self.left.type} by {self.right.type}: "
                        f"the sizes {sizes[letter]} and {size} must be equal"
                    )
                sizes[letter] = most_precise(sizes[letter], size)
        return sizes

    def result_elements(self) -> list[ScalarType]:
        if all(x.element.is_integer and x.element.bits == 8 for x in self.operands):
            return [i32]
        return [self.same_element(self.left, self.right)]

    def result_shape(self) -> Shape:
        for letter in "".join(self.letters):
            counts = [letters.count(letter) for letters in self.letters]
            if max(counts) > 1 or sum(counts) < 2:
                self.fail(f"needs '{letter}' once each in two or three parts of \"{self.spec}\"")
        sizes = self.letter_sizes()
        return tuple(sizes[letter] for letter in self.letters[2])

    def evaluate(self, *operands: Array) -> Array:
        (element,) = self.result_elements()
        # Only floats have a BLAS, and sums of 8-bit products are exact in f64.
        in_floats = element.is_float or element is not self.left.element
        wide = (x.astype(np.float64 if in_floats else element.dtype) for x in operands)
        # Planning costs more than a small product.
        optimize = in_floats and sum(x.size for x in operands) > 1024
        total = np.asarray(np.einsum(self.spec, *wide, optimize=optimize))
        if in_floats and not element.is_float:
            total = total.astype(np.int64)  # From here it wraps around.
        return total.astype(element.dtype)


class _Sliding(Primitive):
    x = Operand()
    axes = Attribute(INTS)
    strides = optional(POSITIVES)
    dilations = optional(POSITIVES)

    @property
    def steps(self) -> tuple[int, ...]:
        return self.strides or (1,) * len(self.axes)

    @property
    def spacings(self) -> tuple[int, ...]:
        return self.dilations or (1,) * len(self.axes)

    def windowed_shape(self, shape: Shape, sizes: Shape) -> Shape:
        if not len(self.axes) == len(sizes) == len(self.steps) == len(self.spacings):
            self.fail("needs one size, stride and dilation for each axis")
        counts, axes = list(shape), normal_axes(self, self.axes, len(shape))
        for axis, size, step, spacing in zip(axes, sizes, self.steps, self.spacings, strict=True):
            room = shape[axis] - (size - 1) * spacing - 1
            if not may_be_nonnegative(room, size - 1):
                self.fail(f"cannot fit windows of {format_shape(sizes)} in {format_shape(shape)}")
            counts[axis] = DYNAMIC if size == DYNAMIC else room // step + 1
        return (*counts, *sizes)

    def view(self, x: Array, sizes: tuple[int, ...]) -> Array:
        strides, axes = list(x.strides), normal_axes(self, self.axes, x.ndim)
        for axis, step, spacing in zip(axes, self.steps, self.spacings, strict=True):
            strides.append(x.strides[axis] * spacing)
            strides[axis] *= step
        shape = known(self, self.windowed_shape(x.shape, sizes))
        bits = np.lib.stride_tricks.as_strided(x.view(f"u{x.itemsize}"), shape, strides)
        return bits.view(x.dtype)


class Windows(_Sliding, name="graph.windows"):
    """Every window of `sizes` along `axes`. Those axes count the windows in the result, and the
    axes inside a window come last."""

    sizes = Attribute(SIZES)

    @property
    def sliding_axes(self) -> tuple[int, ...]:
        return normal_axes(self, self.axes, self.x.rank)

    def result_shape(self) -> Shape:
        return self.windowed_shape(self.x.shape, self.sizes)

    def evaluate(self, *operands: Array) -> Array:
        return self.view(operands[0], known(self, self.sizes))


class OverlapAdd(_Sliding, name="graph.overlap_add"):
    """Adds windows back into zeros, where `graph.windows` would take them from. The result has
    `extents` along `axes`."""

    extents = Attribute(SIZES)

    @property
    def sliding_axes(self) -> tuple[int, ...]:
        return normal_axes(self, self.axes, max(self.x.rank - len(self.axes), 0))

    @property
    def sizes(self) -> Shape:
        return self.x.shape[self.x.rank - len(self.axes) :]

    def result_shape(self) -> Shape:
        extents = dict(zip(self.sliding_axes, self.extents, strict=False))
        outer = self.x.shape[: self.x.rank - len(self.axes)]
        shape = tuple(extents.get(axis, size) for axis, size in enumerate(outer))
        is_fitting = shapes_may_agree(self.windowed_shape(shape, self.sizes), self.x.shape)
        if len(self.extents) != len(self.axes) or not is_fitting:
            self.fail(f"is given {self.x.type}, which are not the windows of {format_shape(shape)}")
        return shape

    def evaluate(self, *operands: Array) -> Array:
        (x,), sizes = operands, known(self, self.sizes)
        wide = np.float64 if self.x.element.is_float else x.dtype
        result = np.zeros(known(self, self.result.shape), wide)
        windows = self.view(result, sizes)
        for place in np.ndindex(*sizes):
            windows[(..., *place)] += x[(..., *place)].astype(wide)
        return result.astype(x.dtype)


def contract(spec: str, left: Value, right: Value) -> Value:
    return Contract.emit(left, right, spec=spec)
