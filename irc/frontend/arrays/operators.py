"""The operators, properties and methods that arrays and variables share."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from irc.frontend.arrays.locations import fail, user_location
from irc.frontend.arrays.scope import SCOPE
from irc.ir import Error
from irc.ir.expr import product
from irc.ir.types import TensorType

if TYPE_CHECKING:
    from irc.frontend.arrays.array import Array
    from irc.frontend.namespace.updating import Updater


class NoLengthError(Error, TypeError):
    """Other libraries tell a number from a sequence by a `TypeError`."""


@cache
def _namespace() -> Any:
    """The functions behind the operators. They are written on arrays, so they come later."""
    return importlib.import_module("irc.frontend.api")


def _method(name: str) -> Callable[..., Array]:
    def method(self: Tensor, *arguments: Any, **options: Any) -> Array:
        result: Array = getattr(_namespace(), name)(self, *arguments, **options)
        return result

    return method


def _reduction(name: str) -> Callable[..., Array]:
    """`np.sum(x)` and its like call the method of their name, with NumPy's keywords."""

    def method(
        self: Tensor, axis: Any = None, dtype: Any = None, out: None = None, **options: Any
    ) -> Array:
        if out is not None:
            fail(f"the {name} of an irc array cannot be written to `out`")
        result: Array = getattr(_namespace(), name)(
            self if dtype is None else self.astype(dtype), axis, **options
        )
        return result

    return method


def _operator(name: str, is_reflected: bool = False) -> Callable[..., Array]:
    def operator(self: Tensor, *other: Any) -> Any:
        if other and (other[0] is None or isinstance(other[0], str)):
            return NotImplemented
        return self._operate(name, (*other, self) if is_reflected else (self, *other))

    return operator


def _both_ways(name: str) -> tuple[Callable[..., Array], Callable[..., Array]]:
    return _operator(name), _operator(name, is_reflected=True)


class Tensor:
    """Anything that stands for an array of one `type`."""

    __slots__ = ("type",)
    __array_priority__ = 100  # NumPy's operators then leave `ndarray + Tensor` to this class.

    type: TensorType

    def _as_array(self) -> Array:
        raise NotImplementedError

    def numpy(self) -> np.ndarray[Any, Any]:
        """The contents, as a read-only view."""
        return self._as_array().numpy()

    def _operate(self, name: str, operands: tuple[Any, ...]) -> Any:
        return getattr(_namespace(), name)(*operands)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.type.element.dtype

    @property
    def shape(self) -> tuple[Any, ...]:
        """Integers, or symbolic sizes in some traces."""
        return self._sizes

    @property
    def _sizes(self) -> tuple[Any, ...]:
        """The shape as ops take it. Unlike `shape`, comparing it leaves no condition."""
        if self.type.sizes is None:
            fail(f"this needs the rank of a {self.type}; trace with a type such as '?x?xf32'")
        return self.type.sizes

    @property
    def ndim(self) -> int:
        return len(self._sizes)

    @property
    def size(self) -> Any:
        return product(self.shape)

    @property
    def device(self) -> str:
        return "cpu"

    @property
    def T(self) -> Array:
        result: Array = _namespace().permute_dims(self)
        return result

    @property
    def mT(self) -> Array:
        result: Array = _namespace().matrix_transpose(self)
        return result

    @property
    def at(self) -> Updater:
        """`x.at[index].set(value)` is a copy of `x` with those elements changed."""
        from irc.frontend.namespace.updating import Updater

        return Updater(self._as_array())

    def reshape(self, *shape: Any) -> Array:
        result: Array = _namespace().reshape(self, shape[0] if len(shape) == 1 else shape)
        return result

    def transpose(self, *axes: Any) -> Array:
        order = axes[0] if len(axes) == 1 and not isinstance(axes[0], int) else axes
        result: Array = _namespace().permute_dims(self, order or None)
        return result

    def to_device(self, device: str, *, stream: None = None) -> Array:
        result: Array = _namespace().asarray(self, device=device)
        return result

    def block_until_ready(self) -> Self:
        """For code written for JAX. Every irc array is ready."""
        return self

    astype, squeeze, swapaxes, dot = map(_method, ("astype", "squeeze", "swapaxes", "dot"))
    ravel, flatten, copy, repeat = map(_method, ("ravel", "ravel", "array", "repeat"))
    clip, round, cumsum, argsort = map(_method, ("clip", "round", "cumsum", "argsort"))
    sum, prod, mean, var, std = map(_reduction, ("sum", "prod", "mean", "var", "std"))
    max, min, argmax, argmin = map(_reduction, ("max", "min", "argmax", "argmin"))
    all, any = map(_reduction, ("all", "any"))

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("subtract")
    __mul__, __rmul__ = _both_ways("multiply")
    __truediv__, __rtruediv__ = _both_ways("divide")
    __floordiv__, __rfloordiv__ = _both_ways("floor_divide")
    __mod__, __rmod__ = _both_ways("remainder")
    __pow__, __rpow__ = _both_ways("pow")
    __matmul__, __rmatmul__ = _both_ways("matmul")
    __and__, __rand__ = _both_ways("bitwise_and")
    __or__, __ror__ = _both_ways("bitwise_or")
    __xor__, __rxor__ = _both_ways("bitwise_xor")
    __lshift__, __rlshift__ = _both_ways("bitwise_left_shift")
    __rshift__, __rrshift__ = _both_ways("bitwise_right_shift")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")  # type: ignore[assignment]
    __neg__, __pos__ = _operator("negative"), _operator("positive")
    __abs__, __invert__ = _operator("abs"), _operator("bitwise_invert")

    def __getitem__(self, key: Any) -> Array:
        from irc.frontend.namespace.indexing import select

        return select(self._as_array(), key)

    def __setitem__(self, key: Any, value: Any) -> None:
        fail("arrays cannot be changed in place; write x = x.at[index].set(value)")

    def __len__(self) -> int:
        if not self.shape or not isinstance(self.shape[0], int):
            raise NoLengthError(f"a {self.type} has no known length", user_location())
        return self.shape[0]

    def __iter__(self) -> Iterator[Array]:
        whole = self._as_array()
        return (whole[position] for position in range(len(self)))

    def item(self) -> Any:
        """The only element, as a Python number."""
        contents = self.numpy()
        if contents.size != 1:
            fail(f"a {self.type} is not a single number; reduce it first, as with irc.any")
        return contents.item()

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        self._check_keeps_gradient("a Python float")
        return float(self.item())

    def __index__(self) -> int:
        if not self.type.element.is_integer or self.type.sizes:
            raise TypeError(f"a {self.type} is not an integer")
        return int(self)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else str(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        self._check_keeps_gradient("NumPy")
        return np.array(self.numpy(), dtype, copy=copy)

    def _check_keeps_gradient(self, taker: str) -> None:
        if any(tape.is_strict and id(self) in tape.tracked for tape in SCOPE.get().tapes):
            fail(
                f"{taker} would lose the gradient of this {self.type}; use irc's functions, or "
                "irc.stop_gradient if that is meant"
            )

    def __dlpack__(self, **options: Any) -> Any:
        return self._as_array().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        irc = importlib.import_module("irc")
        if api_version is not None and not "2021.12" <= api_version <= irc.__array_api_version__:
            fail(f"irc follows the Array API up to {irc.__array_api_version__}, not {api_version}")
        return irc
