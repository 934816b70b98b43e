"""What each rule of the grammar makes of its parts."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from lark import Token

from irc.ir import expr, literals
from irc.ir.attributes import UNIT, DialectAttribute, IndexMap, SymbolRef, TypedNumber
from irc.ir.diagnostics import UNKNOWN, Error, Location
from irc.ir.expr import Size
from irc.ir.limits import MAX_TERMS, check_size
from irc.ir.op import OPS, Op
from irc.ir.syntax import (
    ArgumentSyntax,
    OpSyntax,
    Reference,
    RegionSyntax,
    TokenError,
    blame,
    parse_sizes,
    parse_type,
    symbol_text,
)
from irc.ir.types import DYNAMIC, FunctionType, Type, f64, i1, i64

_PLAIN_TYPE = "tensor<.*?>"


@lru_cache(maxsize=4096)
def _plain_function_type(text: str) -> FunctionType:
    *inputs, result = map(parse_type, re.findall(_PLAIN_TYPE, text))
    return FunctionType(tuple(inputs), (result,))


def _index_map(body: str) -> IndexMap:
    variables, _, expressions = body.partition("->")
    index_map = IndexMap(variables.count("d"), tuple(parse_sizes(expressions.strip()[1:-1])))
    for leaf in expr.leaves(*index_map.expressions):
        if not isinstance(leaf, str) and leaf not in range(index_map.arity):
            raise Error(f"the index map does not declare {expr.variable(leaf)}")
    return index_map


class Callbacks:
    """`SyntaxBuilder` as Lark calls it. Lark's own `v_args` costs two more calls for each rule."""

    def __getattr__(self, rule: str) -> Callable[[list[Any]], Any]:
        if rule.startswith("special_"):
            return partial(_special, next(x for x in OPS.values() if special_rule(x.name) == rule))
        method = getattr(SyntaxBuilder(), rule)
        return lambda children: method(*children)


def _special(kind: type[Op], children: list[Any]) -> OpSyntax:
    syntax = OpSyntax(kind.name, children[0])
    try:
        kind.from_grammar(syntax, *children[1:])
    except Error as error:
        raise TokenError(error.message, syntax.token) from None
    return syntax


class SyntaxBuilder:
    """One method for each rule of the grammar."""

    def items(self, *items: Any) -> list[Any]:
        return list(items)

    file = items

    def append(self, items: list[Any], item: Any) -> list[Any]:
        items.append(item)
        return items

    def optional_items(self, items: list[Any] | None) -> list[Any]:
        return items or []

    def alias(self, name: Token, value: Any) -> tuple[str, Any]:
        return name[:-1].rstrip(), value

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
        symbol, operands = head if type(head) is tuple else (None, head or [])
        syntax = OpSyntax(str(name), name, operands, attributes or {}, regions or [])
        syntax.symbol, syntax.indices, syntax.types = symbol, indices, signature
        if isinstance(signature, FunctionType):
            syntax.operand_types, syntax.types = list(signature.inputs), list(signature.results)
        return syntax

    def properties(self, dictionary: dict[str, Any]) -> dict[str, Any]:
        return dictionary

    def call(self, symbol: Token, operands: list[Any] | None) -> tuple[Token, list[Any]]:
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

    def plain_function_type(self, token: Token) -> FunctionType:
        try:
            return _plain_function_type(str(token))
        except Error:
            for each in re.finditer(_PLAIN_TYPE, token):
                column = (token.column or 1) + each.start()
                self.type(Token("TYPE", each[0], line=token.line, column=column))
            raise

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
        if type_ and type_.element is i1:
            return bool(value)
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
        name = literals.unquote(file)
        # An error shows the line, and must not be a way to read any file at all.
        lines = () if name.endswith((".py", ".mlir")) else ("",)
        return Location(name, int(line), int(column), lines)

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
    negate = staticmethod(operator.neg)
    minimum = staticmethod(expr.minimum)
    maximum = staticmethod(expr.maximum)

    def multiply(self, left: Size, sign: Token, right: Size) -> Size:
        with blame(sign):
            if check_size(left) * check_size(right) > MAX_TERMS:
                raise Error(f"a product of sums may have {MAX_TERMS:,} terms at most")
        return left * right

    def divide(self, dividend: Size, function: Token, divisor: Size) -> Any:
        if divisor == 0:
            raise TokenError("this divides by zero", function)
        with blame(function):
            check_size(dividend)
            check_size(divisor)
        return expr.FUNCTIONS[function](dividend, divisor)

    integer = int

    def reference(self, token: Token) -> Size:
        return expr.variable(Reference(token))

    def size_name(self, token: Token) -> Size:
        return expr.variable(int(token[1:]) if re.fullmatch(r"d\d{1,9}", token) else str(token))


def special_rule(op_name: str) -> str:
    return "special_" + re.sub(r"\W", "_", op_name)
