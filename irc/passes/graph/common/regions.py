"""Small operations on regions and loops that several passes share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from irc.dialects.composite import Composite
from irc.dialects.graph.control import Scan, While, Yield
from irc.dialects.graph.custom_gradient import CustomGradient
from irc.dialects.graph.shape import cast
from irc.ir import Op, Region, Value, builder
from irc.ir.types import TensorType


def build_region(region: Region, arguments: Sequence[Value] = ()) -> list[Value]:
    """Builds a copy of the region's ops at the insertion point, and gives what it yields."""
    mapping = dict(zip(region.arguments, arguments, strict=True))
    for op in region:
        if not op.is_terminator:
            builder.insert(op.clone(mapping))
    return [mapping.get(value, value) for value in region.yielded]


def build_expansion(op: Op) -> list[Value]:
    """Builds what a composite op, or one with a custom gradient, computes."""
    if isinstance(op, CustomGradient):
        return build_region(op.forward, op.operands)
    assert isinstance(op, Composite)
    return op.expanded_values()


def sweep(region: Region, replacement_for: Callable[[Op], Sequence[Value] | None]) -> None:
    """Visits each op once, after all that it uses. The ops of a replacement are visited next."""
    op = region.first
    while op is not None:
        previous = op.previous
        with builder.before(op):
            values = replacement_for(op)
            if values is not None:
                pairs = zip(values, op.results, strict=True)
                op.replace([cast(value, result.type) for value, result in pairs])
        if values is None:
            for inner in op.regions:
                sweep(inner, replacement_for)
        op = op.next if values is None else previous.next if previous else region.first


def set_yielded(region: Region, values: Iterable[Value]) -> None:
    if region.terminator:
        region.terminator.set_operands(values)
    elif region.op:
        region.insert(Yield(values, location=region.op.location))
    else:
        region.insert(Yield(values, location=builder.current().location))


def at_start(region: Region) -> builder.InsertionPoint:
    assert region.op is not None
    return builder.InsertionPoint(region, region.first, region.op.location)


def before_yield(region: Region) -> builder.InsertionPoint:
    assert region.op is not None
    return builder.InsertionPoint(region, region.terminator, region.op.location)


def add_carries(loop: Scan | While, initial: Sequence[Value], names: Sequence[str]) -> slice:
    """Adds carries that the body passes on unchanged, and gives their positions."""
    at = len(loop.carries)
    loop.set_operands((*loop.operands[:at], *initial, *loop.operands[at:]))
    for owner, values in ((loop, loop.results), *((x, x.arguments) for x in loop.regions)):
        values[at:at] = [Value(x.type, owner, name) for x, name in zip(initial, names, strict=True)]
    added, yielded = slice(at, at + len(initial)), loop.body.yielded
    set_yielded(loop.body, (*yielded[:at], *loop.body.arguments[added], *yielded[at:]))
    if isinstance(loop, Scan):
        loop.carry_count = added.stop
    return added


def set_next_carries(loop: Scan | While, positions: slice, values: Iterable[Value]) -> None:
    yielded = list(loop.body.yielded)
    yielded[positions] = values
    set_yielded(loop.body, yielded)


def bypass_unchanging_carries(loop: Scan | While) -> bool:
    """Gives their users the initial value instead, and tells whether there was such a carry."""
    body, has_changed = loop.body, False
    for position, initial in enumerate(loop.carries):
        own = body.arguments[position]
        if body.yielded[position] is own and own.type == initial.type:
            has_changed = True
            for value in (loop.results[position], *(r.arguments[position] for r in loop.regions)):
                if value.type == initial.type:
                    value.replace_uses(initial)
    return has_changed


def stacks_of(op: Scan, values: Sequence[Value]) -> list[Value]:
    """What each of the `values` is at every step."""
    body, count = op.body, op.carry_count
    stacks = dict(zip(body.yielded[count:][::-1], op.results[count:][::-1], strict=True))
    stacks.update(zip(body.arguments[count:], op.sequences, strict=True))
    missing = dict.fromkeys(value for value in values if value not in stacks)
    set_yielded(body, (*body.yielded, *missing))
    steps = op.step_count
    for x in missing:
        stacks[x] = op.add_result(TensorType((steps, *x.shape), x.element), x.name)
    return [stacks[value] for value in values]


def carry_condition(loop: While) -> None:
    """Computes the condition before the loop and at the end of its body, and carries it last."""
    with builder.before(loop):
        (first,) = build_region(loop.condition, loop.carries)
    with before_yield(loop.body):
        (following,) = build_region(loop.condition, loop.body.yielded)
    for op in loop.condition:
        op.erase()
    added = add_carries(loop, [first], ["continues"])
    set_next_carries(loop, added, [following])
    set_yielded(loop.condition, loop.condition.arguments[added])


def dependencies(region: Region, roots: Iterable[Value], carry_count: int = 0) -> set[Value]:
    """`roots`, and every value from which the region's ops compute them. Its first `carry_count`
    arguments come from what it yielded in the step before."""
    found = set(waiting := list(roots))
    seen: set[Op] = set()
    while waiting:
        value, inputs = waiting.pop(), []
        if (op := value.op) is not None and op.parent is region and op not in seen:
            seen.add(op)
            inputs = op.inputs()
        elif value.owner is region and value.position < carry_count:
            inputs = [region.yielded[value.position]]
        waiting += [each for each in inputs if each not in found]
        found.update(inputs)
    return found


def captured_values(region: Region) -> list[Value]:
    """The values from around the region that its ops use."""
    inputs = dict.fromkeys(value for op in region for value in op.inputs())
    return [value for value in inputs if value.region is not region]


def invariant_ops(body: Region) -> list[Op]:
    """The ops without effects that give the same at every step of a loop."""
    varying, found = set(body.arguments), []
    for op in body:
        if op.is_terminator or op.effects() or not varying.isdisjoint(op.inputs()):
            varying.update(op.results)
        else:
            found.append(op)
    return found


def replace_uses_in(region: Region, old: Value, new: Value) -> None:
    for user in [user for user in old.uses if user.ancestor_in(region)]:
        user.replace_operand(old, new)


class _Marker(Op):
    """Holds a place in a region, and does nothing."""

    name = "marker"

    def evaluate(self) -> None: ...


@contextmanager
def recording() -> Iterator[list[Op]]:
    """Gives a list that, afterwards, holds the ops built at the insertion point meanwhile."""
    point, built = builder.current(), list[Op]()
    marker = builder.insert(_Marker())
    try:
        yield built
    finally:
        op = marker.next
        while op is not None and op is not point.before:
            built.append(op)
            op = op.next
        marker.erase()
