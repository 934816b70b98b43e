"""Works out values while a graph is converted. Integers may be symbolic sizes, in object arrays."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np

from irc.dialects.composite import Composite
from irc.dialects.constant import TensorConstant, constant
from irc.dialects.elementwise import AsType, FunctionOp
from irc.dialects.graph import shape
from irc.dialects.graph.control import Scan
from irc.dialects.graph.indexing import Gather
from irc.dialects.graph.reduction import Reduce
from irc.dialects.graph.variables import Read
from irc.interpreter import Interpreter
from irc.ir import Error, Op, Value, expr
from irc.ir.conditions import assume_equal
from irc.ir.declaration import SIZES, Attribute
from irc.ir.expr import Apply, Expr, Size, bounds, variable
from irc.ir.types import Array, ScalarType, Shape, TensorType

_MOST_FOLDED_ELEMENTS = 1 << 22
_MOST_FOLDED_STEPS = 1 << 12


class Undetermined(Error):
    """The conversion needs a size or a value that is not known, or not yet."""

    @staticmethod
    def because(what: str) -> Undetermined:
        return Undetermined(f"{what} depends on computed data, but shapes must not")


class Learned(Exception):
    """A size has turned out to be simpler than the ops so far say, so conversion starts anew."""


def concrete(size: Size) -> int:
    if isinstance(size, Expr):
        raise Undetermined.because(f"the size {size}")
    return size


def _is_negative(size: Size) -> bool:
    low, high = bounds(size)
    return high < 0 or (low < 0 and concrete(size) < 0)


def _is_equal(left: Size, right: Size) -> bool:
    low, high = bounds(left - right)
    return low <= 0 <= high and concrete(left - right) == 0


def _truncated(left: Size, right: Size) -> Size:
    if right == 0 or _is_negative(left) or _is_negative(right):
        raise Undetermined.because("a quotient")
    return left // right


_ON_SIZES: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "abs": lambda size: -size if _is_negative(size) else size,
    "maximum": expr.maximum,
    "minimum": expr.minimum,
    "truncate_divide": _truncated,
    "remainder": lambda left, right: left % right if right != 0 else 0,
    "equal": _is_equal,
    "less": lambda left, right: _is_negative(left - right),
    "greater": lambda left, right: _is_negative(right - left),
    "less_equal": lambda left, right: not _is_negative(right - left),
    "greater_equal": lambda left, right: not _is_negative(left - right),
    "where": lambda flag, left, right: left if flag else right,
}
_MOVES = (shape.Reshape, shape.Broadcast, shape.Transpose, shape.Reverse, shape.Slice, shape.Concat)


def _holds_sizes(element: ScalarType) -> bool:
    return element.kind == "i" and element.bits >= 32


def _is_small(op: Op) -> bool:
    """Whether the op is cheap to evaluate. A constant is there already, whatever its size."""
    if isinstance(op, Scan) and bounds(op.step_count)[1] > _MOST_FOLDED_STEPS:
        return False
    most = math.inf if isinstance(op, TensorConstant) else _MOST_FOLDED_ELEMENTS
    types = [each.shaped for each in op.results]
    return all(each.is_static and math.prod(each.static_shape) <= most for each in types)


class SizeList(Op):
    """A tensor of sizes. Few outlive the conversion, so only those are spelled out, at its end."""

    name = "onnx.sizes"
    sizes = Attribute(SIZES)

    def spelled_out(self) -> Value:
        element = self.result.element
        parts = [shape.reshape(shape.size_value(each, element), [1]) for each in self.sizes]
        joined = shape.Concat.emit(*parts) if parts[1:] else parts[0]
        return shape.reshape(joined, self.result.shape)


class Folder(Interpreter):
    def __init__(self, may_assume: bool = False) -> None:
        super().__init__()
        self._may_assume = may_assume
        self._unknown: set[Value] = set()
        self.unrolled = 0
        """How many steps of loops have been spelled out."""
        self.fitting: set[frozenset[Size]] = set()
        """Pairs of a symbolic size and a number that it cannot exceed, or the graph would fail."""

    def known(self, value: Value) -> Array | None:
        """The value's elements, if they follow from constants and sizes alone."""
        waiting = [value]
        while waiting:
            op = (last := waiting.pop()).op
            if last in self.values or last in self._unknown:
                continue
            if op is None or not _is_small(op) or self._unknown.intersection(op.inputs()):
                self._unknown.add(last)
            elif missing := [each for each in op.inputs() if each not in self.values]:
                waiting += (last, *missing)
            else:
                try:
                    with np.errstate(all="ignore"):
                        self.execute(op)
                except Error:
                    self._unknown.add(last)  # It fails if, and when, the program gets there.
        return self.values.get(value)

    def is_at_hand(self, value: Value) -> bool:
        return value in self.values or isinstance(value.op, TensorConstant)

    def tensor(self, array: Array, element: ScalarType) -> Value:
        """Builds a value with these elements."""
        if array.dtype != object:
            return constant(array)
        value = SizeList.emit(sizes=tuple(array.flat), types=[TensorType(array.shape, element)])
        self.values[value] = array
        return value

    def check_broadcast(self, *shapes: Shape) -> None:
        """Where two symbolic sizes meet, either may be the 1 that stretches. Only a call can tell,
        unless one is the other under a limit, as when positions are cut to a sentence's length."""
        for sizes in zip_longest(*(each[::-1] for each in shapes), fillvalue=1):
            symbolic = {size for size in sizes if isinstance(size, Expr)}
            if len(symbolic) < 2:
                continue
            for atom in (atom for size in symbolic for atom in size.terms):
                if isinstance(atom, Apply) and atom.function == "min":
                    pair = frozenset(atom.arguments)
                    limit = next((each for each in pair if isinstance(each, int)), 0)
                    is_new = pair not in self.fitting
                    if limit > 1 and is_new and symbolic == {variable(atom), *pair - {limit}}:
                        self.fitting.add(pair)
                        raise Learned
            if not self._may_assume:
                raise Undetermined.because(f"which of {' and '.join(map(str, symbolic))} stretches")
            for left, right in pairwise(symbolic):
                assume_equal(left, right)

    def execute(self, op: Op) -> None:
        operands = [self.values[each] for each in op.operands]
        if isinstance(op, SizeList):
            return None
        if isinstance(op, Read):
            raise Undetermined.because("a variable")
        if not isinstance(op, shape.SizeValue) and all(x.dtype != object for x in operands):
            return super().execute(op)
        for result, found in zip(op.results, self._on_sizes(op, operands), strict=True):
            array = np.asarray(found, object)
            is_symbolic = any(isinstance(each, Expr) for each in array.flat)
            self.values[result] = array if is_symbolic else array.astype(result.element.dtype)

    def _on_sizes(self, op: Op, operands: list[Array]) -> list[Any]:
        match op:
            case shape.SizeValue() if _holds_sizes(op.dtype):
                return [op.value]
            case AsType() if _holds_sizes(op.dtype):
                return operands
            case FunctionOp() if function := _ON_SIZES.get(op.function.name):
                return [np.frompyfunc(function, len(operands), 1)(*operands)]
            case Reduce() if function := _ON_SIZES.get(op.combine or ""):
                combine: Any = np.frompyfunc(function, 2, 1, identity=op.identity(op.xs[0].element))
                return [combine.reduce(operands[0], op.reduced_axes, keepdims=op.keepdims)]
            case Gather() if all(each.dtype != object for each in operands[1:]):
                return [op.evaluate(*operands)]
            case Composite():
                region, results = op.expansion([each.type for each in op.operands])
                (inner := Folder()).run(region, operands)
                return [inner.values[result] for result in results]
        if isinstance(op, _MOVES):
            return [op.evaluate(*operands)]
        raise Undetermined.because(f"'{op.name}' of a size")
