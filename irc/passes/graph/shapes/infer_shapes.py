"""Shape inference: every type says all that the parameters' types imply."""

from collections.abc import Callable
from dataclasses import dataclass

from irc.dialects.deferred import Deferred
from irc.dialects.func import Function
from irc.dialects.graph.control import Invocation
from irc.dialects.graph.shape import Cast
from irc.ir import Module, Op, Pass, Region, builder
from irc.ir.types import DYNAMIC, ShapedType, compatible, refine
from irc.ir.verifier import check_declared_types
from irc.passes.graph.common.call_graph import callees_first
from irc.passes.graph.shapes.sizes import name_anonymous_sizes

CallVisitor = Callable[[Invocation], None]
"""Meets each call once its arguments' types are final. Ops that it leaves in the call's place are
inferred next."""


@dataclass(frozen=True)
class InferShapes(Pass, name="infer-shapes"):
    """Makes every type as precise as the parameters allow, and drops casts that add nothing.

    %y = graph.exp %x : tensor<*xf32>      // %x is a tensor<4xf32>
    %z = graph.cast %y : tensor<?xf32>

    becomes

    %y = graph.exp %x : tensor<4xf32>
    """

    def run(self, module: Module) -> None:
        for function in callees_first(module.all(Function)):
            infer_function(function)


def infer_function(function: Function, visit_call: CallVisitor | None = None) -> None:
    """Infers the body from the parameters, and the signature from the body."""
    _infer_region(function.body, visit_call)
    function.set_returns(function.returned)


def name_sizes(function: Function) -> None:
    """Leaves no anonymous size that follows from a parameter's."""
    if name_anonymous_sizes(function):
        infer_function(function)


def _infer_region(region: Region, visit_call: CallVisitor | None = None) -> None:
    op = region.first
    while op is not None:
        previous = op.previous
        if visit_call and isinstance(op, Invocation):
            op.checked_types()
            visit_call(op)
        if isinstance(op, Deferred):
            with builder.before(op):
                values = op.resolved()
            if values is not None:
                op.replace(values)
        if op.parent is not None:
            _infer_op(op, visit_call)
        op = op.next if op.parent is not None else previous.next if previous else region.first


def _infer_op(op: Op, visit_call: CallVisitor | None) -> None:
    for position, region in enumerate(op.regions):
        for argument, type_ in zip(
            region.arguments, op.argument_types(position) or (), strict=False
        ):
            if compatible(type_, argument.type):
                argument.type = refine(type_, argument.type)
        _infer_region(region, visit_call)
    if isinstance(op, Cast):
        _sharpen(op)
    inferred = op.checked_types()
    check_declared_types(op, inferred)
    for result, type_ in zip(op.results, inferred, strict=True):
        result.type = refine(type_, result.type)
    if isinstance(op, Cast) and op.result.type == op.x.type:
        op.replace([op.x])
    elif not op.is_terminator:
        op.verify()


def _sharpen(cast: Cast) -> None:
    """Fills in what the cast leaves open. A name stays: it is a check that is yet to be made."""
    given, wanted = cast.x.shaped, cast.to
    if compatible(given, wanted) and isinstance(wanted, ShapedType) and given.sizes is not None:
        pairs = zip(given.sizes, wanted.sizes or given.sizes, strict=True)
        cast.to = given.with_shape(own if size == DYNAMIC else size for own, size in pairs)
