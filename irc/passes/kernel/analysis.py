"""What a kernel's addresses say about it.

Where sizes are symbolic, the counts and costs here are typical ones, and every yes is proved.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from irc.dialects import kernel
from irc.dialects.constant import ConstantOp, TensorConstant
from irc.dialects.elementwise import FunctionOp
from irc.dialects.func import Function
from irc.dialects.graph.control import Cond
from irc.ir import Module, Op, Region, Value
from irc.ir.expr import Apply, Expr, Size, atoms, leaves, stride, variable
from irc.ir.ranges import common_factor, highest, lowest, moving_parts, proves
from irc.passes.graph.common.typical import typical, typical_count

Axes = frozenset[Value]
_NO_AXES: Axes = frozenset()


def tensor_regions(module: Module) -> Iterator[Region]:
    """The regions that hold kernels which are not yet in `kernel.tiles`, inner ones first."""

    def within(region: Region) -> Iterator[Region]:
        for op in region:
            if not isinstance(op, kernel.Generic | kernel.Tiles):
                for inner in op.regions:
                    yield from within(inner)
        yield region

    for function in module.all(Function):
        if not function.works_on_buffers:
            yield from within(function.body)


def is_free(op: Op) -> bool:
    """Whether `op` is a kernel that has no schedule yet."""
    return isinstance(op, kernel.Generic) and op.attributes.keys() == {"sizes"}


def is_ahead(op: Op | None) -> bool:
    return isinstance(op, kernel.Tiles) and op.ahead


def is_scheduled(op: Op) -> bool:
    """Whether `op` shows that the order of its region's kernels has been settled."""
    return isinstance(op, kernel.Tiles) and not op.ahead


def is_frozen(tensor: Value) -> bool:
    """Whether it is a frozen parameter, or has been computed ahead from such."""
    function = tensor.region.op
    return is_ahead(tensor.op) or (isinstance(function, Function) and function.is_frozen(tensor))


def has_named_sizes(op: Op) -> bool:
    sizes = [size for each in op.walk() if isinstance(each, kernel.Nest) for size in each.sizes]
    positions = [position for each in op.walk() if each.is_indexed for position in each.indices]
    return any(isinstance(size, Expr) for size in sizes) or str in map(type, leaves(*positions))


def is_weights(tensor: Value) -> bool:
    return is_frozen(tensor) or isinstance(tensor.op, TensorConstant)


def reads_weights(load: Op) -> bool:
    """Whether it reads the same elements of a constant or a frozen tensor in every call."""
    tensor, used = load.operands[0], leaves(*load.indices)
    is_static = all(isinstance(x, Value) and math.isfinite(x.bounds()[1]) for x in used)
    # A copy for a branch would take memory even if that branch never ran.
    is_sure = is_frozen(tensor) and not any(isinstance(op, Cond) for op in load.ancestors())
    return is_static and (is_sure or isinstance(tensor.op, TensorConstant))


def size_of(axis: Value) -> Size:
    last = axis.ends()[1]
    assert not isinstance(last, float)
    return last + 1


def extent(axis: Value) -> int:
    return typical(size_of(axis), axis)


def extents(nest: kernel.Nest) -> tuple[int, ...]:
    return tuple(typical(size, nest) for size in nest.sizes)


def typical_stride(position: Size, axis: Value) -> int | None:
    step = stride(position, axis)
    return typical(step, axis) if isinstance(step, Expr) else step


def row_bytes(access: kernel.Access) -> int:
    """How far it moves from one step of its innermost loop to the next."""
    steps = (typical_stride(access.address, axis) for axis in access.region.arguments[-1:])
    return (next(steps, 0) or 0) * accessed_tensors(access)[0].element.bytes


def thread_share(op: kernel.Generic, axis: Value) -> int:
    """How much of an axis one thread can count on having."""
    tiles = op.region.op
    if isinstance(tiles, kernel.Tiles) and tiles.most and axis is op.axes[0]:
        return min(tiles.most, extent(axis) // 2)
    return extent(axis)


def point_count(axes: Iterable[Value]) -> int:
    return math.prod(map(extent, axes))


def run_count(op: Op) -> int:
    """How often an op of a kernel runs."""
    return math.prod(math.prod(extents(nest)) for nest in kernel.nests_around(op))


def op_cost(op: Op) -> int:
    """Roughly how many instructions an op of a kernel takes, not counting those inside it."""
    if isinstance(op, FunctionOp):
        return op.function.cost
    return 0 if isinstance(op, ConstantOp | kernel.Yield) else 1


def work(op: kernel.Generic) -> int:
    """Roughly how many scalar instructions the kernel takes."""
    return sum(op_cost(each) * run_count(each) for each in op.body.walk())


def flops(op: kernel.Generic) -> int:
    """How many float functions the kernel evaluates. A transcendental one counts as one."""
    counted = [each for each in op.body.walk() if isinstance(each, FunctionOp | kernel.Reduce)]
    return sum(
        run_count(each) * math.prod(extents(each) if isinstance(each, kernel.Reduce) else ())
        for each in counted
        if each.results[0].element.is_float
    )


def results_by_store(op: kernel.Generic) -> dict[kernel.Store, list[Value]]:
    results = iter(op.results)
    return {store: [next(results) for _ in store.values] for store in op.stores}


def store_of(result: Value) -> kernel.Store:
    assert isinstance(result.op, kernel.Generic)
    stores = [store for store in result.op.stores for _ in store.values]
    return stores[result.position]


class Dependence:
    """Which axes each value of a kernel changes with."""

    def __init__(self, op: kernel.Generic) -> None:
        self._axes: dict[Value | Op, Axes] = {}
        self._visit(op)

    def __getitem__(self, subject: Value | Op) -> Axes:
        return self._axes.get(subject, _NO_AXES)

    def of_size(self, size: Size) -> Axes:
        return frozenset().union(*(self[leaf] for leaf in leaves(size)))

    def _visit(self, nest: kernel.Nest) -> None:
        known = self._axes
        known.update((axis, frozenset([axis])) for axis in nest.axes)
        for op in nest.body:
            if isinstance(op, kernel.Nest):
                self._visit(op)
            axes = _NO_AXES
            for value in op.inputs() if op.regions else op.operands:
                axes |= known.get(value, _NO_AXES)
            known[op] = axes
            for result in op.results:
                known[result] = axes


def is_permutation(position: Size, axes: Iterable[Value], count: Size) -> bool:
    """Whether `position` takes each value below `count` exactly once as `axes` run."""
    steps, start = moving_parts(position)
    sizes: dict[Size, Size] = {variable(x): size_of(x) for x in axes if size_of(x) != 1}
    digits = {step: sizes.get(part) for part, step in steps.items()}
    if start != 0 or steps.keys() != sizes.keys() or len(digits) < len(steps):
        return False
    reach: Size = 1
    while size := digits.pop(reach, None):
        reach *= size
    return not digits and reach == count


def overwrites_all(store: kernel.Store) -> bool:
    """Whether a store leaves nothing of its destination's old value."""
    axes, count = store.region.arguments, store.destinations[0].shaped.count
    return not store.combines and is_permutation(store.address, axes, count)


def is_fresh(destination: Value) -> bool:
    return isinstance(destination.op, kernel.Empty)


def makes_new_tensors(op: kernel.Generic) -> bool:
    """Whether each point makes one element of each result."""
    return all(map(is_fresh, op.destinations)) and all(map(overwrites_all, op.stores))


def has_independent_points(op: kernel.Generic) -> bool:
    return independent_axes(op) == op.axes


def reorderable_axes(op: kernel.Generic) -> list[Value]:
    """Those along which the points may run in any order."""
    return independent_axes(op) if keeps_order(op) else op.axes


def independent_axes(op: kernel.Generic) -> list[Value]:
    """The axes on which points that differ never store to the same place."""
    stores = [x for x in op.stores if not _fills_in_order(x, op)]
    if not stores:
        return list(op.axes)
    dependence = Dependence(op)
    separating = [_separating_parts(store, dependence) for store in stores]
    return [axis for axis in op.axes if all(_is_told_by(axis, parts) for parts in separating)]


def _fills_in_order(store: kernel.Store, op: kernel.Generic) -> bool:
    """Whether its address counts the points in row-major order, as most do."""
    steps, step = {}, 1
    for axis, size in zip(op.axes[::-1], op.sizes[::-1], strict=True):
        if not isinstance(size, int):
            return False
        steps[axis], step = step, step * size
    return isinstance(address := store.address, Expr) and address.terms == steps


def _is_told_by(axis: Value, parts: set[Size]) -> bool:
    """Whether they hold the axis, or both its quotient and its remainder by one number."""
    whole = variable(axis)
    divisors = (x.arguments[-1] for part in parts for x in atoms(part) if isinstance(x, Apply))
    return whole in parts or any({whole // n, whole % n} <= parts for n in divisors if n != 0)


def _separating_parts(store: kernel.Store, dependence: Dependence) -> set[Size]:
    position, digits = store.address, []
    for part, step in moving_parts(position)[0].items():
        if dependence.of_size(part):
            step, low, high = (
                -step if typical(step, store) < 0 else step,
                lowest(part),
                highest(part),
            )
            if low is None or high is None or not proves(step - 1, position):
                return set()
            digits.append((part, step, step * (high - low)))
    # Read the address as a number with mixed digits, from the most significant down.
    separating: set[Size] = set()
    below: Size = sum(span for _, _, span in digits)
    unresolved: Size = 0
    for part, step, span in sorted(digits, key=lambda digit: -typical(digit[1], store)):
        is_clear = unresolved == 0 or proves(unresolved - 1 - below, position)
        below -= span
        if is_clear and proves(step - 1 - below, position):
            separating.add(part)
        else:
            unresolved = common_factor(unresolved, step)
    return separating


def keeps_order(op: kernel.Generic) -> bool:
    """Whether the kernel's result depends on the order of its points."""
    return not all(s.combine for s in op.stores) and len(independent_axes(op)) < len(op.axes)


def accessed_tensors(access: kernel.Access) -> tuple[Value, ...]:
    return access.destinations if isinstance(access, kernel.Store) else access.operands[:1]


def stays_in_row(access: kernel.Access) -> bool:
    """Whether each index of the kernel's first axis reaches only its own share of the tensor."""
    row, count = kernel.nests_around(access)[-1].axes[0], accessed_tensors(access)[0].shaped.count
    step = stride(access.address, row) or 0
    within = access.address - variable(row) * step
    return step * size_of(row) == count and proves(within) and proves(step - 1 - within)


def footprint(access: kernel.Access, axes: Iterable[Value]) -> int:
    """At most how many bytes an access touches as `axes` run."""
    tensor = accessed_tensors(access)[0]
    return min(point_count(axes), typical_count(tensor)) * tensor.element.bytes
