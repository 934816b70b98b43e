"""Cutting a function into stages, between which the ranks add up what they have."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

from irc.dialects.constant import ConstantOp
from irc.dialects.func import Function
from irc.dialects.graph.contraction import Windows
from irc.dialects.graph.control import Call
from irc.dialects.graph.shape import Broadcast, Iota, Pad, Reshape, SizeValue, Slice, Transpose
from irc.ir import Module, Op, Value, builder
from irc.ir.attributes import SymbolRef
from irc.ir.declaration import Operand
from irc.ir.types import Type

SUMMED = "irc.summed"
"""On the call of a stage: how many of its first results are then summed over the ranks."""

VIEWS = (ConstantOp, Iota, SizeValue, Broadcast, Reshape, Slice, Pad, Transpose, Windows)
"""Ops that are cheaper to repeat than their results are to hand on."""


class SumOverRanks(Op):
    """Marks where a stage has to end."""

    name = "sum_over_ranks"
    x = Operand()

    def infer(self) -> Type:
        return self.x.type


def cut_into_stages(module: Module, function: Function, own: Collection[Op]) -> None:
    """Makes `function` call its stages in turn. Each takes all of the function's parameters, and
    then what it needs of earlier stages. Only the last gives the function's results, and none of
    the ops that this rank runs on its `own` rows can fail there."""
    ops = [op for op in function.body if not op.is_terminator]
    earliest: dict[Value, int] = defaultdict(int)
    due: dict[int, list[Op]] = defaultdict(list)
    for op in ops:
        number = max((earliest[x] for x in op.inputs()), default=0)
        earliest.update(dict.fromkeys(op.results, number + isinstance(op, SumOverRanks)))
        if isinstance(op, SumOverRanks) or (op in own and op.effects()):
            due[number].append(op)
    roots = [due[number] for number in range(max(due, default=-1) + 1)]
    assert function.body.terminator
    roots.append([*(op for op in ops if op.effects()), function.body.terminator])

    positions, done = {op: at for at, op in enumerate(function.body)}, set[Op]()
    stages = [sorted(_still_needed(each, done), key=positions.__getitem__) for each in roots]
    needs = [_inputs(stage, function) for stage in stages]
    handed_on = {value for each in needs for value in each}
    values = {parameter: parameter for parameter in function.parameters}
    for number, (stage, taken) in enumerate(zip(stages, needs, strict=True)):
        sums = [op.result for op in stage if isinstance(op, SumOverRanks)]
        made = [x for op in stage for x in op.results if x in handed_on and x not in sums]
        given = list(function.returned) if stage is stages[-1] else sums + made
        name = module.unused_name(f"{function.sym_name}.{number}")
        module.add(callee := _stage(name, function, stage, taken, given))
        with builder.before(function.body.terminator):
            arguments = [values[x] for x in (*function.parameters, *taken)]
            call = Call.create(*arguments, callee=SymbolRef(callee.sym_name))
        call.attributes[SUMMED] = len(sums)
        values.update((x, y.named(x.name)) for x, y in zip(given, call.results, strict=True))
    function.set_returns(call.results)
    for op in reversed(ops):
        op.erase()


def _still_needed(roots: Sequence[Op], done: set[Op]) -> set[Op]:
    """The roots and the ops behind them that no earlier stage has `done`."""
    found, waiting = set[Op](), list(roots)
    while waiting:
        if (op := waiting.pop()) not in done and op not in found:
            found.add(op)
            waiting += (x.op for x in op.inputs() if x.op)
    done.update(op for op in found if not isinstance(op, VIEWS))
    return found


def _inputs(stage: Sequence[Op], function: Function) -> list[Value]:
    inside = {function.body, *stage}
    return list(dict.fromkeys(x for op in stage for x in op.inputs() if x.owner not in inside))


def _stage(
    name: str, function: Function, ops: Sequence[Op], taken: Sequence[Value], given: Sequence[Value]
) -> Function:
    stage = Function.empty(name, function.location)
    stage.sym_visibility = "private"
    pairs = zip(function.parameters, function.parameter_attributes, strict=True)
    values = {x: stage.add_parameter(x.type, x.name, attributes) for x, attributes in pairs}
    values |= {x: stage.add_parameter(x.type, x.name) for x in taken}
    for op in ops:
        if isinstance(op, SumOverRanks):
            values[op.result] = values[op.x]
        elif not op.is_terminator:
            stage.body.insert(op.clone(values))
    is_last = function.body.terminator in ops
    stage.set_returns([values[x] for x in given], function.result_attributes if is_last else [])
    return stage
