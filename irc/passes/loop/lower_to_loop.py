"""Tensors to buffers, and kernels to loops."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from irc.dialects import kernel, loop
from irc.dialects.constant import Data, TensorConstant
from irc.dialects.func import RESULT, TIED, Function, Port
from irc.dialects.graph.control import Call, Cond, While
from irc.dialects.graph.indexing import CheckRange
from irc.dialects.graph.reduction import Cumulative, Sort
from irc.ir import Error, Module, Op, Pass, Region, Value, builder
from irc.ir.attributes import UNIT
from irc.ir.expr import bounds, minimum
from irc.ir.rewriter import erase_dead
from irc.ir.types import DYNAMIC, MemRefType, TensorType, Type, bind_sizes
from irc.passes.graph.shapes.sizes import substitute_within
from irc.passes.graph.variables.lift_variables import LiftVariables
from irc.passes.kernel.analysis import flops, is_ahead, is_fresh, is_frozen, stays_in_row, store_of
from irc.passes.kernel.parallelize_loops import BY_ROWS, shared_tiles
from irc.passes.kernel.place_results import PlaceResults
from irc.passes.kernel.storage import Origins, overwritten, passed_through
from irc.passes.loop.building import Storage, allocate, copy_buffer, parallel, view
from irc.passes.loop.check_bounds import CHECKED, CheckBounds
from irc.passes.loop.kernel_loops import RowRange, build_loops
from irc.passes.loop.schedule_checks import check_lanes, check_rows
from irc.passes.loop.sequences import build_check, build_cumulative
from irc.passes.loop.sorting import build_sort


@dataclass(frozen=True)
class LowerToLoop(Pass, name="lower-to-loop"):
    """Gives every tensor a buffer, and spells out each kernel's schedule as loops and vectors.

        func.func @f(%x: tensor<8xf32>) -> tensor<8xf32>

    becomes

        func.func @f(%x: memref<8xf32>, %y: memref<8xf32> {irc.result})

    Only the func and loop dialects remain.
    """

    requires = (LiftVariables(), PlaceResults(), CheckBounds())

    def run(self, module: Module) -> None:
        called = {op.function for op in module.walk() if isinstance(op, Call)}
        for function in module.all(Function):
            signature = function.function_type
            is_done = not signature.results and all(type(t) is MemRefType for t in signature.inputs)
            if not (function.works_on_buffers and (is_done or function.is_private)):
                _Lowering(function).run()
        for function in called:
            if function.is_private:
                function.erase()


class _Lowering:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.storage: dict[Value, Storage] = {}
        self.values: dict[Value, Value] = {}
        """For what is in the loop dialect already, its copy."""
        self.origins = Origins()
        self.current: dict[Value, Value] = {}
        """For each origin, the tensor that its buffer holds now."""
        self.rows: RowRange | None = None
        """Inside a loop that threads go through on their own."""

    def run(self) -> None:
        old = self.function
        for port in old.input_ports + old.output_ports:
            if DYNAMIC in port.type.shape:
                message = f"the sizes of {port.type} must be known; give the inputs with --input"
                raise Error(message, old.location)
        types = old.function_type.inputs + old.function_type.results
        if not old.works_on_buffers and not all(isinstance(t, TensorType) for t in types):
            old.fail(
                "mixes tensors with buffers or scalars; put the loops in a function of their own"
            )
        new = Function.empty(old.sym_name, old.location)
        new.attributes |= {
            k: v for k, v in old.attributes.items() if "." in k or k == "sym_visibility"
        }
        new.attributes[CHECKED] = UNIT
        old.region.insert(new, old)
        with builder.at_end(new.body, old.location):
            homes = self.declare(new)
            self.region(old.body, homes)
        new.set_returns([])
        erase_dead(new.body)
        old.erase()

    def declare(self, new: Function) -> list[Storage]:
        """Adds the parameters, and gives the storage of each returned value."""

        def parameters(ports: list[Port], marks: dict[str, object]) -> list[Value]:
            types = (MemRefType(port.type.shape, port.type.element) for port in ports)
            pairs = zip(types, ports, strict=True)
            return new.add_parameters(
                [(x, port.name, port.attributes | marks) for x, port in pairs]
            )

        def flat(buffer: Value) -> Storage:
            return Storage.of(buffer)

        old = self.function
        pairs = list(zip(old.parameters, old.parameter_attributes, strict=True))
        inputs = [value for value, attributes in pairs if RESULT not in attributes]
        for value, buffer in zip(inputs, parameters(old.input_ports, {}), strict=True):
            self.storage[value] = flat(buffer)
            if old.works_on_buffers:
                self.values[value] = _read(buffer, value.type)
        buffers = parameters(old.output_ports, {RESULT: UNIT})
        homes = []
        for buffer, port in zip(buffers, old.output_ports, strict=True):
            if port.tied is not None:
                buffer.name = f"{inputs[port.tied].name or 'arg'}_new"
            homes.append(flat(buffer.named("result")))
            if port.tied is not None:
                self.storage[inputs[port.tied]] = homes[-1]
        results = [value for value, attributes in pairs if RESULT in attributes]
        self.values.update(zip(results, buffers[len(old.returned) :], strict=True))
        return homes

    def region(self, region: Region, homes: Sequence[Storage] = ()) -> None:
        """Lowers the ops, so that what they yield ends up in `homes`."""
        for op in region:
            self.origins.add(op)
        for value, home in zip(region.yielded, homes, strict=False):
            origin = self.origins[value]
            is_wrong = (
                isinstance(origin.op, TensorConstant)
                or self.storage.setdefault(origin, home).buffer is not home.buffer
            )
            if is_wrong and isinstance(value.type, TensorType):
                assert region.last
                region.last.fail(f"needs {value} in another buffer; --place-results sees to that")
        buffers = {home.buffer for home in homes}
        writable = {
            x for x in region.arguments if x in self.storage and self.storage[x].buffer in buffers
        }
        self.ahead([op for op in region if isinstance(op, kernel.Tiles) and op.ahead])
        passed = set(passed_through(region).values() if isinstance(region.op, Cond) else ())
        for op in region:
            with builder.located(op.location):
                self.check_intact(op, passed)
                self.check_owned(op, writable)
                if not (op.is_terminator or is_ahead(op)):
                    self.op(op)
        for value, home in zip(region.yielded, homes, strict=False):
            if not isinstance(value.type, TensorType):
                _write(self.values[value], home)

    def ahead(self, ops: list[kernel.Tiles]) -> None:
        """Only what the calls themselves read is kept."""
        for op in ops:
            if any(map(overwritten, op.kernels)):
                op.fail("cannot be done ahead, since it works in place")
            for value in op.inputs():
                if isinstance(value.op, TensorConstant):
                    self.op(value.op)
                elif not (is_frozen(value) or is_fresh(value)):
                    op.fail(f"cannot be done ahead, since {value} is not frozen")
            for result in op.results:
                if not all(is_ahead(user.ancestor_in(op.region)) for user in result.uses):
                    kept = allocate(result.shaped.count, result.element, result.name, kept=True)
                    if self.storage.setdefault(self.origins[result], Storage(kept)).buffer != kept:
                        op.fail(f"cannot be done ahead, since {result} is returned")
        if ops:
            once = loop.Ahead.create(regions=[Region()], types=[])
            for op in ops:
                with builder.at_end(once.body, op.location):
                    self.tiles(op)
            once.verify()

    def check_intact(self, op: Op, passed: set[Value]) -> None:
        """Hand-written schedules could read a tensor after its buffer has been reused."""
        for each in op.body if isinstance(op, kernel.Tiles) else [op]:
            for value in (value for value in each.inputs() if value not in passed):
                if self.current.get(self.origins[value], value) is not value:
                    each.fail(f"reads {value} after it was overwritten")
            self.current.update((self.origins[new], new) for new in overwritten(each))
        self.current.update((self.origins[new], new) for new in overwritten(op))

    def check_owned(self, op: Op, writable: set[Value]) -> None:
        """They could also overwrite an argument, a constant, or what is outside their loop."""
        for each in op.kernels if isinstance(op, kernel.Tiles) else [op]:
            for old in overwritten(each).values():
                origin = self.origins[old]
                is_local = origin.op and origin.op.ancestor_in(op.region)
                if not (origin in writable or is_local) or isinstance(origin.op, TensorConstant):
                    each.fail(f"would overwrite {origin}; store into a copy of it")

    def place(self, value: Value) -> Storage:
        """The value's storage, which is allocated here if it is the first to live in it."""
        origin = self.origins[value]
        if origin not in self.storage:
            self.storage[origin] = Storage(allocate(value.shaped.count, value.element, value.name))
        self.storage[value] = self.storage[origin]
        return self.storage[value]

    def op(self, op: Op) -> None:
        if isinstance(op, kernel.Generic):
            for result in op.results:
                self.place(result)
            whole = parallel(1, None, lambda begin, end: self.generic(op, None))
            whole.attributes[loop.FLOPS] = flops(op)
        elif isinstance(op, kernel.Tiles):
            self.tiles(op)
        elif isinstance(op, kernel.Empty):
            self.place(op.result)
        elif isinstance(op, TensorConstant):
            if op.result not in self.storage:
                data = Data.emit(value=op.dense).named(op.result.name)
                self.storage[op.result] = Storage.of(data)
        elif isinstance(op, CheckRange):
            build_check(op, self.storage[op.x])
        elif isinstance(op, Cumulative | Sort):
            xs, results = [self.storage[x] for x in op.xs], list(map(self.place, op.results))
            if isinstance(op, Sort):
                build_sort(op, xs, results)
            else:
                build_cumulative(op, xs, results)
        elif isinstance(op, While):
            self.while_loop(op)
        elif isinstance(op, Cond):
            self.branches(op)
        elif isinstance(op, Call) and op.function.works_on_buffers:
            self.call(op)
        elif all(each.name.startswith("loop.") for each in op.walk()):
            if not self.function.works_on_buffers:
                op.fail("works outside kernels, so it must be in a function on buffers; call that")
            builder.insert(op.clone(self.values))
        else:
            op.fail("cannot be lowered to loops")

    def generic(self, op: kernel.Generic, rows: RowRange | None) -> None:
        for result in op.results:
            self.place(result)
        check_lanes(op)
        build_loops(op, self.storage, rows)

    def tiles(self, op: kernel.Tiles) -> None:
        for result in op.results:
            self.place(result)
        if not self.rows:
            self.share_rows(op, partial(self.kernels, op))
        else:
            self.kernels(op, self.rows if op.rows else None)

    def share_rows(self, op: kernel.Tiles, body: Callable[[RowRange], None]) -> None:
        # Until --tile has chosen a step, it may be less than a vector.
        step = math.lcm(op.step, *(each.lanes for each in op.kernels if each.vector_axis == 0))
        count = (op.rows + step - 1) // step if op.rows else 1
        most = -(-op.most // step) if op.most else None
        most = most if most and most < bounds(count)[1] else None
        if count != 1:
            check_rows(op)
        shared = parallel(count, most, lambda a, b: body(RowRange(a, b, step, count, most)))
        shared.attributes[loop.FLOPS] = sum(map(flops, op.kernels))

    def kernels(self, op: kernel.Tiles, rows: RowRange | None) -> None:
        for each in op.kernels:
            # What never leaves the loop only needs room for one range of rows.
            for result in each.results:
                is_inner = rows and rows.count != 1 and self.origins[result] not in self.storage
                if rows and op.rows and is_inner and stays_in_row(store_of(result)):
                    row = result.shaped.count // op.rows
                    held = minimum(rows.most * rows.step, op.rows) if rows.most else op.rows
                    buffer = allocate(held * row, result.element, result.name)
                    start = rows.begin * rows.step * row
                    self.storage[self.origins[result]] = Storage(buffer, start)
            self.generic(each, rows)

    def while_loop(self, op: While) -> None:
        homes = list(map(self.place, op.results))
        if BY_ROWS not in op.attributes:
            return self.trips(op, homes)
        tiles = shared_tiles(op)
        if tiles is None:
            op.fail(f"is marked '{BY_ROWS}', but its rows depend on each other")

        def own_trips(rows: RowRange) -> None:
            for position, home in enumerate(homes):
                if op.results[position].shaped.count == 1:
                    homes[position] = Storage(allocate(1, home.buffer.element, home.buffer.name))
                    homes[position].store(home.load(0), 0)
            self.rows = rows
            self.trips(op, homes)
            self.rows = None

        self.share_rows(tiles, own_trips)

    def trips(self, op: While, homes: list[Storage]) -> None:
        for region in op.regions:
            self.storage.update(zip(region.arguments, homes, strict=True))
        new = loop.While.create(regions=[Region(), Region()], types=[])
        with builder.at_end(new.condition):
            self.region(op.condition)
            loop.Yield.create(self.storage[op.condition.yielded[0]].load(0))
        with builder.at_end(new.body):
            self.region(op.body, homes)

    def branches(self, op: Cond) -> None:
        homes, condition = list(map(self.place, op.results)), self.storage[op.condition].load(0)
        new = loop.If.create(condition, regions=[Region(), Region()], types=[])
        for branch, region in zip(op.regions, new.regions, strict=True):
            with builder.at_end(region):
                self.region(branch, homes)

    def call(self, op: Call) -> None:
        """Puts a function on buffers in place of its call."""
        callee, values = op.function.clone({}), dict[Value, Value]()
        declared = (port.type for port in callee.input_ports)
        substitute_within(callee, bind_sizes(declared, (x.type for x in op.arguments)))
        inputs, results = (self.storage[x] for x in op.arguments), list(map(self.place, op.results))
        buffers = iter(results[len(callee.returned) :])
        for value, attributes in zip(callee.parameters, callee.parameter_attributes, strict=True):
            if TIED in attributes:
                op.fail(f"cannot call @{op.callee}, which has a tied result")
            storage = next(buffers if RESULT in attributes else inputs)
            values[value] = _read(storage.buffer, value.type)
        for inner in callee.body:
            if not inner.is_terminator:
                builder.insert(inner.clone(values))
        for value, home in zip(callee.returned, results, strict=False):
            _write(values[value], home)


def _read(buffer: Value, type_: Type) -> Value:
    """What a function on buffers gets as a parameter of this type."""
    if isinstance(type_, MemRefType):
        return view(buffer, type_.shape)
    return Storage.of(buffer).load(0, type_)


def _write(value: Value, home: Storage) -> None:
    """Delivers what such a function returns."""
    if isinstance(value.type, MemRefType):
        copy_buffer(value, home.buffer)
    else:
        home.store(value, 0)
