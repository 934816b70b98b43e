"""Values, and the regions in which they are defined."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self

from irc.ir.expr import UNBOUNDED, Bounds, Ends, Expr, bounds
from irc.ir.operators import Arithmetic
from irc.ir.types import ScalarType, Shape, ShapedType, Type

if TYPE_CHECKING:
    from irc.ir.op import Op


class Value(Arithmetic):
    """A result of an op or an argument of a region."""

    __slots__ = ("_position", "name", "owner", "type", "uses")

    def __init__(self, type_: Type, owner: Op | Region, name: str | None = None) -> None:
        self.type = type_
        self.owner = owner
        self.name = name
        self.uses: dict[Op, None] = {}
        """The ops that have this value as an operand, as an ordered set."""
        self._position = 0

    @property
    def op(self) -> Op | None:
        """The op whose result this is."""
        return None if isinstance(self.owner, Region) else self.owner

    @property
    def region(self) -> Region:
        """The region in which the value is defined."""
        return self.owner if isinstance(self.owner, Region) else self.owner.region

    @property
    def position(self) -> int:
        """Its place among its owner's results or arguments."""
        values = self.owner.arguments if isinstance(self.owner, Region) else self.owner.results
        if self._position >= len(values) or values[self._position] is not self:
            for position, value in enumerate(values):
                value._position = position
        return self._position

    @property
    def shaped(self) -> ShapedType:
        assert isinstance(self.type, ShapedType), self.type
        return self.type

    @property
    def shape(self) -> Shape:
        return self.shaped.shape

    @property
    def rank(self) -> int:
        return self.shaped.rank

    @property
    def element(self) -> ScalarType:
        return self.type.element

    def ends(self) -> Ends:
        """The range of an integer scalar, as far as its definition tells."""
        op = self.owner.op if isinstance(self.owner, Region) else self.owner
        return op.ends_of(self) if op else UNBOUNDED

    def bounds(self) -> Bounds:
        """The same range in numbers."""
        low, high = self.ends()
        return (
            bounds(low)[0] if isinstance(low, Expr) else low,
            bounds(high)[1] if isinstance(high, Expr) else high,
        )

    def named(self, name: str | None) -> Self:
        """Gives the value a name unless it has one."""
        self.name = self.name or name
        return self

    def replace_uses(self, new: Value) -> None:
        for user in list(self.uses):
            user.replace_operand(self, new)

    def __repr__(self) -> str:
        return f"%{self.name or hex(id(self))}"


class Region:
    """Arguments and a list of ops, which may use any value defined before or around them."""

    __slots__ = ("arguments", "first", "last", "op", "symbols")

    def __init__(self, types: Iterable[Type] = ()) -> None:
        self.arguments = [Value(type_, self) for type_ in types]
        self.first: Op | None = None
        self.last: Op | None = None
        self.op: Op | None = None
        self.symbols: dict[Any, Op] | None = None
        """A module's ops by name, once it has looked one up. Some may have left since."""

    def add_argument(self, type_: Type, name: str | None = None) -> Value:
        self.arguments.append(Value(type_, self, name))
        return self.arguments[-1]

    def __iter__(self) -> Iterator[Op]:
        """The ops that are here now, so the caller may change the region as it goes."""
        ops, op = [], self.first
        while op is not None:
            ops.append(op)
            op = op.next
        return iter(ops)

    def walk(self) -> Iterator[Op]:
        """Every op at any depth, each before those inside it, skipping ops erased meanwhile."""
        waiting: list[Op] = []
        regions = [self]
        while True:
            for region in regions[::-1]:
                op = region.last
                while op is not None:
                    waiting.append(op)
                    op = op.previous
            regions = []
            while not regions:
                if not waiting:
                    return
                if (op := waiting.pop()).parent is not None:
                    yield op
                    if op.parent is not None:
                        regions = op.regions

    def insert(self, op: Op, before: Op | None = None) -> None:
        """Puts `op` in front of `before`, or at the end, moving it from wherever it was."""
        if op.parent is not None:
            op.detach()
        if self.symbols is not None:
            self.symbols[op.attributes.get("sym_name")] = op
        op.parent, op.next = self, before
        op.previous = before.previous if before else self.last
        if op.previous:
            op.previous.next = op
        else:
            self.first = op
        if before:
            before.previous = op
        else:
            self.last = op

    @property
    def terminator(self) -> Op | None:
        return self.last if self.last and self.last.is_terminator else None

    @property
    def yielded(self) -> tuple[Value, ...]:
        return self.terminator.operands if self.terminator else ()

    def clone(self, mapping: dict[Value, Value]) -> Region:
        copy = Region()
        for argument in self.arguments:
            mapping[argument] = copy.add_argument(argument.type, argument.name)
        for op in self:
            copy.insert(op.clone(mapping))
        return copy
