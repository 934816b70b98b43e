"""What a kernel's addresses say about it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from irc.dialects import kernel
from irc.dialects.constant import ConstantOp
from irc.dialects.elementwise import FunctionOp
from irc.dialects.func import Function
from irc.ir import Module, Op, Region, Value
from irc.ir.expr import Expr, Size, bounds, leaves, stride, variable

Axes = frozenset[Value]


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


def extent(axis: Value) -> int:
    return int(axis.bounds()[1]) + 1


def point_count(axes: Iterable[Value]) -> int:
    return math.prod(map(extent, axes))


def run_count(op: Op) -> int:
    """How often an op of a kernel runs."""
    return math.prod(math.prod(nest.extents) for nest in kernel.nests_around(op))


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
        run_count(each) * math.prod(each.extents if isinstance(each, kernel.Reduce) else ())
        for each in counted
        if each.results[0].element.is_float
    )


def results_by_store(op: kernel.Generic) -> dict[kernel.Store, list[Value]]:
    results = iter(op.results)
    return {store: [next(results) for _ in store.values] for store in op.stores}


def store_of(result: Value) -> kernel.Store:
    assert isinstance(result.op, kernel.Generic)
    stores = [store for store in result.op.stores for _ in store.values]
    return stores[result.op.results.index(result)]


class Dependence:
    """Which axes each value of a kernel changes with."""

    def __init__(self, op: kernel.Generic) -> None:
        self._axes: dict[Value | Op, Axes] = {}
        self._visit(op)

    def __getitem__(self, subject: Value | Op) -> Axes:
        return self._axes.get(subject, frozenset())

    def of_size(self, size: Size) -> Axes:
        return frozenset().union(*(self[leaf] for leaf in leaves(size)))

    def _visit(self, nest: kernel.Nest) -> None:
        self._axes.update((axis, frozenset([axis])) for axis in nest.axes)
        for op in nest.body:
            if isinstance(op, kernel.Nest):
                self._visit(op)
            axes = frozenset().union(*(self[value] for value in op.inputs()))
            self._axes.update(dict.fromkeys([op, *op.results], axes))


def is_permutation(position: Size, axes: Iterable[Value], count: Size) -> bool:
    """Whether `position` takes each value below `count` exactly once as `axes` run."""
    terms = position.terms if isinstance(position, Expr) else {}
    axes, reach = [axis for axis in axes if extent(axis) > 1], 1
    if set(terms) != set(axes) or bounds(position)[0] != 0:
        return False
    for axis in sorted(axes, key=terms.__getitem__):
        if terms[axis] != reach:
            return False
        reach *= extent(axis)
    return reach == count


def overwrites_all(store: kernel.Store) -> bool:
    """Whether a store leaves nothing of its destination's old value."""
    axes, count = store.region.arguments, store.destinations[0].shaped.count
    return not store.combines and is_permutation(store.address, axes, count)


def is_fresh(destination: Value) -> bool:
    return isinstance(destination.op, kernel.Empty)


def independent_axes(op: kernel.Generic) -> list[Value]:
    """The axes on which points that differ never store to the same place."""
    dependence = Dependence(op)
    separating = [_separating_atoms(store.address, dependence) for store in op.stores]
    return [axis for axis in op.axes if all(axis in atoms for atoms in separating)]


def _separating_atoms(position: Size, dependence: Dependence) -> set[object]:
    terms = position.terms if isinstance(position, Expr) else {}
    moving = [atom for atom in terms if dependence.of_size(variable(atom))]
    steps = {atom: abs(terms[atom]) for atom in sorted(moving, key=lambda atom: -abs(terms[atom]))}
    spans = {
        atom: step * (bounds(variable(atom))[1] - bounds(variable(atom))[0])
        for atom, step in steps.items()
    }
    # Read the address as a number with mixed digits, from the most significant down.
    separating: set[object] = set()
    below, unresolved = sum(spans.values()), 0
    for atom, step in steps.items():
        if (not unresolved or below < unresolved) and below - spans[atom] < step:
            separating.add(atom)
        else:
            unresolved = math.gcd(unresolved, step)
        below -= spans[atom]
    return separating


def keeps_order(op: kernel.Generic) -> bool:
    """Whether the kernel's result depends on the order of its points."""
    return len(independent_axes(op)) < len(op.axes) and not all(s.combine for s in op.stores)


def accessed_tensors(access: kernel.Access) -> tuple[Value, ...]:
    return access.destinations if isinstance(access, kernel.Store) else access.operands[:1]


def stays_in_row(access: kernel.Access) -> bool:
    """Whether each index of the kernel's first axis reaches only its own share of the tensor."""
    row, count = kernel.nests_around(access)[-1].axes[0], accessed_tensors(access)[0].shaped.count
    step = stride(access.address, row) or 0
    low, high = bounds(access.address - variable(row) * step)
    return step * extent(row) == count and low >= 0 and high < step


def footprint(access: kernel.Access, axes: Iterable[Value]) -> int:
    """At most how many bytes an access touches as `axes` run."""
    tensor = accessed_tensors(access)[0]
    return min(point_count(axes), math.prod(tensor.shaped.static_shape)) * tensor.element.bytes
