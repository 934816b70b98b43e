"""Which results are written in place, and where a copy is needed instead."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from irc.dialects import kernel
from irc.dialects.constant import ConstantOp
from irc.dialects.func import TIED, Function
from irc.dialects.graph.control import Cond, While
from irc.ir import Effect, Module, Op, Pass, Region, Value, builder
from irc.ir.types import TensorType
from irc.passes.kernel.analysis import (
    has_independent_points,
    is_ahead,
    is_scheduled,
    overwrites_all,
    store_of,
)
from irc.passes.kernel.building import copy, empty
from irc.passes.kernel.lower_to_kernel import LowerToKernel
from irc.passes.kernel.storage import Origins, overwritten, passed_through


@dataclass(frozen=True)
class PlaceResults(Pass, name="place-results"):
    """Makes it safe for every kernel to write straight into its destination's buffer.

    A tied result or loop carry is stored over the old value, once all else has read that and every
    index check has passed:

        kernel.store %new, %empty[%i]    becomes    kernel.store %new, %w[%i]

    Where a destination is still needed, or a result is in the wrong buffer, it adds a copy.
    """

    requires = (LowerToKernel(),)

    def run(self, module: Module) -> None:
        for function in module.all(Function):
            is_done = any(map(is_scheduled, function.walk()))
            if not function.works_on_buffers and not is_done:
                ties = [attributes.get(TIED) for attributes in function.result_attributes]
                _place(function.body, [None if t is None else function.parameters[t] for t in ties])


def _place(region: Region, homes: Sequence[Value | None]) -> None:
    """`homes` has, for each yielded value, the argument whose buffer it must end up in."""
    for op in region:
        if isinstance(op, While):
            _place(op.condition, [])
            _place(op.body, op.body.arguments)
        elif isinstance(op, Cond):
            for branch in op.regions:
                _place(branch, list(map(passed_through(branch).get, range(len(op.results)))))
    if region.terminator:
        placement = _Placement(region, homes)
        placement.aim_at_homes()
        placement.protect_overwritten()
        if homes:
            placement.deliver(region.terminator)


class _Placement:
    def __init__(self, region: Region, homes: Sequence[Value | None]) -> None:
        self.region = region
        self.homes = homes
        self.writable = {home for home in homes if home}
        self.time: dict[Op, float] = {op: position for position, op in enumerate(region)}
        # A call that fails must leave its arguments as they were.
        failing = [op for op in region if Effect.FAIL in op.effects()]
        self.last_check = failing[-1:] if isinstance(region.op, Function) else []
        self.origins = Origins()
        self.latest = {home: home for home in self.writable}

    def users(self, value: Value) -> list[Op]:
        holders = (user.ancestor_in(self.region) for user in value.uses)
        return [holder for holder in holders if holder in self.time and holder]

    def must_precede(self, op: Op, old: Value, origin: Value) -> list[Op]:
        readers = [user for user in self.users(old) if user is not op]
        return readers + (self.last_check if origin in self.writable else [])

    def sink(self, op: Op, old: Value, origin: Value) -> bool:
        """Moves `op` down until it may overwrite `old`, if the users of its results allow."""
        last = max([op, *self.must_precede(op, old, origin)], key=self.time.__getitem__)
        if last is op:
            return True
        users = [user for result in op.results for user in self.users(result)]
        if last.next is None or any(self.time[user] <= self.time[last] for user in users):
            return False
        self.time[op] = (self.time[last] + self.time[last.next]) / 2
        self.region.insert(op, last.next)
        return True

    def aim_at_homes(self) -> None:
        origins = Origins()
        for op in self.region:
            origins.add(op)
        for op in reversed(list(self.region)):
            for old in overwritten(op).values():
                self.sink(op, old, origins[old])
        for value, home in reversed(list(zip(self.region.yielded, self.homes, strict=False))):
            first = origins[value]
            maker = first.op
            if home and isinstance(maker, kernel.Generic) and maker.region is self.region:
                is_spare = first not in overwritten(maker) and overwrites_all(store_of(first))
                if is_spare and reads_before_writing(first, home) and self.sink(maker, home, home):
                    set_destination(first, home)
        # What follows must be exact, which halving an interval many times is not.
        self.time = {op: position for position, op in enumerate(self.region)}

    def owns(self, origin: Value) -> bool:
        is_local = origin.op is not None and origin.region is self.region
        return origin in self.writable or (is_local and not isinstance(origin.op, ConstantOp))

    def protect_overwritten(self) -> None:
        for op in (op for op in self.region if not is_ahead(op)):
            taken = set()
            for new, old in overwritten(op).items():
                origin = self.origins[old]
                is_last = all(
                    self.time[other] < self.time[op] for other in self.must_precede(op, old, origin)
                )
                is_safe = is_last and self.owns(origin) and reads_before_writing(new, old)
                if is_safe and old not in taken:
                    taken.add(old)
                    self.latest[origin] = new
                    continue
                is_needed = isinstance(op, While) or not overwrites_all(store_of(new))
                with builder.before(op):
                    fresh = empty(old.type)
                    set_destination(new, copy(old, fresh) if is_needed else fresh)
            self.origins.add(op)

    def deliver(self, terminator: Op) -> None:
        """Leaves each yielded value in its home, or in a buffer that no other has."""
        values, claimed = list(terminator.operands), set(self.writable)
        homeless = []
        with builder.before(terminator):
            for position, (value, home) in enumerate(zip(values, self.homes, strict=True)):
                origin = self.origins[value]
                if origin is home or not isinstance(value.type, TensorType):
                    continue
                if origin in self.writable if home else origin in claimed or not self.owns(origin):
                    values[position] = copy(value, empty(value.type)).named(value.name)
                if home:
                    homeless.append((position, self.latest[home]))
                else:
                    claimed.add(origin)
            for position, occupant in homeless:
                values[position] = copy(values[position], occupant)
        terminator.set_operands(values)


def reads_before_writing(new: Value, old: Value) -> bool:
    """Whether the op that makes `new` reads each element of `old` only before it writes that."""
    op = new.op
    if not isinstance(op, kernel.Generic):
        assert op is not None
        return isinstance(op, Cond) or not any(op in user.ancestors() for user in old.uses)
    loads = [load for load in op.loads if load.tensor is old]
    return not loads or (
        all(load.region is op.body and load.address == store_of(new).address for load in loads)
        and has_independent_points(op)
    )


def set_destination(result: Value, destination: Value) -> None:
    op = result.op
    assert op is not None
    position = result.position
    if isinstance(op, kernel.Generic):
        store = store_of(result)
        position += len(store.values) - [s for s in op.stores for _ in s.values].index(store)
        op = store
    op.set_operand(position, destination)
