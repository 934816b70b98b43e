"""The op: what every level of the IR is made of, and the base of each dialect's classes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Flag, auto
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

import irc.ir
from irc.ir import builder
from irc.ir.attributes import IndexMap
from irc.ir.caching import cached_property
from irc.ir.declaration import Attribute, Body, Field, Operand, OperandField
from irc.ir.diagnostics import UNKNOWN, Location, VerificationError
from irc.ir.expr import UNBOUNDED, Ends, Size, substitute, variable
from irc.ir.types import Type
from irc.ir.values import Region, Value

if TYPE_CHECKING:
    import irc.ir.verifier
    from irc.ir.printer import Printer
    from irc.ir.syntax import OpSyntax

OPS: dict[str, type[Op]] = {}
"""Every op class by name. Defining a class with a name registers it."""

_MANY_OPERANDS = 16
_Edits = tuple[list[Value], dict[Value, dict[int, None]]]


class Effect(Flag):
    NONE = 0
    READ = auto()
    WRITE = auto()
    FAIL = auto()
    ALLOCATE = auto()


class Op:
    """An operation. A subclass declares its fields, infers its result types, and verifies itself.

    class Negate(Op, name="demo.negate"):
        x = Operand()

        def infer(self) -> Type:
            return self.x.type
    """

    name: str
    effect: ClassVar[Effect] = Effect.NONE
    is_terminator: ClassVar[bool] = False
    is_isolated: ClassVar[bool] = False
    """Whether its regions are barred from using the values around them."""
    is_indexed: ClassVar[bool] = False
    """Whether it has expressions over its last operands, as in `%x[%i + 1]`."""
    short_name: ClassVar[str | None] = None
    """What the short form calls it, such as `return`."""
    other_name: ClassVar[str | None] = None
    """What MLIR or the Array API calls it, which is read but never printed."""
    grammar: ClassVar[str | None] = None
    """The right side of a Lark rule, for an op with a special form: see `from_grammar`."""

    operand_fields: ClassVar[list[OperandField]] = []
    operand_slices: ClassVar[dict[str, slice]] = {}
    attribute_fields: ClassVar[dict[str, Attribute[Any]]] = {}
    region_fields: ClassVar[list[Body]] = []

    _indices: tuple[IndexMap, tuple[Value, ...], tuple[Size, ...]] | None = None
    """`indices`, and what it was worked out from."""
    _edits: _Edits | None = None
    """The operands as a list, and the positions of each, once `set_operand` has changed one."""

    def __init_subclass__(cls, name: str | None = None) -> None:
        members = {key: item for base in cls.__mro__[::-1] for key, item in vars(base).items()}
        fields = [member for member in members.values() if isinstance(member, Field)]
        cls.operand_fields = [field for field in fields if isinstance(field, OperandField)]
        cls.attribute_fields = {f.name: f for f in fields if isinstance(f, Attribute)}
        cls.region_fields = [field for field in fields if isinstance(field, Body)]
        cls.operand_slices = {}
        start = 0
        for position, field in enumerate(cls.operand_fields, 1):
            # Fields after the variadic one count from the end.
            stop = start + 1 if isinstance(field, Operand) else position - len(cls.operand_fields)
            cls.operand_slices[field.name] = slice(start, stop or None)
            start = stop
        if name:
            cls.name = name
            OPS[name] = cls

    def __init__(
        self,
        operands: Iterable[Value] = (),
        attributes: Mapping[str, Any] | None = None,
        regions: Iterable[Region] = (),
        types: Iterable[Type] = (),
        location: Location = UNKNOWN,
    ) -> None:
        self.operands = tuple(operands)
        for operand in self.operands:
            operand.uses[self] = None
        self.attributes = dict(attributes or ())
        self.regions = list(regions)
        for region in self.regions:
            region.op = self
        self.results = [Value(type_, self) for type_ in types]
        self.location = location
        self.parent: Region | None = None
        self.previous: Op | None = None
        self.next: Op | None = None

    # What a subclass defines.

    def infer(self) -> Type | Sequence[Type]:
        """The result types. It calls `fail` where operands and attributes do not fit together."""
        return [result.type for result in self.results]

    def verify(self) -> None:
        """Checks what can only be checked in a finished module."""

    def effects(self) -> Effect:
        effect = self.effect
        for region in self.regions:
            for op in region:
                if (inner := op.effects()) is not Effect.NONE:  # Uniting flags is slow.
                    effect |= inner
        return effect

    def ends_of(self, value: Value) -> Ends:
        """The range of one of its results or region arguments."""
        return UNBOUNDED

    @classmethod
    def from_grammar(cls, syntax: OpSyntax, *children: Any) -> None:
        """Fills in `syntax` from what its `grammar` matched."""

    @classmethod
    def desugar(cls, syntax: OpSyntax) -> None:
        """Completes what the text left out. Operands that name values are `Value`s by now."""

    def argument_types(self, region: int) -> Sequence[Type] | None:
        """The types that a region's arguments must have, if the op's operands decide them."""
        return None

    def finish_parsing(self) -> None:
        """Runs when the op and all inside it have been read."""

    def print(self, printer: Printer) -> None:
        printer.short_form(self)

    # Building.

    @classmethod
    def create(
        cls,
        *operands: Value,
        regions: Iterable[Region] = (),
        types: Iterable[Type] | None = None,
        at: Sequence[Size] | None = None,
        **attributes: Any,
    ) -> Self:
        """Builds the op at the insertion point. Unless `types` are given, it is checked and its
        types are inferred. Attributes that are None or have their default are left out."""
        attributes = {
            name: value
            for name, value in attributes.items()
            if value is not None
            and (name not in cls.attribute_fields or value != cls.attribute_fields[name].default)
        }
        if at is not None:
            attributes["index"], variables = IndexMap.over_leaves(*at)
            operands = (*operands, *variables)
        op = builder.insert(cls(operands, attributes, regions, types or ()))
        if at is not None:
            op._indices = attributes["index"], op.operands, tuple(at)
        if types is None:
            try:
                op.results = [Value(type_, op) for type_ in op.checked_types()]
            except BaseException:
                op.erase()
                raise
        return op

    @classmethod
    def emit(cls, *operands: Value, **arguments: Any) -> Value:
        """`create`, for the one result."""
        return cls.create(*operands, **arguments).result

    @classmethod
    def apply(cls, *operands: Value | float) -> Value:
        """`emit` for Python's operators, where an operand may be a number."""
        raise NotImplementedError

    def checked_types(self) -> list[Type]:
        return irc.ir.verifier.infer_checked(self)

    def fail(self, message: str) -> NoReturn:
        raise VerificationError(f"'{self.name}' {message}", self.location)

    def clone(self, mapping: dict[Value, Value]) -> Self:
        """A detached copy that uses the mapped operands. Its results are added to `mapping`."""
        operands = [mapping.get(operand, operand) for operand in self.operands]
        regions = [region.clone(mapping) for region in self.regions]
        copy = type(self)(operands, self.attributes, regions, (), self.location)
        copy.name = self.name
        for result in self.results:
            mapping[result] = copy.add_result(result.type, result.name)
        return copy

    # Reading.

    @cached_property
    def operands(self) -> tuple[Value, ...]:
        """Mostly a plain attribute. `set_operand` drops it, and it is then rebuilt here."""
        assert self._edits
        return tuple(self._edits[0])

    @property
    def result(self) -> Value:
        (result,) = self.results
        return result

    @property
    def region(self) -> Region:
        assert self.parent is not None, f"{self.name} is in no region"
        return self.parent

    @property
    def declared_operands(self) -> tuple[Value, ...]:
        """The operands without the variables of the index map."""
        if not self.is_indexed:
            return self.operands
        return self.operands[: len(self.operands) - self.attributes["index"].arity]

    @property
    def indices(self) -> tuple[Size, ...]:
        """The expressions of the index map, over the operands themselves."""
        index_map, known = self.attributes["index"], self._indices
        if known is None or known[0] is not index_map or known[1] is not self.operands:
            variables = self.operands[len(self.declared_operands) :]
            bound = {position: variable(value) for position, value in enumerate(variables)}
            expressions = tuple(substitute(each, bound) for each in index_map.expressions)
            known = self._indices = index_map, self.operands, expressions
        return known[2]

    def ancestors(self) -> Iterator[Op]:
        """The ops around this one, innermost first."""
        op = self.parent.op if self.parent else None
        while op is not None:
            yield op
            op = op.parent.op if op.parent else None

    def ancestor_in(self, region: Region) -> Op | None:
        """The op directly in `region` that is, or holds, this one."""
        op: Op | None = self
        while op is not None and op.parent is not region:
            op = op.parent.op if op.parent else None
        return op

    def walk(self) -> Iterator[Op]:
        yield self
        for region in self.regions:
            yield from region.walk()

    def inputs(self) -> list[Value]:
        """Every value from outside that this op, or an op inside it, uses."""
        if not self.regions:
            return list(dict.fromkeys(self.operands))
        ops = list(self.walk())
        owners = {*ops, *[region for op in ops for region in op.regions]}
        return list({x: None for op in ops for x in op.operands if x.owner not in owners})

    # Changing.

    def add_result(self, type_: Type, name: str | None = None) -> Value:
        self.results.append(Value(type_, self, name))
        return self.results[-1]

    def set_operands(self, operands: Iterable[Value]) -> None:
        operands = tuple(operands)
        for old in self.operands:
            old.uses.pop(self, None)
        self.operands, self._edits = operands, None
        for new in operands:
            new.uses[self] = None

    def set_operand(self, position: int, new: Value) -> None:
        """Changing each of thousands of operands in turn takes linear time."""
        operands, positions = self._editable()
        old, operands[position] = operands[position], new
        del positions[old][position]
        if not positions[old]:
            del old.uses[self]
        positions[new][position] = new.uses[self] = None
        vars(self).pop("operands", None)

    def replace_operand(self, old: Value, new: Value) -> None:
        if self._edits is None and len(self.operands) < _MANY_OPERANDS:
            return self.set_operands([new if x is old else x for x in self.operands])
        for position in list(self._editable()[1][old]):
            self.set_operand(position, new)

    def _editable(self) -> _Edits:
        if self._edits is None:
            self._edits = list(self.operands), defaultdict(dict)
            for position, operand in enumerate(self.operands):
                self._edits[1][operand][position] = None
        return self._edits

    def set_indices(self, *expressions: Size) -> None:
        declared = self.declared_operands
        self.attributes["index"], variables = IndexMap.over_leaves(*expressions)
        self.set_operands((*declared, *variables))

    def detach(self) -> None:
        if self.parent is None:
            return
        if self.previous:
            self.previous.next = self.next
        else:
            self.parent.first = self.next
        if self.next:
            self.next.previous = self.previous
        else:
            self.parent.last = self.previous
        self.parent = self.previous = self.next = None

    def erase(self) -> None:
        for region in self.regions:
            for op in region:
                op.erase()
        self.set_operands(())
        self.detach()

    def replace(self, values: Sequence[Value]) -> None:
        """Erases the op. `values` take over the uses of its results, and their names."""
        for result, value in zip(self.results, values, strict=True):
            result.replace_uses(value)
            if value.op:
                value.named(result.name)
        self.erase()

    def __str__(self) -> str:
        from irc.ir.printer import print_ir

        return print_ir(self)


class UnregisteredOp(Op):
    """An op of a dialect that irc does not know. It could do anything."""

    name = "unregistered"
    effect = Effect.READ | Effect.WRITE | Effect.FAIL
