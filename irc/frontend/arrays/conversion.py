"""From whatever a user passes to arrays, and the rules by which their types meet."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from irc.dialects.constant import constant
from irc.dialects.elementwise import TensorAsType
from irc.dialects.graph.indexing import CheckRange
from irc.dialects.graph.shape import Concat, Reshape, size_value
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.locations import fail, located
from irc.frontend.arrays.operators import Tensor
from irc.frontend.arrays.program import apply, apply_all
from irc.frontend.arrays.scope import SCOPE
from irc.frontend.tracing.trace import Tracer
from irc.frontend.tracing.traced_size import TracedSize, as_size
from irc.interpreter.prepared import quietly
from irc.ir import Error
from irc.ir.conditions import assume, not_collecting
from irc.ir.diagnostics import OutOfMemoryError
from irc.ir.expr import Expr
from irc.ir.limits import MAX_RANK
from irc.ir.types import (
    SCALAR_TYPES,
    ScalarType,
    TensorType,
    compatible,
    f32,
    f64,
    i1,
    i32,
    i64,
    integer_type,
    scalar_type,
)
from irc.runtime import Buffer

ArrayLike: TypeAlias = Any
"""An array, a variable, a NumPy array, a number, or nested lists of those."""
DTypeLike: TypeAlias = Any
"""`irc.float32`, anything else that NumPy takes as a type, or a name of the IR such as "bf16"."""

DEFAULT_TYPES = {bool: i1, int: i32, float: f32, Expr: i32, TracedSize: i32}
EXACT_TYPES = {bool: i1, int: i64, float: f64, Expr: i64, TracedSize: i64}
"""The types that hold Python's numbers unchanged."""
_DEFAULT_OF_EXACT = {i1: i1, i64: i32, f64: f32}


class TracedNumber(Tracer):
    """A Python number passed to a jitted function. It behaves as it does eagerly: it takes the
    type of the array that it meets, and among numbers it keeps its full precision."""

    __slots__ = ("exact",)

    def __init__(self, exact: Array) -> None:
        assert isinstance(exact, Tracer)
        super().__init__(exact.trace, exact.value)
        self.exact = exact
        self.type = TensorType((), _DEFAULT_OF_EXACT[exact.type.element])

    def _as_array(self) -> Array:
        return number_as(self, self.type.element)

    def _operate(self, name: str, operands: tuple[Any, ...]) -> Any:
        if not all(map(is_number, operands)):
            return super()._operate(name, operands)
        is_float = name == "divide" or any(element_of(each).is_float for each in operands)
        if name == "pow" and not is_float:  # In Python, a negative exponent gives a float.
            if type(exponent := operands[1]) is TracedNumber:
                what, end = "an integer's exponent", i64.limits[1]
                apply_all(CheckRange, number_as(exponent, i64), low=0, high=end, what=what)
            is_float = type(exponent) is int and exponent < 0
        is_logical = name.startswith("bitwise") and all(element_of(x) is i1 for x in operands)
        exact = f64 if is_float else i1 if is_logical else i64
        return TracedNumber(super()._operate(name, tuple(number_as(x, exact) for x in operands)))


def traced_float(number: Any) -> TracedNumber:
    return TracedNumber(number_as(number, f64))


def is_number(value: Any) -> bool:
    """Whether `value` has no element type of its own."""
    return type(value) in DEFAULT_TYPES or type(value) is TracedNumber


def element_type(dtype: DTypeLike) -> ScalarType:
    if isinstance(dtype, str | ScalarType) and str(dtype) in SCALAR_TYPES:
        return SCALAR_TYPES[str(dtype)]
    if isinstance(dtype, type) and dtype in DEFAULT_TYPES:
        return DEFAULT_TYPES[dtype]
    try:
        return SCALAR_TYPES["bf16"] if str(dtype) == "bfloat16" else scalar_type(dtype)
    except TypeError:
        fail(f"{dtype!r} is not an element type such as irc.float32")
    except Error as error:
        raise located(error) from None


def element_of(value: Any) -> ScalarType:
    """The element type of a tensor, or the default one of a number."""
    return value.type.element if isinstance(value, Tensor) else DEFAULT_TYPES[type(value)]


def as_array(value: ArrayLike, element: ScalarType | None = None) -> Array:
    """Memory that the user could write to is copied."""
    if type(value) is Array or type(value) is Tracer:
        array = value
    elif is_number(value):
        is_wide = type(value) is int and not -(2**31) <= value < 2**31
        return number_as(value, element or (i64 if is_wide else element_of(value)))
    elif isinstance(value, Tensor):
        array = value._as_array()
    elif isinstance(value, list | tuple) and _holds_tensors(value):
        rows = promote(*value) if element is None else [as_array(x, element) for x in value]
        array = apply(Concat, *[apply(Reshape, row, shape=(1, *row._sizes)) for row in rows])
    else:
        array = Array.of_buffer(Buffer.copy_of(to_numpy(value, element)))
    return array if element is None else converted(array, element)


def _holds_tensors(items: Sequence[Any], depth: int = 1) -> bool:
    if depth > MAX_RANK:
        fail(f"an array may have {MAX_RANK} axes at most")
    kinds = set(map(type, items))
    if any(issubclass(kind, Tensor | Expr | TracedSize) for kind in kinds):
        return True
    return bool(kinds & {list, tuple}) and any(
        _holds_tensors(item, depth + 1) for item in items if isinstance(item, list | tuple)
    )


def to_numpy(value: ArrayLike, element: ScalarType | None = None) -> np.ndarray[Any, Any]:
    """Python's numbers get `element`, or the default types. Arrays keep their own."""
    try:
        array = np.asarray(value)
        if array.dtype.kind in "OSU":
            held = " of something else, or of integers beyond 64 bits" * bool(array.ndim)
            raise TypeError(f"it is a {type(value).__name__}{held}")
        first = value
        while isinstance(first, list | tuple | range) and len(first):
            first = first[0]
        if not isinstance(first, list | tuple | range) and not is_number(first):
            return array
        if element and not (array.dtype.kind == "f" and element.is_integer):
            with np.errstate(over="ignore"):
                return np.asarray(value, element.dtype)
    except (TypeError, ValueError, OverflowError) as error:
        fail(f"this is not an array of numbers: {error}")
    except MemoryError as error:
        raise located(OutOfMemoryError.of(error)) from None
    if element is None and array.dtype == np.float64:
        with np.errstate(over="ignore"):
            return array.astype(np.float32)
    if array.dtype == np.int64 and ((narrow := array.astype(np.int32)) == array).all():
        return narrow
    return array


def number_as(number: Any, element: ScalarType) -> Array:
    """An integer type takes only the integers that it holds."""
    if isinstance(number, TracedNumber):
        return _checked_conversion(number.exact, element)
    trace, number = SCOPE.get().trace, as_size(number)
    if isinstance(number, Expr):
        if trace is None:
            fail(f"the size {number} is only known inside its trace")
        if element.is_integer:
            assume(number - int(element.limits[0]), int(element.limits[1]) - number)
        return trace.emit(size_value, (), size=number, element=element)[0]
    if type(number) is float and element.is_integer:
        return converted(number_as(number, f64), element)
    try:
        data = quietly().run(np.array, float(number) if element.is_float else number, element.dtype)
    except OverflowError:
        fail(f"the integer {number} does not fit in {element}")
    return trace.emit(constant, (), value=data)[0] if trace else Array.of_data(data)


def _checked_conversion(array: Array, element: ScalarType) -> Array:
    given = array.type.element
    if given.is_integer and element.is_integer:
        low, high = max(given.limits[0], element.limits[0]), min(given.limits[1], element.limits[1])
        if (low, high) != given.limits:
            end = min(high + 1, i64.limits[1])
            apply_all(CheckRange, array, low=low, high=end, what="the integer")
    return converted(array, element)


def fitted(value: ArrayLike, declared: TensorType, what: str) -> Array:
    """`value` for a parameter or variable: floats take any numbers, and integers any that fit."""
    element = declared.element
    if not is_number(value):
        value = as_array(value, element if isinstance(value, list) and element.is_float else None)
    is_float = element_of(value).is_float
    given = TensorType((), element_of(value)) if is_number(value) else value.type
    with not_collecting():  # The two name their sizes differently.
        is_fitting = compatible(given.with_element(element), declared)
    if (is_float and not element.is_float) or not is_fitting:
        fail(f"{what} is {declared}, but is given {given}")
    return number_as(value, element) if is_number(value) else _checked_conversion(value, element)


def converted(array: Array, element: ScalarType) -> Array:
    return array if array.type.element is element else apply(TensorAsType, array, dtype=element)


def common_element(left: ScalarType, right: ScalarType) -> ScalarType:
    """The type in which two arrays meet: the float's if only one is, or one that holds both."""
    if left is right or right is i1 or (left.is_float and not right.is_float):
        return left
    if left is i1 or (right.is_float and not left.is_float):
        return right
    if left.kind == right.kind:
        return f32 if left.bits == right.bits else max(left, right, key=lambda each: each.bits)
    signed, unsigned = (left, right) if left.kind == "i" else (right, left)
    if unsigned.bits == 64:
        fail(f"no integer type holds both {left} and {right}; convert one with irc.astype")
    return integer_type(max(signed.bits, 2 * unsigned.bits))


def meeting_element(operands: Sequence[Any]) -> ScalarType:
    """The type in which tensors and numbers meet. Only a number of a higher kind counts."""
    typed = [operand.type.element for operand in operands if not is_number(operand)]
    element = reduce(common_element, typed, i1)
    for operand in operands:
        if is_number(operand) and not element.is_float:
            default = element_of(operand)
            element = default if default.is_float or element is i1 else element
    return element


def promote(*operands: ArrayLike, kinds: str = "fiub") -> list[Array]:
    """Arrays of one element type. One that is not of `kinds` gives way to a default type."""
    first = operands[0] if operands else None
    if type(first) is Array and (shared := first.type.element).kind in kinds:
        for x in operands:
            is_alike = type(x) is Array and x.type.element is shared
            if not (is_alike or (type(x) in (int, float) and shared.is_float)):
                break
        else:
            return [x if type(x) is Array else number_as(x, shared) for x in operands]
    given = [each if is_number(each) else as_array(each) for each in operands]
    element = meeting_element(given)
    if element.kind not in kinds and not element.is_float:
        element = i32 if element is i1 and "i" in kinds else f32 if "f" in kinds else element
    return [number_as(x, element) if is_number(x) else converted(x, element) for x in given]
