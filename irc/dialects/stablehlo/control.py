"""Branches, loops and calls, and the ops that only guide another compiler."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from irc.dialects import func
from irc.dialects.elementwise import bitcast
from irc.dialects.graph import control
from irc.dialects.stablehlo.base import Pretty, StableHlo
from irc.ir import Region, Value, builder
from irc.ir.attributes import DialectAttribute, SymbolRef
from irc.ir.declaration import SYMBOL, SYMBOL_NAME, Attribute, Bodies, Body, Operand, Operands
from irc.ir.literals import unquote
from irc.ir.printer import Printer
from irc.ir.syntax import ArgumentSyntax, OpSyntax
from irc.ir.types import Type, ui32


class Return(func.Return, StableHlo, name="stablehlo.return"):
    """Ends a region, or a function that stands for one."""

    short_name = ""

    def verify(self) -> None:
        if isinstance(self.region.op, func.Function):
            super().verify()

    def convert(self) -> list[Value]:
        kind = func.Return if isinstance(self.region.op, func.Function) else control.Yield
        return kind.create(*self.operands).results

    def print(self, printer: Printer) -> None:
        printer.short_form(self)
        if self.operands:
            printer.write(f" : {', '.join(str(each.type) for each in self.operands)}")


class If(StableHlo, name="stablehlo.if"):
    condition = Operand()
    if_true = Body()
    if_false = Body()

    def convert(self) -> list[Value]:
        return control.Cond.create(self.condition, regions=self.take_regions()).results


class Case(StableHlo, name="stablehlo.case"):
    """An index that is out of range, on either side, picks the last branch."""

    index = Operand()
    branches = Bodies()

    def convert(self) -> Sequence[Value]:
        index, branches = bitcast(self.index, ui32), self.take_regions()

        def among(low: int, high: int) -> Region:
            if high - low == 1:
                return branches[low]
            middle, region = (low + high) // 2, Region()
            with builder.at_end(region):
                sides = [among(low, middle), among(middle, high)]
                control.Yield.create(*control.Cond.create(index < middle, regions=sides).results)
            return region

        *ops, end = among(0, len(branches))
        for op in ops:
            builder.insert(op)
        values = end.operands
        end.erase()
        return values


class While(StableHlo, name="stablehlo.while"):
    carries = Operands()
    condition = Body()
    body = Body()

    def argument_types(self, region: int) -> list[Type]:
        return [carry.type for carry in self.carries]

    @classmethod
    def read(cls, syntax: OpSyntax, pretty: Pretty) -> None:
        if loop := pretty.regions.get("hlo_loop"):
            attributes, *syntax.regions = loop
            syntax.attributes |= attributes or {}
        for region in syntax.regions:
            region.arguments = [ArgumentSyntax(name) for name in pretty.bound]

    def convert(self) -> list[Value]:
        return control.While.create(*self.carries, regions=self.take_regions()).results


class Composite(control.Call, StableHlo, name="stablehlo.composite"):
    """A call of its decomposition, so that `--inline` sees to it."""

    decomposition = Attribute(SYMBOL)
    hints = ("name", "composite_attributes", "version")
    short_name = other_name = ""

    @property
    def callee(self) -> str:
        return self.decomposition

    @callee.setter
    def callee(self, name: str) -> None:
        self.decomposition = SymbolRef(name)

    @classmethod
    def read(cls, syntax: OpSyntax, pretty: Pretty) -> None:
        for word in pretty.words:
            syntax.attributes["name"] = unquote(word)

    def convert(self) -> list[Value]:
        return control.Call.create(*self.operands, callee=self.decomposition).results


class OptimizationBarrier(StableHlo, name="stablehlo.optimization_barrier"):
    """irc may share a value with its recomputation across this, which changes no result."""

    values = Operands()

    def convert(self) -> Sequence[Value]:
        return self.values


class ShardingConstraint(OptimizationBarrier, name="sdy.sharding_constraint"):
    hints = ("sharding",)

    @classmethod
    def read(cls, syntax: OpSyntax, pretty: Pretty) -> None:
        for word in pretty.words:
            syntax.attributes["sharding"] = DialectAttribute("#sdy.sharding", word[1:-1])


class Reshard(ShardingConstraint, name="sdy.reshard"): ...


class Mesh(StableHlo, name="sdy.mesh"):
    """Names some devices. irc computes every whole value in one place."""

    sym_name = Attribute(SYMBOL_NAME)
    hints = ("mesh",)
    grammar = '"sdy.mesh" SYMBOL "=" HLO_GROUP [dictionary]'

    @classmethod
    def from_grammar(cls, syntax: OpSyntax, *children: Any) -> None:
        syntax.symbol, mesh, attributes = children
        syntax.attributes = {
            **(attributes or {}),
            "mesh": DialectAttribute("#sdy.mesh", mesh[1:-1]),
        }

    def convert(self) -> list[Value]:
        return []
