"""Picking elements by their positions, and keeping them within limits."""

from __future__ import annotations

from irc.dialects.composite import Composite
from irc.dialects.constant import constant
from irc.dialects.elementwise import astype, broadcast_shapes
from irc.dialects.functions import equal, maximum, minimum, where
from irc.dialects.graph.indexing import CheckRange, Gather
from irc.dialects.graph.precision import index_type
from irc.dialects.graph.primitive import normal_axis
from irc.dialects.graph.shape import Iota, reshape, size_value
from irc.ir import Effect, Op, Value
from irc.ir.declaration import INT, SIZE, Attribute, Operand, dtype_of_result
from irc.ir.expr import Size
from irc.ir.syntax import OpSyntax
from irc.ir.types import f32


def check_range(op: Op, x: Value, low: Size, high: Size, what: str) -> None:
    if not x.element.is_integer:
        op.fail(f"needs an integer for each {what}, not {x.type}")
    CheckRange.create(x, low=low, high=high, what=what)


def is_at(positions: Value, count: Size) -> Value:
    """Marks each of the checked `positions` in a new last axis of `count`."""
    element = index_type(count)
    column = reshape(astype(positions, element), (*positions.shape, 1))
    return equal(Iota.emit(shape=(count,), dtype=element), column)


class _Taking(Composite):
    x = Operand()
    picks = Operand()
    effect = Effect.FAIL

    def checked_picks(self, axis: int) -> Value:
        """The indices, with negative ones counted from the end."""
        size, is_signed = self.x.shape[axis], self.picks.element.kind == "i"
        check_range(self, self.picks, -size if is_signed else 0, size, "index")
        picks = astype(self.picks, index_type(size))
        if not is_signed:
            return picks
        return where(picks < 0, picks + size_value(size, picks.element), picks)


class Take(_Taking, name="graph.take"):
    """The slices of `x` along `axis` at `picks`, whose axes take that one's place. A negative
    index counts from the end, and one out of range is an error."""

    axis = Attribute(INT, 0)

    def expand(self) -> Value:
        axis = normal_axis(self, self.axis, self.x.rank)
        return Gather.emit(self.x, self.checked_picks(axis), axis=axis, out_of_range="clamp")


class TakeAlongAxis(_Taking, name="graph.take_along_axis"):
    """Like `graph.take`, but each row along `axis` has its own indices. The other axes of `x` and
    `picks` broadcast."""

    axis = Attribute(INT, -1)

    def expand(self) -> Value:
        x, axis = self.x, normal_axis(self, self.axis, self.x.rank)
        rows = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        if self.picks.rank != x.rank or broadcast_shapes(rows, self.picks.shape) is None:
            self.fail(f"cannot index {x.type} with {self.picks.type} along axis {axis}")

        def every(position: int) -> Value:
            shape = (x.shape[position],) + (1,) * (x.rank - 1 - position)
            return Iota.emit(shape=shape, dtype=index_type(shape[0]))

        picks = [self.checked_picks(axis) if k == axis else every(k) for k in range(x.rank)]
        return Gather.emit(x, *picks, out_of_range="clamp")


class OneHot(Composite, name="graph.one_hot"):
    """A new last axis of `depth`, with 1 at each index and 0 elsewhere. An index out of range is
    an error."""

    picks = Operand()
    depth = Attribute(SIZE)
    dtype = dtype_of_result(f32)
    effect = Effect.FAIL

    def expand(self) -> Value:
        check_range(self, self.picks, 0, self.depth, "index")
        return astype(is_at(self.picks, self.depth), self.dtype)


class Clip(Composite, name="graph.clip"):
    """`x`, kept between `low` and `high`, which broadcast. NaN stays."""

    x = Operand()
    low = Operand()
    high = Operand()

    @classmethod
    def desugar(cls, syntax: OpSyntax) -> None:
        if syntax.operands and isinstance(x := syntax.operands[0], Value):
            syntax.operands = [
                constant(each, x.element) if isinstance(each, int | float) else each
                for each in syntax.operands
            ]

    def expand(self) -> Value:
        return minimum(maximum(self.x, self.low), self.high)
