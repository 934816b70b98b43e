"""Calls, branches, loops and gradients. Regions may use the values around them."""

from __future__ import annotations

from collections.abc import Sequence

from irc.dialects.func import Function
from irc.dialects.graph.primitive import Primitive
from irc.dialects.graph.shape import scalar_tensor
from irc.dialects.graph.variables import Variable
from irc.ir import Effect, Op, Value
from irc.ir.attributes import SymbolRef
from irc.ir.declaration import (
    BOOL,
    COUNT,
    SIZE,
    SYMBOL,
    Attribute,
    Body,
    Kind,
    Operand,
    Operands,
    list_of,
    optional,
)
from irc.ir.diagnostics import plural
from irc.ir.expr import Size, leaves
from irc.ir.module import module_of
from irc.ir.types import (
    DYNAMIC,
    Array,
    Shape,
    TensorType,
    Type,
    bind_sizes,
    compatible,
    i1,
    most_precise,
    refine,
    sizes_may_agree,
    substitute_sizes,
)
from irc.ir.verifier import check_yield

_SOURCE: Kind[int | str] = Kind("", lambda v: type(v) is int or isinstance(v, SymbolRef))


class Yield(Op, name="graph.yield"):
    """Ends a region, and gives values to the op that holds it."""

    values = Operands()
    is_terminator = True


class Invocation(Op):
    """An op that applies a function of the module to its operands."""

    callee = Attribute(SYMBOL)
    arguments = Operands()
    effect = Effect.READ | Effect.WRITE | Effect.FAIL

    @property
    def function(self) -> Function:
        return module_of(self).lookup(self.callee, Function)

    def callee_result_types(self) -> list[Type]:
        """Checks the arguments, and gives the callee's results in terms of their sizes."""
        inputs, outputs = self.function.input_ports, self.function.output_ports
        if len(inputs) != len(self.arguments):
            given = plural(len(self.arguments), "argument")
            self.fail(f"gives {given} to @{self.callee}, which takes {len(inputs)}")
        sizes = bind_sizes((port.type for port in inputs), (each.type for each in self.arguments))
        for port in inputs + outputs:
            for name in leaves(*port.type.sizes or ()):
                sizes.setdefault(name, DYNAMIC)
        for position, (port, argument) in enumerate(zip(inputs, self.arguments, strict=True)):
            if not compatible(argument.type, wanted := substitute_sizes(port.type, sizes)):
                self.fail(f"gives {argument.type} to @{self.callee}, whose parameter "
                          f"{position} is {wanted}")  # fmt: skip
        return [substitute_sizes(port.type, sizes) for port in outputs]


class Call(Invocation, name="graph.call"):
    """`call @f(%x)`. Arguments need only be compatible with the parameters. A function on buffers
    is called with tensors, and gives its `irc.result` buffers back as tensors."""

    short_name = "call"
    other_name = "func.call"

    def infer(self) -> list[Type]:
        return self.callee_result_types()


class Grad(Invocation, name="graph.grad"):
    """The gradient of the sum of the callee's first result. `wrt` lists positions of arguments and
    names of variables; by default it is the first argument."""

    wrt = Attribute(list_of(_SOURCE, "a list of argument positions and @variables"), (0,))

    def infer(self) -> list[Type]:
        results = self.callee_result_types()
        if not results or not results[0].element.is_float:
            self.fail(f"needs the first result of @{self.callee} to hold floats")
        return [self._source_type(source) for source in self.wrt]

    def _source_type(self, source: int | str) -> Type:
        if isinstance(source, str):
            type_ = module_of(self).lookup(source, Variable).type
        elif 0 <= source < len(self.arguments):
            type_ = self.arguments[source].type
        else:
            self.fail(f"has no argument {source}: there are {len(self.arguments)}, counted from 0")
        if not type_.element.is_float:
            self.fail(f"cannot differentiate with respect to {type_}")
        return type_


class StopGradient(Primitive, name="graph.stop_gradient"):
    """The operand, which differentiation treats as a constant."""

    x = Operand()

    def result_shape(self) -> Shape:
        return self.x.shape

    def evaluate(self, *operands: Array) -> Array:
        return operands[0]


def _types(values: Sequence[Value]) -> list[Type]:
    return [value.type for value in values]


class Cond(Op, name="graph.cond"):
    """Runs one of two regions, and gives what it yields."""

    condition = Operand()
    if_true = Body()
    if_false = Body()

    def argument_types(self, region: int) -> list[Type]:
        return []

    def infer(self) -> list[Type]:
        if not compatible(self.condition.type, scalar_tensor(i1)):
            self.fail(f"needs a condition of tensor<i1>, not {self.condition.type}")
        types = _types(self.if_true.yielded)
        check_yield(self, 1, types)
        return list(map(refine, types, _types(self.if_false.yielded)))


class While(Op, name="graph.while"):
    """Replaces the carried values by what `body` yields, for as long as `condition` yields true."""

    carries = Operands()
    condition = Body()
    body = Body()

    def argument_types(self, region: int) -> list[Type]:
        return _types(self.carries)

    def infer(self) -> list[Type]:
        check_yield(self, 0, [scalar_tensor(i1)])
        check_yield(self, 1, _types(self.carries))
        return _types(self.carries)


class Scan(Op, name="graph.scan"):
    """Loops over the first axis of the operands that follow the first `carry_count`.

    The body takes the carries and one slice of each, and yields the new carries and then values to
    stack. The results are the last carries and the stacks. `length` is only needed without slices.
    """

    arguments = Operands()
    carry_count = Attribute(COUNT, 1)
    length = optional(SIZE)
    reverse = Attribute(BOOL, False)
    body = Body()

    @property
    def carries(self) -> tuple[Value, ...]:
        return self.operands[: self.carry_count]

    @property
    def sequences(self) -> tuple[Value, ...]:
        return self.operands[self.carry_count :]

    @property
    def step_count(self) -> Size:
        if self.length is None and not self.sequences:
            self.fail("needs a sequence to loop over, or a 'length'")
        count = DYNAMIC if self.length is None else self.length
        for sequence in self.sequences:
            size = (sequence.shaped.sizes or (DYNAMIC,))[0]
            if not sizes_may_agree(count, size):
                self.fail(f"has {count} steps, but is given {sequence.type}")
            count = most_precise(count, size)
        return count

    def argument_types(self, region: int) -> list[Type]:
        if self.carry_count > len(self.operands):
            self.fail(f"has {plural(len(self.operands), 'operand')} for {self.carry_count} carries")
        sequences = [sequence.shaped for sequence in self.sequences]
        if any(each.sizes == () for each in sequences):
            self.fail("cannot loop over a tensor of rank 0")
        return _types(self.carries) + [s.with_shape(s.sizes and s.sizes[1:]) for s in sequences]

    def infer(self) -> list[Type]:
        stacked = [value.shaped for value in self.body.yielded[self.carry_count :]]
        check_yield(self, 0, [*_types(self.carries), *stacked])
        steps = self.step_count
        return _types(self.carries) + [
            TensorType(None if each.sizes is None else (steps, *each.sizes), each.element)
            for each in stacked
        ]
