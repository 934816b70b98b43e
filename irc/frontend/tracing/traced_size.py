"""A size that jitted code takes at run time, as the Python being traced sees it.

It stands for the integer that the traced call has. Arithmetic keeps it symbolic. A comparison gives
that call's answer, and makes the answer a condition of the code. Any other use gives the integer
itself, on the condition that the size is that integer.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from irc.frontend.arrays.operators import Tensor
from irc.frontend.arrays.scope import SCOPE
from irc.ir.conditions import Example, decided, different
from irc.ir.expr import Size, product, substitute


@dataclass
class TracedCall:
    """The value of each named size in the call being traced, and what Python has relied on."""

    values: Example
    gaps: list[Size] = field(default_factory=list)
    is_over: bool = False

    def shown(self, size: Size) -> Any:
        return size if isinstance(size, int) else TracedSize(size, self)

    def rely_on(self, *gaps: Size) -> None:
        if not self.is_over:
            self.gaps += gaps


def _on_integers(function: Any) -> Callable[..., Any]:
    return lambda *operands: function(*map(_integer_if_size, operands))


def _integer_if_size(value: Any) -> Any:
    return value.__index__() if type(value) is TracedSize else value


def _both_ways(function: Callable[[Any, Any], Any]) -> tuple[Callable[..., Any], ...]:
    return (
        lambda self, other: self._calculate(function, self, other),
        lambda self, other: self._calculate(function, other, self),
    )


def _comparison(function: Callable[[Any, Any], bool], gaps: Callable[[Size], Any]) -> Any:
    """`gaps` gives, for the difference, the conditions of True and then those of False."""

    def compare(self: TracedSize, other: Any) -> Any:
        if isinstance(other, Tensor):
            return NotImplemented
        if not self._is_like(other):
            return _on_integers(function)(self, other)
        difference = self._size - _symbolic(other)
        answer = function(substitute(difference, self._call.values), 0)
        self._call.rely_on(*gaps(difference)[not answer])
        return answer

    return compare


class TracedSize:
    __slots__ = ("_call", "_size")

    def __init__(self, size: Size, call: TracedCall) -> None:
        self._size, self._call = size, call

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """For `isinstance`. A real subclass of int would let C code read it unnoticed."""
        return int

    def __index__(self) -> int:
        value = substitute(self._size, self._call.values)
        assert isinstance(value, int)
        self._call.rely_on(self._size - value, value - self._size)
        return value

    @property
    def _is_at_home(self) -> bool:
        """Whether ops now go to the trace that it belongs to."""
        trace = SCOPE.get().trace
        return trace is not None and trace.draft.call is self._call

    def _is_like(self, other: Any) -> bool:
        is_sibling = type(other) is TracedSize and other._call is self._call
        return self._is_at_home and (is_sibling or type(other) is int)

    def _calculate(self, function: Callable[[Any, Any], Any], left: Any, right: Any) -> Any:
        other = right if left is self else left
        if isinstance(other, Tensor):
            return NotImplemented
        is_integer = self._is_like(other)
        if function not in _KEEP_SYMBOLIC or not (
            is_integer or (type(other) is float and self._is_at_home)
        ):
            return _on_integers(function)(left, right)
        if function in _DIVISIONS and right == 0:
            raise ZeroDivisionError("division by zero")
        if function is operator.pow and is_integer and right >= 0:
            return self._call.shown(product([_symbolic(left)] * int(right)))
        if is_integer and function not in (operator.truediv, operator.pow):
            return self._call.shown(function(_symbolic(left), _symbolic(right)))
        from irc.frontend.arrays.conversion import traced_float

        return function(traced_float(left), traced_float(right))

    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __floordiv__, __rfloordiv__ = _both_ways(operator.floordiv)
    __truediv__, __rtruediv__ = _both_ways(operator.truediv)
    __mod__, __rmod__ = _both_ways(operator.mod)
    __pow__, __rpow__ = _both_ways(operator.pow)
    __and__, __rand__ = _both_ways(operator.and_)
    __or__, __ror__ = _both_ways(operator.or_)
    __xor__, __rxor__ = _both_ways(operator.xor)
    __lshift__, __rlshift__ = _both_ways(operator.lshift)
    __rshift__, __rrshift__ = _both_ways(operator.rshift)
    __divmod__, __rdivmod__ = _both_ways(divmod)

    __ge__ = _comparison(operator.ge, lambda x: ([x], [-x - 1]))
    __gt__ = _comparison(operator.gt, lambda x: ([x - 1], [-x]))
    __le__ = _comparison(operator.le, lambda x: ([-x], [x - 1]))
    __lt__ = _comparison(operator.lt, lambda x: ([-x - 1], [x]))
    __eq__ = _comparison(operator.eq, lambda x: ([x, -x], [different(x, 0)]))
    __ne__ = _comparison(operator.ne, lambda x: ([different(x, 0)], [x, -x]))

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __neg__(self) -> Any:
        return 0 - self

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return max(self, -self)

    __int__, __float__, __hash__, __repr__ = map(_on_integers, (int, float, hash, repr))
    __format__, __round__, __invert__ = map(_on_integers, (format, round, operator.invert))
    __trunc__ = __floor__ = __ceil__ = __index__

    def __getattr__(self, name: str) -> Any:
        getattr(0, name)  # Asking for what no integer has says nothing about this one.
        return getattr(self.__index__(), name)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return int, (self.__index__(),)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        return np.array(self.__index__(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*map(_integer_if_size, inputs), **options)


_DIVISIONS = (operator.floordiv, operator.truediv, operator.mod)
_KEEP_SYMBOLIC = (*_DIVISIONS, operator.add, operator.sub, operator.mul, operator.pow)


def _symbolic(value: Any) -> Any:
    return value._size if type(value) is TracedSize else value


def as_size(value: Any) -> Any:
    """What an op takes for a `TracedSize`. Anything else stays as it is."""
    is_symbolic = type(value) is TracedSize and value._is_at_home
    return value._size if is_symbolic else _integer_if_size(value)


def as_in_this_call(size: Size) -> Size:
    """`size` without the `min` and `max` that a traced call decides: `x[:1]` has one row."""
    trace = SCOPE.get().trace
    return decided(size, trace.draft.call.values) if trace and trace.draft.call else size
