"""From ops as they are written to IR: resolves names, and infers and checks types."""

from __future__ import annotations

from itertools import zip_longest
from typing import Any

from lark import Token

from irc.ir import builder
from irc.ir.attributes import DialectAttribute, IndexMap, SymbolRef, map_attribute
from irc.ir.declaration import SYMBOL, SYMBOL_NAME
from irc.ir.diagnostics import Error, Location, ParseError, plural, suggestion
from irc.ir.limits import MAX_NESTING, check_depth, check_size
from irc.ir.module import Module, module_of
from irc.ir.op import OPS, Op, UnregisteredOp
from irc.ir.parser.hints import LIST_ADVICE, op_suggestion
from irc.ir.syntax import OpSyntax, RegionSyntax, defined_names, symbol_text
from irc.ir.types import Type, compatible
from irc.ir.values import Region, Value
from irc.ir.verifier import check_declared_types, check_fields, check_region_count, infer_checked


def _kind_named(name: str) -> type[Op] | None:
    others = (op for op in OPS.values() if name in (op.short_name, op.other_name))
    return next(others, None)


class Reader:
    def __init__(self, file: str, lines: list[str], allow_unregistered: bool) -> None:
        self.file = file
        self.lines = lines
        self.allow_unregistered = allow_unregistered
        self.aliases: dict[str, Any] = {}
        self.values: dict[str, Value] = {}
        self.unread: dict[Op, OpSyntax] = {}
        """Symbols whose regions wait until every symbol of the module is declared."""
        self.settled: set[Op] = set()
        """Ops whose types are checked, and depend on no symbol."""
        self.depth = 0
        """How many regions are being read. Those of the module and one function are free."""

    def locate(self, token: Any) -> Location:
        return Location(self.file, token.line, token.column, self.lines)

    def read(self, items: Any) -> Module:
        self.aliases = dict(item for item in items if isinstance(item, tuple))
        ops = [item for item in items if isinstance(item, OpSyntax)]
        if len(ops) != 1 or ops[0].name != Module.name:
            start = Token("NAME", "", line=1, column=1)
            ops = [OpSyntax(Module.name, start, regions=[RegionSyntax([], ops)])]
        module = self.read_op(ops[0], Region())
        module.detach()
        assert isinstance(module, Module)
        return module

    def read_op(self, syntax: OpSyntax, region: Region) -> Op:
        written_at = self.locate(syntax.token)
        try:
            op = self.declare(syntax, region, written_at)
            if op.is_isolated and isinstance(region.op, Module):
                self.unread[op] = syntax
            else:
                self.complete(op, syntax)
        except Error as error:
            error.location = error.location or written_at
            raise
        return op

    def declare(self, syntax: OpSyntax, region: Region, written_at: Location) -> Op:
        """The op without its regions and results."""
        kind = self.kind_of(syntax)
        syntax.operands = [
            self.value(each) if isinstance(each, Token) else each for each in syntax.operands
        ]
        if self.aliases:
            syntax.attributes = map_attribute(self.unaliased, syntax.attributes)
        if syntax.symbol:
            self.take_symbol(kind, syntax, symbol_text(syntax.symbol))
        if syntax.types and kind.attribute_fields:
            self.take_from_type(kind, syntax, syntax.types[0])
        location = (syntax.location and self.explicit_location(syntax)) or written_at
        with builder.at_end(region, location):
            kind.desugar(syntax)
        for operand in syntax.operands:
            if not isinstance(operand, Value):
                raise ParseError(f"'{syntax.name}' takes values; make one with a constant op")
        if syntax.indices is not None:
            if not kind.is_indexed:
                raise ParseError(f"'{syntax.name}' takes no indices; {LIST_ADVICE}")
            for each in syntax.indices:
                check_size(each)
            syntax.attributes["index"], references = IndexMap.over_leaves(*syntax.indices)
            if any(isinstance(reference, int) for reference in references):
                raise ParseError("an index names values with %, as in %i")
            syntax.operands += [self.value(reference.name) for reference in references]
        op = kind(syntax.operands, syntax.attributes, location=location)
        if kind is UnregisteredOp:
            op.name = syntax.name
        elif syntax.regions or kind.region_fields:
            check_fields(op)
            check_region_count(op, len(syntax.regions))
        region.insert(op)
        return op

    def kind_of(self, syntax: OpSyntax) -> type[Op]:
        if kind := OPS.get(syntax.name) or _kind_named(syntax.name):
            return kind
        dialect = syntax.name.partition(".")[0]
        is_foreign = "." in syntax.name and not any(n.startswith(f"{dialect}.") for n in OPS)
        if is_foreign and self.allow_unregistered:
            return UnregisteredOp
        is_value = f"%{syntax.name}" in self.values
        hint = f"; did you mean '%{syntax.name}'?" if is_value else op_suggestion(syntax.name)
        error = ParseError(f"unknown op '{syntax.name}'{hint}", self.locate(syntax.token))
        if is_foreign:
            error.note(f"if a plugin defines the dialect '{dialect}', give it with --load")
        if is_foreign and syntax.token.type == "STRING":
            error.note("--allow-unregistered-dialect accepts ops of other dialects")
        raise error

    @staticmethod
    def take_symbol(kind: type[Op], syntax: OpSyntax, name: str) -> None:
        for field in kind.attribute_fields.values():
            if field.kind.accepts in (SYMBOL.accepts, SYMBOL_NAME.accepts):
                syntax.attributes[field.name] = SymbolRef(name) if field.kind is SYMBOL else name
                return
        raise ParseError(f"'{syntax.name}' takes no symbol")

    @staticmethod
    def take_from_type(kind: type[Op], syntax: OpSyntax, written: Type) -> None:
        for field in kind.attribute_fields.values():
            if field.from_type and (value := field.from_type(written)) not in (None, field.default):
                syntax.attributes.setdefault(field.name, value)

    def complete(self, op: Op, syntax: OpSyntax) -> None:
        if syntax.regions:
            self.read_regions(op, syntax.regions)
        if op.attributes and SymbolRef in map(type, op.attributes.values()):
            self.read_referenced_symbols(op)
        elif not op.regions:
            self.settled.add(op)
        self.check_operand_types(op, syntax)
        names = defined_names(syntax.results) if syntax.results else []
        if names or syntax.operand_types is not None or isinstance(op, UnregisteredOp):
            op.results = [Value(type_, op) for type_ in syntax.types or ()]
        op.finish_parsing()
        inferred = infer_checked(op)
        if op.results:
            check_declared_types(op, inferred)
        else:
            op.results = [Value(type_, op) for type_ in inferred]
        if names and len(names) != len(op.results):
            op.fail(f"has {plural(len(op.results), 'result')}, but {len(names)} named")
        for name, result in zip(names, op.results, strict=False):
            self.define(name, result)

    def complete_symbol(self, op: Op) -> None:
        try:
            self.complete(op, self.unread.pop(op))
        except Error as error:
            error.location = error.location or op.location
            raise

    def read_regions(self, op: Op, regions: list[RegionSyntax]) -> None:
        outer_values = self.values
        if op.is_isolated:
            self.values = {}
        check_depth(self.depth - 1, "regions and calls", op.location)
        self.depth += 1
        for region in regions:
            self.read_region(op, region)
        self.depth -= 1
        self.values = outer_values

    def read_referenced_symbols(self, op: Op) -> None:
        """A callee that leaves its result types out must be read before its caller goes on."""
        for value in op.attributes.values():
            if isinstance(value, SymbolRef) and not isinstance(op, Module):
                callee = module_of(op).find(value)
                if callee in self.unread and self.unread[callee].infers_signature:
                    self.complete_symbol(callee)

    def check_operand_types(self, op: Op, syntax: OpSyntax) -> None:
        written = syntax.operand_types
        if written is None and op.is_terminator:
            written = syntax.types
        if written is None or written == [operand.type for operand in op.operands]:
            return
        if len(written) != len(op.operands):
            op.fail(f"has {plural(len(op.operands), 'operand')} but {plural(len(written), 'type')}")
        for operand, type_ in zip(op.operands, written, strict=True):
            if not compatible(operand.type, type_):
                op.fail(f"is given {operand.type} where its signature says {type_}")

    def read_region(self, op: Op, syntax: RegionSyntax) -> None:
        implied = [] if isinstance(op, UnregisteredOp) else op.argument_types(len(op.regions))
        region = Region()
        region.op = op
        op.regions.append(region)
        known = len(self.values)
        for position, argument in enumerate(syntax.arguments):
            type_ = argument.type or next(iter((implied or [])[position:]), None)
            if type_ is None:
                raise ParseError(f"{argument.name} needs a type", self.locate(argument.name))
            self.define(argument.name, region.add_argument(type_))
        for each, following in zip_longest(syntax.ops, syntax.ops[1:]):
            try:
                self.read_op(each, region)
            except Error:
                # An operand that lacks its % reads as the next op, and is the real mistake.
                if following and f"%{following.name}" in self.values:
                    self.kind_of(following)
                raise
        if isinstance(op, Module):
            for symbol in region:
                if symbol in self.unread:
                    self.complete_symbol(symbol)
        while len(self.values) > known:
            self.values.popitem()

    def define(self, name: Token, value: Value) -> None:
        if name in self.values:
            raise ParseError(f"{name} is already defined", self.locate(name))
        self.values[str(name)] = value
        if not name[1].isdigit():
            value.name = name[1:].replace("#", "_")

    def value(self, name: Token) -> Value:
        value = self.values.get(str(name)) or self.values.get(f"{name}#0")
        if value is None:
            hint = suggestion(name[1:], (known[1:] for known in self.values), "%")
            raise ParseError(f"use of undefined value {name}{hint}", self.locate(name))
        return value

    def explicit_location(self, syntax: OpSyntax) -> Location | None:
        location = syntax.location
        for _ in range(MAX_NESTING):
            if not isinstance(location, str):
                break
            location = self.aliases.get(location)
        return location if isinstance(location, Location) else None

    def unaliased(self, value: Any) -> Any:
        if not isinstance(value, DialectAttribute):
            return value
        if isinstance(meaning := self.aliases.get(value.name, value), Location):
            raise ParseError(f"{value.name} is a location, and can only stand in loc(...)")
        return meaning
