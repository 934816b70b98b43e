"""Differentiation of whole functions: `graph.grad`, and the `--autodiff` pass."""

from collections.abc import Sequence
from dataclasses import dataclass

from irc.dialects.func import Function
from irc.dialects.graph.control import Grad, Invocation
from irc.dialects.graph.custom_gradient import check_differentiable
from irc.dialects.graph.shape import Cast, full
from irc.dialects.graph.variables import Assign, Read, Variable
from irc.ir import Error, Module, Pass, Value, builder
from irc.ir.attributes import SymbolRef
from irc.ir.diagnostics import suggestion
from irc.ir.module import module_of
from irc.passes.graph.autodiff.reverse import Flow, ReverseWalk, pull_back, step_across
from irc.passes.graph.autodiff.rules import Gradients
from irc.passes.graph.common.call_graph import (
    add_derived_function,
    callees_first,
    calls_in,
    check_expansion,
    copy_function,
    drop_unused_functions,
    public_functions,
)
from irc.passes.graph.common.regions import at_start, before_yield, build_region, recording
from irc.passes.graph.inline import inline_call, replace_by_body, works_on_tensors
from irc.passes.graph.shapes.infer_shapes import infer_function
from irc.passes.graph.shapes.sizes import name_anonymous_sizes
from irc.passes.graph.shapes.specialize import Specializations, set_input_types
from irc.passes.graph.stablehlo import LowerStablehlo
from irc.passes.graph.variables.variable_state import thread_variables, variables_used

Source = int | str
"""The position of a parameter, or the name of a variable."""


@dataclass(frozen=True)
class Autodiff(Pass, name="autodiff"):
    """Expands each `graph.grad`. With `func=f`, it also adds @f_grad, which returns the results of
    @f and then the gradients of the sum of the first.

    `wrt` lists parameters, by name or position, and variables. By default it is the trainable
    variables that @f uses or, if there are none, its float parameters.

    func.func @f(%x: tensor<f32>) -> tensor<f32> {
      %y = graph.sin %x

    gains

    func.func @f_grad(%x: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
      %y = graph.sin %x
      %dy = graph.constant 1.0
      %0 = graph.cos %x
      %dx = graph.multiply %dy, %0
    """

    func: str = ""
    wrt: tuple[str, ...] = ()
    requires = (LowerStablehlo(),)

    def run(self, module: Module) -> None:
        if self.func:
            function = module.lookup(self.func, Function)
            check_expansion([function])
            sources = [_source(function, each) for each in self.wrt]
            copy = flat_copy(function)
            gradients = _differentiate(copy, sources or _default_sources(copy))
            copy.set_returns([*copy.returned, *gradients])
            add_derived_function(copy, f"{self.func}_grad")
        elif self.wrt:
            raise Error("--autodiff needs a 'func' to go with 'wrt'")
        if holders := [each for each in public_functions(module) if _reaches_grad(each)]:
            check_expansion(holders)
            for function in holders:
                _flatten(function)
            drop_unused_functions(module)


def flat_copy(function: Function, arguments: Sequence[Value] | None = None) -> Function:
    """A private copy with named sizes, and without calls or `graph.grad`."""
    if not works_on_tensors(function):
        raise Error(f"@{function.sym_name} must work on tensors here", function.location)
    copy = copy_function(function, function.sym_name)
    if arguments is not None:
        set_input_types(copy, [argument.type for argument in arguments])
    _flatten(copy)
    return copy


def _flatten(function: Function) -> None:
    copies = Specializations()

    def visit(call: Invocation) -> None:
        if isinstance(call, Grad):
            replace_by_body(call, expansion := expansion_of(call))
            expansion.erase()
        else:
            inline_call(call, copies)

    name_anonymous_sizes(function)
    infer_function(function, visit)


def _reaches_grad(function: Function) -> bool:
    calls = (call for each in callees_first([function]) for call in calls_in(each))
    return any(isinstance(call, Grad) for call in calls)


def expansion_of(call: Invocation) -> Function:
    """A function of its own that does what `call` does."""
    if not works_on_tensors(call.function):
        call.fail(f"cannot differentiate @{call.callee}, which works on buffers")
    try:
        copy = flat_copy(call.function, call.arguments)
        if isinstance(call, Grad):
            copy.set_returns(_differentiate(copy, call.wrt), [])
    except Error as error:
        raise error.note(f"@{call.callee} is differentiated here", call.location) from None
    return copy


def _differentiate(function: Function, sources: Sequence[Source]) -> list[Value]:
    """Adds the gradients to the body. That of a variable is for its value on entry."""
    if not function.returned or not function.returned[0].element.is_float:
        raise Error("only a first result that holds floats has a gradient", function.location)
    check_differentiable(function)
    names = [variable.sym_name for variable in variables_used(function)]
    names += [source for source in sources if isinstance(source, str)]
    assigned = [variable.sym_name for variable in variables_used(function, Assign)]
    # The reads stay out of the body until the others are gone.
    with at_start(function.body):
        reads = {name: Read.create(variable=SymbolRef(name)) for name in dict.fromkeys(names)}
    for read in reads.values():
        read.detach()
    state = {name: read.result.named(name) for name, read in reads.items()}
    values = [state[x] if isinstance(x, str) else function.parameters[x] for x in sources]
    thread_variables(function.body, state)
    for read in reversed(reads.values()):
        function.body.insert(read, function.body.first)
    with before_yield(function.body):
        output = function.returned[0]
        try:
            gradients = pull_back([output], [full(output.shaped, 1)], values)
        except Error as error:
            error.location = error.location or function.location
            raise
        for name in assigned:
            Assign.create(state[name], variable=SymbolRef(name))
    return gradients


def _source(function: Function, word: str) -> Source:
    module, names = module_of(function), [each.name or "" for each in function.parameters]
    source: Source
    if word.isdecimal() and int(word) < len(names):
        source = int(word)
    elif word.removeprefix("%") in names:
        source = names.index(word.removeprefix("%"))
    elif isinstance(module.find(word.removeprefix("@")), Variable):
        source = word.removeprefix("@")
    else:
        hint = suggestion(word, names + [each.sym_name for each in module.all(Variable)])
        message = f"@{function.sym_name} has no parameter or variable '{word}'{hint}"
        raise Error(message, function.location)
    holder = module.lookup(source, Variable) if isinstance(source, str) else None
    type_ = holder.type if holder else function.parameters[int(source)].type
    if not type_.element.is_float:
        raise Error(f"cannot differentiate with respect to '{word}', a {type_}", function.location)
    return source


def _default_sources(function: Function) -> Sequence[Source]:
    trainable = [each.sym_name for each in variables_used(function) if each.trainable]
    return trainable or [at for at, x in enumerate(function.parameters) if x.element.is_float]


@step_across(Invocation)
def _call(walk: ReverseWalk, op: Invocation, given: Gradients, inputs: Sequence[Value]) -> Flow:
    """Inlines the call, since a second copy would repeat its assignments. Casts take over its
    results, which whoever asked for the gradient may still hold."""
    check_expansion([op.function])
    expansion = expansion_of(op)
    with builder.after(op):
        with recording() as body:
            values = build_region(expansion.body, op.arguments)
        for value, result in zip(values, op.results, strict=True):
            result.owner = heir = Cast.create(value, to=result.type)
            heir.results = [result]
    expansion.erase()
    op.erase()
    return zip(inputs, walk.pull(body, zip(values, given, strict=True), inputs), strict=True)
