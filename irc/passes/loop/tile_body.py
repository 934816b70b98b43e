"""A kernel's body, for one register tile.

Each op is built once for every combination of the tile's units along the axes that it depends on.
In a matrix product that gives a broadcast for each row, a load for each vector of columns and an
`fma` for each pair, without anything here knowing what a matrix product is.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

from irc.dialects import functions, kernel, loop
from irc.dialects.combining import Combining
from irc.dialects.constant import SPARSE, ConstantOp, constant_like
from irc.dialects.elementwise import Elementwise, operands_of
from irc.ir import Op, Value, builder
from irc.ir.expr import substitute
from irc.ir.types import VectorType, integer_type
from irc.passes.kernel.analysis import results_by_store
from irc.passes.kernel.workload import accumulating_function
from irc.passes.loop.register_tile import Place, RegisterTile, Unit


def build_kernel(tile: RegisterTile, op: kernel.Generic) -> None:
    def store_all(place: Place) -> None:
        # Only now, since the body may read what it overwrites.
        for store, results in results_by_store(op).items():
            with builder.located(store.location):
                _store(tile, store, results, place)

    _build_body(tile, op, store_all)


def _build_body(
    tile: RegisterTile,
    nest: kernel.Nest,
    finish: Callable[[Place], None],
    without: Op | None = None,
) -> None:
    """Builds the nest's reductions, each after what it needs, then the rest place by place."""
    for op in nest.body:
        if isinstance(op, kernel.Prefetch):
            tile.prefetch(op.tensor, op.indices[0])
    ops = [op for op in nest.body if op.results and op is not without]
    ops = [op for op in ops if not isinstance(op, ConstantOp)]
    for position, op in enumerate(ops):
        if isinstance(op, kernel.Reduce):
            places, needed = tile.places(tile.dependence[op]), _needed_by(op, ops[:position])
            for place, each in itertools.product(places, needed):
                _build(tile, each, place)
            with builder.located(op.location):
                _reduce(tile, op)
    places = tile.places(tile.dependence[nest] | set(nest.axes))
    if isinstance(nest, kernel.Generic) and not any(op.regions for op in ops):
        # Chains that are interleaved hide each other's latency.
        for op, place in itertools.product(ops, places):
            _build(tile, op, place)
    for place in places:
        for op in ops:
            _build(tile, op, place)
        finish(place)


def _needed_by(user: Op, ops: Sequence[Op]) -> list[Op]:
    wanted, needed = set(user.inputs()), []
    for op in reversed(ops):
        if wanted.intersection(op.results):
            wanted.update(op.inputs())
            needed.append(op)
    return needed[::-1]


def _build(tile: RegisterTile, op: Op, place: Place) -> None:
    key, is_vector = tile.key(op.results[0], place), tile.is_vector(op)
    if key in tile.built:
        return
    with builder.located(op.location):
        if isinstance(op, Elementwise):
            value = op.rebuild(*(tile.get(operand, place, is_vector) for operand in op.operands))
        elif isinstance(op, loop.Index):
            value = tile.index(op.indices[0], place, op.result)
        elif op in tile.packed:
            value = tile.packed[op](tile, place)
        else:
            assert isinstance(op, kernel.Load)
            read = tile.read_words if op.word else tile.read
            value = read(op.tensor, op.address, place, is_vector)
    tile.built[key] = value.named(op.result.name)


def _combine(
    tile: RegisterTile, op: Combining, left: Sequence[Value], right: Sequence[Value], place: Place
) -> list[Value]:
    region, is_vector = op.combining_region, isinstance(left[0].type, VectorType)
    captured = [x for each in region or () for x in each.operands if x.region is not region]
    return op.build_combination(left, right, {x: tile.get(x, place, is_vector) for x in captured})


def _store(tile: RegisterTile, op: kernel.Store, results: list[Value], place: Place) -> None:
    is_vector = tile.vector_axis is not None
    values = [tile.get(value, place, is_vector) for value in op.values]
    if op.combines:
        old = [tile.read(each, op.address, place, is_vector, is_fixed=False) for each in results]
        values = _combine(tile, op, old, values, place)
    for value, result in zip(values, results, strict=True):
        tile.write(value, result, op.address, place)


def _reduce(tile: RegisterTile, op: kernel.Reduce) -> None:
    places, wide = tile.places(tile.dependence[op]), tile
    if _spell_out(tile, op, places):
        return
    may_have_lanes = tile.vector_axis is None and op.may_reorder and op.lanes > 1
    if may_have_lanes and op.vector_axis is not None:
        wide = tile.inner({}, vector_axis=op.axes[op.vector_axis], lanes=op.lanes)
    is_vector = wide is not tile or tile.is_vector(op)

    def initial(place: Place) -> list[Value]:
        if op.operands:
            return [wide.get(operand, place, is_vector) for operand in op.operands]
        identity = constant_like(
            op.identity(op.result.element), wide.type_for(op.result, is_vector)
        )
        return [identity.named("sum" if op.combine == "add" else op.combine)]

    start = [value for place in places for value in initial(place)]
    totals = iter(wide.sweep(op.axes, lambda at, old: _accumulate(at, op, places, old), start))
    for place in places:
        values = [next(totals) for _ in op.results]
        if wide is not tile:
            values = _across_lanes(wide, op, values, place)
        for result, value in zip(op.results, values, strict=True):
            value.name = result.name or value.name
            tile.built[tile.key(result, place)] = value


def _spell_out(tile: RegisterTile, op: kernel.Reduce, places: list[Place]) -> bool:
    """Writes a product with a sparse constant term by term, if the tile knows each factor."""
    term = op.body.yielded[0]
    operands = operands_of(term, functions.multiply) if op.combine == "add" else ()
    tables = [x.op for x in operands if isinstance(x.op, kernel.Load) and _is_sparse(x.op.tensor)]
    if len(tables) != 1 or len(op.axes) != 1 or not isinstance(op.sizes[0], int):
        return False
    (table,), (axis,), matrix = tables, op.axes, tables[0].tensor.op
    steps = [tile.inner({axis: [Unit(k)]}) for k in range(op.sizes[0])]
    starts = [{x: unit.start for x, unit in place.items()} for place in places]
    picks = [
        [substitute(table.address, {**at, axis: k}) for at in starts] for k in range(len(steps))
    ]
    is_nested = any(each.regions for each in op.body)
    if (
        is_nested
        or tile.is_vector(table)
        or not all(isinstance(at, int) for row in picks for at in row)
    ):
        return False
    assert isinstance(matrix, ConstantOp)
    other = operands[operands[0] is table.result]
    needed = [each for each in op.body if each.results and each not in (table, term.op)]
    needed = [each for each in needed if not isinstance(each, ConstantOp)]
    totals: dict[int, Value] = {}
    for step, row in zip(steps, picks, strict=True):
        for number, (place, at) in enumerate(zip(places, row, strict=True)):
            if factor := matrix.dense.array.item(cast(int, at)):
                here = {**place, axis: step.units[axis][0]}
                for each in needed:
                    _build(step, each, here)
                totals[number] = _add_multiple(totals.get(number), step.get(other, here), factor)
    for number, place in enumerate(places):
        zero = partial(constant_like, 0, tile.type_for(term, tile.is_vector(op)))
        tile.built[tile.key(op.result, place)] = totals.get(number) or zero()
    return True


def _is_sparse(tensor: Value) -> bool:
    return isinstance(tensor.op, ConstantOp) and SPARSE in tensor.op.attributes


def _add_multiple(total: Value | None, x: Value, factor: float) -> Value:
    if total is None:
        return x if factor == 1 else x * factor
    if abs(factor) == 1:
        return total + x if factor > 0 else total - x
    return functions.fma(x, factor, total) if x.element.is_float else total + x * factor


def _accumulate(
    tile: RegisterTile, op: kernel.Reduce, places: list[Place], carried: Sequence[Value]
) -> list[Value]:
    count, following = len(op.results), list(carried)
    fused = accumulating_function(op)
    product = op.body.yielded[0].op if fused else None
    terms = product.operands[:2] if product else op.body.yielded
    is_vector = isinstance(carried[0].type, VectorType)

    def finish(place: Place) -> None:
        first = count * places.index({axis: place[axis] for axis in places[0]})
        old = following[first : first + count]
        new = [tile.get(term, place, is_vector) for term in terms]
        with builder.located((product or op).location):
            new = [fused(*new, old[0])] if fused else _combine(tile, op, old, new, place)
        used = next((place[a].count for a in op.axes if a is tile.vector_axis), tile.lanes)
        if used != tile.lanes:
            counter = VectorType([tile.lanes], integer_type(max(old[0].element.bits, 8)))
            is_used = loop.Index.emit(at=[-used], types=[counter]) < 0
            new = [functions.where(is_used, *pair) for pair in zip(new, old, strict=True)]
        following[first : first + count] = new

    _build_body(tile, op, finish, without=product)
    return following


def _across_lanes(
    tile: RegisterTile, op: kernel.Reduce, values: Sequence[Value], place: Place
) -> list[Value]:
    distance = tile.lanes
    while distance := distance // 2:
        partners = tuple(lane ^ distance for lane in range(tile.lanes))
        swapped = [loop.Shuffle.emit(value, value, lanes=partners) for value in values]
        values = _combine(tile, op, values, swapped, place)
    return [loop.Extract.emit(value, lane=0) for value in values]
