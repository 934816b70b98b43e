"""Which kernels share a parallel loop."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field

from irc.dialects import kernel
from irc.dialects.constant import ConstantOp
from irc.ir import Effect, Module, Op, Pass, Region, Value, builder
from irc.ir.expr import Size
from irc.ir.ranges import common_factor
from irc.passes.kernel.analysis import (
    is_ahead,
    is_free,
    is_scheduled,
    stays_in_row,
    store_of,
    tensor_regions,
    work,
)
from irc.passes.kernel.axes import split_axis
from irc.passes.kernel.division import Division, are_few, widen_rows
from irc.passes.kernel.place_results import PlaceResults
from irc.passes.kernel.storage import overwritten
from irc.target import DEFAULT_TARGET, Target, target_named

_MAX_KERNELS = 40
WORTH_THREADS = 25_000
"""In vector instructions: a few microseconds, against a fraction of one to start and join."""


@dataclass(frozen=True)
class Parallelize(Pass, name="parallelize"):
    """Puts every kernel in a `kernel.tiles`, together with those that need only its own rows.

        %max = kernel.generic %i in [512] { ... }
        %exp = kernel.generic %i, %j in [512, 1024] { ... kernel.load %max[%i] ... }

    becomes

        %exp = kernel.tiles with {rows = 512} { %max = ...  %e = ...  kernel.yield %e }

    A kernel on its own is divided along its best axis. Small ones are left to one thread.
    """

    target: str = DEFAULT_TARGET
    requires = (PlaceResults(),)

    def run(self, module: Module) -> None:
        for region in tensor_regions(module):
            if any(map(is_free, region)) and not any(map(is_scheduled, region)):
                _Grouping(region, target_named(self.target)).run()


@dataclass
class _Group:
    kernels: list[kernel.Generic] = field(default_factory=list)
    rows: Size = 0
    """0 for one thread."""


class _Grouping:
    def __init__(self, region: Region, target: Target) -> None:
        self.region = region
        self.ops = [op for op in region if not _is_instant(op) and not op.is_terminator]
        kernels = [op for op in self.ops if isinstance(op, kernel.Generic) and is_free(op)]
        self.work: dict[Op, int] = {op: work(op) * 32 // target.vector_bits for op in kernels}
        self.division = Division(region, target)
        heavy = (op for op in kernels if 4 * self.work[op] >= WORTH_THREADS)
        widen_rows(heavy, self.division.updated)
        self.rows: dict[Op, Size] = {op: self.division.rows(op) for op in kernels}
        self.needs = self.find_needs()

    def find_needs(self) -> dict[Op, dict[Op, bool]]:
        """For each op, those that must come first, and whether all of each must finish first."""
        needs: dict[Op, dict[Op, bool]] = {op: {} for op in self.ops}
        readers: dict[Value, list[Op]] = defaultdict(list)
        last_effect: list[Op] = []
        for op in self.ops:
            meetings = [(value.op, value) for value in op.inputs() if value.op in needs]
            for old in overwritten(op).values():
                meetings += [(reader, old) for reader in readers[old]]
                needs[op].update(dict.fromkeys(last_effect, True))
            for other, tensor in meetings:
                assert other is not None
                needs[op][other] = needs[op].get(other) or not self.meet_by_rows(op, other, tensor)
            for value in op.inputs():
                readers[value].append(op)
            if not isinstance(op, kernel.Generic) and op.effects() != Effect.NONE:
                needs[op].update(dict.fromkeys(last_effect, True))
                last_effect = [op]
        return needs

    def meet_by_rows(self, first: Op, second: Op, tensor: Value) -> bool:
        """Whether each row of two kernels touches only its own share of `tensor`."""
        rows = self.rows.get(first, 0), self.rows.get(second, 0)
        pair = [op for op in (first, second) if isinstance(op, kernel.Generic)]
        if not all(rows) or any(are_few(common_factor(*rows), op) for op in pair):
            return False
        inside = (each for op in (first, second) for each in op.walk())
        accesses = [x for x in inside if isinstance(x, kernel.Access) and tensor in x.operands]
        accesses += [store_of(tensor)] if tensor.op in (first, second) else []
        return all(map(stays_in_row, accesses))

    def levels(self) -> list[list[Op]]:
        """The ops in rounds, each of which needs the earlier ones to have finished."""
        # As late as possible brings an op's side inputs next to it. As early as possible after
        # that brings its side outputs.
        level = dict.fromkeys(self.ops, 0)
        for op in reversed(self.ops):
            for needed, whole in self.needs[op].items():
                level[needed] = min(level[needed], level[op] - whole)
        rounds = defaultdict(list)
        for op in self.ops:
            earliest = (level[needed] + whole for needed, whole in self.needs[op].items())
            level[op] = max(earliest, default=level[op])
            rounds[level[op]].append(op)
        return [rounds[number] for number in sorted(rounds)]

    def components(self, ops: list[Op]) -> list[list[Op]]:
        """The ops of one round, parted into those that have to do with each other."""
        leader = {op: op for op in ops}

        def find(op: Op) -> Op:
            while leader[op] is not op:
                leader[op] = leader[leader[op]]
                op = leader[op]
            return op

        for op in ops:
            for needed in self.needs[op]:
                if needed in leader:
                    leader[find(op)] = find(needed)
        parts = defaultdict(list)
        for op in ops:
            parts[find(op)].append(op)
        return list(parts.values())

    def groups(self, component: list[Op]) -> list[_Group]:
        groups = [_Group()]
        for op in component:
            assert isinstance(op, kernel.Generic)
            shared = common_factor(groups[-1].rows, self.rows[op])
            if groups[-1].kernels and (
                are_few(shared, op) or len(groups[-1].kernels) >= _MAX_KERNELS
            ):
                groups.append(_Group())
            groups[-1].kernels.append(op)
            groups[-1].rows = common_factor(groups[-1].rows, self.rows[op])
        for group in groups:
            if sum(self.work[op] for op in group.kernels) < WORTH_THREADS:
                group.rows = 0
            elif len(group.kernels) == 1:
                group.rows = self.division.lead_with_best_axis(group.kernels[0])
        return groups

    def schedule(self, ops: list[Op]) -> list[_Group | Op]:
        """One round. Small kernels come first, where they may join those of the last round."""
        parts = self.components(ops)
        parts.sort(key=lambda part: sum(self.work.get(op, math.inf) for op in part))
        items: list[_Group | Op] = []
        hosts: dict[Size, _Group] = {}
        for part in reversed(parts):
            if part[0] not in self.work:
                items[:0] = part
                continue
            groups = self.groups(part)
            # Lone kernels with the same number of rows save a wait for each other.
            rows = groups[0].rows or self.rows[part[0]]
            if len(part) == 1 and rows in hosts and len(hosts[rows].kernels) < _MAX_KERNELS:
                hosts[rows].kernels += groups[0].kernels
                continue
            if len(part) == 1 and groups[0].rows:
                hosts[rows] = groups[0]
            items[:0] = groups
        return items

    def run(self) -> None:
        end, serial = self.region.terminator, _Group()

        def emit(item: _Group | Op) -> None:
            if isinstance(item, Op) or item.kernels:
                self.region.insert(
                    item if isinstance(item, Op) else enclose(item.kernels, item.rows), end
                )

        for ops in self.levels():
            for item in self.schedule(ops):
                is_serial = isinstance(item, _Group) and not item.rows
                if not is_serial or len(serial.kernels) >= _MAX_KERNELS:
                    emit(serial)
                    serial = _Group()
                if isinstance(item, _Group) and is_serial:
                    serial.kernels += item.kernels
                else:
                    emit(item)
        emit(serial)


def _is_instant(op: Op) -> bool:
    return isinstance(op, kernel.Empty | ConstantOp) or is_ahead(op)


def enclose(kernels: list[kernel.Generic], rows: Size, ahead: bool = False) -> kernel.Tiles:
    """Moves the kernels into a detached `kernel.tiles`; with 0 `rows`, for one thread."""
    body = Region()
    tiles = kernel.Tiles((), {k: v for k, v in (("rows", rows), ("ahead", ahead)) if v}, [body])
    tiles.location = kernels[0].location
    for op in kernels:
        body.insert(op)
        if rows and op.sizes[0] != rows:
            split_axis(op, 0, op.sizes[0] // rows)
    escaping = []
    for value in (result for op in kernels for result in op.results):
        if outside := [user for user in value.uses if not user.ancestor_in(body)]:
            escaping.append(value)
            result = tiles.add_result(value.type, value.name)
            for user in outside:
                user.replace_operand(value, result)
    with builder.at_end(body, tiles.location):
        kernel.Yield.create(*escaping)
    return tiles
