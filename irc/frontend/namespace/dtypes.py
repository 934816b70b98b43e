"""Element types and constants. A type is NumPy's `dtype` of the same name."""

from __future__ import annotations

import builtins
from math import e, inf, nan, pi
from typing import Any

import numpy as np

from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import (
    ArrayLike,
    DTypeLike,
    as_array,
    element_type,
    is_number,
    meeting_element,
)
from irc.frontend.arrays.locations import fail
from irc.frontend.arrays.operators import Tensor
from irc.ir.diagnostics import suggestion
from irc.ir.types import ELEMENT_TYPES, ScalarType, TensorType, bf16, i1

__all__ = [
    "astype", "bool", "can_cast", "e", "finfo", "float16", "float32", "float64", "iinfo", "inf",
    "int8", "int16", "int32", "int64", "isdtype", "nan", "newaxis", "pi", "result_type", "uint8",
    "uint16", "uint32", "uint64",
]  # fmt: skip

newaxis = None
bool = np.dtype("bool")
int8, int16, int32, int64 = (np.dtype(f"int{bits}") for bits in (8, 16, 32, 64))
uint8, uint16, uint32, uint64 = (np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64))
float16, float32, float64 = (np.dtype(f"float{bits}") for bits in (16, 32, 64))

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "",
    "numeric": "iuf",
}


def check_device(device: Any) -> None:
    if device not in (None, "cpu"):
        fail(f"irc has only the device 'cpu', not {device!r}")


def _element(value: Any) -> ScalarType:
    """The element type that `value` has or is."""
    if isinstance(value, Tensor):
        return value.type.element
    return element_type(value.dtype if isinstance(value, np.ndarray | np.generic) else value)


def astype(
    x: ArrayLike, dtype: DTypeLike, /, *, copy: builtins.bool = True, device: Any = None
) -> Array:
    """From floats to integers it truncates and saturates, and NaN gives 0."""
    check_device(device)
    return as_array(x, element_type(dtype))


def result_type(*arrays_and_dtypes: Any) -> np.dtype[Any]:
    """The type in which an op on these arrays, types and numbers is done."""
    operands = [
        each if is_number(each) else Array(TensorType((), _element(each)))
        for each in arrays_and_dtypes
    ]
    return meeting_element(operands).dtype


def can_cast(from_: Any, to: DTypeLike, /) -> builtins.bool:
    """Whether `to` is of the same sort of number, and holds every value of `from_`."""
    source, target = _element(from_), element_type(to)
    if source.is_float != target.is_float or (source is i1) != (target is i1):
        return source is target
    if source.is_float:
        return source is target or source.bits < target.bits
    return target.limits[0] <= source.limits[0] and source.limits[1] <= target.limits[1]


def isdtype(dtype: DTypeLike, kind: Any) -> builtins.bool:
    """`kind` is a type, a name such as "integral" or "real floating", or a tuple of those."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return element_type(dtype) is element_type(kind)
    if kind not in _KINDS:
        fail(f"'{kind}' is no kind of element{suggestion(kind, _KINDS)}")
    return element_type(dtype).kind in _KINDS[kind]


def finfo(type: Any, /) -> np.finfo[Any]:
    import ml_dtypes

    if not (element := _element(type)).is_float:
        fail(f"finfo needs floats, not {element}")
    return ml_dtypes.finfo(element.dtype)  # type: ignore[no-untyped-call]


def iinfo(type: Any, /) -> np.iinfo[Any]:
    if not (element := _element(type)).is_integer:
        fail(f"iinfo needs integers, not {element}")
    return np.iinfo(element.dtype)


class NamespaceInfo:
    """What the standard lets a library ask about irc."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 32}

    def default_device(self) -> str:
        return "cpu"

    def devices(self) -> list[str]:
        return ["cpu"]

    def default_dtypes(self, *, device: Any = None) -> dict[str, Any]:
        check_device(device)
        return {"real floating": float32, "integral": int32, "indexing": int32}

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, Any]:
        check_device(device)
        standard = [each for each in ELEMENT_TYPES if each is not bf16]
        return {t.numpy_name: t.dtype for t in standard if kind is None or isdtype(t, kind)}
