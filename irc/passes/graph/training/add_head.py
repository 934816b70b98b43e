"""A new last layer, for fine-tuning."""

from dataclasses import dataclass

from irc.dialects.func import entry_function
from irc.dialects.graph.variables import Read, Variable
from irc.dialects.nn.linear import Dense
from irc.ir import Error, Module, Pass, Value, builder
from irc.ir.attributes import UNIT, DialectAttribute, SymbolRef
from irc.ir.expr import Expr, product
from irc.ir.types import TensorType
from irc.passes.graph.common.regions import before_yield


@dataclass(frozen=True)
class AddHead(Pass, name="add-head"):
    """Puts a dense layer with `outputs` units on the first result of `func`. It takes all of a row
    if the row's size is known, and otherwise the last axis.

        return %features

    becomes

        %weight = graph.read @head.weight
        %bias = graph.read @head.bias
        %head = nn.dense %features, %weight, %bias
        return %head
    """

    outputs: int = 1
    func: str = ""

    def run(self, module: Module) -> None:
        function = entry_function(module, self.func or None)
        if type(self.outputs) is not int or self.outputs < 1:
            raise Error(f"a head needs a positive number of outputs, not {self.outputs!r}")
        x = next(iter(function.returned), None)
        sizes = x.type.sizes if x and isinstance(x.type, TensorType) else None
        if not x or not sizes or not x.element.is_float or isinstance(sizes[-1], Expr):
            found = x.type if x else "nothing"
            raise Error(
                f"a head needs floats in rows of known size, not {found}", function.location
            )
        flatten = len(sizes) > 1 and not isinstance(product(sizes[1:]), Expr)

        def new(name: str, type_: TensorType, init: object) -> Value:
            symbol = module.unused_name(f"head.{name}")
            with builder.before(function):
                Variable.create(sym_name=symbol, type=type_, trainable=UNIT, init=init)
            return Read.emit(variable=SymbolRef(symbol)).named(name)

        with before_yield(function.body):
            shape = (product(sizes[1:]) if flatten else sizes[-1], self.outputs)
            uniform = DialectAttribute("#graph.uniform", "fan_in")
            weight = new("weight", TensorType(shape, x.element), uniform)
            bias = new("bias", TensorType(shape[1:], x.element), 0.0)
            head = Dense.emit(x, weight, bias, flatten=flatten).named("head")
        function.set_returns([head, *function.returned[1:]])
