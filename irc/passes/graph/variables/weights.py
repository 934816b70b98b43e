"""Telling weights from the data that change with every call."""

from irc.dialects.constant import TensorConstant
from irc.dialects.elementwise import OnTensors
from irc.dialects.func import Function
from irc.dialects.graph.shape import Reshape, Transpose
from irc.ir import Value

_MOST_STEPS = 32


def is_known_ahead(value: Value) -> bool:
    """Whether a few cheap ops make it from constants and frozen parameters."""
    waiting = [value]
    for _ in range(_MOST_STEPS):
        value = waiting.pop()
        function = value.region.op
        is_frozen = isinstance(function, Function) and function.is_frozen(value)
        if isinstance(value.op, Reshape | Transpose | OnTensors):
            waiting += value.op.operands
        elif not (is_frozen or isinstance(value.op, TensorConstant)):
            return False
        if not waiting:
            return True
    return False
