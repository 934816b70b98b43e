"""Arithmetic, logic, activations and casts."""

from __future__ import annotations

import math
from functools import partial, reduce

from irc.dialects import functions
from irc.dialects.elementwise import astype, bitcast
from irc.dialects.functions import where
from irc.dialects.graph.precision import widened
from irc.dialects.graph.shape import full
from irc.frontend.onnx.messages import element_type
from irc.frontend.onnx.ops.building import along, emit, scalar
from irc.frontend.onnx.table import Node, choice, converts
from irc.ir import Error, Value
from irc.ir.types import f64, i1

_MOST_FACTORS = 8
_SAME_NAME = """Abs Acos Acosh Add Asin Asinh Atan Atanh Ceil Cos Cosh Equal Erf Exp Expm1 Floor
Greater IsNaN Less Log1p Reciprocal Round Sign Sin Sinh Sqrt Tan Where"""
_SAME_MEANING = {name: f"graph.{name.lower()}" for name in _SAME_NAME.split()} | {
    "Sub": "graph.subtract",
    "Mul": "graph.multiply",
    "Neg": "graph.negative",
    "GreaterOrEqual": "graph.greater_equal",
    "LessOrEqual": "graph.less_equal",
    "And": "graph.logical_and",
    "Or": "graph.logical_or",
    "Xor": "graph.logical_xor",
    "Not": "graph.logical_not",
    "BitwiseAnd": "graph.bitwise_and",
    "BitwiseOr": "graph.bitwise_or",
    "BitwiseXor": "graph.bitwise_xor",
    "BitwiseNot": "graph.bitwise_invert",
    "Relu": "nn.relu",
    "Sigmoid": "nn.sigmoid",
    "Softplus": "nn.softplus",
    "Tanh": "nn.tanh",
}


def _same(name: str, *inputs: Value) -> Value:
    """Unlike `emit`, it takes no attributes."""
    return emit(name, *inputs)


def _chained(name: str, *inputs: Value) -> Value:
    return reduce(partial(emit, name), inputs)


for _op, _name in _SAME_MEANING.items():
    converts(_op)(partial(_same, _name))
for _op, _name in {"Sum": "graph.add", "Max": "graph.maximum", "Min": "graph.minimum"}.items():
    converts(_op)(partial(_chained, _name))


@converts("Mean")
def _mean(*inputs: Value) -> Value:
    return _chained("graph.add", *inputs) / len(inputs)


@converts("Div")
def divide(a: Value, b: Value) -> Value:
    return a / b if a.element.is_float else functions.truncate_divide(a, b)


@converts("Mod")
def _mod(a: Value, b: Value, *, fmod: int = 0) -> Value:
    return functions.fmod(a, b) if fmod else a % b


@converts("Pow")
def _pow(x: Value, y: Value, *, node: Node) -> Value:
    known = node.known(y) if y.shaped.count == 1 and y.rank <= x.rank else None
    exponent = 0 if known is None else known.item()
    if exponent in range(1, _MOST_FACTORS + 1):
        return astype(power(widened(x), int(exponent)), x.element)
    if x.element is y.element:
        return functions.pow_(x, y)
    # A half or an integer cannot hold every exponent of another type.
    wide = widened(x).element if x.element.is_float else f64 if y.element.is_float else x.element
    return astype(functions.pow_(astype(x, wide), astype(y, wide)), x.element)


def power(x: Value, exponent: float) -> Value:
    if exponent in range(1, _MOST_FACTORS + 1):
        return reduce(functions.multiply, [x] * int(exponent))
    return functions.sqrt(x) if exponent == 0.5 else functions.pow_(x, exponent)


@converts("BitShift")
def _bit_shift(x: Value, y: Value, *, direction: str) -> Value:
    names = {"LEFT": "graph.bitwise_left_shift", "RIGHT": "graph.bitwise_right_shift"}
    return emit(choice(names, direction, "direction"), x, y)


@converts("IsInf")
def _is_inf(x: Value, *, detect_negative: int = 1, detect_positive: int = 1) -> Value:
    if detect_negative and detect_positive:
        return functions.isinf(x)
    if detect_negative or detect_positive:
        return functions.equal(x, math.inf if detect_positive else -math.inf)
    return full(x.shaped.with_element(i1), False)


@converts("Clip")
def clipped(x: Value, min: Value | float | None = None, max: Value | float | None = None) -> Value:
    x = x if min is None else functions.maximum(x, scalar(min, x.element))
    return x if max is None else functions.minimum(x, scalar(max, x.element))


@converts("LeakyRelu")
def _leaky_relu(x: Value, *, alpha: float = 0.01) -> Value:
    return emit("nn.leaky_relu", x, slope=alpha)


@converts("PRelu")
def _prelu(x: Value, slope: Value, *, node: Node) -> Value:
    if node.opset < 7 and slope.rank == 1 and x.rank > 1:  # It had one for each channel.
        slope = along(slope, 1, x.rank)
    return where(x < 0, x * slope, x)


@converts("Elu")
def _elu(x: Value, *, alpha: float = 1.0) -> Value:
    return emit("nn.elu", x, alpha=alpha)


@converts("HardSigmoid")
def _hard_sigmoid(x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return clipped(x * alpha + beta, 0.0, 1.0)


@converts("Gelu")
def _gelu(x: Value, *, approximate: str = "none") -> Value | None:
    return emit("nn.gelu", x) if approximate == "none" else None


@converts("Cast")
def _cast(x: Value, *, to: int, saturate: int = 1, round_mode: str = "up") -> Value:
    """The other attributes only concern 8-bit floats."""
    return astype(x, element_type(to))


@converts("CastLike")
def _cast_like(x: Value, like: Value, *, saturate: int = 1, round_mode: str = "up") -> Value:
    return astype(x, like.element)


@converts("BitCast")
def _bit_cast(x: Value, *, to: int) -> Value:
    return bitcast(x, element_type(to))


@converts("Identity", "OptionalGetElement")
def _identity(x: Value) -> Value:
    return x


@converts("Dropout")
def _dropout(x: Value, ratio: float = 0.5, training_mode: int = 0, *, seed: int = 0) -> list[Value]:
    if training_mode and ratio:
        raise Error("random ops are not supported; export the model for inference")
    return [x, full(x.shaped.with_element(i1), True)]
