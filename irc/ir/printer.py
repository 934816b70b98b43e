"""IR to text, in the short form that people write or the generic form that any MLIR tool reads."""

from __future__ import annotations

import math
import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from irc.ir.attributes import (
    UNIT,
    DenseElements,
    DialectAttribute,
    IndexMap,
    SymbolRef,
    TypedNumber,
)
from irc.ir.collector import collector_paused
from irc.ir.declaration import SYMBOL, SYMBOL_NAME, Operands
from irc.ir.expr import Expr, format_size, substitute, variable
from irc.ir.literals import format_dense, format_number, quote
from irc.ir.op import Op, UnregisteredOp
from irc.ir.types import Type, format_signature
from irc.ir.values import Region, Value

_ODD_CHARACTER = re.compile(r"[^A-Za-z0-9_$.]")
_BARE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$.]*")


@dataclass(frozen=True)
class PrintOptions:
    generic: bool = False
    debuginfo: bool = False
    elide_larger_than: int | None = None


def print_ir(op: Op, options: PrintOptions | None = None) -> str:
    printer = Printer(options or PrintOptions())
    with collector_paused():
        printer.op(op)
    return "".join(printer.pieces)


class Printer:
    def __init__(self, options: PrintOptions) -> None:
        self.options = options
        self.pieces: list[str] = []
        self.write = self.pieces.append
        self.indent = "\n"
        self.names: dict[Value, str] = {}
        self.taken: dict[str, None] = {}
        """The names in scope, oldest first."""
        self.counters: dict[str, int] = {}

    # Values.

    def value(self, value: Value) -> str:
        if value not in self.names:
            stem = _ODD_CHARACTER.sub("_", value.name) if value.name else ""
            stem = f"_{stem}" if stem[:1].isdigit() else stem
            name = stem
            while not name or name in self.taken:
                count = self.counters.get(stem, 1 if stem else 0)
                self.counters[stem] = count + 1
                name = f"{stem}_{count}" if stem else str(count)
            self.taken[name] = None
            self.names[value] = f"%{name}"
        return self.names[value]

    def values(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self.value, values))

    def argument(self, value: Value) -> str:
        return f"{self.value(value)}: {value.type}"

    def indices(self, op: Op) -> list[str]:
        variables = op.operands[len(op.declared_operands) :]

        def name_of(leaf: int | str) -> str:
            return leaf if isinstance(leaf, str) else self.value(variables[leaf])

        expressions = op.attributes["index"].expressions
        if len(set(variables)) < len(variables):  # Reading it back would gather their terms.
            firsts = {at: variable(variables.index(each)) for at, each in enumerate(variables)}
            expressions = [substitute(each, firsts) for each in expressions]
        return [format_size(each, name_of) for each in expressions]

    def free_names(self, known: int) -> None:
        """Later values may reuse all but the first `known` names."""
        while len(self.taken) > known:
            self.taken.popitem()

    # Attributes.

    @staticmethod
    def symbol(name: str) -> str:
        return f"@{name if _BARE_NAME.fullmatch(name) else quote(name)}"

    def is_elided(self, dense: DenseElements) -> bool:
        limit = self.options.elide_larger_than
        return limit is not None and dense.array.size > limit and dense.splat is None

    def attribute(self, value: Any) -> str:
        match value:
            case bool():
                return "true" if value else "false"
            case int() | Type():
                return str(value)
            case float():
                return format_number(value) + ("" if math.isfinite(value) else " : f64")
            case SymbolRef():
                return self.symbol(value)
            case str():
                return quote(value)
            case tuple():
                return f"[{', '.join(map(self.attribute, value))}]"
            case dict():
                return self.dictionary(value)
            case Expr():
                return f"#irc.size<{value}>"
            case IndexMap():
                variables = ", ".join(f"d{position}" for position in range(value.arity))
                return f"#irc.map<({variables}) -> ({', '.join(map(str, value.expressions))})>"
            case TypedNumber():
                return f"{format_number(value.value, value.type.element)} : {value.type}"
            case DenseElements():
                is_elided = self.is_elided(value)
                elements = "dense_resource<__elided__>" if is_elided else format_dense(value)
                return f"{elements} : {value.type}"
            case DialectAttribute():
                body = "" if value.body is None else f"<{value.body}>"
                return f"{value.name}{body}{f' : {value.type}' if value.type else ''}"
        assert value is UNIT, f"{value!r} is not an attribute"
        return "unit"

    def dictionary(self, attributes: Mapping[str, Any]) -> str:
        entries = []
        for name, value in sorted(attributes.items()):
            key = name if _BARE_NAME.fullmatch(name) else quote(name)
            entries.append(key if value is UNIT else f"{key} = {self.attribute(value)}")
        return f"{{{', '.join(entries)}}}"

    def attributes(self, op: Op, omit: Container[str] = (), prefix: str = "") -> None:
        if shown := op.attributes and {k: v for k, v in op.attributes.items() if k not in omit}:
            self.write(f"{prefix} {self.dictionary(shown)}")

    # Ops.

    def op(self, op: Op) -> None:
        if op.results:
            self.write(f"{self.values(op.results)} = ")
        if op.is_isolated:
            self.counters = {}
        known = len(self.taken)
        if self.options.generic or isinstance(op, UnregisteredOp):
            self.generic_form(op)
        else:
            op.print(self)
        self.free_names(known)
        if self.options.debuginfo:
            place = op.location
            position = f":{place.line}:{place.column}" if place.line else ""
            self.write(f" loc({quote(place.file) + position if place else 'unknown'})")

    def generic_form(self, op: Op) -> None:
        self.write(f"{quote(op.name)}({self.values(op.operands)})")
        self.regions(op)
        self.attributes(op)
        inputs, results = [x.type for x in op.operands], [x.type for x in op.results]
        self.write(f" : {format_signature(inputs, results)}")

    def short_form(self, op: Op, omit: Iterable[str] = (), literal: str = "") -> None:
        """`name @symbol operands[indices] ({regions}) {attributes} : types`."""
        self.write(op.short_name or op.name)
        omit = {*omit, "index"} if op.is_indexed else set(omit)
        head = literal or self.values(op.declared_operands)
        for name, field in op.attribute_fields.items():
            if field.kind in (SYMBOL, SYMBOL_NAME):
                omit.add(name)
                is_call = any(isinstance(each, Operands) for each in op.operand_fields)
                rest = f"({head})" if is_call else head and f", {head}"
                head = self.symbol(op.attributes[name]) + rest
                break
        if op.is_indexed:
            head += f"[{', '.join(self.indices(op))}]"
        self.write(head and f" {head}")
        self.regions(op)
        self.attributes(op, omit)
        self.result_types(op)

    def result_types(self, op: Op) -> None:
        if op.results:
            self.write(f" : {', '.join([str(result.type) for result in op.results])}")

    def regions(self, op: Op) -> None:
        for position, region in enumerate(op.regions):
            self.region(region, prefix=", " if position else " (", with_header=True)
        self.write(")" if op.regions else "")

    def region(self, region: Region, prefix: str = " ", with_header: bool = False) -> None:
        outer, known = self.indent, len(self.taken)
        self.write(f"{prefix}{{")
        if with_header and region.arguments:
            self.write(f"{outer}^bb0({', '.join(map(self.argument, region.arguments))}):")
        self.indent += "  "
        for op in region:
            self.write(self.indent)
            self.op(op)
        self.free_names(known)
        self.indent = outer
        self.write(f"{outer}}}")
