"""Elementwise ops. One `ElementwiseFunction` yields `graph.NAME` on tensors, with broadcasting, and
`loop.NAME` on scalars and vectors."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, ClassVar, cast

import numpy as np

from irc.dialects.constant import constant_like
from irc.ir import OPS, Error, Op, Value
from irc.ir.declaration import Operands, dtype_of_result
from irc.ir.diagnostics import plural
from irc.ir.syntax import OpSyntax
from irc.ir.types import (
    Array,
    ScalarType,
    Shape,
    TensorType,
    Type,
    VectorType,
    bf16,
    f32,
    i1,
    most_precise,
    sizes_may_agree,
)

ELEMENTWISE_FUNCTIONS: dict[str, ElementwiseFunction] = {}

_KIND_NAMES = {"f": "floats", "i": "signed integers", "u": "unsigned integers", "b": "i1"}


@dataclass(frozen=True, eq=False)
class ElementwiseFunction:
    """All that any level knows about one function. Calling it builds the op."""

    name: str
    arity: int
    kinds: str
    """The kinds of element that it takes, by NumPy's letters."""
    numpy: Callable[..., Any]
    derivative: Sequence[Callable[..., Value] | None] | None = None
    """For each operand, its gradient from `(gradient, result, *operands)`; None if it is zero."""
    c: str | None = None
    """A C expression of `{0}`, `{1}`, where `name{f}` is libm's function for the type."""
    expansion: Callable[..., Value | None] | None = None
    """The function in simpler ones, or None where `c` will do. In here, its own name means `c`."""
    is_lanewise: bool = False
    """Whether `c` only takes scalars, as it does if it calls libm."""
    is_predicate: bool = False
    is_commutative: bool = False
    identity: Callable[[ScalarType], float] | None = None
    """For a function that can reduce, the value that it leaves the other operand alone with."""
    cost: int = 1
    """Roughly how many vector instructions it takes."""
    bits: int | None = None
    """The only width of element that it takes, if there is just one."""
    remark: str = ""
    """For the reference, where the name does not say it all."""

    def __post_init__(self) -> None:
        # Its ops belong to the module that makes the record. A plugin may be edited and run again.
        home = sys._getframe(2).f_globals.get("__name__", "")
        if (known := OPS.get(f"graph.{self.name}")) and known.__module__ != home:
            raise Error(f"there is an op 'graph.{self.name}' already")
        if not (self.c or self.expansion):
            raise Error(f"'{self.name}' needs its form in C, or an expansion")
        if self.derivative is not None and len(self.derivative) != self.arity:
            raise Error(f"'{self.name}' needs a derivative, or None, for each of its operands")
        if self.c and "{f}(" in self.c:
            # The C includes no math.h, and an undeclared function would be taken to give an int.
            object.__setattr__(self, "c", re.sub(r"\b([a-z]\w*{f}\()", r"__builtin_\1", self.c))
            object.__setattr__(self, "is_lanewise", True)
        ELEMENTWISE_FUNCTIONS[self.name] = self
        members = {
            "function": self,
            "__module__": home,
            "__doc__": f"`{self.name}` of each element. {self.remark}".rstrip(),
        }
        for dialect, level in (("graph", OnTensors), ("loop", OnScalars)):
            type(self.name, (FunctionOp, level), members, name=f"{dialect}.{self.name}")

    def __call__(self, *operands: Value | float) -> Value:
        return _class_for(self.name, operands).apply(*operands)

    def evaluate(self, *operands: Array) -> Array:
        dtype = operands[-1].dtype
        if dtype.itemsize == 2 and dtype.kind not in "iu":
            operands = tuple(x if x.dtype == bool else x.astype(np.float32) for x in operands)
        return np.asarray(self.numpy(*operands), bool if self.is_predicate else dtype)


def _class_for(name: str, operands: Sequence[Value | float]) -> type[Op]:
    subject = next(operand for operand in operands if isinstance(operand, Value))
    return OPS[f"{'graph' if isinstance(subject.type, TensorType) else 'loop'}.{name}"]


def broadcast_shapes(*shapes: Shape) -> Shape | None:
    """Array API broadcasting, or None if the shapes clash. An unknown size never stretches."""
    result = []
    for sizes in zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1):
        common = sizes[0]
        for size in sizes[1:]:
            if size != 1:
                if common != 1 and not sizes_may_agree(common, size):
                    return None
                common = size if common == 1 else most_precise(common, size)
        result.append(common)
    return tuple(result[::-1])


class Elementwise(Op):
    """An op whose result depends on its operands' elements at the same place only."""

    def result_element(self) -> ScalarType:
        raise NotImplementedError

    def evaluate(self, *operands: Array) -> Array:
        raise NotImplementedError

    def rebuild(self, *operands: Value) -> Value:
        """The same op on other operands, which may be of another level or width."""
        return _class_for(self.name.partition(".")[2], operands).emit(*operands, **self.attributes)


class OnTensors(Elementwise):
    arguments = Operands(TensorType)

    def infer(self) -> Type:
        element, first = self.result_element(), self.operands[0].shaped
        shapes = [each.shaped.sizes for each in self.operands]
        if shapes.count(first.sizes) == len(shapes):
            return first if first.element is element else first.with_element(element)
        if None in shapes:
            return TensorType(None, element)
        shape = broadcast_shapes(*cast(list[Shape], shapes))
        if shape is None:
            self.fail(f"cannot broadcast {' with '.join(str(x.type) for x in self.operands)}")
        return TensorType(shape, element)


class OnScalars(Elementwise):
    arguments = Operands((ScalarType, VectorType))

    def infer(self) -> Type:
        element = self.result_element()
        if len({getattr(operand.type, "sizes", None) for operand in self.operands}) > 1:
            self.fail(f"cannot mix {' with '.join(str(x.type) for x in self.operands)}")
        return self.operands[0].type.with_element(element)


class FunctionOp(Elementwise):
    function: ClassVar[ElementwiseFunction]

    @classmethod
    def first_data_operand(cls) -> int:
        return 1 if cls.function.name == "where" else 0

    @classmethod
    def with_constants(cls, operands: Sequence[Any]) -> list[Value]:
        """A number takes the type of the values that it meets."""
        data = [x.type for x in operands[cls.first_data_operand() :] if isinstance(x, Value)]
        data += [x.type.with_element(f32) for x in operands if isinstance(x, Value)]
        if not data or not all(isinstance(x, Value | int | float) for x in operands):
            raise Error(f"'{cls.name}' takes values, or single numbers beside a value")
        return [x if isinstance(x, Value) else constant_like(x, data[0]) for x in operands]

    @classmethod
    def apply(cls, *operands: Value | float) -> Value:
        return cls.emit(*cls.with_constants(operands))

    @classmethod
    def desugar(cls, syntax: OpSyntax) -> None:
        if set(map(type, syntax.operands)) - {Value}:
            syntax.operands = cls.with_constants(syntax.operands)

    def result_element(self) -> ScalarType:
        function, first = self.function, self.first_data_operand()
        if len(self.operands) != function.arity:
            self.fail(f"takes {plural(function.arity, 'operand')}, not {len(self.operands)}")
        if first and self.operands[0].element is not i1:
            self.fail(f"needs a condition of i1, not {self.operands[0].type}")
        element = self.operands[first].element
        for other in self.operands[first + 1 :]:
            if other.element is not element:
                self.fail(
                    f"needs one element type, but has {self.operands[first].type} and "
                    f"{other.type}; convert one with {self.name.partition('.')[0]}.astype"
                )
        if element.kind not in function.kinds:
            kinds = " or ".join(_KIND_NAMES[kind] for kind in function.kinds)
            self.fail(f"takes {kinds}, not {element}")
        if function.bits not in (None, element.bits):
            self.fail(f"takes elements of {function.bits} bits, not {element}")
        return i1 if function.is_predicate else element

    def evaluate(self, *operands: Array) -> Array:
        return self.function.evaluate(*operands)


class Conversion(Elementwise):
    dtype = dtype_of_result()

    def result_element(self) -> ScalarType:
        if len(self.operands) != 1:
            self.fail(f"takes 1 operand, not {len(self.operands)}")
        return self.dtype

    def print(self, printer: Any) -> None:
        printer.short_form(self, omit=["dtype"])


class AsType(Conversion):
    """Converts each element. From float to integer it truncates and saturates, and NaN gives 0."""

    def evaluate(self, *operands: Array) -> Array:
        return convert(operands[0], self.dtype)


class Bitcast(Conversion):
    """Reads the bits of each element as another type of the same width."""

    def result_element(self) -> ScalarType:
        element = super().result_element()
        if self.operands[0].element.bits != element.bits:
            self.fail(f"cannot read {self.operands[0].element} as {element}: the widths differ")
        return element

    def evaluate(self, *operands: Array) -> Array:
        return operands[0].view(self.dtype.dtype)


class TensorAsType(AsType, OnTensors, name="graph.astype"): ...


class ScalarAsType(AsType, OnScalars, name="loop.astype"): ...


class TensorBitcast(Bitcast, OnTensors, name="graph.bitcast"): ...


class ScalarBitcast(Bitcast, OnScalars, name="loop.bitcast"): ...


def astype(x: Value, dtype: ScalarType) -> Value:
    return x if x.element is dtype else _class_for("astype", [x]).emit(x, dtype=dtype)


def bitcast(x: Value, dtype: ScalarType) -> Value:
    return x if x.element is dtype else _class_for("bitcast", [x]).emit(x, dtype=dtype)


def convert(array: Array, element: ScalarType) -> Array:
    """What `astype` computes."""
    if element is bf16:
        array = array.astype(np.float32)  # As compiled code and XLA do, rounding twice.
    if array.dtype.kind in "iub" or not element.is_integer:
        return array.astype(element.dtype)
    wide, (low, high) = array.astype(np.float64), element.limits
    inside = np.where((wide > low) & (wide < float(high)), wide, 0).astype(element.dtype)
    lowest, highest = np.array([low, high], element.dtype)
    return np.where(wide >= float(high), highest, np.where(wide <= low, lowest, inside))


def function_of_result(value: Value) -> ElementwiseFunction | None:
    """The elementwise function that computes `value`, if one does."""
    return value.op.function if isinstance(value.op, FunctionOp) else None


def operands_of(value: Value, function: ElementwiseFunction) -> tuple[Value, ...]:
    """What `function` computes `value` from; nothing if it is made in another way."""
    return value.op.operands if value.op and function_of_result(value) is function else ()
