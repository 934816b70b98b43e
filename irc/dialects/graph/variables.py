"""Variables: tensors that keep their value between calls."""

from __future__ import annotations

from irc.dialects.graph.initializers import check_initializer
from irc.ir import Effect, Module, Op
from irc.ir.declaration import ANY, BOOL, SYMBOL, SYMBOL_NAME, TYPE, Attribute, Operand, optional
from irc.ir.module import module_of
from irc.ir.printer import Printer
from irc.ir.types import TensorType, Type, compatible


class Variable(Op, name="graph.variable"):
    """`graph.variable @w {trainable, init = 0.1} : tensor<10xf32>`."""

    sym_name = Attribute(SYMBOL_NAME)
    type = Attribute(TYPE, from_type=lambda written: written)
    trainable = Attribute(BOOL, False)
    init = optional(ANY)

    @property
    def tensor_type(self) -> TensorType:
        if not isinstance(self.type, TensorType) or not self.type.is_static:
            self.fail(f"needs a tensor type with known sizes, not {self.type}")
        return self.type

    def verify(self) -> None:
        if not isinstance(self.region.op, Module):
            self.fail("must be at the top of the module")
        if self.trainable and not self.tensor_type.element.is_float:
            self.fail(f"cannot be trainable with elements of {self.tensor_type.element}")
        check_initializer(self)

    def print(self, printer: Printer) -> None:
        printer.short_form(self, omit=["type"])
        printer.write(f" : {self.type}")


class Access(Op):
    variable = Attribute(SYMBOL)

    @property
    def declaration(self) -> Variable:
        return module_of(self).lookup(self.variable, Variable)


class Read(Access, name="graph.read"):
    """The variable's value now."""

    effect = Effect.READ

    def infer(self) -> Type:
        return self.declaration.tensor_type


class Assign(Access, name="graph.assign"):
    """`graph.assign @w, %value` gives the variable a new value."""

    value = Operand()
    effect = Effect.WRITE

    def infer(self) -> list[Type]:
        if not compatible(self.value.type, self.declaration.type):
            self.fail(f"gives {self.value.type} to @{self.variable}, a {self.declaration.type}")
        return []
