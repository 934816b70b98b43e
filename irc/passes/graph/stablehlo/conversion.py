"""Replaces each StableHLO op by what it means."""

from irc.dialects.graph.control import While
from irc.ir import Module, Op, Region, builder
from irc.ir.rewriter import rewrite
from irc.passes.graph.inline import Inline
from irc.passes.graph.stablehlo.idioms import IDIOMS
from irc.passes.graph.stablehlo.loops import raise_to_scan


def convert_module(module: Module) -> None:
    from irc.dialects.stablehlo.base import StableHlo

    def convert(region: Region) -> None:
        for op in region:
            for inner in op.regions:
                convert(inner)
            if isinstance(op, StableHlo):
                with builder.before(op):
                    values = op.lower()
                op.replace(values)
                if values and op.name == "stablehlo.while" and isinstance(values[0].op, While):
                    raise_to_scan(values[0].op)

    def is_imported(op: Op) -> bool:
        return any(isinstance(inner, StableHlo) for inner in op.walk())

    if is_imported(module):
        Inline().run(module)
        imported = list(filter(is_imported, module.body))
        convert(module.body)
        for function in imported:
            for region in function.regions:
                rewrite(region, IDIOMS)
