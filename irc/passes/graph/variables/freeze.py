"""Marking the variables that seldom change."""

from dataclasses import dataclass

from irc.dialects.func import FROZEN, VARIABLE, Function
from irc.ir import Module, Pass
from irc.ir.attributes import UNIT


@dataclass(frozen=True)
class Freeze(Pass, name="freeze"):
    """Lets later passes do ahead of the calls what depends only on `variables`, such as packing.
    By default those are all the lifted variables that the function does not assign.

        func.func @f(%w: tensor<8xf32> {irc.variable = @w})

    becomes

        func.func @f(%w: tensor<8xf32> {irc.frozen, irc.variable = @w})
    """

    variables: tuple[str, ...] = ()

    def run(self, module: Module) -> None:
        for function in module.all(Function):
            lifted = {port.variable for port in function.input_ports if port.variable}
            frozen = lifted.intersection(self.variables or lifted)
            frozen -= {port.variable for port in function.output_ports}
            if frozen:
                function.arg_attrs = tuple(
                    each | {FROZEN: UNIT} if each.get(VARIABLE) in frozen else each
                    for each in function.parameter_attributes
                )
