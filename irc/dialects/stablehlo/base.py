"""What all of StableHLO's ops share: one pretty form, and a conversion into graph ops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from lark import Token, Tree

from irc.dialects.graph.shape import cast, zeros_like
from irc.dialects.stablehlo.attributes import SETTING, array, integers, settings
from irc.ir import OPS, Error, Op, Region, Value
from irc.ir.declaration import ANY, INT, optional
from irc.ir.printer import Printer
from irc.ir.syntax import OpSyntax
from irc.ir.types import FunctionType, TensorType, Type, compatible, refine
from irc.ir.verifier import format_types

# Every pretty form is a name, loose parts, attributes, types, and perhaps regions. The ops that are
# left out have forms of their own.
_GRAMMAR = rf"""/(stablehlo|chlo|sdy)\.(?!(return|constant|mesh|manual_computation)\b)\w+/ \
    hlo_parts [dictionary] ":" hlo_types [hlo_regions]
hlo_parts: (VALUE | NAME | STRING | SYMBOL | HLO_BOUND | HLO_SETTING | HLO_GROUP | _HLO_MARK)*
hlo_types: types ["->" result_types] | function_type
hlo_regions: ["attributes" dictionary] "cond" region "do" region -> hlo_loop
    | "reducer" ("(" arguments ")")+ region -> hlo_reducer
HLO_SETTING.3: /{SETTING}/
HLO_GROUP: /\[[^\[\]]*\]|<[^<>]*>/
HLO_BOUND.3: /%[\w$.]+\s*=/
_HLO_MARK.2: /[(),]|init:/"""

_KEYWORDS = {
    "dimension": "dim",
    "iota_dimension": "dim",
    "dimensions": "dims",
    "broadcast_dimensions": "dims",
    "permutation": "dims",
    "broadcast_sizes": "sizes",
    "slice_sizes": "sizes",
    "edge_padding_low": "low",
    "edge_padding_high": "high",
    "interior_padding": "interior",
}
"""What pretty forms call some attributes."""


@dataclass
class Pretty:
    """What an op's pretty form holds beside its operands, attributes and types."""

    words: list[Token] = field(default_factory=list)
    """Names, strings, symbols and bracketed groups, in order."""
    settings: dict[str, str] = field(default_factory=dict)
    bound: list[Token] = field(default_factory=list)
    """The names in `%name = %operand`."""
    regions: dict[str, list[Any]] = field(default_factory=dict)
    """What follows the types, by the name of its rule."""


class StableHlo(Op):
    """An op whose result types are always written. A subclass defines `convert`."""

    grammar: ClassVar[str | None] = _GRAMMAR
    hints: ClassVar[tuple[str, ...]] = ()
    """Attributes that change no result."""

    def __init_subclass__(cls, name: str | None = None) -> None:
        super().__init_subclass__(name)
        cls.attribute_fields |= dict.fromkeys(cls.hints, optional(ANY))

    def infer(self) -> Type | Sequence[Type]:
        arguments = (each for region in self.regions for each in region.arguments)
        for value in (*self.results, *arguments):
            if not isinstance(value.type, TensorType) or value.type.sizes is None:
                self.fail(f"needs tensors of known rank, not {value.type}")
        return super().infer()

    def convert(self) -> Value | Sequence[Value]:
        """Builds the op's meaning. The ops in its regions are converted already."""
        raise NotImplementedError

    def lower(self) -> list[Value]:
        """`convert`, held to the written types, which is what checks most of the attributes."""
        wanted = [result.type for result in self.results]
        if wanted and not self.effects() and all(each.shaped.count == 0 for each in self.results):
            return list(map(zeros_like, self.results))
        try:
            converted = self.convert()
        except (LookupError, ValueError):
            given = format_types(operand.type for operand in self.operands)
            self.fail(f"has attributes that do not fit {given} -> {format_types(wanted)}")
        except Error as error:
            if not error.message.startswith(f"'{self.name}'"):
                error.message = f"in '{self.name}': {error.message}"
            error.location = error.location or self.location
            raise
        values = [converted] if isinstance(converted, Value) else list(converted)
        types = [value.type for value in values]
        if len(types) != len(wanted) or not all(map(compatible, types, wanted)):
            self.fail(f"gives {format_types(types)}, not {format_types(wanted)}")
        return list(map(cast, values, map(refine, types, wanted)))

    def take_regions(self) -> list[Region]:
        regions, self.regions = self.regions, []
        return regions

    @classmethod
    def from_grammar(cls, syntax: OpSyntax, *children: Any) -> None:
        parts, attributes, signature, regions = children
        syntax.name, syntax.attributes = str(syntax.token), attributes or {}
        pretty = Pretty(regions={regions.data: regions.children} if regions else {})
        for part in parts.children:
            if part.type == "VALUE":
                syntax.operands.append(part)
            elif part.type == "HLO_BOUND":
                pretty.bound.append(part.update(value=part[:-1].rstrip()))
            elif part.type == "HLO_SETTING":
                pretty.settings |= settings(part)
            else:
                pretty.words.append(part)
        kind = OPS.get(syntax.name)
        if kind and issubclass(kind, StableHlo):
            kind._read_types(syntax, signature)
            kind.read(syntax, pretty)

    @classmethod
    def _read_types(cls, syntax: OpSyntax, signature: Tree[Any]) -> None:
        written: Any = signature.children
        if isinstance(written[0], FunctionType):
            written = [list(written[0].inputs), list(written[0].results)]
        if written[1] is None:
            syntax.types = cls.listed_results(written[0])
        else:
            syntax.operand_types, syntax.types = written

    @staticmethod
    def listed_results(types: list[Type]) -> list[Type]:
        """The result types, where the pretty form has a list of types with no arrow."""
        return types

    @classmethod
    def read(cls, syntax: OpSyntax, pretty: Pretty) -> None:
        """Gives `syntax` the attributes and regions of the generic form."""
        names = {_KEYWORDS.get(name): name for name in cls.attribute_fields}
        for keyword, text in pretty.settings.items():
            name = names.get(keyword, keyword)
            declared, numbers = cls.attribute_fields.get(name), integers(text)
            is_single = declared and declared.kind is INT and len(numbers) == 1
            syntax.attributes[name] = numbers[0] if is_single else array(numbers)

    def print(self, printer: Printer) -> None:
        printer.generic_form(self)


def others(count: int, *taken: Sequence[int]) -> list[int]:
    """The axes below `count` that none of the lists has."""
    return [axis for axis in range(count) if not any(axis in each for each in taken)]
