"""The types of values. They are immutable and compare by value."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import numpy.typing as npt

from irc.ir.caching import cached_property
from irc.ir.conditions import assume_equal
from irc.ir.diagnostics import Error
from irc.ir.expr import Expr, Size, leaves, product, substitute, variable
from irc.ir.limits import MAX_LANES, check_shape

Array: TypeAlias = npt.NDArray[Any]
Shape: TypeAlias = tuple[Size, ...]

DYNAMIC = variable("?")
"""A size of which nothing is known. In a type, any size computed from it is `?` again."""


class Type:
    @property
    def element(self) -> ScalarType:
        raise Error(f"{self} holds no numbers")

    def with_element(self, element: ScalarType) -> Type:
        return element


@dataclass(frozen=True, eq=False, repr=False)
class ScalarType(Type):
    name: str
    kind: str
    """NumPy's letter: b(ool), i(nteger), u(nsigned) or f(loat)."""
    bits: int
    numpy_name: str

    @property
    def element(self) -> ScalarType:
        return self

    @property
    def bytes(self) -> int:
        return max(1, self.bits // 8)

    @property
    def is_float(self) -> bool:
        return self.kind == "f"

    @property
    def is_integer(self) -> bool:
        return self.kind in "iu"

    @property
    def is_half(self) -> bool:
        return self.kind == "f" and self.bits == 16

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        if self.name == "bf16":
            import ml_dtypes  # noqa: F401  It teaches NumPy the name.
        return np.dtype(self.numpy_name)

    @property
    def limits(self) -> tuple[float, float]:
        """The lowest and the highest value."""
        if self.is_float:
            return -np.inf, np.inf
        if self.kind == "i":
            return -(2 ** (self.bits - 1)), 2 ** (self.bits - 1) - 1
        return 0, 2**self.bits - 1

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name  # Copies keep their identity.


i1 = ScalarType("i1", "b", 1, "bool")
i8, i16, i32, i64 = (ScalarType(f"i{n}", "i", n, f"int{n}") for n in (8, 16, 32, 64))
ui8, ui16, ui32, ui64 = (ScalarType(f"ui{n}", "u", n, f"uint{n}") for n in (8, 16, 32, 64))
f16, f32, f64 = (ScalarType(f"f{n}", "f", n, f"float{n}") for n in (16, 32, 64))
bf16 = ScalarType("bf16", "f", 16, "bfloat16")
index = ScalarType("index", "i", 64, "int64")

ELEMENT_TYPES = (i1, i8, i16, i32, i64, ui8, ui16, ui32, ui64, f16, bf16, f32, f64)
SCALAR_TYPES = {scalar.name: scalar for scalar in (*ELEMENT_TYPES, index)}
_BY_NUMPY_TYPE = {scalar.numpy_name: scalar for scalar in ELEMENT_TYPES}


@lru_cache(maxsize=64)
def _name_of(dtype: np.dtype[Any]) -> str:
    return dtype.name  # NumPy takes microseconds over it.


def scalar_type(dtype: npt.DTypeLike) -> ScalarType:
    """The element type of NumPy arrays of `dtype`."""
    name = _name_of(np.dtype(dtype))
    if name not in _BY_NUMPY_TYPE:
        raise Error(f"arrays of {name} are not supported; irc has {', '.join(_BY_NUMPY_TYPE)}")
    return _BY_NUMPY_TYPE[name]


def integer_type(bits: int, signed: bool = True) -> ScalarType:
    return SCALAR_TYPES[f"{'i' if signed else 'ui'}{bits}"]


class ShapedType(Type):
    """Elements of one type in a grid. `sizes` is None where even the rank is unknown."""

    keyword: ClassVar[str]

    def __init__(self, sizes: Iterable[Size] | None, element: ScalarType) -> None:
        self.sizes = None if sizes is None else tuple(map(_normal_size, sizes))
        self._element = element
        if self.sizes:
            check_shape(self.sizes)

    @property
    def element(self) -> ScalarType:
        return self._element

    @property
    def shape(self) -> Shape:
        if self.sizes is None:
            raise Error(f"the rank of {self} must be known here; give the inputs with --input")
        return self.sizes

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_static(self) -> bool:
        return self.sizes is not None and Expr not in map(type, self.sizes)

    @property
    def static_shape(self) -> tuple[int, ...]:
        if not self.is_static:
            raise Error(f"the sizes of {self} must be known here; give the inputs with --input")
        return self.sizes  # type: ignore[return-value]

    @property
    def count(self) -> Size:
        return product(self.shape)

    def with_element(self, element: ScalarType) -> Self:
        return type(self)(self.sizes, element)

    def with_shape(self, sizes: Iterable[Size] | None) -> Self:
        return type(self)(sizes, self.element)

    def __eq__(self, other: object) -> bool:
        return (
            type(other) is type(self)
            and self.sizes == other.sizes
            and self._element is other._element
        )

    def __hash__(self) -> int:
        return hash((self.sizes, self._element))

    @cached_property
    def _text(self) -> str:
        if self.sizes is None:
            return f"{self.keyword}<*x{self.element}>"
        grid = "".join("?x" if isinstance(size, Expr) else f"{size}x" for size in self.sizes)
        unknown = [size for size in self.sizes if isinstance(size, Expr)]
        # MLIR carries a string in this place through untouched.
        names = f', "{", ".join(map(str, unknown))}"' if set(unknown) - {DYNAMIC} else ""
        return f"{self.keyword}<{grid}{self.element}{names}>"

    @property
    def bare_text(self) -> str:
        """What stands between its brackets, such as `64x784xf32`."""
        return self._text[len(self.keyword) + 1 : -1]

    def __repr__(self) -> str:
        return self._text


def _normal_size(size: Size) -> Size:
    if isinstance(size, Expr):
        return DYNAMIC if "?" in leaves(size) else size
    return int(size)


class TensorType(ShapedType):
    """An immutable array."""

    keyword = "tensor"


class MemRefType(ShapedType):
    """A row-major buffer."""

    keyword = "memref"


def is_lane_count(count: int) -> bool:
    return 0 < count <= MAX_LANES and count.bit_count() == 1


class VectorType(ShapedType):
    """The lanes of a SIMD register."""

    keyword = "vector"

    def __init__(self, sizes: Iterable[Size] | None, element: ScalarType) -> None:
        super().__init__(sizes, element)
        if not (self.is_static and self.rank == 1 and is_lane_count(self.lanes) and self.lanes > 1):
            raise Error(
                f"a vector needs a power of two lanes, from 2 to {MAX_LANES}, unlike {self}"
            )

    @property
    def lanes(self) -> int:
        return self.static_shape[0]


@dataclass(frozen=True, repr=False)
class FunctionType(Type):
    inputs: tuple[Type, ...]
    results: tuple[Type, ...]

    def __repr__(self) -> str:
        return format_signature(self.inputs, self.results)


def format_signature(inputs: Sequence[Type], results: Sequence[Type]) -> str:
    listed = ", ".join(map(repr, results))
    is_bare = len(results) == 1 and not isinstance(results[0], FunctionType)
    return f"({', '.join(map(repr, inputs))}) -> {listed if is_bare else f'({listed})'}"


@dataclass(frozen=True, repr=False)
class OpaqueType(Type):
    """A type of a dialect that irc does not know."""

    text: str

    def __repr__(self) -> str:
        return self.text


def type_of(array: Array) -> TensorType:
    return TensorType(array.shape, scalar_type(array.dtype))


def sizes_may_agree(left: Size, right: Size) -> bool:
    """False only when the two are known to differ. Otherwise they are assumed to be equal."""
    return left == right or shapes_may_agree((left,), (right,))


def shapes_may_agree(left: Shape, right: Shape) -> bool:
    if len(left) != len(right):
        return False
    unlike = [(one, other) for one, other in zip(left, right, strict=True) if one != other]
    if not all(isinstance(one, Expr) or isinstance(other, Expr) for one, other in unlike):
        return False
    for one, other in unlike:
        if DYNAMIC not in (one, other):
            assume_equal(one, other)
    return True


def most_precise(left: Size, right: Size) -> Size:
    """Of two sizes that must be equal, the one that says more."""
    return right if left == DYNAMIC or not isinstance(right, Expr) else left


def compatible(left: Type, right: Type) -> bool:
    """Whether one value could have both types."""
    if left == right:
        return True
    if not isinstance(left, ShapedType) or type(right) is not type(left):
        return False
    return left.element is right.element and (
        left.sizes is None or right.sizes is None or shapes_may_agree(left.sizes, right.sizes)
    )


def refine(left: Type, right: Type) -> Type:
    """All that two compatible types say about a value."""
    if left == right or not (isinstance(left, ShapedType) and isinstance(right, ShapedType)):
        return left
    if left.sizes is None or right.sizes is None:
        return right if left.sizes is None else left
    return left.with_shape(map(most_precise, left.sizes, right.sizes))


def bind_sizes(declared: Iterable[Type], actual: Iterable[Type]) -> dict[str, Size]:
    """What each named size of the `declared` types stands for, by its first appearance."""
    bound: dict[str, Size] = {}
    for pattern, given in zip(declared, actual, strict=False):
        if isinstance(pattern, ShapedType) and isinstance(given, ShapedType):
            for position, size in enumerate(pattern.sizes or ()):
                names = leaves(size)
                if size != DYNAMIC and names and size == variable(names[0]):
                    known = given.sizes[position] if given.sizes else DYNAMIC
                    bound[names[0]] = most_precise(bound.get(names[0], DYNAMIC), known)
    return bound


def substitute_sizes(type_: Type, sizes: Mapping[str, Size]) -> Type:
    if isinstance(type_, ShapedType) and type_.sizes:
        return type_.with_shape(substitute(size, sizes) for size in type_.sizes)
    return type_


def format_shape(shape: Shape) -> str:
    return f"[{', '.join(map(str, shape))}]"
