"""What the grammar's rules yield: ops as written, before names and types are resolved."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

from lark import Token, Transformer, v_args

from irc.ir import expr, literals
from irc.ir.attributes import UNIT, DialectAttribute, IndexMap, SymbolRef, TypedNumber
from irc.ir.core import OPS, Op
from irc.ir.diagnostics import UNKNOWN, Error, Location, suggestion
from irc.ir.expr import UNBOUNDED, Bounds, Size
from irc.ir.types import (
    DYNAMIC,
    SCALAR_TYPES,
    FunctionType,
    MemRefType,
    OpaqueType,
    ScalarType,
    TensorType,
    Type,
    VectorType,
    f64,
    i64,
)

MAX_RANK = 32
MAX_ELEMENTS = 2**59
"""So that a size in bytes always fits in 64 bits."""


@dataclass(slots=True)
class ArgumentSyntax:
    name: Token
    type: Type | None = None
    attributes: dict[str, Any] | None = None


@dataclass(slots=True)
class RegionSyntax:
    arguments: list[ArgumentSyntax]
    ops: list[OpSyntax]


@dataclass(slots=True)
class OpSyntax:
    name: str
    token: Token
    operands: list[Any] = field(default_factory=list)
    """Tokens that name values, and literals."""
    attributes: dict[str, Any] = field(default_factory=dict)
    regions: list[RegionSyntax] = field(default_factory=list)
    types: list[Type] | None = None
    operand_types: list[Type] | None = None
    symbol: Token | None = None
    indices: list[Size] | None = None
    results: Token | None = None
    infers_signature: bool = False
    location: Location | str | None = None
    """What `loc(...)` gave: a location, or the name of an alias for one."""


@dataclass(frozen=True)
class Reference:
    """A value named inside an index expression."""

    name: Token

    def bounds(self) -> Bounds:
        return UNBOUNDED

    def __str__(self) -> str:
        return str(self.name)


class TokenError(Exception):
    def __init__(self, message: str, token: Token) -> None:
        self.message = message
        self.token = token


@contextmanager
def blame(token: Token) -> Iterator[None]:
    try:
        yield
    except (Error, TokenError) as error:
        raise TokenError(error.message, token) from None


def defined_names(results: Token) -> list[Token]:
    """The names in `%a, %b:2 =`, as uses spell them."""
    names = []
    for name, count in re.findall(r"(%[\w$.]+)(?::(\d{1,5}))?", results):
        names += [f"{name}#{position}" for position in range(int(count))] if count else [name]
    return [results.update(value=name) for name in names]


def symbol_text(token: str) -> str:
    return literals.unquote(token[1:]) if token[1] == '"' else str(token[1:])


def parse_sizes(text: str) -> list[Size]:
    from irc.ir.parser import parse_fragment

    return parse_fragment(text, "sizes") if text.strip() else []


_SHAPED = {kind.keyword: kind for kind in (TensorType, MemRefType, VectorType)}
_SHAPED_TYPE = re.compile(r'(\w+)<\s*(\*\s*x|(?:(?:\d+|\?)\s*x\s*)*)\s*(\w+)\s*(?:,\s*"(.*)"\s*)?>')


@lru_cache(maxsize=4096)
def parse_type(text: str) -> Type:
    if text.startswith("!"):
        return OpaqueType(text)
    match = _SHAPED_TYPE.fullmatch(text)
    if not match or match[1] not in _SHAPED:
        if "complex<" in text:
            raise Error(f"complex numbers are not supported, as in {text}")
        if "<" in text:
            raise Error(f"cannot read the type {text}; types look like tensor<?x784xf32>")
        return _scalar_type(text)
    kind, grid, element = _SHAPED[match[1]], match[2], _scalar_type(match[3])
    if "*" in grid:
        return kind(None, element)
    sizes = re.findall(r"\d+|\?", grid)
    names = parse_sizes(match[4]) if match[4] else [DYNAMIC] * sizes.count("?")
    is_named = all(type(leaf) is str for leaf in expr.leaves(*names))
    if not is_named or [type(name) for name in names] != [expr.Expr] * sizes.count("?"):
        raise Error(f"{text} must name one size for each '?', as in tensor<?x8xf32, \"n\">")
    counts = [max(float(size), 1) for size in sizes if size != "?"]
    if len(sizes) > MAX_RANK or math.prod(counts) > MAX_ELEMENTS:
        raise Error(f"a type may have {MAX_RANK} axes and {MAX_ELEMENTS:.1e} elements at most")
    return kind([names.pop(0) if size == "?" else int(size) for size in sizes], element)


def _scalar_type(name: str) -> ScalarType:
    if name not in SCALAR_TYPES:
        raise Error(f"unknown type '{name}'{suggestion(name, SCALAR_TYPES)}")
    return SCALAR_TYPES[name]


def _index_map(body: str) -> IndexMap:
    variables, _, expressions = body.partition("->")
    index_map = IndexMap(variables.count("d"), tuple(parse_sizes(expressions.strip()[1:-1])))
    for leaf in expr.leaves(*index_map.expressions):
        if not isinstance(leaf, str) and leaf not in range(index_map.arity):
            raise Error(f"the index map does not declare {expr.variable(leaf)}")
    return index_map


@v_args(inline=True)
class SyntaxBuilder(Transformer[Token, Any]):
    """One method for each rule of the grammar."""

    def __default__(self, rule: str, children: list[Any], meta: Any) -> Any:
        if not rule.startswith("special_"):
            return super().__default__(rule, children, meta)  # type: ignore[no-untyped-call]
        kind = _special_kind(rule)
        syntax = OpSyntax(kind.name, children[0])
        kind.from_grammar(syntax, *children[1:])
        return syntax

    def items(self, *items: Any) -> list[Any]:
        return list(items)

    file = items

    def optional_items(self, items: list[Any] | None) -> list[Any]:
        return items or []

    def alias(self, name: Token, value: Any) -> tuple[str, Any]:
        return name.rstrip("= \t\n"), value

    def op(self, results: Token | None, syntax: OpSyntax, location: Any) -> OpSyntax:
        syntax.results, syntax.location = results, location
        return syntax

    def generic(self, name: Token, *parts: Any) -> OpSyntax:
        operands, properties, regions, attributes, signature = parts
        attributes = {**(properties or {}), **(attributes or {})}
        syntax = OpSyntax(name[1:-1], name, operands or [], attributes, regions or [])
        syntax.operand_types, syntax.types = list(signature.inputs), list(signature.results)
        return syntax

    def short(self, name: Token, *parts: Any) -> OpSyntax:
        head, indices, regions, attributes, signature = parts
        symbol, operands = head or (None, [])
        syntax = OpSyntax(str(name), name, operands, attributes or {}, regions or [])
        syntax.symbol, syntax.indices, syntax.types = symbol, indices, signature
        if isinstance(signature, FunctionType):
            syntax.operand_types, syntax.types = list(signature.inputs), list(signature.results)
        return syntax

    def properties(self, dictionary: dict[str, Any]) -> dict[str, Any]:
        return dictionary

    def plain_head(self, operands: list[Any]) -> tuple[None, list[Any]]:
        return None, operands

    def symbol_head(self, symbol: Token, operands: list[Any] | None) -> tuple[Token, list[Any]]:
        return symbol, operands or []

    def region(self, arguments: list[ArgumentSyntax] | None, *ops: OpSyntax) -> RegionSyntax:
        return RegionSyntax(arguments or [], list(ops))

    def block_header(self, label: Token, arguments: Any) -> Any:
        return arguments

    def argument(self, name: Token, type_: Any, attributes: Any, location: Any) -> ArgumentSyntax:
        return ArgumentSyntax(name, type_, attributes)

    # Types.

    def type(self, token: Token) -> Type:
        try:
            return parse_type(str(token))
        except (Error, TokenError) as error:
            raise TokenError(error.message, token) from None

    def function_type(self, inputs: list[Type] | None, results: list[Type]) -> FunctionType:
        return FunctionType(tuple(inputs or ()), tuple(results))

    def bare_annotated_type(self, type_: Type) -> list[Any]:
        return [[type_, None]]

    # Attributes.

    def dictionary(self, *entries: tuple[Token, Any] | None) -> dict[str, Any]:
        attributes = {}
        for token, value in filter(None, entries):
            name = literals.unquote(token) if token.type == "STRING" else str(token)
            if name in attributes:
                raise TokenError(f"the attribute '{name}' is given twice", token)
            attributes[name] = value
        return attributes

    def entry(self, name: Token, value: Any) -> tuple[Token, Any]:
        return name, UNIT if value is None else value

    def number(self, token: Token, type_: Type | None = None) -> Any:
        with blame(token):
            value = literals.parse_number(token, type_.element if type_ else None)
        return value if type_ is None or type_ in (i64, f64) else TypedNumber(value, type_)

    def number_operand(self, token: Token) -> Any:
        value = self.number(token)
        return literals.Hexadecimal(value) if "0x" in token else value

    def boolean(self, token: Token) -> bool:
        return str(token) == "true"

    def string(self, token: Token) -> str:
        return literals.unquote(token)

    def word(self, token: Token) -> Any:
        return UNIT if token == "unit" else str(token)

    def symbol(self, token: Token) -> SymbolRef:
        return SymbolRef(symbol_text(token))

    def array(self, *items: Any) -> tuple[Any, ...]:
        return tuple(item for item in items if item is not None)

    def dense_literal(self, token: Token) -> literals.DenseText:
        return literals.DenseText(token[len("dense<") : -1])

    def dense(self, token: Token, type_: Type) -> Any:
        with blame(token):
            return literals.parse_dense(self.dense_literal(token), type_)

    def dialect_attribute(self, token: Token, type_: Type | None) -> Any:
        name, bracket, body = str(token).partition("<")
        with blame(token):
            if name == "#irc.map":
                return _index_map(body[:-1])
            if name == "#irc.size":
                return (parse_sizes(body[:-1]) or [DYNAMIC])[0]
        return DialectAttribute(name, body[:-1] if bracket else None, type_)

    # Locations.

    def location(self, place: Location | str) -> Location | str:
        return place

    def file_place(self, file: Token, line: Token, column: Token, *end: Any) -> Location:
        return Location(literals.unquote(file), int(line), int(column))

    def named_place(self, name: Token, inner: Location | str | None) -> Location | str:
        return inner or Location(literals.unquote(name))

    def unknown_place(self) -> Location:
        return UNKNOWN

    def first_place(self, *places: Location | str) -> Location | str:
        return places[0]

    def alias_place(self, name: Token) -> str:
        return str(name)

    # Sizes.

    add = staticmethod(operator.add)
    subtract = staticmethod(operator.sub)
    multiply = staticmethod(operator.mul)
    negate = staticmethod(operator.neg)
    minimum = staticmethod(expr.minimum)
    maximum = staticmethod(expr.maximum)

    def divide(self, dividend: Size, function: Token, divisor: Size) -> Any:
        if divisor == 0:
            raise TokenError("this divides by zero", function)
        return expr.FUNCTIONS[function](dividend, divisor)

    def integer(self, token: Token) -> Any:
        return self.number(token)

    def reference(self, token: Token) -> Size:
        return expr.variable(Reference(token))

    def size_name(self, token: Token) -> Size:
        return expr.variable(int(token[1:]) if re.fullmatch(r"d\d+", token) else str(token))


def special_rule(op_name: str) -> str:
    return "special_" + re.sub(r"\W", "_", op_name)


@cache
def _special_kind(rule: str) -> type[Op]:
    return next(op for op in OPS.values() if special_rule(op.name) == rule)
