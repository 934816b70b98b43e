"""Dead code elimination."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

from irc.dialects.func import Function
from irc.dialects.graph.control import Cond, Scan, While
from irc.ir import Effect, Module, Op, Pass, Region, Value
from irc.ir.rewriter import is_dead
from irc.ir.types import DYNAMIC
from irc.passes.graph.common.call_graph import drop_unused_functions
from irc.passes.graph.common.regions import dependencies, set_yielded


@dataclass(frozen=True)
class Dce(Pass, name="dce"):
    """Erases ops, results, loop carries and private functions that nothing needs.

    %sum, %unused = graph.scan %zero, %xs ({
    ^bb0(%total, %x):
      %next = graph.add %total, %x
      %e = graph.exp %x
      graph.yield %next, %e
    })

    loses %unused and %e. Assignments and range checks always stay.
    """

    def run(self, module: Module) -> None:
        for function in module.all(Function):
            eliminate_dead_code(function.body)
        drop_unused_functions(module)


def eliminate_dead_code(region: Region) -> bool:
    """Tells whether a branch or a loop lost anything."""
    has_pruned = False
    for op in reversed(list(region)):
        if is_dead(op):
            op.erase()
        elif op.regions:
            has_pruned |= _prune(op)
            # What an inner loop gives up may free a carry of this one.
            while any([eliminate_dead_code(inner) for inner in op.regions]):  # noqa: C419
                has_pruned = True
                _prune(op)
    return has_pruned


def _prune(op: Op) -> bool:
    if isinstance(op, Scan | While):
        return _prune_loop(op)
    is_used = [bool(result.uses) for result in op.results]
    if not isinstance(op, Cond) or all(is_used):
        return False
    op.results = list(compress(op.results, is_used))
    for region in op.regions:
        set_yielded(region, compress(region.yielded, is_used))
    return True


def _prune_loop(loop: Scan | While) -> bool:
    body, count = loop.body, len(loop.carries)
    keeps_result = [bool(result.uses) for result in loop.results]
    needed = _needed_in(body, [])
    if isinstance(loop, While):
        tested = _needed_in(loop.condition, loop.condition.yielded)
        pairs = zip(body.arguments, loop.condition.arguments, strict=True)
        needed |= {own for own, other in pairs if other in tested}
    kept = compress(body.yielded, keeps_result)
    needed = dependencies(body, [*needed, *kept], count)
    for position, argument in enumerate(body.arguments[:count]):
        keeps_result[position] |= argument in needed
    keeps_operand = keeps_result[:count] + [each in needed for each in body.arguments[count:]]
    if isinstance(loop, Scan) and not all(keeps_operand[count:]):
        if loop.step_count == DYNAMIC:
            keeps_operand[count:] = [True] * len(loop.sequences)
        elif not any(keeps_operand[count:]):
            loop.length = loop.step_count
    if all(keeps_result + keeps_operand):
        return False
    set_yielded(body, compress(body.yielded, keeps_result))
    loop.set_operands(compress(loop.operands, keeps_operand))
    loop.results = list(compress(loop.results, keeps_result))
    for region in loop.regions:
        region.arguments = list(compress(region.arguments, keeps_operand))
    if isinstance(loop, Scan):
        loop.carry_count = sum(keeps_operand[:count])
    return True


def _needed_in(region: Region, roots: Sequence[Value]) -> set[Value]:
    lasting = [op for op in region if op.effects() & (Effect.WRITE | Effect.FAIL)]
    return dependencies(region, [*roots, *(value for op in lasting for value in op.inputs())])
