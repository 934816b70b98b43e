"""Indices as values, and the ops that move data between scalars and vector lanes."""

from __future__ import annotations

import numpy as np

from irc.ir import Op, Value
from irc.ir.declaration import COUNT, COUNTS, SIZE, Attribute, Operand, Operands
from irc.ir.expr import UNBOUNDED, Ends, bounds
from irc.ir.types import Array, ScalarType, Type, VectorType, i1, i32, index


def lanes_of(op: Op, type_: Type) -> int:
    """How many elements a scalar or vector has."""
    if isinstance(type_, VectorType):
        return type_.lanes
    if not isinstance(type_, ScalarType):
        op.fail(f"needs a scalar or a vector, not {type_}")
    return 1


class Index(Op, name="loop.index"):
    """`loop.index [2 * %i + 1] : i32`. In a vector, each lane is `stride` more than the last."""

    stride = Attribute(SIZE, 1)
    is_indexed = True

    def infer(self) -> Type:
        type_ = self.results[0].type if self.results else index
        lanes_of(self, type_)
        if len(self.attributes["index"].expressions) != 1 or not type_.element.is_integer:
            self.fail("turns one index expression into an integer")
        return type_

    def ends_of(self, value: Value) -> Ends:
        (low, high), (lowest, highest) = bounds(self.indices[0]), value.element.limits
        return (low, high) if lowest <= low and high <= highest else UNBOUNDED


class Broadcast(Op, name="loop.broadcast"):
    """A vector with the scalar in every lane."""

    x = Operand(ScalarType)

    def infer(self) -> Type:
        if len(self.results) != 1 or lanes_of(self, self.results[0].type) == 1:
            self.fail("needs a vector type")
        return self.results[0].type.with_element(self.x.element)

    def evaluate(self, x: Array) -> Array:
        return np.full(self.result.shaped.static_shape, x)


class Vector(Op, name="loop.vector"):
    """A vector of the given scalars."""

    elements = Operands(ScalarType)

    def infer(self) -> Type:
        if len({element.type for element in self.elements}) != 1:
            self.fail("needs scalars of one type")
        return VectorType([len(self.elements)], self.elements[0].element)

    def evaluate(self, *elements: Array) -> Array:
        return np.stack(elements)


class Extract(Op, name="loop.extract"):
    """One lane of a vector."""

    x = Operand(VectorType)
    lane = Attribute(COUNT)

    def infer(self) -> Type:
        if self.lane >= lanes_of(self, self.x.type):
            self.fail(f"has no lane {self.lane} in {self.x.type}")
        return self.x.element

    def evaluate(self, x: Array) -> Array:
        return x[self.lane, ...]


class Any(Op, name="loop.any"):
    """Whether some lane is true. The code is laid out for the case that none is."""

    x = Operand(VectorType)

    def infer(self) -> Type:
        if self.x.element is not i1:
            self.fail(f"needs a vector of i1, not {self.x.type}")
        return i1

    def evaluate(self, x: Array) -> Array:
        return np.asarray(x.any())


class Word(Op, name="loop.word"):
    """The i32 that has the bits of a vector of narrow integers, the first lane lowest."""

    x = Operand(VectorType)

    def infer(self) -> Type:
        if not self.x.element.is_integer or lanes_of(self, self.x.type) * self.x.element.bits != 32:
            self.fail(f"needs integers of 32 bits in all, not {self.x.type}")
        return i32

    def evaluate(self, x: Array) -> Array:
        return x.copy().view(np.int32).reshape(())


class Shuffle(Op, name="loop.shuffle"):
    """Picks `lanes` from two vectors, counting on from the first into the second."""

    first = Operand(VectorType)
    second = Operand(VectorType)
    lanes = Attribute(COUNTS)

    def infer(self) -> Type:
        count = lanes_of(self, self.first.type)
        is_fitting = len(self.lanes) == count and max(self.lanes) < 2 * count
        if self.first.type != self.second.type or not is_fitting:
            self.fail(f"needs two vectors of one type, and {count} of their lanes")
        return self.first.type

    def evaluate(self, first: Array, second: Array) -> Array:
        return np.concatenate([first, second])[list(self.lanes)]
