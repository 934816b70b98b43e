"""Elementwise functions, down to those that C has."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain, repeat
from typing import cast

from irc.dialects import functions, loop
from irc.dialects.constant import ConstantOp, constant_like, uniform_value
from irc.dialects.elementwise import AsType, FunctionOp, OnScalars, astype, function_of_result
from irc.dialects.func import Function
from irc.ir import Module, Op, Pass, Value, builder
from irc.ir.attributes import UNIT, SymbolRef
from irc.ir.rewriter import erase_dead
from irc.ir.types import Type, VectorType, f16, f32, f64, i1, i32
from irc.passes.loop.approximations import approximate, exp_of_nonpositive
from irc.passes.loop.approximations.building import in_f64, lanes, unless
from irc.passes.loop.check_bounds import CHECKED, CheckBounds
from irc.passes.loop.conversions import expand_conversion
from irc.target import DEFAULT_TARGET, Target, target_named

_LONGEST_INLINE = 2
_USUAL_BITS = 4
"""Of an integer exponent."""


@dataclass(frozen=True)
class ExpandMath(Pass, name="expand-math"):
    """Replaces each function that C lacks, or has with another meaning, by simpler ones.

        %y = loop.exp %x : vector<8xf32>

    becomes

        %y = loop.call @exp_f32x8(%x) : vector<8xf32>

    with the polynomial in a private function, which the C compiler inlines.
    """

    target: str = DEFAULT_TARGET
    requires = (CheckBounds(),)

    def run(self, module: Module) -> None:
        expander = _Expander(module, target_named(self.target))
        for function in module.all(Function):
            if function.works_on_buffers:
                expander.expand_all(list(function.body.walk()))
        erase_dead(module.body)


def type_suffix(type_: Type) -> str:
    return f"{type_.element}x{type_.lanes}" if isinstance(type_, VectorType) else str(type_)


class _Expander:
    def __init__(self, module: Module, target: Target) -> None:
        self.module, self.target = module, target
        self.first_function = next(iter(module.all(Function)), None)
        self.helpers: dict[object, Function | None] = {}

    def expand_all(self, ops: list[Op], inside: object = None) -> None:
        for op in reversed(ops):  # So each still sees its operands as they were.
            if _is_instruction(op, self.target):
                continue
            if isinstance(op, OnScalars) and (helper := self.helper(op, inside)):
                variables = [x for x in op.operands if not isinstance(x.op, ConstantOp)]
                with builder.before(op):
                    op.replace([self.apply(helper, variables, op.result.type)])

    def apply(self, helper: Function, operands: list[Value], type_: Type) -> Value:
        if helper.parent:
            return loop.Call.emit(*operands, callee=SymbolRef(helper.sym_name), types=[type_])
        values = dict(zip(helper.parameters, operands, strict=True))
        for op in list(helper.body)[:-1]:
            copy = op.clone(values)
            copy.location = builder.current().location
            builder.insert(copy)
        return values[helper.returned[0]]

    def helper(self, op: OnScalars, inside: object) -> Function | None:
        """A function that does what `op` does, for its types and its constant operands."""
        constants = tuple(x.op.dense if isinstance(x.op, ConstantOp) else None for x in op.operands)
        # To a conversion from floats, all integers are one kind.
        is_truncating = op.operands[0].element.is_float and op.result.element.is_integer
        to = None if is_truncating else op.result.element
        kind = (op.name, _decays(op), to, *(x.element for x in op.operands))
        key = (kind, op.result.type, constants, kind == inside)
        if key not in self.helpers:
            self.helpers[key] = self.build_helper(op, kind, kind == inside)
        return self.helpers[key]

    def build_helper(self, op: OnScalars, kind: object, is_raw: bool) -> Function | None:
        types = dict.fromkeys(type_suffix(x.type) for x in (op.operands[-1], op.result))
        helper = Function.empty(
            "_".join(["decay" if _decays(op) else op.name.partition(".")[2], *types])
        )
        helper.attributes |= {"sym_visibility": "private", CHECKED: UNIT}
        with builder.at_end(helper.body, helper.location):
            operands = [
                builder.insert(x.op.clone({})).result
                if isinstance(x.op, ConstantOp)
                else helper.add_parameter(x.type, name)
                for x, name in zip(op.operands, chain("xyz", repeat("more")), strict=False)
            ]
            result = None if is_raw else _expansion(op, operands, self.target)
            result = result or _lane_by_lane(op, operands)
        if result is None:
            return None
        helper.set_returns([result])
        self.expand_all(list(helper.body.walk()), inside=kind)
        erase_dead(helper.body)
        if (
            sum(not isinstance(each, ConstantOp) for each in helper.body.walk())
            > _LONGEST_INLINE + 1
        ):
            helper.sym_name = self.module.unused_name(helper.sym_name)
            self.module.body.insert(helper, self.first_function)
        return helper


def _is_instruction(op: Op, target: Target) -> bool:
    if not (isinstance(op, OnScalars) and isinstance(op.result.type, VectorType)):
        return False
    if isinstance(op, AsType):
        is_f16 = {op.operands[0].element, op.dtype} == {f16, f32}
        return is_f16 and op.result.type.lanes >= 8 and "f16" in target.instructions
    return op.result.element in (f32, f64) and op.name.partition(".")[2] in target.instructions


def _decays(op: OnScalars) -> bool:
    """Whether it is `exp(-abs(x))` in f32, which cannot overflow."""
    value = op.results[0]
    for function in (functions.exp, functions.negative, functions.abs_):
        if value.op is None or function_of_result(value) is not function:
            return False
        value = value.op.operands[0]
    return value.element is f32


def _expansion(op: OnScalars, operands: list[Value], target: Target) -> Value | None:
    if isinstance(op, AsType):
        return expand_conversion(operands[0], op.dtype, target)
    if not isinstance(op, FunctionOp):
        return None
    if (wide := _widened(op, operands, target)) or op.function is functions.where:
        return wide
    if operands[0].element.is_half:
        return astype(op.function(*(astype(x, f32) for x in operands)), op.result.element)
    if _decays(op):
        return exp_of_nonpositive(*operands)
    if approximation := approximate(op.function, operands, target):
        return approximation
    if op.function is functions.pow_ and op.result.element.is_integer:
        return _mostly_small_power(*operands)
    return op.function.expansion(*operands) if op.function.expansion else None


def _mostly_small_power(x: Value, y: Value) -> Value | None:
    def power(bits: int | None = None) -> Value:
        return cast(Value, functions.integer_pow(x, y, bits))

    if isinstance(y.op, ConstantOp) or y.element.bits < 32:
        return power()
    return unless(functions.not_equal(y >> _USUAL_BITS, 0), power(_USUAL_BITS), power)


def _as_words(x: Value) -> Value:
    if x.element is i1 or (known := uniform_value(x)) is None:
        return x if x.element is i1 else astype(x, i32)
    return constant_like(int(known), x.type.with_element(i32))


def _widened(op: FunctionOp, operands: list[Value], target: Target) -> Value | None:
    """For vectors of integers, where the same in a wider type takes fewer instructions."""
    type_, element = operands[-1].type, operands[-1].element
    if not (isinstance(type_, VectorType) and element.is_integer):
        return None
    needs_words = op.function.is_predicate or op.function in (functions.where, *functions.DIVISIONS)
    if needs_words and element.bits < 32 and 32 * type_.lanes == target.vector_bits > 128:
        return astype(op.function(*map(_as_words, operands)), op.result.element)
    if op.function is not functions.truncate_divide or element is not i32:
        return None
    x, y = operands
    if isinstance(y.op, ConstantOp):
        return None  # The C compiler multiplies instead.
    # Only these two divisors can leave the range, and for both, the product is the answer.
    is_odd = functions.equal(y, 0) | functions.equal(y, -1)
    return functions.where(is_odd, x * y, in_f64(functions.divide, x, y))


def _lane_by_lane(op: OnScalars, operands: list[Value]) -> Value | None:
    type_ = op.result.type
    if not (
        isinstance(op, FunctionOp) and op.function.is_lanewise and isinstance(type_, VectorType)
    ):
        return None
    return loop.Vector.emit(*map(op.function, *map(lanes, operands)))
