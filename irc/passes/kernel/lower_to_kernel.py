"""Graph primitives to kernels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from irc.dialects import functions, kernel, loop
from irc.dialects.combining import Combining
from irc.dialects.constant import constant, constant_like
from irc.dialects.elementwise import OnTensors, astype
from irc.dialects.func import Function
from irc.dialects.graph import contraction, control, indexing, reduction, shape
from irc.ir import Error, Module, Op, Pass, Region, Value, builder
from irc.ir.expr import Size, maximum, minimum, product
from irc.ir.rewriter import Patterns, Replacement, erase_dead
from irc.ir.types import DYNAMIC, ScalarType, f32, f64, i32, i64, ui64
from irc.passes.graph.common.axes import inverse_permutation
from irc.passes.graph.common.signs import spell_out_signs
from irc.passes.graph.common.typical import stays_within, typical, typical_count
from irc.passes.graph.lower_to_graph import LowerToGraph
from irc.passes.kernel import building
from irc.passes.kernel.analysis import is_free, is_fresh, is_permutation
from irc.passes.kernel.axes import normalize
from irc.passes.kernel.building import Point, address, as_index, empty, generic, load, store
from irc.passes.kernel.split_reductions import LONGEST_SUM

LOWERINGS = Patterns()
lowers = LOWERINGS.on

_FEWEST_FOR_BORDERS = 1 << 16
"""With fewer elements, a padded tensor is filled whole: that takes fewer kernels."""
_MOST_CHECKED_IN_TURN = 512
_USES_TO_WIDEN_FIRST = 16


@dataclass(frozen=True)
class LowerToKernel(Pass, name="lower-to-kernel"):
    """Turns each graph primitive into kernels, and `scan` into `while`.

        %t = graph.transpose %x : tensor<3x2xf32>

    becomes

        %t = kernel.generic %i, %j in [3, 2] {
          %v = kernel.load %x[3 * %j + %i]
          kernel.store %v, %empty[2 * %i + %j]
        }

    Constants, control flow, range checks, sorts and cumulative ops remain.
    """

    requires = (LowerToGraph(),)

    def run(self, module: Module) -> None:
        for function in module.all(Function):
            if not function.works_on_buffers:
                spell_out_signs(function)
                _widen_scatters(function)
                _lower_region(function.body)
                erase_dead(function.body)


def _lower_region(region: Region) -> None:
    op = region.first
    while op is not None:
        previous, lowerings = op.previous, LOWERINGS.matching(op)
        if not lowerings or _is_short_check(op):
            if isinstance(op, control.While | control.Cond):
                for inner in op.regions:
                    _lower_region(inner)
            elif isinstance(op, kernel.Generic) and is_free(op):
                normalize(op)
            op = op.next
            continue
        for value in (*op.operands, *op.results):
            if DYNAMIC in value.shape and not isinstance(op, shape.Cast):
                message = f"the sizes of {value.type} must be known; give the inputs with --input"
                raise Error(message, op.location)
        with builder.before(op):
            replacement: Any = lowerings[0](op)
        op.replace([replacement] if isinstance(replacement, Value) else replacement)
        # What it built may need lowering in turn.
        op = previous.next if previous else region.first


def _tabulate(op: Op, element: Callable[[Point], Value]) -> Replacement:
    return building.tabulate([op.result.type], lambda point: [element(point).named(op.result.name)])


def _at(tensor: Value, point: Sequence[Size]) -> Value:
    return load(tensor, address(tensor.shape, point)).named(tensor.name)


def _insert(part: Value, whole: Value, place: Callable[[Point], Sequence[Size]]) -> Value:
    """`whole`, with each element of `part` where `place` puts it."""
    if part.shaped.count == 0:
        return whole
    return generic(
        part.shape, lambda at: store(_at(part, at), whole, address(whole.shape, place(at)))
    )[0]


def _accumulator(element: ScalarType) -> ScalarType:
    return f32 if element.is_half else element


def _number(size: Size, element: ScalarType = i64) -> Value:
    return loop.Index.emit(at=[size], types=[element])


def _clamped(position: Value, highest: Size) -> Size:
    if position.element is ui64:  # Addresses are signed.
        position = functions.minimum(position, 2**63 - 1)
    return minimum(maximum(as_index(position), 0), highest)


def _scalar_combiner(op: Combining, is_valid: Value | None = None) -> Region:
    """The op's combination as a region on scalars, which keeps the left side unless `is_valid`."""
    count = len(op.results)
    region = Region([result.element for result in op.results] * 2)
    old, new = region.arguments[:count], region.arguments[count:]
    with builder.at_end(region):
        combined = op.build_combination(old, new)
        if is_valid:
            combined = [
                functions.where(is_valid, *pair) for pair in zip(combined, old, strict=True)
            ]
        kernel.Yield.create(*combined)
    return region


@lowers(shape.Cast, control.StopGradient)
def _identity(op: Op) -> Replacement:
    return op.operands[0]


@lowers(OnTensors)
def _elementwise(op: OnTensors) -> Replacement:
    return _tabulate(op, lambda point: op.rebuild(*(_at(x, point) for x in op.operands)))


@lowers(shape.Reshape)
def _reshape(op: shape.Reshape) -> Replacement:
    """What is put together from parts takes its new shape from the start, since addresses do not
    depend on that. No fusion could save the copy."""
    stages = [op.x]
    while isinstance(maker := stages[-1].op, kernel.Generic) and len(stages[-1].uses) == 1:
        stages.append(maker.destinations[stages[-1].position])
    is_own = is_fresh(stages[-1]) and len(stages[-1].uses) == 1
    if len(stages) < 3 or not is_own or op.x.shaped.count != op.result.shaped.count:
        return building.copy(op.x, empty(op.result.type))
    for stage in stages:
        stage.type = op.result.type
    return op.x


@lowers(shape.Broadcast)
def _broadcast(op: shape.Broadcast) -> Replacement:
    return _tabulate(op, lambda point: _at(op.x, point))


@lowers(shape.Iota)
def _iota(op: shape.Iota) -> Replacement:
    counter = i32 if stays_within(op.result.shape[op.axis], 2**31 - 1, op) else i64
    return _tabulate(op, lambda at: astype(_number(at[op.axis], counter), op.dtype))


@lowers(shape.SizeValue)
def _size(op: shape.SizeValue) -> Replacement:
    if isinstance(op.value, int):
        return constant(op.evaluate())
    return _tabulate(op, lambda point: astype(_number(op.value), op.dtype))


@lowers(shape.Transpose)
def _transpose(op: shape.Transpose) -> Replacement:
    return _tabulate(op, lambda at: _at(op.x, [at[x] for x in inverse_permutation(op.order)]))


@lowers(shape.Reverse)
def _reverse(op: shape.Reverse) -> Replacement:
    def mirrored(point: Point) -> Point:
        axes = op.reversed_axes
        return [op.x.shape[axis] - 1 - at if axis in axes else at for axis, at in enumerate(point)]

    return _tabulate(op, lambda point: _at(op.x, mirrored(point)))


def _spread(point: Point, starts: Sequence[Size], steps: Sequence[int] | None = None) -> Point:
    spans = zip(point, starts, steps or [1] * len(point), strict=True)
    return [start + at * step for at, start, step in spans]


@lowers(shape.Slice)
def _slice(op: shape.Slice) -> Replacement:
    return _tabulate(op, lambda point: _at(op.x, _spread(point, op.start, op.steps)))


@lowers(shape.Pad)
def _pad(op: shape.Pad) -> Replacement:
    sizes, count = op.result.shape, typical_count(op.result)
    is_thin = count > _FEWEST_FOR_BORDERS and 4 * typical_count(op.x) > 3 * count
    is_sure = all(isinstance(amount, int) for amount in op.low + op.high) and set(op.steps) == {1}
    if not (is_thin and is_sure):
        filled = shape.broadcast_to(op.fill, sizes)
        return _insert(op.x, filled, lambda point: _spread(point, op.low, op.steps))
    filled = empty(op.result.type)
    for axis, (low, high) in enumerate(zip(op.low, op.high, strict=True)):
        for start, width in ((0, low), (sizes[axis] - high, high)):
            border = shape.broadcast_to(op.fill, (*sizes[:axis], width, *sizes[axis + 1 :]))
            corner = [start if each == axis else 0 for each in range(len(sizes))]
            filled = _insert(border, filled, partial(_spread, starts=corner))
    return _insert(op.x, filled, lambda point: _spread(point, op.low))


@lowers(shape.Concat)
def _concat(op: shape.Concat) -> Replacement:
    whole, corner = empty(op.result.type), list[Size]([0] * op.result.rank)
    for part in op.parts:
        whole = _insert(part, whole, lambda point: _spread(point, corner))
        corner[op.joined_axis] += part.shape[op.joined_axis]
    return whole


def _corner(x: Value, sizes: Sequence[Size], offsets: Sequence[Value]) -> Point:
    room = (whole - size for whole, size in zip(x.shape, sizes, strict=True))
    return [
        slack and _clamped(_at(offset, []), slack)
        for offset, slack in zip(offsets, room, strict=True)
    ]


@lowers(indexing.DynamicSlice)
def _dynamic_slice(op: indexing.DynamicSlice) -> Replacement:
    return _tabulate(op, lambda at: _at(op.x, _spread(at, _corner(op.x, op.sizes, op.offsets))))


@lowers(indexing.UpdateSlice)
def _update_slice(op: indexing.UpdateSlice) -> Replacement:
    return _insert(
        op.update, op.x, lambda at: _spread(at, _corner(op.x, op.update.shape, op.offsets))
    )


def _is_short_check(op: Op) -> bool:
    return isinstance(op, indexing.CheckRange) and typical_count(op.x) <= _MOST_CHECKED_IN_TURN


@lowers(indexing.CheckRange)
def _check_range(op: indexing.CheckRange) -> Replacement:
    """Vectors and threads find the first element that is outside, and only that is checked."""
    x, count = shape.reshape(op.x, (op.x.shaped.count,)), op.x.shaped.count
    counter = i32 if stays_within(count, 2**31 - 1, op) else i64
    (low, high), limits = (op.low, op.high - 1), x.element.limits
    if not all(isinstance(end, int) and limits[0] <= end <= limits[1] for end in (low, high)):
        x = astype(functions.minimum(x, 2**63 - 1) if x.element is ui64 else x, i64)
    is_outside = (x < shape.size_value(low, x.element)) | (x > shape.size_value(high, x.element))
    positions = shape.Iota.emit(shape=(count,), dtype=counter)
    first = reduction.reduce(functions.where(is_outside, positions, counter.limits[1]), "minimum")
    indexing.CheckRange.create(
        indexing.Gather.emit(x, first, out_of_range="clamp"), **op.attributes
    )
    return []


def _check_indices(op: indexing.Indexing) -> None:
    if op.out_of_range == "error":
        for indices, axis in zip(op.index_tensors, op.indexed_axes, strict=True):
            indexing.CheckRange.create(indices, high=op.operands[0].shape[axis])


def _is_inside(position: Value, size: Size) -> Value:
    if isinstance(size, int):
        return (position >= 0) & (position <= min(size - 1, position.element.limits[1]))
    return astype(position, ui64) < _number(size, ui64)


def _picked(op: indexing.Indexing, point: Point) -> tuple[Size, Value | None]:
    """The address that a point of the picked shape stands for, and whether it counts."""
    sizes, axes = op.operands[0].shape, op.indexed_axes
    after = axes.start + len(op.index_shape)
    coordinates, is_valid = [], None
    for indices, axis in zip(op.index_tensors, axes, strict=True):
        position = _at(indices, point[axes.start : after])
        coordinates.append(_clamped(position, sizes[axis] - 1))
        if op.out_of_range == "skip":
            is_inside = _is_inside(position, sizes[axis])
            is_valid = is_valid & is_inside if is_valid else is_inside
    return address(sizes, [*point[: axes.start], *coordinates, *point[after:]]), is_valid


@lowers(indexing.Gather)
def _gather(op: indexing.Gather) -> Replacement:
    def element(point: Point) -> Value:
        position, is_valid = _picked(op, point)
        value = load(op.x, position)
        return functions.where(is_valid, value, 0) if is_valid else value

    _check_indices(op)
    return _tabulate(op, element) if op.x.shaped.count else shape.zeros_like(op.result)


def _widened(op: Op, wide: ScalarType = f32) -> Value:
    """A one-result op on floats, as the same op on wider ones."""
    operands = [astype(x, wide) if x.element.is_float else x for x in op.operands]
    return astype(type(op).emit(*operands, **op.attributes), op.result.element)


def _adds_many(op: indexing.Scatter) -> bool:
    """Whether so many updates could meet that their sum needs f64. That touches all of the target,
    so a target larger than its updates puts up with more."""
    is_dense = typical_count(op.updates[0]) >= typical_count(op.targets[0])
    most = LONGEST_SUM if is_dense else 128 * LONGEST_SUM
    first, meeting = op.index_tensors[0], op.index_shape
    is_counter = isinstance(first.op, shape.Iota) and first.op.axis == 0
    if (
        is_counter
        and first.rank == len(meeting) > 1
        and first.shape[0] == op.targets[0].shape[op.indexed_axes[0]]
    ):
        meeting = meeting[first.shape[0] != 1 :]  # Each has a place of its own.
    return op.combine == "add" and not stays_within(product(meeting), most, op)


def _widen_scatters(function: Function) -> None:
    """Before any lowering, while the ops that make their indices can still be told."""
    for op in [op for op in function.walk() if isinstance(op, indexing.Scatter) and op.combine]:
        element, is_known = op.result.element, all(DYNAMIC not in x.shape for x in op.operands)
        is_narrow = is_known and (element.is_half or element is f32)
        if is_narrow and (wide := f64 if _adds_many(op) else f32) is not element:
            with builder.before(op):
                op.replace([_widened(op, wide)])


@lowers(indexing.Scatter)
def _scatter(op: indexing.Scatter) -> Replacement:
    def build(point: Point) -> None:
        position, is_valid = _picked(op, point)
        needs_region = is_valid or op.combining_region
        kernel.Store.create(
            *(_at(update, point) for update in op.updates),
            *op.targets,
            at=[position],
            regions=[_scalar_combiner(op, is_valid)] if needs_region else [],
            combine=None if needs_region else op.combine,
        )

    _check_indices(op)
    is_void = 0 in op.targets[0].shape + op.updates[0].shape
    return op.targets if is_void else generic(op.updates[0].shape, build)


@lowers(reduction.Reduce)
def _reduce(op: reduction.Reduce) -> Replacement:
    sizes, axes = op.xs[0].shape, op.reduced_axes

    def totals(point: Point) -> list[Value]:
        def elements(inner: Point) -> list[Value]:
            kept = (at for axis, at in enumerate(point) if not (op.keepdims and axis in axes))
            reduced = iter(inner)
            whole = [next(reduced if axis in axes else kept) for axis in range(len(sizes))]
            return [_at(x, whole) for x in op.xs]

        initial, box = [_at(x, []) for x in op.initial_values], [sizes[axis] for axis in axes]
        if 0 in box:
            return initial or [constant_like(op.identity(op.result.element), op.result.element)]
        combiner = _scalar_combiner(op) if op.combining_region else None
        results = building.reduce(box, elements, op.combine, initial, combiner, op.unordered)
        return [new.named(old.name) for new, old in zip(results, op.results, strict=True)]

    if op.combine and op.result.element.is_half:
        return _widened(op)
    return building.tabulate([result.type for result in op.results], totals)


@lowers(contraction.Contract)
def _contract(op: contraction.Contract) -> Replacement:
    wide = _accumulator(op.result.element)

    def term(first: Value, second: Value) -> Value:
        return astype(first, wide) * astype(second, wide)

    def total(point: Point) -> Value:
        return astype(building.contraction(op.letters, op.operands, point, term), op.result.element)

    if 0 in op.letter_sizes().values():
        return shape.zeros_like(op.result)
    terms = typical(product(op.letter_sizes().values()), op)
    is_reused = all(terms >= _USES_TO_WIDEN_FIRST * typical_count(x) for x in op.operands)
    return _widened(op) if op.result.element.is_half and is_reused else _tabulate(op, total)


def _under_window(op: contraction.Windows | contraction.OverlapAdd, point: Point) -> Point:
    """The element that a point of the windows shows."""
    outer, inner = point[: len(point) - len(op.axes)], point[len(point) - len(op.axes) :]
    for axis, at, step, spacing in zip(op.sliding_axes, inner, op.steps, op.spacings, strict=True):
        outer[axis] = outer[axis] * step + at * spacing
    return outer


@lowers(contraction.Windows)
def _windows(op: contraction.Windows) -> Replacement:
    return _tabulate(op, lambda point: _at(op.x, _under_window(op, point)))


@lowers(contraction.OverlapAdd)
def _overlap_add(op: contraction.OverlapAdd) -> Replacement:
    if op.result.element.is_half:
        return _widened(op)
    zeros, fresh = shape.zeros_like(op.result), empty(op.result.type)

    def build(point: Point) -> None:
        position = address(op.result.shape, _under_window(op, point))
        if is_permutation(position, builder.current().region.arguments, op.result.shaped.count):
            store(_at(op.x, point), fresh, position)
        else:
            store(_at(op.x, point), zeros, position, "add")

    return generic(op.x.shape, build) if op.x.shaped.count else zeros


@lowers(control.Scan)
def _scan(op: control.Scan) -> Replacement:
    count, split = op.step_count, op.carry_count
    stacks = [empty(result.type) for result in op.results[split:]]
    if count == 0:
        return [*op.carries, *stacks]
    initial = [constant(0, i64), *op.carries, *stacks]
    condition, body = (Region(value.type for value in initial) for _ in range(2))
    with builder.at_end(condition):
        control.Yield.create(condition.arguments[0].named("step") < shape.size_value(count, i64))
    with builder.at_end(body):
        done, *carried = body.arguments
        step = shape.size_value(count - 1, i64) - done if op.reverse else done.named("step")

        def offsets(stack: Value) -> list[Value]:
            return [step, *[constant(0, i64)] * (stack.rank - 1)]

        def row_of(stack: Value) -> Value:
            row = indexing.DynamicSlice.emit(stack, *offsets(stack), sizes=(1, *stack.shape[1:]))
            return shape.reshape(row, stack.shape[1:])

        def with_row(stack: Value, row: Value) -> Value:
            return indexing.UpdateSlice.emit(
                stack, shape.reshape(row, (1, *row.shape)), *offsets(stack)
            )

        values = [*carried[:split], *map(row_of, op.sequences)]
        for argument, value in zip(op.body.arguments, values, strict=True):
            argument.replace_uses(value.named(argument.name))
        yielded = op.body.yielded
        for inner in op.body:
            if not inner.is_terminator:
                body.insert(inner)
        grown = map(with_row, carried[split:], yielded[split:])
        control.Yield.create(done + 1, *yielded[:split], *grown)
    return control.While.create(*initial, regions=[condition, body]).results[1:]
