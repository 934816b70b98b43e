"""Replaces each StableHLO op by what it means."""

from functools import partial

from irc.dialects.func import Function
from irc.dialects.graph.control import While
from irc.ir import Module, Op, builder
from irc.ir.rewriter import rewrite
from irc.ir.types import refine
from irc.passes.graph.common.call_graph import callees_first, check_expansion
from irc.passes.graph.inline import Inline, inline_call
from irc.passes.graph.shapes.infer_shapes import infer_function
from irc.passes.graph.shapes.sizes import name_anonymous_sizes
from irc.passes.graph.shapes.specialize import Specializations
from irc.passes.graph.stablehlo.idioms import IDIOMS
from irc.passes.graph.stablehlo.loops import raise_to_scan


def _is_imported(op: Op) -> bool:
    return op.name.startswith(("stablehlo.", "chlo.", "sdy."))


def convert_module(module: Module) -> None:
    if any(map(_is_imported, module.walk())):
        Inline().run(module)
        for op in module.body:
            if isinstance(op, Function):
                convert_function(op)
            else:
                _convert(op)


def convert_function(function: Function) -> None:
    if any(_is_imported(op) for each in callees_first([function]) for op in each.walk()):
        check_expansion([function])
        name_anonymous_sizes(function)
        infer_function(function, partial(inline_call, copies=Specializations()))
        _convert(function)
        rewrite(function.body, IDIOMS)
        infer_function(function)


def _convert(op: Op) -> None:
    for position, region in enumerate(op.regions):
        # The operands' types may have come to say more than the text did.
        for argument, type_ in zip(
            region.arguments, op.argument_types(position) or (), strict=False
        ):
            argument.type = refine(type_, argument.type)
        for inner in region:
            _convert(inner)
    if _is_imported(op):
        with builder.before(op):
            values = op.lower()  # type: ignore[attr-defined]
        op.replace(values)
        if op.name == "stablehlo.while" and values and isinstance(values[0].op, While):
            raise_to_scan(values[0].op)
