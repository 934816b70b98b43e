"""The C expression for each op that computes a scalar or a vector."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from irc.dialects import functions, loop
from irc.dialects.constant import ScalarConstant
from irc.dialects.elementwise import AsType, Bitcast, ElementwiseFunction, FunctionOp
from irc.ir import Op, Value
from irc.ir.expr import Apply, Size, bounds, format_size
from irc.ir.literals import format_number
from irc.ir.types import Array, ScalarType, Type, VectorType, f16, f32, i1, i64, index, integer_type

_VECTOR_FAMILIES = {"f": "FLOAT_", "i": "SIGNED_"}
_HELPERS = {"floordiv": "floor_div", "mod": "floor_mod", "min": "min_index", "max": "max_index"}


class Expressions:
    """For a compiler whose flags make integers wrap around, and keep products unfused."""

    def __init__(self) -> None:
        self.names: dict[Value, str] = {}
        self.size_names: dict[str, str] = {}
        self.vector_types: dict[tuple[int, ScalarType], None] = {}
        """Those that the prelude has to define."""

    def __call__(self, value: Value) -> str:
        if isinstance(value.op, ScalarConstant):
            number = self.literal(value.op.dense.array, value.element)
            return f"splat_{self.type(value.type)}({number})" if _is_vector(value) else number
        return self.names[value]

    def literal(self, number: Array, element: ScalarType) -> str:
        return literal(number, element)

    def apply(self, function: ElementwiseFunction, operands: list[str], type_: Type) -> str:
        """`type_` is that of the last operand."""
        assert function.c is not None
        suffix = "f" if type_.element is f32 else ""
        return function.c.format(*operands, f=suffix, type=self.type(type_))

    def type(self, type_: Type) -> str:
        element = i64 if type_.element is index else type_.element
        if not isinstance(type_, VectorType):
            return element.name
        lanes = type_.lanes
        self.vector_types[lanes, i1] = self.vector_types[lanes, element] = None
        return f"{element.name}x{lanes}"

    def vector_definitions(self) -> list[str]:
        lines = []
        for lanes, element in self.vector_types:
            if element is i1:
                # A mask is no wider than what it can have been made from, or can choose between.
                widest = max(each.bits for n, each in self.vector_types if n == lanes)
                named = ", ".join(f"b[{n}]" for n in range(lanes))
                lines.append(f"MASK({lanes}, i{min(max(widest, 8), 32)}, {named})")
            else:
                family = "" if element.is_half else _VECTOR_FAMILIES.get(element.kind, "")
                lines.append(f"{family}VECTOR({element}, {lanes}, i{element.bits})")
        return lines

    def size(self, size: Size) -> str:
        def name_of(leaf: Value | str) -> str:
            if isinstance(leaf, str):
                return self.size_names[leaf]
            return self(leaf) if leaf.type is index and not leaf.op else f"(i64){self(leaf)}"

        def spelling(atom: Apply) -> str:
            (low, _), (lowest_divisor, _) = map(bounds, atom.arguments)
            if atom.function in ("floordiv", "mod") and low >= 0 and lowest_divisor > 0:
                return "({} / {})" if atom.function == "floordiv" else "({} % {})"
            return _HELPERS[atom.function] + "({}, {})"

        return format_size(size, name_of, spelling)

    def element(self, op: loop.Access) -> str:
        position: Size = 0
        for size, coordinate in zip(op.accessed.shape, op.indices, strict=True):
            position = position * size + coordinate
        return f"{self(op.accessed)}[{self.size(position)}]"

    def vector_access(self, verb: str, op: loop.Access, *value: str) -> str:
        is_whole = op.stride == 1 and op.count is None
        part = [] if is_whole else [self.size(op.stride), self.size(op.active_lanes)]
        arguments = ", ".join([f"&{self.element(op)}", *value, *part])
        return f"{verb}{'' if is_whole else '_part'}_{self.type(op.moved_type)}({arguments})"

    def of(self, op: Op) -> str:
        for kind in type(op).__mro__:
            if kind in _TABLE:
                return _TABLE[kind](self, op)
        op.fail("has no C form; --compile lowers it")


def _is_vector(value: Value) -> bool:
    return isinstance(value.type, VectorType)


def literal(array: Array, element: ScalarType) -> str:
    if element.is_half:
        return f"0x{int(array.view('u2')):04X}"
    if element.is_float:
        suffix = "f" if element is f32 else ""
        if math.isfinite(array):
            text = format_number(array, element) + suffix
        else:
            sign = "-" if math.copysign(1, array) < 0 else ""
            text = sign + (
                f'__builtin_nan{suffix}("")' if math.isnan(array) else f"__builtin_inf{suffix}()"
            )
    else:
        number, suffix = int(array), {32: "", 64: "LL"}.get(element.bits, "")
        suffix = f"U{suffix}" if element.kind == "u" and element.bits >= 32 else suffix
        # C reads the lowest integer as the negation of one that is too large.
        is_lowest = number < 0 and number == element.limits[0]
        text = f"{number + 1}{suffix} - 1" if is_lowest else f"{number}{suffix}"
    return f"({text})" if text[0] == "-" else text


def _function(c: Expressions, op: FunctionOp) -> str:
    operands, function = list(map(c, op.operands)), op.function
    if function is functions.where and not _is_vector(op.result):
        return "{} ? {} : {}".format(*operands)
    if function in (functions.larger, functions.smaller) and not _is_vector(op.result):
        return f"{function.name.upper()}({', '.join(operands)})"
    if function is functions.where and op.result.element.bits != 32:
        operands[0] = _mask(c, op.operands[0], op) or operands[0]
    if function.c is None:
        op.fail("has no C form; --expand-math replaces it")
    type_, text = c.type(op.result.type), c.apply(function, operands, op.operands[-1].type)
    is_other_width = (
        function.is_predicate and _is_vector(op.result) and op.operands[0].element.bits != 32
    )
    return f"__builtin_convertvector({text}, {type_})" if is_other_width else text


def _mask(c: Expressions, condition: Value, user: Op) -> str | None:
    """The condition again, as wide as the user's result, if it compares such elements."""
    op = condition.op
    if not isinstance(op, FunctionOp) or op.region is not user.region or not op.function.c:
        return None
    if op.function.is_predicate and op.operands[0].element.bits == user.result.element.bits > 1:
        return c.apply(op.function, list(map(c, op.operands)), op.operands[0].type)
    if op.function in (functions.bitwise_and, functions.bitwise_or):
        masks = [
            each for x in op.operands if not x.op or len(x.uses) == 1 if (each := _mask(c, x, user))
        ]
        return op.function.c.format(*(f"({each})" for each in masks)) if len(masks) == 2 else None
    return None


def _astype(c: Expressions, op: AsType) -> str:
    x, type_ = c(op.operands[0]), c.type(op.result.type)
    if not _is_vector(op.result):
        return f"({type_}){x}"
    source, to = op.operands[0].element, op.result.element
    if f16 in (source, to):
        return f"{'TO' if to is f16 else 'FROM'}_F16({x}, {type_})"
    if op.result.shape == (8,) and (source.bits, to.bits) == (32, 8):
        return f"({type_})LOW_BYTES({x}, 8)"
    if op.result.shape == (4,) and {source.bits, to.bits} == {8, 16}:
        return f"{'NARROW' if to.bits == 8 else f'WIDEN_{source.kind.upper()}'}({x}, {type_})"
    return f"__builtin_convertvector({x}, {type_})"


def _bitcast(c: Expressions, op: Bitcast) -> str:
    (x,), type_ = op.operands, c.type(op.result.type)
    return (
        f"({type_}){c(x)}" if _is_vector(x) else f"REINTERPRET({c.type(x.type)}, {type_}, {c(x)})"
    )


def _index(c: Expressions, op: loop.Index) -> str:
    first, type_ = c.size(op.indices[0]), op.result.type
    if not isinstance(type_, VectorType):
        return first
    steps = ", ".join(c.size(lane * op.stride) for lane in range(type_.lanes))
    name = c.type(type_)
    return c.apply(functions.add, [f"splat_{name}({first})", f"({name}){{{steps}}}"], type_)


def _vector(c: Expressions, op: loop.Vector) -> str:
    sign = "-" if op.result.element is i1 else ""
    return f"({c.type(op.result.type)}){{{', '.join(sign + c(each) for each in op.elements)}}}"


def _shuffle(c: Expressions, op: loop.Shuffle) -> str:
    element = op.result.element
    mask = c.type(op.result.type.with_element(i1 if element is i1 else integer_type(element.bits)))
    return f"SHUFFLE({mask}, {c(op.first)}, {c(op.second)}, {', '.join(map(str, op.lanes))})"


_TABLE: dict[type, Callable[[Expressions, Any], str]] = {
    FunctionOp: _function,
    AsType: _astype,
    Bitcast: _bitcast,
    loop.Index: _index,
    loop.Vector: _vector,
    loop.Shuffle: _shuffle,
    loop.Any: lambda c, op: f"any_{c.type(op.x.type)}({c(op.x)})",
    loop.Word: lambda c, op: f"BITCAST(i32, {c(op.x)})",
    loop.Broadcast: lambda c, op: f"splat_{c.type(op.result.type)}({c(op.x)})",
    loop.Extract: lambda c, op: f"{'-' * (op.x.element is i1)}{c(op.x)}[{op.lane}]",
    loop.Load: lambda c, op: (
        c.vector_access("load", op) if _is_vector(op.result) else c.element(op)
    ),
}
