"""Variable lifting: state becomes parameters and results, so that every function is pure."""

from dataclasses import dataclass

from irc.dialects.func import TIED, VARIABLE, Function
from irc.dialects.graph.variables import Assign
from irc.ir import Module, Pass
from irc.ir.attributes import SymbolRef
from irc.passes.graph.autodiff import Autodiff
from irc.passes.graph.common.call_graph import calls_in
from irc.passes.graph.inline import Inline
from irc.passes.graph.variables.variable_state import thread_variables, variables_used


@dataclass(frozen=True)
class LiftVariables(Pass, name="lift-variables"):
    """Passes each variable in after the user's parameters, and each new value out after the
    user's results, tied to the buffer of the old one.

    func.func @count() {
      %n = graph.read @n
      %more = graph.add %n, 1
      graph.assign @n, %more

    becomes

    func.func @count(%n: tensor<i32> {irc.variable = @n})
        -> (tensor<i32> {irc.tied = 0, irc.variable = @n}) {
      %more = graph.add %n, 1
      return %more
    """

    requires = (Inline(), Autodiff())

    def run(self, module: Module) -> None:
        for function in module.all(Function):
            for call in calls_in(function):
                if variables_used(call.function):
                    call.fail(f"cannot be inlined, so @{call.callee} must not use variables")
        for function in module.all(Function):
            _lift(function)


def _lift(function: Function) -> None:
    used, assigned = variables_used(function), variables_used(function, Assign)
    if not used:
        return
    lifted = {port.variable for port in function.input_ports}
    for name in lifted.intersection(variable.sym_name for variable in used):
        function.fail(f"takes @{name} as a parameter, so it cannot also read or assign it")
    positions = {each.sym_name: at for at, each in enumerate(used, len(function.input_ports))}
    added = [(each.type, each.sym_name, {VARIABLE: SymbolRef(each.sym_name)}) for each in used]
    state = dict(zip(positions, function.add_parameters(added), strict=True))
    thread_variables(function.body, state)
    names = [variable.sym_name for variable in assigned]
    function.set_returns(
        [*function.returned, *(state[name] for name in names)],
        function.result_attributes + [{VARIABLE: SymbolRef(n), TIED: positions[n]} for n in names],
    )
