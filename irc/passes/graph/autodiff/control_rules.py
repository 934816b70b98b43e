"""Gradients of branches and loops, and of ops that bring their own.

The backward region of a branch or loop needs values from the forward one. Those are its residuals,
and the forward op gains a result for each.
"""

from collections.abc import Callable, Sequence
from itertools import compress

from irc.dialects.constant import ConstantOp
from irc.dialects.functions import add
from irc.dialects.graph.contraction import Windows
from irc.dialects.graph.control import Cond, Scan, StopGradient, While
from irc.dialects.graph.custom_gradient import CustomGradient
from irc.dialects.graph.shape import (
    Broadcast,
    Cast,
    Iota,
    Reshape,
    Reverse,
    SizeValue,
    Slice,
    Transpose,
    zeros_like,
)
from irc.ir import Op, Region, Value, builder
from irc.passes.graph.autodiff.reverse import Flow, ReverseWalk, step_across, through_expansion
from irc.passes.graph.autodiff.rules import Gradients
from irc.passes.graph.common.regions import (
    before_yield,
    build_region,
    captured_values,
    dependencies,
    invariant_ops,
    replace_uses_in,
    set_yielded,
    stacks_of,
)

_FREE = (ConstantOp, Iota, SizeValue, Broadcast, Cast, Reshape, Reverse, Slice, Transpose, Windows)
"""Ops that are cheaper to repeat than their results are to keep."""


@step_across(While)
def _while(walk: ReverseWalk, op: While, given: Gradients, inputs: Sequence[Value]) -> Flow:
    op.fail("cannot be differentiated, because its number of steps is not known; use graph.scan")


@step_across(CustomGradient)
def _custom(
    walk: ReverseWalk, op: CustomGradient, given: Gradients, inputs: Sequence[Value]
) -> Flow:
    own, of_residuals = given[: op.count], given[op.count :]
    flow: list[tuple[Value, Value | None]] = []
    if any(of_residuals):
        flow += through_expansion(walk, op, [*(None for _ in own), *of_residuals], inputs)
    if any(own):
        filled = [g or zeros_like(output) for g, output in zip(own, op.outputs, strict=True)]
        flow += zip(op.operands, build_region(op.backward, op.results + filled), strict=True)
        if captured := [each for each in captured_values(op.forward) if each in inputs]:
            flow += _of_captured(walk, op, own, captured)
    return flow


def _of_captured(walk: ReverseWalk, op: CustomGradient, own: Gradients, xs: list[Value]) -> Flow:
    """A value may be both captured and an operand, and only the first role counts here."""

    def build() -> list[Value]:
        return build_region(op.forward, [StopGradient.emit(each) for each in op.operands])

    return walk.through(op, build, [*own, *(None for _ in op.results[op.count :])], xs)


@step_across(Cond)
def _cond(walk: ReverseWalk, op: Cond, given: Gradients, inputs: Sequence[Value]) -> Flow:
    backwards, found = [Region(), Region()], []
    for forward, backward in zip(op.regions, backwards, strict=True):
        with builder.at_end(backward):
            found.append(walk.pull(list(forward), zip(forward.yielded, given, strict=True), inputs))
    reached = [position for position in range(len(inputs)) if any(g[position] for g in found)]
    if not reached:
        return []
    for forward, backward, gradients in zip(op.regions, backwards, found, strict=True):
        with builder.at_end(backward):
            set_yielded(backward, [gradients[at] or zeros_like(inputs[at]) for at in reached])
        residuals = _residuals(forward, backward, lambda each: isinstance(each, _FREE))
        for residual, result in _branch_results(op, forward, residuals).items():
            replace_uses_in(backward, residual, result)
    results = Cond.create(op.condition, regions=backwards).results
    return zip((inputs[position] for position in reached), results, strict=True)


def _branch_results(op: Cond, branch: Region, values: list[Value]) -> dict[Value, Value]:
    """For each value, a result that equals it whenever `branch` is taken."""
    results = dict(zip(branch.yielded[::-1], op.results[::-1], strict=True))
    missing = [value for value in values if value not in results]
    for region in op.regions:
        with before_yield(region):
            own = missing if region is branch else list(map(zeros_like, missing))
        set_yielded(region, (*region.yielded, *own))
    results.update((value, op.add_result(value.type, value.name)) for value in missing)
    return {value: results[value] for value in values}


@step_across(Scan)
def _scan(walk: ReverseWalk, op: Scan, given: Gradients, inputs: Sequence[Value]) -> Flow:
    """A scan the other way. It carries the carries' gradients and the sums of the captured
    values' gradients, and stacks those of the slices."""
    body, count, backward = op.body, op.carry_count, Region()
    varying = set(inputs)
    captured = [value for value in captured_values(body) if value in varying]
    carried = _differentiated_carries(walk, op, given, varying, captured)
    sliced = [at for at in range(count, len(op.operands)) if op.operands[at] in varying]
    stacked = [at for at in range(count, len(given)) if given[at]]
    seeds = [(body.yielded[at], Value(body.yielded[at].type, backward)) for at in carried + stacked]
    sources = [body.arguments[at] for at in carried + sliced] + captured
    initial = [given[at] or zeros_like(op.results[at]) for at in carried]
    with builder.at_end(backward):
        found = dict(zip(sources, walk.pull(list(body), seeds, sources), strict=True))
        shared = {value: gradient for value in captured if (gradient := found[value])}
        slices = {at: gradient for at in sliced if (gradient := found[body.arguments[at]])}
        totals = [Value(value.type, backward, value.name and f"d{value.name}") for value in shared]
        passed_on = [found[each] or zeros_like(each) for each in sources[: len(carried)]]
        passed_on += map(add, totals, shared.values())
        set_yielded(backward, [*passed_on, *slices.values()])
    arguments = [argument for _, argument in seeds]
    backward.arguments = arguments[: len(carried)] + totals + arguments[len(carried) :]
    operands = [*initial, *map(zeros_like, shared), *filter(None, given[count:])]
    invariant = set(invariant_ops(body))
    residuals = _residuals(body, backward, lambda x: isinstance(x, _FREE) or x in invariant)
    operands += stacks_of(op, residuals)
    for residual in residuals:
        replace_uses_in(backward, residual, backward.add_argument(residual.type, residual.name))
    results = Scan.create(
        *operands,
        regions=[backward],
        carry_count=len(passed_on),
        length=op.step_count if len(operands) == len(passed_on) else None,
        reverse=not op.reverse,
    ).results
    receivers = [*(op.operands[at] for at in carried), *shared, *(op.operands[at] for at in slices)]
    return zip(receivers, results, strict=True)


def _differentiated_carries(
    walk: ReverseWalk, op: Scan, given: Gradients, inputs: set[Value], captured: list[Value]
) -> list[int]:
    """The carries that both vary with `inputs` and bear on a result that has a gradient."""
    body, carries = op.body, range(op.carry_count)
    pairs = zip(body.arguments, op.operands, strict=True)
    active = walk.active_values(body, captured + [each for each, x in pairs if x in inputs])
    while more := {body.arguments[at] for at in carries if body.yielded[at] in active} - active:
        active = walk.active_values(body, active | more)
    reached = dependencies(body, compress(body.yielded, given), op.carry_count)
    useful = (at for at in carries if given[at] or body.arguments[at] in reached)
    return [at for at in useful if body.arguments[at] in active]


def _residuals(forward: Region, backward: Region, repeats: Callable[[Op], bool]) -> list[Value]:
    """Copies into `backward` the ops that it `repeats`, and gives what else it needs."""
    needed = set(captured_values(backward))
    for op in reversed(list(forward)):
        if repeats(op) and not needed.isdisjoint(op.results):
            backward.insert(copy := op.clone({}), backward.first)
            needed.update(op.inputs())
            for result, repeated in zip(op.results, copy.results, strict=True):
                replace_uses_in(backward, result, repeated)
    return [value for value in captured_values(backward) if value.region is forward]
