"""Batching of composite ops, calls, branches and loops.

Where examples disagree on a condition, they run one by one. Running both sides for all and
selecting would trip range checks, and let NaN into gradients, on the side not taken.
"""

from collections.abc import Iterable, Sequence
from itertools import compress

from irc.dialects.composite import Composite
from irc.dialects.constant import ConstantOp
from irc.dialects.elementwise import Elementwise
from irc.dialects.graph.control import Cond, Invocation, Scan, While
from irc.dialects.graph.custom_gradient import CustomGradient
from irc.dialects.graph.shape import zeros_like
from irc.ir import Error, Op, Region, Value, builder
from irc.passes.graph.autodiff import RULES
from irc.passes.graph.autodiff.functions import expansion_of
from irc.passes.graph.autodiff.reverse import apply_rule
from irc.passes.graph.common.axes import move_axis
from irc.passes.graph.common.regions import captured_values, set_yielded
from irc.passes.graph.inline import works_on_tensors
from irc.passes.graph.vmap.batcher import Batcher, batching_rule


def _as_region(batcher: Batcher, op: Op, region: Region, values: Sequence[Value]) -> list[Value]:
    """Batches `op` by way of a region that computes its results from its operands."""
    batcher.bind(region.arguments, (batcher[x] for x in op.operands), batcher.flags(op.operands))
    batcher.run(region)
    batcher.bind(op.results, (batcher[value] for value in values), batcher.flags(values))
    return op.results


@batching_rule(Composite)
def _composite(batcher: Batcher, op: Composite) -> list[Value]:
    if len(op.operands) == 1:
        (x,) = op.operands
        if _is_elementwise(op, x) and _is_elementwise(op, batcher[x]):
            return type(op).create(batcher[x], **op.attributes).results
    if op.name in RULES and any(each.element.is_float for each in op.results):
        return _as_region(batcher, op, *_with_own_gradient(op))
    return _as_region(batcher, op, *op.expansion([operand.type for operand in op.operands]))


def _is_elementwise(op: Composite, x: Value) -> bool:
    """Whether it would be for the operand `x`, as an activation is for any."""
    try:
        region, _ = op.expansion([x.type])
    except Error:
        return False
    return all(
        isinstance(each, Elementwise) or (isinstance(each, ConstantOp) and not each.result.rank)
        for each in region
    )


def _with_own_gradient(op: Composite) -> tuple[Region, list[Value]]:
    """The expansion, in an op that keeps the composite's gradient rule."""
    types = [operand.type for operand in op.operands]
    expansion, values = op.expansion(types)
    region, backward = Region(types), Region([result.type for result in op.results] * 2)
    mapping: dict[Value, Value] = {}
    forward = expansion.clone(mapping)
    with builder.at_end(forward):
        set_yielded(forward, (mapping[value] for value in values))
    with builder.at_end(backward):
        single = type(op).create(*region.arguments, **op.attributes)
        flow = apply_rule(RULES[op.name], single, backward.arguments[len(values) :])
        set_yielded(backward, [gradient or zeros_like(operand) for operand, gradient in flow])
    single.replace(backward.arguments[: len(values)])
    with builder.at_end(region):
        custom = CustomGradient.create(
            *region.arguments, regions=[forward, backward], count=len(values)
        )
    return region, custom.results


@batching_rule(Invocation)
def _call(batcher: Batcher, op: Invocation) -> list[Value] | None:
    if not works_on_tensors(op.function):
        return None
    expansion = expansion_of(op)
    try:
        return _as_region(batcher, op, expansion.body, expansion.returned)
    finally:
        expansion.erase()


def _batched_region(batcher: Batcher, old: Region, is_batched: Sequence[bool]) -> Region:
    """A new region that has yet to yield."""
    new = Region(
        each.shaped.with_shape(batcher.shape_of(each)) if flag else each.type
        for each, flag in zip(old.arguments, is_batched, strict=True)
    )
    batcher.bind(old.arguments, new.arguments, is_batched)
    with builder.at_end(new):
        batcher.run(old)
    return new


def _values(batcher: Batcher, olds: Iterable[Value], is_batched: Iterable[bool]) -> list[Value]:
    pairs = zip(olds, is_batched, strict=True)
    return [batcher.batch_of(old) if flag else batcher[old] for old, flag in pairs]


def _finish(batcher: Batcher, new: Region, old: Region, is_batched: Iterable[bool]) -> Region:
    with builder.at_end(new):
        set_yielded(new, _values(batcher, old.yielded, is_batched))
    return new


@batching_rule(CustomGradient)
def _custom_gradient(batcher: Batcher, op: CustomGradient) -> list[Value]:
    regions = []
    for old in op.regions:
        new = _batched_region(batcher, old, [True] * len(old.arguments))
        regions.append(_finish(batcher, new, old, [True] * len(old.yielded)))
    operands = map(batcher.batch_of, op.operands)
    return CustomGradient.create(*operands, regions=regions, count=op.count).results


@batching_rule(Cond)
def _cond(batcher: Batcher, op: Cond) -> list[Value] | None:
    if op.condition in batcher.batched:
        return None
    regions = [_batched_region(batcher, old, []) for old in op.regions]
    pairs = zip(op.if_true.yielded, op.if_false.yielded, strict=True)
    flags = [any(batcher.flags(pair)) for pair in pairs]
    for new, old in zip(regions, op.regions, strict=True):
        _finish(batcher, new, old, flags)
    batcher.bind(op.results, Cond.create(batcher[op.condition], regions=regions).results, flags)
    return op.results


def _varying(batcher: Batcher, region: Region, is_batched: Sequence[bool]) -> list[bool]:
    """Which of the values that a region yields may differ among examples."""
    found = batcher.batched.intersection(captured_values(region))
    found.update(compress(region.arguments, is_batched))
    for op in region:
        if not found.isdisjoint(op.inputs()):
            found.update(op.results)
    return [value in found for value in region.yielded]


def _batched_operands(batcher: Batcher, loop: Scan | While) -> list[bool]:
    """A carry is batched from the start if any step makes it so."""
    flags, count = batcher.flags(loop.operands), len(loop.carries)
    while True:
        after = _varying(batcher, loop.body, flags)
        grown = [flag or (at < count and after[at]) for at, flag in enumerate(flags)]
        if grown == flags:
            return flags
        flags = grown


@batching_rule(While)
def _while(batcher: Batcher, op: While) -> list[Value] | None:
    flags = _batched_operands(batcher, op)
    if any(_varying(batcher, op.condition, flags)):
        return None
    regions = [
        _finish(batcher, _batched_region(batcher, old, flags), old, yields)
        for old, yields in ((op.condition, [False]), (op.body, flags))
    ]
    loop = While.create(*_values(batcher, op.operands, flags), regions=regions)
    batcher.bind(op.results, loop.results, flags)
    return op.results


@batching_rule(Scan)
def _scan(batcher: Batcher, op: Scan) -> list[Value]:
    def steps_swapped(values: list[Value], is_batched: list[bool]) -> list[Value]:
        pairs = enumerate(zip(values, is_batched, strict=True))
        return [
            move_axis(x, 0, 1) if flag and at >= op.carry_count else x for at, (x, flag) in pairs
        ]

    takes = _batched_operands(batcher, op)
    body = _batched_region(batcher, op.body, takes)
    gives = takes[: op.carry_count] + batcher.flags(op.body.yielded[op.carry_count :])
    _finish(batcher, body, op.body, gives)
    operands = steps_swapped(_values(batcher, op.operands, takes), takes)
    loop = Scan.create(*operands, regions=[body], **op.attributes)
    batcher.bind(op.results, steps_swapped(loop.results, gives), gives)
    return op.results
