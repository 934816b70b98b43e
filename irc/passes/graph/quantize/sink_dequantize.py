"""Dequantisation moves down the graph until it meets a quantisation."""

from dataclasses import dataclass

from irc.dialects.func import Function
from irc.dialects.graph.quantization import Dequantize
from irc.ir import Module, Pass


@dataclass(frozen=True)
class SinkDequantize(Pass, name="sink-dequantize"):
    """Does on integers what is done on dequantised values: products, convolutions, pooling, sums
    and changes of shape.

        %x = graph.dequantize %a, %a_scale
        %w = graph.dequantize %b, %b_scale
        %y = graph.matmul %x, %w
        %h = nn.relu %y
        %q = graph.quantize %h, %scale, %zero

    becomes

        %y = graph.contract %a, %b {spec = "ik,kj->ij"} : tensor<4x8xi32>
        %q = graph.rescale %y, %factor {dtype = i8, low = 0}

    Any other function of one 8-bit value becomes a table. This changes the rounding, so both back
    ends start with it.
    """

    def run(self, module: Module) -> None:
        for function in module.all(Function):
            if any(isinstance(op, Dequantize) for op in function.walk()):
                from irc.passes.graph.quantize.sinking import sink

                sink(function)
