"""Expressions that need no compiler flag to be right, and that draw no warning."""

from __future__ import annotations

from irc.codegen.expressions import Expressions, literal
from irc.dialects import functions
from irc.dialects.elementwise import ELEMENTWISE_FUNCTIONS, ElementwiseFunction
from irc.ir.types import Array, ScalarType, Type, VectorType, integer_type

_WRAPPING = (
    functions.add,
    functions.subtract,
    functions.multiply,
    functions.negative,
    functions.bitwise_left_shift,
)


class Standalone(Expressions):
    def apply(self, function: ElementwiseFunction, operands: list[str], type_: Type) -> str:
        element, name, is_vector = type_.element, self.type(type_), isinstance(type_, VectorType)
        if element.is_integer and function in _WRAPPING:
            # Only unsigned integers wrap around, and C widens a narrow scalar to a signed one.
            bits = element.bits if is_vector else max(element.bits, 32)
            unsigned = type_.with_element(integer_type(bits, signed=False))
            if unsigned != type_:
                operands = [f"({self.type(unsigned)}){each}" for each in operands]
                return f"({name})({super().apply(function, operands, unsigned)})"
        if function.is_predicate and not element.is_float:
            # Compilers warn of a comparison whose answer they can tell, but not through this.
            operands = operands if is_vector else [f"({name}){{{each}}}" for each in operands]
        return super().apply(function, operands, type_)


class Portable(Standalone):
    """ISO C99, with the names of math.h."""

    LIBM = tuple(
        f"{name}{suffix}"
        for name, function in ELEMENTWISE_FUNCTIONS.items()
        if function.is_lanewise or function in (functions.fma, functions.sqrt)
        for suffix in ("", "f")
    )
    """What no variable may hide."""

    def literal(self, number: Array, element: ScalarType) -> str:
        text = literal(number, element).replace("__builtin_", "")
        for call, macro in (("inff()", "INFINITY"), ('nanf("")', "NAN")):
            text = text.replace(call, macro).replace(call.replace("f(", "("), f"(f64){macro}")
        return text

    def apply(self, function: ElementwiseFunction, operands: list[str], type_: Type) -> str:
        if function is functions.multiply and type_.element.is_float:
            return f"multiply_{type_}({', '.join(operands)})"
        return super().apply(function, operands, type_).replace("__builtin_", "")
