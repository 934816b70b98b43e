"""What the grammar's rules yield: ops as written, before names and types are resolved."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from irc.ir import expr, literals
from irc.ir.diagnostics import Error, Location, suggestion
from irc.ir.expr import UNBOUNDED, Bounds, Size
from irc.ir.limits import MAX_LEAVES, check_size
from irc.ir.types import (
    DYNAMIC,
    SCALAR_TYPES,
    MemRefType,
    OpaqueType,
    ScalarType,
    TensorType,
    Type,
    VectorType,
)

if TYPE_CHECKING:
    from lark import Token

LAZY_DIALECTS: dict[str, str] = {}
"""From the prefix of some ops to the module that defines them, which is imported only for text
that has that prefix."""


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
    if "," not in results and ":" not in results:
        return [results.update(value=results.rstrip("=").rstrip())]
    names: list[str] = []
    for name, count in re.findall(r"(%[\w$.]+)(?::(\d+))?", results):
        if len(names) + int(count or 1) > MAX_LEAVES:
            raise Error(f"an op may have {MAX_LEAVES:,} results at most")
        names += [f"{name}#{position}" for position in range(int(count))] if count else [name]
    return [results.update(value=name) for name in names]


def symbol_text(token: str) -> str:
    return literals.unquote(token[1:]) if token[1] == '"' else str(token[1:])


def parse_sizes(text: str) -> list[Size]:
    from irc.ir.parser import parse_fragment

    sizes: list[Size] = parse_fragment(text, "sizes") if text.strip() else []
    for size in sizes:
        check_size(size)
    return sizes


_SHAPED = {kind.keyword: kind for kind in (TensorType, MemRefType, VectorType)}
_SHAPED_TYPE = re.compile(
    r'(\w+)<\s*+(\*\s*x|(?:(?:\d+|\?)\s*x\s*)*+)\s*+(\w+)\s*(?:,\s*"(.*)"\s*)?>'
)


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
    return kind(
        [names.pop(0) if x == "?" else int(literals.parse_number(x)) for x in sizes], element
    )


def _scalar_type(name: str) -> ScalarType:
    if name not in SCALAR_TYPES:
        raise Error(f"unknown type '{name}'{suggestion(name, SCALAR_TYPES)}")
    return SCALAR_TYPES[name]
