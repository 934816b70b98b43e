"""Loops, branches and calls on scalars and vectors."""

from __future__ import annotations

from typing import Any

from irc.dialects.constant import ConstantOp, Data
from irc.dialects.func import Function
from irc.dialects.loop.memory import Alloc, Check, View, underlying_buffer
from irc.ir import Op, Value
from irc.ir.declaration import BOOL, POSITIVE, SYMBOL, Attribute, Body, Operand, Operands, optional
from irc.ir.expr import UNBOUNDED, Ends
from irc.ir.module import module_of
from irc.ir.printer import Printer
from irc.ir.syntax import ArgumentSyntax, OpSyntax, defined_names
from irc.ir.types import ScalarType, Type, VectorType, i1, index
from irc.ir.verifier import check_yield, format_types

FLOPS = "irc.flops"
"""On a parallel loop: how many float functions it evaluates, for the profiler."""

_REGISTERS = (ScalarType, VectorType)


class Yield(Op, name="loop.yield"):
    """Ends a region that has values to give."""

    values = Operands(_REGISTERS)
    is_terminator = True


class Counted(Op):
    """A loop from its first index expression up to, but not including, its second."""

    step = Attribute(POSITIVE, 1)
    body = Body()
    is_indexed = True

    def check_range(self) -> None:
        if len(self.attributes["index"].expressions) != 2:
            self.fail("needs a start and a stop")

    def ends_of(self, value: Value) -> Ends:
        if value is not self.body.arguments[0]:
            return UNBOUNDED
        start, stop = self.indices
        if isinstance(start, int) and isinstance(stop, int):
            return start, start + max(stop - start - 1, 0) // self.step * self.step
        return start, stop - 1

    @classmethod
    def from_grammar(cls, syntax: OpSyntax, *children: Any) -> None:
        names, start, stop, step, attributes, body = children
        body.arguments = [ArgumentSyntax(name) for name in defined_names(names)]
        syntax.indices, syntax.regions, syntax.attributes = [start, stop], [body], attributes or {}
        if step is not None:
            syntax.attributes["step"] = int(step)

    def print_loop(self, printer: Printer, variables: list[Value], extra: str = "") -> None:
        start, stop = printer.indices(self)
        step = f" step {self.step}" if "step" in self.attributes else ""
        printer.write(f"{self.name} {printer.values(variables)} = {start} to {stop}{step}{extra}")
        printer.attributes(self, omit=["index", "step"], prefix=" with")
        printer.region(self.body)
        printer.result_types(self)


class For(Counted, name="loop.for"):
    """`%total = loop.for %i = 0 to 8 step 2 carry(%sum = %zero) { ... loop.yield %next }`."""

    initial_values = Operands(_REGISTERS)
    grammar = (
        '"loop.for" RESULTS size "to" size ["step" INTEGER] ["carry" "(" bindings ")"]'
        ' ["with" dictionary] region [":" types]'
    )

    @property
    def variable(self) -> Value:
        return self.body.arguments[0]

    @property
    def carries(self) -> list[Value]:
        return self.body.arguments[1:]

    def argument_types(self, region: int) -> list[Type]:
        return [index, *(value.type for value in self.initial_values)]

    def infer(self) -> list[Type]:
        self.check_range()
        types = self.argument_types(0)[1:]
        check_yield(self, 0, types)
        return types

    @classmethod
    def from_grammar(cls, syntax: OpSyntax, *children: Any) -> None:
        *head, bindings, attributes, body, syntax.types = children
        super().from_grammar(syntax, *head, attributes, body)
        for name, initial in bindings or ():
            body.arguments += map(ArgumentSyntax, defined_names(name))
            syntax.operands.append(initial)

    def print(self, printer: Printer) -> None:
        pairs = zip(self.carries, self.initial_values, strict=True)
        bindings = ", ".join(f"{printer.value(name)} = {printer.value(x)}" for name, x in pairs)
        self.print_loop(printer, [self.variable], bindings and f" carry({bindings})")


class Parallel(Counted, name="loop.parallel"):
    """A loop whose iterations may run in any order, on any threads.

    `loop.parallel %i = 0 to 64` runs its body for each index. With two variables, as in
    `%begin, %end = 0 to 64 step 4`, the body gets a whole range: some number of steps, but no more
    than `most` indices. How the work is cut into ranges must not change the result.
    """

    most = optional(POSITIVE)
    grammar = '"loop.parallel" RESULTS size "to" size ["step" INTEGER] ["with" dictionary] region'

    def argument_types(self, region: int) -> list[Type]:
        return [index] * (1 if self.regions and len(self.body.arguments) == 1 else 2)

    def infer(self) -> list[Type]:
        self.check_range()
        check_yield(self, 0, [])
        if (self.most or self.step) % self.step:
            self.fail("needs 'most' to be a multiple of 'step'")
        return []

    def ends_of(self, value: Value) -> Ends:
        if value is self.body.arguments[0]:
            return super().ends_of(value)
        start, stop = self.indices
        return start + 1, stop

    def print(self, printer: Printer) -> None:
        self.print_loop(printer, self.body.arguments)


class Scope(Op):
    """An op that runs its body once."""

    body = Body()

    def argument_types(self, region: int) -> list[Type]:
        return []

    def infer(self) -> list[Type]:
        check_yield(self, 0, [])
        return []

    @classmethod
    def from_grammar(cls, syntax: OpSyntax, *children: Any) -> None:
        attributes, body, *types = children
        syntax.attributes, syntax.regions = attributes or {}, [body]
        syntax.types = types[0] if types else None

    def print(self, printer: Printer) -> None:
        printer.write(self.name)
        printer.attributes(self, prefix=" with")
        printer.region(self.body)
        printer.result_types(self)


class Block(Scope, name="loop.block"):
    """Code that becomes a C function of its own. Blocks that are alike are compiled only once.

    `interleave` asks the C compiler to overlap independent chains, which takes spare registers.
    """

    interleave = Attribute(BOOL, False)
    grammar = '"loop.block" ["with" dictionary] region'


class Ahead(Scope, name="loop.ahead"):
    """Fills `kept` buffers from frozen parameters. It only has to run when those have changed."""

    grammar = '"loop.ahead" ["with" dictionary] region'

    def verify(self) -> None:
        function, earlier = self.region.op, self.previous
        while isinstance(earlier, Alloc | View | ConstantOp):
            earlier = earlier.previous
        if earlier or not isinstance(function, Function):
            self.fail("must come first in a function, after the buffers that it uses")
        for value in map(underlying_buffer, self.inputs()):
            is_kept = isinstance(value.op, Alloc) and value.op.kept
            if not (is_kept or function.is_frozen(value) or isinstance(value.op, ConstantOp)):
                self.fail(f"uses {value}, which is neither frozen nor kept")
        for op in self.body.walk():
            if isinstance(op, Check):
                op.fail(f"cannot be in '{self.name}'")


class If(Op, name="loop.if"):
    """`%r = loop.if %condition { ... } else { ... }`."""

    condition = Operand(ScalarType)
    if_true = Body()
    if_false = Body(optional=True)
    grammar = '"loop.if" VALUE ["with" dictionary] region ["else" region] [":" types]'

    def argument_types(self, region: int) -> list[Type]:
        return []

    def infer(self) -> list[Type]:
        if self.condition.type is not i1:
            self.fail(f"needs a condition of i1, not {self.condition.type}")
        types = [value.type for value in self.if_true.yielded]
        if len(self.regions) > 1:
            check_yield(self, 1, types)
        elif types:
            self.fail("needs an 'else' if it has results")
        return types

    @classmethod
    def from_grammar(cls, syntax: OpSyntax, *children: Any) -> None:
        condition, attributes, *regions, syntax.types = children
        syntax.attributes = attributes or {}
        syntax.operands, syntax.regions = [condition], [each for each in regions if each]

    def print(self, printer: Printer) -> None:
        printer.write(f"{self.name} {printer.value(self.condition)}")
        printer.attributes(self, prefix=" with")
        for prefix, region in zip((" ", " else "), self.regions, strict=False):
            printer.region(region, prefix)
        printer.result_types(self)


class While(Op, name="loop.while"):
    """Runs `body` for as long as `condition` yields true. Its state is in buffers."""

    condition = Body()
    body = Body()

    def argument_types(self, region: int) -> list[Type]:
        return []

    def infer(self) -> list[Type]:
        check_yield(self, 0, [i1])
        check_yield(self, 1, [])
        return []


class Call(Op, name="loop.call"):
    """Calls a private function from scalars and vectors to one scalar or vector."""

    callee = Attribute(SYMBOL)
    arguments = Operands(_REGISTERS)

    @property
    def function(self) -> Function:
        return module_of(self).lookup(self.callee, Function)

    def infer(self) -> tuple[Type, ...]:
        signature, given = self.function.function_type, tuple(x.type for x in self.arguments)
        if given != signature.inputs:
            self.fail(f"gives {format_types(given)} to @{self.callee}, which is {signature}")
        return signature.results

    def verify(self) -> None:
        gives_register = len(self.results) == 1 and isinstance(self.result.type, _REGISTERS)
        if not (self.function.is_private and gives_register):
            self.fail(f"needs @{self.callee} to be private, and to return one scalar or vector")
        for op in self.function.body.walk():
            if isinstance(op, Alloc | Block | Check | Data | Parallel):
                op.fail(f"cannot be in @{self.callee}, since '{self.name}' is for arithmetic alone")
