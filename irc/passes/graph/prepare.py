"""The passes that both back ends start with."""

from collections.abc import Sequence
from dataclasses import dataclass

from irc.ir import Pass, Pipeline
from irc.ir.pass_manager import joined
from irc.passes.graph.autodiff import Autodiff
from irc.passes.graph.inline import Inline
from irc.passes.graph.quantize.sink_dequantize import SinkDequantize
from irc.passes.graph.stablehlo import LowerStablehlo
from irc.passes.graph.variables.lift_variables import LiftVariables


@dataclass(frozen=True)
class Prepare(Pipeline, name="prepare"):
    """Leaves pure functions without calls or `graph.grad`, as either back end starts from.

    func.func @f(%x: tensor<f32>) {
      %w = graph.read @w
      %y = call @times(%x, %w)

    becomes

    func.func @f(%x: tensor<f32>, %w: tensor<f32> {irc.variable = @w}) {
      %y = graph.multiply %x, %w
    """

    def passes(self) -> Sequence[Pass]:
        first = [LowerStablehlo(), Inline(), Autodiff()]
        return [*first, *joined("nn"), LiftVariables(), SinkDequantize()]
