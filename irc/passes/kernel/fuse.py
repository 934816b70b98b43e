"""Fusion: a kernel's body takes the place of the loads of its result."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from irc.dialects import kernel, loop
from irc.dialects.func import Function
from irc.ir import Module, Op, Pass, Region, Value, builder
from irc.ir.expr import Size, stride, substitute
from irc.ir.rewriter import erase_dead
from irc.passes.graph.common.typical import typical_count
from irc.passes.kernel.analysis import (
    has_named_sizes,
    independent_axes,
    is_free,
    is_permutation,
    is_weights,
    makes_new_tensors,
    op_cost,
    overwrites_all,
    point_count,
    results_by_store,
    run_count,
    size_of,
    store_of,
    tensor_regions,
)
from irc.passes.kernel.axes import divisions, normalize, split_away_division
from irc.passes.kernel.building import BodyCopier, Point, as_index, refresh_results
from irc.passes.kernel.workload import is_fused_multiply

_MAX_OPS = 256
"""The C compiler's time grows faster than a loop's body."""
_REDUCTION = 24
"""How many ops a reduction counts as, since it is a loop over a whole register tile."""
_MAX_STORES = 12
_MAX_DIVISIONS = 24
"""In an address. Each reshape of a transpose would double them."""
_CHEAP = 4
"""The most arithmetic that is better done twice than stored."""
_POLYNOMIAL, _FEW = 20, 32


@dataclass(frozen=True)
class Fuse(Pass, name="fuse"):
    """Computes values where they are used, instead of storing and loading them.

        %z = kernel.generic { %s = kernel.reduce ...; kernel.store %s, ... }
        %h = kernel.generic { %v = kernel.load %z[...]; %r = loop.tanh %v; kernel.store %r, ... }

    becomes

        %h = kernel.generic { %s = kernel.reduce ...; %r = loop.tanh %s; kernel.store %r, ... }

    That one step gives views, prologues and epilogues alike. Only trifles are computed twice.
    """

    def run(self, module: Module) -> None:
        for region in tensor_regions(module):
            _Fusion(region).run()


class _Fusion:
    def __init__(self, region: Region) -> None:
        self.region = region
        self.position = {op: position for position, op in enumerate(region)}
        self.op_counts: dict[Op, int] = {}
        self.on_weights: set[Op | None] = set()
        """The kernels that will be done ahead of the calls, unless they join one that is not."""
        for op in region if isinstance(region.op, Function) else ():
            if isinstance(op, kernel.Generic) and op.loads and not has_named_sizes(op):
                sources = (load.tensor for load in op.loads)
                if all(is_weights(x) or x.op in self.on_weights for x in sources):
                    self.on_weights.add(op)

    def run(self) -> None:
        # Going backwards, the small kernel is always copied into the large one.
        for op in reversed(list(self.region)):
            if isinstance(op, kernel.Generic) and is_free(op) and makes_new_tensors(op):
                if not _reduces(op):
                    self.recompute(op)
                if not any(result.uses for result in op.results):
                    op.erase()
                    continue
                merged: kernel.Generic | None = op
                while merged:
                    merged = self.move_into_first_user(merged)
        for op in self.region:
            if isinstance(op, kernel.Generic) and is_free(op):
                _drop_unused_stores(op)
                normalize(op)
        erase_dead(self.region)

    def has_room(self, consumer: Op, producer: kernel.Generic) -> bool:
        """Also books the room."""
        if _would_force_copy(consumer, producer) or _would_stall(consumer, producer):
            return False
        for op in (consumer, producer):
            if op not in self.op_counts:
                self.op_counts[op] = sum(
                    _REDUCTION if isinstance(x, kernel.Reduce) else _is_arithmetic(x)
                    for x in op.walk()
                )
        if (
            producer in self.on_weights
            and consumer not in self.on_weights
            and self.op_counts[producer]
        ):
            return False
        total = self.op_counts[consumer] + self.op_counts[producer]
        if total > _MAX_OPS and self.op_counts[producer]:
            return False
        self.op_counts[consumer] = total
        return True

    def recompute(self, producer: kernel.Generic) -> None:
        """Replaces loads by the producer's body, where that adds no work to speak of."""
        users = [user for result in producer.results for user in result.uses]
        loads = [user for user in users if isinstance(user, kernel.Load) and not user.word]
        groups = _alike(load for load in loads if is_free(kernel.nests_around(load)[-1]))
        size = point_count(producer.axes)
        cost = sum(map(op_cost, filter(_is_arithmetic, producer.body)))
        is_view = cost == 0 and len(producer.loads) <= 1
        if not (is_view or (size == 1 and cost <= _CHEAP)):
            runs = [run_count(group[0]) for group in groups]
            is_cheap = cost <= _CHEAP and max(runs, default=0) <= size and _reads_little(producer)
            if sum(map(len, groups)) < len(users) or not (sum(runs) <= size or is_cheap):
                return
        for group in groups:
            consumer = kernel.nests_around(group[0])[-1]
            if consumer.region is not self.region and not is_view:
                continue  # It would run once for each trip of a loop.
            point = _point_for(group[0])
            most = 0 if run_count(group[0]) > size else _MAX_DIVISIONS
            if len(divisions(*point)) <= most and self.has_room(consumer, producer):
                _replace_loads(producer, group, point)

    def move_into_first_user(self, producer: kernel.Generic) -> kernel.Generic | None:
        """Makes one kernel of two that run point for point, and gives it. It stores for both."""
        users = [user for result in producer.results for user in result.uses]
        holders = {user: user.ancestor_in(self.region) or user for user in users}
        consumer = min(holders.values(), key=self.position.__getitem__, default=None)
        if not (isinstance(consumer, kernel.Generic) and is_free(consumer)):
            return None
        inside = [user for user in users if holders[user] is consumer]
        loads = [each for each in inside if isinstance(each, kernel.Load) and not each.word]
        if loads != inside or len(producer.stores) + len(consumer.stores) > _MAX_STORES:
            return None
        for load in loads:
            if load.region is not consumer.body or not overwrites_all(store_of(load.tensor)):
                return None
        if not is_permutation(loads[0].address, consumer.axes, loads[0].tensor.shaped.count):
            return None
        point = _point_for(loads[0])
        if divisions(*point) or any(_point_for(load, split=False) != point for load in loads):
            return None
        if independent_axes(producer) != producer.axes or not self.has_room(consumer, producer):
            return None
        results = results_by_store(consumer)
        copier = _replace_loads(producer, loads, point)
        for store, stored in results_by_store(producer).items():
            if any(result.uses for result in stored):
                with builder.at_end(consumer.body):
                    copier.copy([store])
                results[consumer.stores[-1]] = stored
        refresh_results(consumer, results)
        producer.erase()
        return consumer


def _would_force_copy(consumer: Op, producer: kernel.Generic) -> bool:
    """Whether the producer reads a small part of what the consumer could update in place."""
    updated = consumer.destinations if isinstance(consumer, kernel.Generic) else []
    return any(
        load.tensor in updated and 4 * run_count(load) <= typical_count(load.tensor)
        for load in producer.loads
    )


def _would_stall(*kernels: Op) -> bool:
    """Whether a polynomial would join a product, whose sums leave no registers to overlap its
    chains, or a scatter that neither vectors nor threads can share."""
    ops = [op for each in kernels if isinstance(each, kernel.Generic) for op in each.body]
    if not any(op_cost(op) >= _POLYNOMIAL and run_count(op) > _FEW for op in ops):
        return False
    has_product = any(map(is_fused_multiply, [op for op in ops if type(op) is kernel.Reduce]))
    return has_product or any(map(_is_serial, kernels))


def _is_serial(op: Op) -> bool:
    return isinstance(op, kernel.Generic) and bool(op.axes) and not independent_axes(op)


def _reads_little(op: kernel.Generic) -> bool:
    """Whether it costs no more to read what the kernel reads than to read its result."""
    tensors = (load.tensor for load in _distinct(op.loads))
    streams = [x for x in tensors if typical_count(x) >= point_count(op.axes)]
    # The only user of a reduction does better as its epilogue.
    return len(streams) <= 1 and not any(len(x.uses) == 1 and _reduces(x.op) for x in streams)


def _reduces(op: Op | None) -> bool:
    return isinstance(op, kernel.Generic) and any(isinstance(e, kernel.Reduce) for e in op.body)


def _is_arithmetic(op: Op) -> bool:
    return not isinstance(op, kernel.Access | kernel.Generic | loop.Index) and op_cost(op) > 0


def _alike(loads: Iterable[kernel.Load]) -> list[list[kernel.Load]]:
    """Loads grouped so that those of a group read the same element at the same time."""
    groups = defaultdict(list)
    for load in loads:
        groups[load.region, load.tensor, load.address, load.word].append(load)
    return list(groups.values())


def _distinct(loads: list[kernel.Load]) -> list[kernel.Load]:
    return [group[0] for group in _alike(loads)]


def _point_for(load: kernel.Load, split: bool = True) -> Point:
    """The point of the producer that makes the loaded element. To keep that free of divisions,
    it splits the axes around the load."""
    store = store_of(load.tensor)
    digits = [(stride(store.address, axis) or 1, size_of(axis)) for axis in store.region.arguments]
    while True:
        position: Size = load.address
        point = [position // step % size for step, size in digits]
        if not (split and split_away_division(*point)):
            return point


def _replace_loads(producer: kernel.Generic, loads: list[kernel.Load], point: Point) -> BodyCopier:
    copier = BodyCopier(producer.axes, point)
    stored: dict[Value, Value] = dict(
        zip(producer.results, (v for store in producer.stores for v in store.values), strict=True)
    )
    earliest = loads[0] if len(loads) == 1 else next(op for op in loads[0].region if op in loads)
    with builder.before(earliest):
        copier.copy(op for op in producer.body if not isinstance(op, kernel.Store))
        values = [copier.value(stored[load.tensor]) for load in loads]
    for load, value in zip(loads, values, strict=True):
        _substitute(load, value)
    return copier


def _substitute(load: kernel.Load, value: Value) -> None:
    users = [user for user in load.result.uses if user.is_indexed and value.element.is_integer]
    load.replace([value])
    # An index that was loaded may now be known.
    for user in users:
        user.set_indices(*(substitute(each, {value: as_index(value)}) for each in user.indices))


def _drop_unused_stores(op: kernel.Generic) -> None:
    results = results_by_store(op)
    for store, stored in results.items():
        if not any(result.uses for result in stored):
            store.erase()
    refresh_results(op, results)
