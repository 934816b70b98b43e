"""Inlining: calls give way to the bodies of their callees."""

from collections.abc import Sequence
from dataclasses import dataclass

from irc.dialects.func import Function
from irc.dialects.graph.control import Call, Invocation
from irc.dialects.graph.custom_gradient import inherit_lost_gradient
from irc.dialects.graph.shape import cast
from irc.ir import Module, Pass, Value, builder
from irc.ir.conditions import not_collecting
from irc.ir.types import DYNAMIC, TensorType, bind_sizes
from irc.passes.graph.common.call_graph import (
    callees_first,
    calls_in,
    check_expansion,
    drop_unused_functions,
    public_functions,
)
from irc.passes.graph.common.regions import build_region
from irc.passes.graph.shapes.infer_shapes import infer_function
from irc.passes.graph.shapes.sizes import give_sizes, name_anonymous_sizes, size_names
from irc.passes.graph.shapes.specialize import Specializations


@dataclass(frozen=True)
class Inline(Pass, name="inline"):
    """Replaces each call by its callee's body, with the types of that call's arguments.

    %y = call @twice(%x) : tensor<*xf32>

    becomes

    %y = graph.add %x, %x : tensor<4xf32>

    A call to a function on buffers stays, and goes to a private copy with static types.
    """

    def run(self, module: Module) -> None:
        roots = public_functions(module)
        check_expansion(roots)
        copies = Specializations()
        for function in roots:
            _inline_calls(function, copies)
        # What is still reached is the callee of a `graph.grad`, or works on buffers.
        for function in callees_first(roots):
            if function.is_private:
                with not_collecting():
                    _inline_calls(function, copies)
        drop_unused_functions(module)


def inline_call(call: Invocation, copies: Specializations) -> None:
    if not works_on_tensors(call.function):
        copies.redirect(call)
    elif isinstance(call, Call) and _binds_every_size(call):
        replace_by_body(call, _callee_for(call))


def _inline_calls(function: Function, copies: Specializations) -> None:
    if any(isinstance(call, Invocation) for call in calls_in(function)):
        if any(size_names(each.function_type.inputs) for each in callees_first([function])[:-1]):
            name_anonymous_sizes(function)
        infer_function(function, lambda call: inline_call(call, copies))


def works_on_tensors(function: Function) -> bool:
    signature = function.function_type
    return all(isinstance(each, TensorType) for each in signature.inputs + signature.results)


def replace_by_body(call: Invocation, function: Function) -> None:
    """Builds the body of `function` in place of `call`. Casts keep what either one's types said."""
    for caller in call.ancestors():
        if isinstance(caller, Function):
            inherit_lost_gradient(function, caller)
    with builder.before(call):
        arguments = _cast_like(call.arguments, function.parameters)
        call.replace(_cast_like(build_region(function.body, arguments), call.results))


def _cast_like(values: Sequence[Value], models: Sequence[Value]) -> list[Value]:
    return [cast(value, model.type) for value, model in zip(values, models, strict=True)]


def _binds_every_size(call: Call) -> bool:
    """Whether the caller can say what each name in the callee stands for."""
    sizes = bind_sizes(call.function.function_type.inputs, (each.type for each in call.arguments))
    return DYNAMIC not in sizes.values()


def _callee_for(call: Call) -> Function:
    """The callee, in terms of the caller's sizes."""
    callee, signature = call.function, call.function.function_type
    if size_names(signature.inputs + signature.results):
        callee = callee.clone({})
        give_sizes(callee, bind_sizes(signature.inputs, (x.type for x in call.arguments)))
    return callee
