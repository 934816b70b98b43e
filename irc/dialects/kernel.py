"""The kernel dialect: loop nests on tensor values, with their schedule as attributes.

%y = kernel.generic %i, %j in [64, 10] {
  %sum = kernel.reduce %k in [784] with {combine = "add"} {
    %a = kernel.load %x[784 * %i + %k]
    %b = kernel.load %w[10 * %k + %j]
    %p = loop.multiply %a, %b
    kernel.yield %p
  }
  kernel.store %sum, %empty[10 * %i + %j]
}

An address counts elements in row-major order, so reshapes, transposes, slices and windows are all
just other addresses. The verifier proves every address in range.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from irc.dialects import dots  # noqa: F401  It registers the ops.
from irc.dialects.combining import Combining
from irc.dialects.constant import ScalarConstant
from irc.dialects.elementwise import OnScalars
from irc.dialects.loop import Index
from irc.dialects.loop.control import Scope
from irc.ir import Effect, Op, Value
from irc.ir.conditions import may_be_nonnegative
from irc.ir.declaration import (
    BOOL,
    COUNT,
    COUNTS,
    POSITIVE,
    POSITIVES,
    SIZE,
    SIZES,
    Attribute,
    Body,
    Operand,
    Operands,
    optional,
)
from irc.ir.expr import UNBOUNDED, Ends, Size, bounds, is_fixed
from irc.ir.limits import MAX_TILE
from irc.ir.printer import Printer
from irc.ir.ranges import lowest, proves
from irc.ir.syntax import ArgumentSyntax, OpSyntax
from irc.ir.types import ScalarType, TensorType, Type, i32, index, is_lane_count


class Empty(Op, name="kernel.empty"):
    """A tensor for kernels to fill. Its elements have no value until they do."""

    def infer(self) -> Type:
        if len(self.results) != 1 or not isinstance(self.results[0].type, TensorType):
            self.fail("needs a tensor type")
        return self.results[0].type


class Yield(Op, name="kernel.yield"):
    """Ends a region, and gives values to the op that holds it."""

    values = Operands((ScalarType, TensorType))
    is_terminator = True


class Nest(Op):
    """A body that runs at every point of a box. `vector_axis` puts `lanes` points in a register."""

    sizes = Attribute(SIZES)
    vector_axis = optional(COUNT)
    lanes = Attribute(POSITIVE, 1)
    body = Body()

    @property
    def axes(self) -> list[Value]:
        return self.body.arguments

    @property
    def extents(self) -> tuple[int, ...]:
        return TensorType(self.sizes, index).static_shape

    def argument_types(self, region: int) -> Sequence[Type]:
        return [index] * len(self.sizes)

    def ends_of(self, value: Value) -> Ends:
        if value.owner is not self.body:
            return UNBOUNDED
        size = self.sizes[value.position]
        return 0, 0 if size == 0 else size - 1

    def verify(self) -> None:
        allowed = Load | Prefetch | Reduce | Index | OnScalars | ScalarConstant
        output = Store if isinstance(self, Generic) else Yield
        for op in self.body:
            if not isinstance(op, (allowed, output)):
                op.fail(f"cannot be in the body of '{self.name}'")
            if not all(isinstance(result.type, ScalarType) for result in op.results):
                op.fail("must give scalars in a kernel")
        if not all(is_fixed(size) and may_be_nonnegative(size - 1) for size in self.sizes):
            self.fail("needs positive sizes")
        if not is_lane_count(self.lanes) or (self.vector_axis or 0) >= max(len(self.sizes), 1):
            self.fail("needs one of its axes as 'vector_axis', and a power of two as 'lanes'")

    @classmethod
    def from_grammar(cls, syntax: OpSyntax, *children: Any) -> None:
        axes, sizes, *_, attributes, body = children
        body.arguments = [ArgumentSyntax(name) for name in axes or ()]
        syntax.attributes, syntax.regions = {**(attributes or {}), "sizes": tuple(sizes)}, [body]

    def print_head(self, printer: Printer, extra: str = "") -> None:
        axes = f"{printer.values(self.axes)} " if self.axes else ""
        printer.write(f"{self.name} {axes}in [{', '.join(map(str, self.sizes))}]{extra}")
        printer.attributes(self, omit=["sizes"], prefix=" with")
        printer.region(self.body)


def nests_around(op: Op) -> list[Nest]:
    """Innermost first, so the last is the kernel."""
    return [each for each in op.ancestors() if isinstance(each, Nest)]


class Generic(Nest, name="kernel.generic"):
    """Runs its body at every point. Its results are the destinations of its stores, in order.

    `tile` is how many points along each axis are computed together in registers, and `order` lists
    the axes from the outermost loop in. Neither changes the result.
    """

    tile = optional(POSITIVES)
    order = optional(COUNTS)
    grammar = '"kernel.generic" [values] "in" subscript ["with" dictionary] region [":" types]'

    @property
    def stores(self) -> list[Store]:
        return [op for op in self.body if isinstance(op, Store)]

    @property
    def loads(self) -> list[Load]:
        return [op for op in self.body.walk() if isinstance(op, Load)]

    @property
    def destinations(self) -> list[Value]:
        """For each result, the tensor that it starts from."""
        return [destination for store in self.stores for destination in store.destinations]

    def effects(self) -> Effect:
        return Effect.NONE  # Its stores only make its results.

    def infer(self) -> list[Type]:
        return [destination.type for destination in self.destinations]

    def verify(self) -> None:
        super().verify()
        if self.order is not None and sorted(self.order) != list(range(len(self.sizes))):
            self.fail("needs an 'order' that lists each axis once")
        if self.tile is not None and len(self.tile) != len(self.sizes):
            self.fail("needs a 'tile' with a size for each axis")
        if self.tile and self.vector_axis is not None and self.tile[self.vector_axis] % self.lanes:
            self.fail("needs a 'tile' of whole vectors")
        if math.prod(self.tile or ()) > MAX_TILE * (1 if self.vector_axis is None else self.lanes):
            self.fail(f"may have a 'tile' of {MAX_TILE} vectors at most")

    @classmethod
    def from_grammar(cls, syntax: OpSyntax, *children: Any) -> None:
        super().from_grammar(syntax, *children[:-1])
        syntax.types = children[-1]

    def print(self, printer: Printer) -> None:
        self.print_head(printer)
        printer.result_types(self)


class Reduce(Nest, Combining, name="kernel.reduce"):
    """Combines what its body yields at every point. A combining region starts from `init`, and
    goes in row-major order unless it is `unordered`."""

    initial_values = Operands(ScalarType)
    unordered = Attribute(BOOL, False)
    combiner = Body(optional=True)
    grammar = (
        '"kernel.reduce" [values] "in" subscript ["init" values] ["with" dictionary] region'
        ' ["combine" region] [":" types]'
    )

    @property
    def may_reorder(self) -> bool:
        return self.unordered or self.combine is not None

    def argument_types(self, region: int) -> Sequence[Type]:
        return [each.type for each in self.operands] * 2 if region else super().argument_types(0)

    def infer(self) -> list[Type]:
        types = [value.type for value in self.body.yielded]
        self.check_combiner(types)
        if [each.type for each in self.operands] != ([] if self.combine else types):
            self.fail("needs an initial value for each result if, and only if, it has a region")
        return types

    @classmethod
    def from_grammar(cls, syntax: OpSyntax, *children: Any) -> None:
        super().from_grammar(syntax, *children[:-2])
        syntax.operands, syntax.types = children[2] or [], children[-1]
        syntax.regions += filter(None, [children[-2]])

    def print(self, printer: Printer) -> None:
        self.print_head(printer, f" init {printer.values(self.operands)}" if self.operands else "")
        if self.combining_region:
            printer.region(self.combining_region, prefix=" combine ", with_header=True)
        printer.result_types(self)


class Access(Op):
    is_indexed = True

    @property
    def address(self) -> Size:
        return self.indices[0]

    def check_address(self, tensor: Value) -> None:
        if not isinstance(self.region.op, Nest):
            self.fail("must be in a kernel")
        if len(self.indices) != 1:
            self.fail("takes one address, which counts elements in row-major order")
        low, high = bounds(self.address)
        if low >= 0 and high < bounds(tensor.shaped.count)[0]:
            return
        gaps = lowest(self.address), lowest(tensor.shaped.count - 1 - self.address)
        if not all(gap is not None and (proves(gap) or may_be_nonnegative(gap)) for gap in gaps):
            self.fail(f"may reach from {low} to {high}, which is outside {tensor.type}")


class Load(Access, name="kernel.load"):
    """One element. With `pack`, what a register tile will load is first copied side by side.
    With `word`, it is an i32 of as many narrow integers as fit, the first in its low bits."""

    tensor = Operand()
    pack = Attribute(BOOL, False)
    word = Attribute(BOOL, False)

    def infer(self) -> Type:
        return i32 if self.word else self.tensor.element

    def verify(self) -> None:
        self.check_address(self.tensor)
        element, sizes = self.tensor.element, (self.address, self.tensor.shaped.count)
        if self.word and (not element.is_integer or element.bits > 16 or self.pack):
            self.fail("can only read integers of 8 or 16 bits as a word, and cannot pack that")
        if self.word and any(size % (32 // element.bits) != 0 for size in sizes):
            self.fail("needs an address and a tensor of whole words")


class Prefetch(Op, name="kernel.prefetch"):
    """Asks for an element to be brought into the cache, once for each register tile and at its
    first point. It does nothing else, in range or not."""

    tensor = Operand()
    is_indexed = True

    def infer(self) -> list[Type]:
        if not isinstance(self.region.op, Nest) or len(self.attributes["index"].expressions) != 1:
            self.fail("must be in a kernel, and takes one address")
        return []

    def evaluate(self, tensor: object) -> None:
        pass


class Store(Access, Combining, name="kernel.store"):
    """Puts values, which come first, into as many destinations, combining them with what is there
    if it has a combiner. Points that store to one place do so in order along each axis."""

    arguments = Operands((ScalarType, TensorType))
    combiner = Body(optional=True)
    effect = Effect.WRITE

    @property
    def values(self) -> tuple[Value, ...]:
        return self.arguments[: len(self.arguments) // 2]

    @property
    def destinations(self) -> tuple[Value, ...]:
        return self.arguments[len(self.arguments) // 2 :]

    @property
    def combines(self) -> bool:
        return bool(self.combine or self.regions)

    def argument_types(self, region: int) -> list[Type]:
        return [value.type for value in self.values] * 2

    def infer(self) -> list[Type]:
        types = [value.type for value in self.values]
        tensors = [each for each in self.destinations if isinstance(each.type, TensorType)]
        if not types or types != [tensor.element for tensor in tensors]:
            self.fail("needs scalars, and then as many tensors of their types")
        self.check_combiner(types, required=False)
        return []

    def verify(self) -> None:
        for destination in self.destinations:
            self.check_address(destination)


class Tiles(Scope, name="kernel.tiles"):
    """Kernels that run together on one thread, a few rows at a time, so that what they hand each
    other stays in its cache.

    The first axis of each kernel counts the `rows`, and a row reads only its own part of the other
    kernels' results. A thread takes a multiple of `step` rows at once, and `most` at most. Without
    `rows`, one thread runs the kernels whole. Tiles that are done `ahead` read nothing but frozen
    parameters, and so need not run in every call.
    """

    rows = optional(SIZE)
    step = Attribute(POSITIVE, 1)
    most = optional(POSITIVE)
    ahead = Attribute(BOOL, False)
    grammar = '"kernel.tiles" ["with" dictionary] region [":" types]'

    @property
    def kernels(self) -> list[Generic]:
        return [op for op in self.body if isinstance(op, Generic)]

    def infer(self) -> list[Type]:
        return [value.type for value in self.body.yielded]

    def verify(self) -> None:
        for op in self.body:
            if not isinstance(op, Generic | Yield):
                op.fail("cannot be in 'kernel.tiles'")
        for kernel in self.kernels if self.rows else ():
            if kernel.sizes[:1] != (self.rows,):
                kernel.fail(f"needs a first axis of {self.rows} rows, like the tiles it is in")
            if kernel.tile and self.step % kernel.tile[0] and self.step < bounds(self.rows or 0)[1]:
                kernel.fail(f"needs a tile whose rows divide the step of {self.step}")
        if (self.most or self.step) % self.step:
            self.fail("needs 'most' to be a multiple of 'step'")
