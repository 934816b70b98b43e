"""Taking out of a scan the products that need not wait for the step before."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from string import ascii_letters

from irc.dialects import functions
from irc.dialects.constant import TensorConstant
from irc.dialects.elementwise import function_of_result
from irc.dialects.graph.contraction import Contract, contract
from irc.dialects.graph.control import Scan
from irc.dialects.graph.reduction import Reduce, reduce
from irc.dialects.graph.shape import reshape
from irc.ir import Effect, Module, Op, Pass, Region, Value, builder
from irc.ir.expr import Size, leaves, product
from irc.ir.types import DYNAMIC
from irc.passes.graph.common.matching import summand
from irc.passes.graph.common.regions import dependencies, invariant_ops, set_yielded, stacks_of
from irc.passes.graph.common.typical import typical
from irc.passes.graph.optimize.dce import Dce
from irc.passes.graph.vmap import build_batched

_FEW_USES = 16
_MOST_STACKED = 1 << 24
"""How many elements a value may come to over all steps."""


@dataclass(frozen=True)
class HoistScan(Pass, name="hoist-scan"):
    """Replaces a small product in every step of a scan by one large product outside it.

    A product of the inputs goes in front of the loop. One that is only stacked or summed, as a
    weight's gradient is, goes behind it:

        graph.scan %dw, %hs ({ ^bb0(%sum, %h): ...
          %term = graph.contract %h, %dz {spec = "bi,bo->io"}
          %next = graph.add %sum, %term

    becomes a scan that stacks `%dz`, and then

        %terms = graph.contract %hs, %dzs {spec = "abi,abo->io"}

    A stack that only saves a later scan one or two additions or multiplications is dropped.
    """

    def run(self, module: Module) -> None:
        scans = [op for op in module.walk() if isinstance(op, Scan)]
        for op in reversed(scans):
            if op.step_count != DYNAMIC and _expected(op.step_count, op) > 1:
                for invariant in invariant_ops(op.body):
                    op.region.insert(invariant, op)
                _hoist_inputs(op)
                _sink_outputs(op)
                _recompute_rows(op)
        if scans:
            Dce().run(module)


def _expected(size: Size, near: Op) -> float:
    """Nothing is moved over a size that has no name."""
    return math.inf if "?" in leaves(size) else typical(size, near)


def _fits(scan: Scan, steps: Size, values: list[Value]) -> bool:
    return all(_expected(x.shaped.count * steps, scan) <= _MOST_STACKED for x in values)


def _is_skinny(op: Contract) -> bool:
    """Whether the product spends its time fetching an operand. If not, it may as well stay, and
    hand on its result while that is in the cache."""
    multiplications = _expected(product(op.letter_sizes().values()), op)
    return multiplications < _FEW_USES * max(_expected(x.shaped.count, op) for x in op.operands)


def _hoist_inputs(scan: Scan) -> None:
    body, slices = scan.body, scan.body.arguments[scan.carry_count :]
    waiting, products = set(body.arguments[: scan.carry_count]), []
    steps = scan.step_count
    for op in body:
        is_movable = op.effects() in (Effect.NONE, Effect.FAIL) and _fits(scan, steps, op.results)
        if not is_movable or not waiting.isdisjoint(op.inputs()):
            waiting.update(op.results)
        elif isinstance(op, Contract) and _is_skinny(op):
            products.append(op.result)
    if not products:
        return
    needed, early = dependencies(body, products), Region()
    values = {each: early.add_argument(each.type, each.name) for each in slices}
    for op in body:
        if not needed.isdisjoint(op.results):
            early.insert(op.clone(values))
    with builder.before(scan):
        set_yielded(early, [values[each] for each in products])
        stacks = build_batched(early, scan.sequences, [True] * len(slices), steps)
    for op in early:
        op.erase()
    scan.set_operands([*scan.operands, *stacks])
    for each in products:
        each.replace_uses(body.add_argument(each.type, each.name))


def _is_stacked(scan: Scan, value: Value) -> bool:
    body, count = scan.body, scan.carry_count
    return value in body.arguments[count:] or value in body.yielded[count:]


def _over_all_steps(scan: Scan, op: Op | None, is_summed: bool) -> Value | None:
    """A product that nothing in the body waits for, made behind the loop instead."""
    if not isinstance(op, Contract) or op.region is not scan.body or len(op.result.uses) > 1:
        return None
    varying = [x for x in op.operands if x.region is scan.body]
    extra = sum(_expected(x.shaped.count, op) for x in varying if not _is_stacked(scan, x))
    is_worthwhile = extra <= 4 * _expected(op.result.shaped.count, op)
    is_worthwhile &= _fits(scan, scan.step_count, varying)
    if not is_worthwhile or len(varying) < 1 + is_summed or op.result.element.is_half:
        return None
    step = next(letter for letter in ascii_letters if letter not in op.spec)
    left, right = (
        step * (x in varying) + own for x, own in zip(op.operands, op.letters, strict=False)
    )
    stacks = dict(zip(varying, stacks_of(scan, varying), strict=True))
    operands = [stacks.get(x, x) for x in op.operands]
    with builder.located(op.location):
        return contract(f"{left},{right}->{step * (not is_summed)}{op.letters[2]}", *operands)


def _sum_of_stack(scan: Scan, op: Op | None) -> Value | None:
    """The sum of something that is stacked anyway, such as a bias's gradient."""
    if not isinstance(op, Reduce) or op.combine != "add" or not _is_stacked(scan, op.xs[0]):
        return None
    (stack,) = stacks_of(scan, op.xs[:1])
    total = reduce(stack, "add", [0, *(axis + 1 for axis in op.reduced_axes)])
    return reshape(total, op.result.shape)


def _sink_outputs(scan: Scan) -> None:
    with builder.after(scan):
        for position in range(scan.carry_count, len(scan.results)):
            value = scan.body.yielded[position]
            is_unused = not scan.results[position].uses or scan.body.yielded.count(value) > 1
            if not is_unused and (stack := _over_all_steps(scan, value.op, is_summed=False)):
                scan.results[position].replace_uses(stack)
        for sink in (partial(_over_all_steps, is_summed=True), _sum_of_stack):
            for carry in range(scan.carry_count):
                term = summand(scan, carry)
                is_whole = term and term.type == scan.body.arguments[carry].type
                if term and is_whole and (total := sink(scan, term.op)):
                    scan.results[carry].replace_uses(scan.operands[carry] + total)
                    scan.body.yielded[carry].replace_uses(scan.body.arguments[carry])


def _is_trifle(value: Value) -> bool:
    return function_of_result(value) in (functions.add, functions.subtract, functions.multiply)


def _recompute_rows(scan: Scan) -> None:
    """JAX keeps both `s` and `s * (1 - s)` for a gradient. The second is cheaper to compute again
    than to store and load."""
    rows_by_source: dict[Scan, dict[Value, Value]] = {}
    for stack, row in zip(scan.sequences, scan.body.arguments[scan.carry_count :], strict=True):
        if isinstance(source := stack.op, Scan):
            position = stack.position
            if position >= source.carry_count and row.uses:
                rows_by_source.setdefault(source, {})[source.body.yielded[position]] = row
    for rows in rows_by_source.values():
        staying = {x: row for x, row in rows.items() if not _is_trifle(x)}
        for value, row in rows.items():
            if ops := _recipe(value, rows, depth=2):
                values = dict(staying)
                first = scan.body.first
                for op in dict.fromkeys(ops):
                    scan.body.insert(op.clone(values), first)
                row.replace_uses(values[value])


def _recipe(value: Value, rows: dict[Value, Value], depth: int) -> list[Op]:
    """The ops that make a trifle from constants and the rows that stay, if a few do."""
    ops: list[Op] = []
    if not (depth and value.op and _is_trifle(value)):
        return []
    for x in value.op.operands:
        if isinstance(x.op, TensorConstant):
            ops.append(x.op)
        elif x not in rows or _is_trifle(x):
            if not (earlier := _recipe(x, rows, depth - 1)):
                return []
            ops += earlier
    return [*ops, value.op]
