"""Small operations on regions and loops that several passes share."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from irc.dialects.composite import Composite
from irc.dialects.graph.control import Scan, While, Yield
from irc.dialects.graph.custom_gradient import CustomGradient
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


def set_yielded(region: Region, values: Iterable[Value]) -> None:
    if region.terminator:
        region.terminator.set_operands(values)
    elif region.op:
        region.insert(Yield(values, location=region.op.location))
    else:
        region.insert(Yield(values, location=builder.current().location))


def before_yield(region: Region) -> builder.InsertionPoint:
    assert region.op is not None
    return builder.InsertionPoint(region, region.terminator, region.op.location)


def add_carry(loop: Scan | While, initial: Value, name: str | None = None) -> int:
    """Adds a carry that the body passes on unchanged, and gives its position."""
    position = len(loop.carries)
    loop.set_operands((*loop.operands[:position], initial, *loop.operands[position:]))
    loop.results.insert(position, Value(initial.type, loop, name))
    for region in loop.regions:
        region.arguments.insert(position, Value(initial.type, region, name))
    yielded = loop.body.yielded
    set_yielded(
        loop.body, (*yielded[:position], loop.body.arguments[position], *yielded[position:])
    )
    if isinstance(loop, Scan):
        loop.carry_count = position + 1
    return position


def set_next_carry(loop: Scan | While, position: int, value: Value) -> None:
    yielded = loop.body.yielded
    set_yielded(loop.body, (*yielded[:position], value, *yielded[position + 1 :]))


def stack_of(op: Scan, value: Value) -> Value:
    """What `value` is at every step."""
    body, count = op.body, op.carry_count
    if value in body.arguments[count:]:
        return op.operands[body.arguments.index(value)]
    if value not in body.yielded[count:]:
        set_yielded(body, (*body.yielded, value))
        op.add_result(TensorType((op.step_count, *value.shape), value.element), value.name)
    return op.results[body.yielded.index(value, count)]


def carry_condition(loop: While) -> None:
    """Computes the condition before the loop and at the end of its body, and carries it last."""
    with builder.before(loop):
        (first,) = build_region(loop.condition, loop.carries)
    with before_yield(loop.body):
        (following,) = build_region(loop.condition, loop.body.yielded)
    for op in loop.condition:
        op.erase()
    position = add_carry(loop, first, "continues")
    set_next_carry(loop, position, following)
    set_yielded(loop.condition, [loop.condition.arguments[position]])


def dependencies(region: Region, roots: Iterable[Value]) -> set[Value]:
    """`roots`, and every value from which the region's ops compute them."""
    found = set(waiting := list(roots))
    seen: set[Op] = set()
    while waiting:
        op = waiting.pop().op
        if op is not None and op.parent is region and op not in seen:
            seen.add(op)
            found.update(inputs := op.inputs())
            waiting += inputs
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
        user.set_operands(new if operand is old else operand for operand in user.operands)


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
        op = marker.next
        while op is not None and op is not point.before:
            built.append(op)
            op = op.next
    finally:
        marker.erase()
