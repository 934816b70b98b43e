"""Python's operators on IR values, so that rules and expansions read as formulas."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from irc.ir.types import TensorType

if TYPE_CHECKING:
    from irc.ir.values import Value


def _apply(function: str, subject: Any, *operands: Value | float) -> Value:
    from irc.ir.op import OPS

    dialect = "graph" if isinstance(subject.type, TensorType) else "loop"
    return OPS[f"{dialect}.{function}"].apply(*operands)


def _binary(function: str) -> Callable[[Any, Value | float], Value]:
    return lambda left, right: _apply(function, left, left, right)


def _reflected(function: str) -> Callable[[Any, float], Value]:
    return lambda right, left: _apply(function, right, left, right)


def _unary(function: str) -> Callable[[Any], Value]:
    return lambda operand: _apply(function, operand, operand)


class Arithmetic:
    """Each operator builds an op at the insertion point. `==` stays identity."""

    __slots__ = ()
    __array_ufunc__ = None

    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _binary("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _binary("divide"), _reflected("divide")
    __floordiv__, __mod__ = _binary("floor_divide"), _binary("remainder")
    __and__, __or__, __xor__ = _binary("bitwise_and"), _binary("bitwise_or"), _binary("bitwise_xor")
    __lshift__, __rshift__ = _binary("bitwise_left_shift"), _binary("bitwise_right_shift")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __neg__, __invert__, __abs__ = _unary("negative"), _unary("bitwise_invert"), _unary("abs")
