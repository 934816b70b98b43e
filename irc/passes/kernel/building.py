"""Making kernels, and copying their bodies to other points."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from irc.dialects import kernel, loop
from irc.dialects.constant import constant_like, uniform_value
from irc.ir import Op, Region, Value, builder
from irc.ir.expr import UNBOUNDED, Size, leaves, product, substitute, variable
from irc.ir.types import Type, index

Point = list[Size]


def address(shape: Sequence[Size], point: Sequence[Size]) -> Size:
    """The row-major position of `point`, which broadcasts as an elementwise op's would."""
    position: Size = 0
    for size, coordinate in zip(shape, point[len(point) - len(shape) :], strict=True):
        position = position * size + (0 if size == 1 else coordinate)
    return position


def as_index(value: Value) -> Size:
    """An integer scalar as an expression, seeing through constants and `loop.index`."""
    if (known := uniform_value(value)) is not None:
        return int(known)
    if isinstance(value.op, loop.Index) and value.bounds() != UNBOUNDED:
        return value.op.indices[0]
    return variable(value)


def empty(type_: Type) -> Value:
    return kernel.Empty.emit(types=[type_])


def load(tensor: Value, position: Size) -> Value:
    if (known := uniform_value(tensor)) is not None:
        return constant_like(known, tensor.element)
    return kernel.Load.emit(tensor, at=[position], types=[tensor.element])


def store(value: Value, destination: Value, position: Size, combine: str | None = None) -> None:
    kernel.Store.create(value, destination, at=[position], combine=combine, types=[])


def _open(
    kind: type[kernel.Nest], sizes: Sequence[Size], *operands: Value, **attributes: Any
) -> Any:
    """A nest with an empty body, and its point. Axes of size 1 are left out."""
    kept = tuple(size for size in sizes if size != 1)
    nest = kind.create(*operands, regions=[Region([index] * len(kept))], types=[], sizes=kept)
    nest.attributes.update((name, value) for name, value in attributes.items() if value)
    name_axes(nest)
    axes = iter(nest.axes)
    return nest, [0 if size == 1 else variable(next(axes)) for size in sizes]


def name_axes(nest: kernel.Nest) -> None:
    letters = "ijlmn" if isinstance(nest, kernel.Generic) else "kpqrs"
    for position, axis in enumerate(nest.axes):
        axis.name = letters[min(position, len(letters) - 1)]


def generic(sizes: Sequence[Size], build: Callable[[Point], object]) -> list[Value]:
    """A kernel whose body `build` fills with the work of one point, stores included."""
    nest, point = _open(kernel.Generic, sizes)
    with builder.at_end(nest.body):
        build(point)
    return [nest.add_result(destination.type) for destination in nest.destinations]


def tabulate(types: Sequence[Any], element: Callable[[Point], Sequence[Value]]) -> list[Value]:
    """New tensors of one shape, from their elements at each point."""
    destinations, shape = [empty(type_) for type_ in types], types[0].shape

    def build(point: Point) -> None:
        for value, destination in zip(element(point), destinations, strict=True):
            store(value, destination, address(shape, point))

    return destinations if 0 in shape else generic(shape, build)


def copy(source: Value, destination: Value) -> Value:
    """All of `source`, in the shape and the buffer of `destination`."""
    if source.shaped.count == 0:
        return destination
    count = [source.shaped.count]
    return generic(count, lambda at: store(load(source, at[0]), destination, at[0]))[0]


def reduce(
    sizes: Sequence[Size],
    element: Callable[[Point], Sequence[Value]],
    combine: str | None = None,
    initial: Sequence[Value] = (),
    combiner: Region | None = None,
    unordered: bool = False,
) -> list[Value]:
    nest, point = _open(kernel.Reduce, sizes, *initial, combine=combine, unordered=unordered)
    with builder.at_end(nest.body):
        kernel.Yield.create(*element(point), types=[])
    if combiner:
        nest.regions.append(combiner)
        combiner.op = nest
    return [nest.add_result(value.type) for value in nest.body.yielded]


def contraction(
    letters: tuple[str, str, str],
    operands: Sequence[Value],
    point: Point,
    term: Callable[[Value, Value], Value],
) -> Value:
    """One element of an Einstein sum, whose `term` stands for the product."""
    left, right, kept = letters
    sizes = dict(zip(right, operands[1].shape, strict=True))
    summed = [letter for letter in right if letter not in kept]

    def element(inner: Point) -> list[Value]:
        at = dict(zip([*kept, *summed], point + inner, strict=True))
        first, second = (
            load(x, address(x.shape, [at[letter] for letter in own])).named(x.name)
            for x, own in zip(operands, (left, right), strict=True)
        )
        return [term(first, second)]

    box = [sizes[letter] for letter in summed]
    return (element([0] * len(box)) if product(box) == 1 else reduce(box, element, "add"))[0]


class BodyCopier:
    """Copies ops of a kernel to the insertion point, with its axes at other coordinates."""

    def __init__(self, axes: Sequence[Value], point: Sequence[Size]) -> None:
        self.coordinates: dict[Value, Size] = dict(zip(axes, point, strict=True))
        self.values: dict[Value, Value] = {}

    def value(self, original: Value) -> Value:
        if original in self.coordinates:
            return loop.Index.emit(at=[self.coordinates[original]], types=[index])
        return self.values.get(original, original)

    def position(self, original: Size) -> Size:
        computed = {x: as_index(self.values[x]) for x in leaves(original) if x in self.values}
        return substitute(original, {**self.coordinates, **computed})

    def copy(self, ops: Iterable[Op]) -> None:
        for op in ops:
            with builder.located(op.location):
                results = self._copy_one(op)
            for original, result in zip(op.results, results, strict=True):
                self.values[original] = result.named(original.name)

    def copy_reduce(self, op: kernel.Reduce, sizes: Sequence[Size], first: Size = 0) -> list[Value]:
        """A copy of `op` over `sizes`, whose first axis starts at `first`."""

        def element(point: Point) -> list[Value]:
            shifted = [point[0] + first, *point[1:]] if point else []
            self.coordinates.update(zip(op.axes, shifted, strict=True))
            self.copy(each for each in op.body if not each.is_terminator)
            return [self.value(value) for value in op.body.yielded]

        return self.reduce_like(op, sizes, element)

    def reduce_like(
        self, op: kernel.Reduce, sizes: Sequence[Size], element: Callable[[Point], Sequence[Value]]
    ) -> list[Value]:
        combiner = op.combining_region.clone(self.values) if op.combining_region else None
        initial = [self.value(each) for each in op.operands]
        return reduce(sizes, element, op.combine, initial, combiner, op.unordered)

    def _copy_one(self, op: Op) -> list[Value]:
        if isinstance(op, kernel.Reduce):
            return self.copy_reduce(op, op.sizes)
        return (
            type(op)
            .create(
                *map(self.value, op.declared_operands),
                regions=[region.clone(self.values) for region in op.regions],
                types=[result.type for result in op.results],
                at=[self.position(each) for each in op.indices] if op.is_indexed else None,
                **{name: value for name, value in op.attributes.items() if name != "index"},
            )
            .results
        )


def refresh_results(op: kernel.Generic, results: dict[kernel.Store, list[Value]]) -> None:
    """After stores have come or gone, gives `op` the results that belong to those it has now."""
    op.results = [result for each in op.stores for result in results[each]]
    for result in op.results:
        result.owner = op
