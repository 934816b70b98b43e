"""The Array API's reductions and running totals."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from irc.dialects import functions
from irc.dialects.composite import Composite
from irc.dialects.constant import constant
from irc.dialects.elementwise import ELEMENTWISE_FUNCTIONS, astype
from irc.dialects.graph.precision import widened
from irc.dialects.graph.primitive import normal_axes, normal_axis
from irc.dialects.graph.reduction import Cumulative, reduce
from irc.dialects.graph.shape import Pad, size_value
from irc.ir import Value
from irc.ir.declaration import BOOL, ELEMENT_TYPE, INT, INTS, NUMBER, Attribute, Operand, optional
from irc.ir.expr import Size, product
from irc.ir.types import f32, i1, integer_type


def count_along(x: Value, axes: Sequence[int]) -> Size:
    return product(x.shape[axis] for axis in axes)


def mean(x: Value, axes: Sequence[int], keepdims: bool = False) -> Value:
    total = reduce(widened(x), "add", axes, keepdims)  # The count may be too large for f16.
    return astype(total / size_value(count_along(x, axes), total.element), x.element)


class Reduction(Composite):
    """Reduces `x` along `axes`, or along one `axis`; by default along all."""

    x = Operand()
    axes = optional(INTS)
    axis = optional(INT)
    keepdims = Attribute(BOOL, False)

    @property
    def reduced_axes(self) -> tuple[int, ...]:
        if self.axis is not None and self.axes is not None:
            self.fail("takes 'axis' or 'axes', not both")
        return normal_axes(self, self.axes if self.axis is None else (self.axis,), self.x.rank)

    def check_not_empty(self) -> None:
        if count_along(self.x, self.reduced_axes) == 0:
            self.fail(f"has no elements to choose from in {self.x.type}")


class _Totalling(Composite):
    """Adds or multiplies in `dtype`. By default, integers narrower than 32 bits grow to 32."""

    x = Operand()
    dtype = optional(ELEMENT_TYPE)
    combine: ClassVar[str]

    def terms(self) -> Value:
        element = self.x.element
        is_narrow = not element.is_float and element.bits < 32
        usual = integer_type(32, element.kind != "u") if is_narrow else element
        return astype(self.x, self.dtype or usual)


class _Total(_Totalling, Reduction):
    def expand(self) -> Value:
        return reduce(self.terms(), self.combine, self.reduced_axes, self.keepdims)


class Sum(_Total, name="graph.sum"):
    """The sum along `axes`."""

    combine = "add"


class Prod(_Total, name="graph.prod"):
    """The product along `axes`."""

    combine = "multiply"


class _Extreme(Reduction):
    combine: ClassVar[str]

    def expand(self) -> Value:
        self.check_not_empty()
        return reduce(self.x, self.combine, self.reduced_axes, self.keepdims)


class Max(_Extreme, name="graph.max"):
    """The largest element along `axes`, or NaN if there is one."""

    combine = "maximum"


class Min(_Extreme, name="graph.min"):
    """The smallest element along `axes`, or NaN if there is one."""

    combine = "minimum"


class _Quantifier(Reduction):
    combine: ClassVar[str]

    def expand(self) -> Value:
        truth = self.x if self.x.element is i1 else functions.not_equal(self.x, 0)
        return reduce(truth, self.combine, self.reduced_axes, self.keepdims)


class Any(_Quantifier, name="graph.any"):
    """Whether some element along `axes` is not zero."""

    combine = "logical_or"


class All(_Quantifier, name="graph.all"):
    """Whether no element along `axes` is zero."""

    combine = "logical_and"


class _Moment(Reduction):
    def expand(self) -> Value:
        element = self.x.element if self.x.element.is_float else f32
        return astype(self.compute(widened(astype(self.x, element))), element)

    def compute(self, x: Value) -> Value:
        raise NotImplementedError


class Mean(_Moment, name="graph.mean"):
    """The mean along `axes`. That of integers is f32."""

    def compute(self, x: Value) -> Value:
        return mean(x, self.reduced_axes, self.keepdims)


class Var(_Moment, name="graph.var"):
    """The squared distances from the mean along `axes`, summed and divided by their number less
    `correction`."""

    correction = Attribute(NUMBER, 0)

    def compute(self, x: Value) -> Value:
        axes = self.reduced_axes
        distance = x - mean(x, axes, keepdims=True)
        count = size_value(count_along(x, axes), x.element)
        if self.correction:
            count = functions.maximum(count - self.correction, 0)
        return reduce(distance * distance, "add", axes, self.keepdims) / count


class Std(Var, name="graph.std"):
    """The square root of `graph.var`."""

    def compute(self, x: Value) -> Value:
        return functions.sqrt(super().compute(x))


class _Running(_Totalling):
    axis = Attribute(INT, -1)
    include_initial = Attribute(BOOL, False)

    def expand(self) -> Value:
        axis = normal_axis(self, self.axis, self.x.rank)
        totals = Cumulative.emit(self.terms(), combine=self.combine, axis=axis)
        if not self.include_initial:
            return totals
        identity = ELEMENTWISE_FUNCTIONS[self.combine].identity
        assert identity
        initial = constant(identity(totals.element), totals.element)
        low = tuple(int(each == axis) for each in range(totals.rank))
        return Pad.emit(totals, initial, low=low, high=(0,) * totals.rank)


class CumulativeSum(_Running, name="graph.cumulative_sum"):
    """The running sum along `axis`. `include_initial` puts a 0 in front."""

    combine = "add"


class CumulativeProd(_Running, name="graph.cumulative_prod"):
    """The running product along `axis`. `include_initial` puts a 1 in front."""

    combine = "multiply"
