"""Follows the values of variables through a region, so that it needs no reads or assignments."""

from irc.dialects.graph.control import Cond, Scan, While
from irc.dialects.graph.shape import cast
from irc.dialects.graph.variables import Access, Assign, Read, Variable
from irc.ir import Op, Region, Value, builder
from irc.ir.module import module_of
from irc.passes.graph.common.regions import (
    add_carries,
    carry_condition,
    set_next_carries,
    set_yielded,
)

State = dict[str, Value]
"""The value of each variable at one point of a program."""


def variables_used(root: Op, kind: type[Access] = Access) -> list[Variable]:
    """The variables that ops of `kind` inside `root` refer to, in the module's order."""
    names = {op.variable for op in root.walk() if isinstance(op, kind)}
    return [v for v in module_of(root).all(Variable) if v.sym_name in names] if names else []


def thread_variables(region: Region, state: State) -> None:
    """Erases the region's reads and assignments. `state` goes from its start to its end."""
    for op in reversed(list(region.walk())):
        # A condition yields no carries, so its assignments move to where they can be followed.
        if isinstance(op, While) and any(isinstance(x, Assign) for x in op.condition.walk()):
            carry_condition(op)
    _thread(region, state)


def _thread(region: Region, state: State) -> None:
    for op in region:
        if isinstance(op, Read):
            op.replace([state[op.variable]])
        elif isinstance(op, Assign):
            with builder.before(op):
                state[op.variable] = cast(op.value, op.declaration.type)
            op.erase()
        elif op.regions:
            _thread_regions(op, state)


def _thread_regions(op: Op, state: State) -> None:
    assigned = {each.variable for each in op.walk() if isinstance(each, Assign)}
    names = sorted(map(str, assigned))
    if not names:
        for region in op.regions:
            _thread(region, state)
    elif isinstance(op, Cond):
        before = {name: state[name] for name in names}
        for region in op.regions:
            _thread(region, state)
            set_yielded(region, (*region.yielded, *(state[name] for name in names)))
            state.update(before)
        state.update({name: op.add_result(state[name].type, name) for name in names})
    elif isinstance(op, Scan | While):
        added = add_carries(op, [state[name] for name in names], names)
        for region in op.regions:
            state.update(zip(names, region.arguments[added], strict=True))
            _thread(region, state)
        set_next_carries(op, added, [state[name] for name in names])
        state.update(zip(names, op.results[added], strict=True))
    else:
        op.fail(f"cannot hold an assignment to @{names[0]}")
