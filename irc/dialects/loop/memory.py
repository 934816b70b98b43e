"""Buffers, and the loads and stores on them."""

from __future__ import annotations

from irc.dialects.checks import RangeCheck
from irc.dialects.constant import Data
from irc.dialects.func import RESULT, Function
from irc.dialects.loop.values import lanes_of
from irc.ir import Effect, Op, Region, Value
from irc.ir.declaration import BOOL, SIZE, Attribute, Operand, optional
from irc.ir.diagnostics import plural
from irc.ir.expr import Size, bounds
from irc.ir.types import MemRefType, ScalarType, Type, VectorType, sizes_may_agree


def _declared_buffer(op: Op) -> MemRefType:
    type_ = op.results[0].type if op.results else None
    if not isinstance(type_, MemRefType):
        op.fail("needs a memref type")
    return type_


class Alloc(Op, name="loop.alloc"):
    """A buffer that lives to the end of its region. Its elements have no value yet.

    Memory planning gives it an `offset` in bytes: into the thread's own scratch memory if it is
    inside `loop.parallel`, and into the call's workspace otherwise. A `kept` buffer has
    neither: `loop.ahead` fills it, and all calls read it.
    """

    offset = optional(SIZE)
    kept = Attribute(BOOL, False)
    effect = Effect.ALLOCATE

    def infer(self) -> Type:
        return _declared_buffer(self)

    def verify(self) -> None:
        if self.kept and not (
            isinstance(self.region.op, Function) and self.result.shaped.is_static
        ):
            self.fail("can only be kept at the top of a function, and with known sizes")


class View(Op, name="loop.view"):
    """The same buffer with another shape."""

    buffer = Operand(MemRefType)

    def infer(self) -> Type:
        type_ = _declared_buffer(self)
        if not sizes_may_agree(type_.count, self.buffer.shaped.count):
            self.fail(f"cannot view {self.buffer.type} as {type_}")
        return type_.with_element(self.buffer.element)


def underlying_buffer(buffer: Value) -> Value:
    while isinstance(buffer.op, View):
        buffer = buffer.op.buffer
    return buffer


class Access(Op):
    """A vector's lanes lie `stride` apart along the last axis. With `count`, only that many lanes
    touch memory, and the others load as zero."""

    stride = Attribute(SIZE, 1)
    count = optional(SIZE)
    is_indexed = True

    @property
    def accessed(self) -> Value:
        """The buffer."""
        return self.declared_operands[-1]

    @property
    def moved_type(self) -> Type:
        raise NotImplementedError

    @property
    def active_lanes(self) -> Size:
        return lanes_of(self, self.moved_type) if self.count is None else self.count

    def check_access(self, moved: Type) -> None:
        buffer, given = self.accessed, len(self.attributes["index"].expressions)
        if given != buffer.rank:
            self.fail(f"needs {plural(buffer.rank, 'index value')} for {buffer.type}, not {given}")
        if moved.element is not buffer.element:
            self.fail(f"cannot move {moved} to or from {buffer.type}")
        lanes = lanes_of(self, moved)
        fewest, most = bounds(1 if self.count is None else self.count)
        if fewest < 0 or most > lanes or (lanes > 1 and not buffer.rank):
            self.fail(f"cannot move {self.count or lanes} lanes of {moved} with {buffer.type}")


class Load(Access, name="loop.load"):
    """`loop.load %x[%i, %j]` reads an element, or a vector if its type says so."""

    buffer = Operand(MemRefType)
    effect = Effect.READ

    @property
    def moved_type(self) -> Type:
        return self.results[0].type if self.results else self.buffer.element

    def infer(self) -> Type:
        self.check_access(self.moved_type)
        return self.moved_type


class Store(Access, name="loop.store"):
    """`loop.store %v, %y[%i, %j]` writes an element or a vector."""

    value = Operand((ScalarType, VectorType))
    buffer = Operand(MemRefType)
    effect = Effect.WRITE

    @property
    def moved_type(self) -> Type:
        return self.value.type

    def infer(self) -> list[Type]:
        self.check_access(self.value.type)
        return []

    def verify(self) -> None:
        buffer = underlying_buffer(self.buffer)
        if isinstance(buffer.op, Data):
            self.fail(f"writes to {buffer}, which is constant")
        is_kept = isinstance(buffer.op, Alloc) and buffer.op.kept
        if is_kept and not any(op.name == "loop.ahead" for op in self.ancestors()):
            self.fail(f"writes to {buffer}, which only 'loop.ahead' may fill")
        function = buffer.owner.op if isinstance(buffer.owner, Region) else None
        if isinstance(function, Function):
            marks = function.arg_attrs
            if buffer.position >= len(marks) or RESULT not in marks[buffer.position]:
                self.fail(f"writes to the input {buffer}; mark it {{{RESULT}}} if it is a result")


class Prefetch(Op, name="loop.prefetch"):
    """Asks for an element to be brought into the cache. It does nothing else, in range or not."""

    buffer = Operand(MemRefType)
    for_writing = Attribute(BOOL, False)
    is_indexed = True

    def infer(self) -> list[Type]:
        if self.buffer.rank != 1 or len(self.attributes["index"].expressions) != 1:
            self.fail("takes a buffer of rank 1, and one index")
        return []

    def evaluate(self, buffer: object) -> None:
        pass


class Check(RangeCheck, name="loop.check"):
    """`loop.check [%i] {high = 8}` stops the program unless the index is in `[low, high)`."""

    is_indexed = True

    def infer(self) -> list[Type]:
        if len(self.attributes["index"].expressions) != 1:
            self.fail("checks one index")
        return []
