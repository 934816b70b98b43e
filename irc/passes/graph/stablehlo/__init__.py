"""Conversion of StableHLO into graph ops."""

from dataclasses import dataclass

from irc.dialects.func import Function
from irc.ir import OPS, Module, Pass


@dataclass(frozen=True)
class LowerStablehlo(Pass, name="lower-stablehlo"):
    """Converts the stablehlo, chlo and sdy ops that JAX prints into graph and nn ops.

        %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : ...
        %s = stablehlo.reduce(%y init: %zero) applies stablehlo.add across dimensions = [1] : ...

    becomes

        %y = graph.contract %x, %w {spec = "ab,bd->ad"}
        %s = graph.reduce %y {axes = [1], combine = "add"}

    Calls are inlined first, since a conversion may depend on a constant or a region's ops. A loop
    that counts its steps becomes a `graph.scan`. A module without such ops is left alone.
    """

    def run(self, module: Module) -> None:
        if _is_in_use():
            from irc.passes.graph.stablehlo.conversion import convert_module

            convert_module(module)


def lower_function(function: Function) -> None:
    """The pass for one function, in a module that is still being built."""
    if _is_in_use():
        from irc.passes.graph.stablehlo.conversion import convert_function

        convert_function(function)


def _is_in_use() -> bool:
    """The dialect is only imported for text that names it."""
    return "stablehlo.return" in OPS
