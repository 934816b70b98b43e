"""Common subexpression elimination."""

from collections import ChainMap
from collections.abc import Hashable
from dataclasses import dataclass

from irc.dialects import kernel, loop
from irc.dialects.elementwise import FunctionOp
from irc.dialects.func import Function
from irc.dialects.graph.control import Cond, Scan, While
from irc.dialects.graph.variables import Read
from irc.dialects.nn.dropout import Dropout
from irc.ir import Effect, Module, Op, Pass, Region, Value
from irc.ir.attributes import attribute_key

_SHARES_SCOPE = (Cond, Scan, While, loop.For, loop.If, loop.While)
"""Other regions become code of their own, or may not use the values around them."""
_HAS_IDENTITY = (kernel.Empty, kernel.Nest, kernel.Tiles, kernel.Store, Dropout)
"""Each of these has memory of its own, or gets its own mask in training."""


@dataclass(frozen=True)
class Cse(Pass, name="cse"):
    """Computes each value, and makes each range check, only once.

    %a = graph.add %x, %y
    %b = graph.add %y, %x
    %c = graph.multiply %a, %b

    becomes

    %a = graph.add %x, %y
    %c = graph.multiply %a, %a
    """

    def run(self, module: Module) -> None:
        for function in module.all(Function):
            merge_duplicates(function.body)


def merge_duplicates(region: Region) -> None:
    _Merger().visit(region, ChainMap())


class _Merger:
    def __init__(self) -> None:
        self.writes = 0
        """How many have been passed. Reads of a variable agree only if none is between them."""

    def visit(self, region: Region, known: ChainMap[Hashable, Op]) -> None:
        for op in region:
            effects = op.effects()
            for inner in op.regions:
                # In a loop, a write also comes before the reads above it.
                self.writes += Effect.WRITE in effects
                self.visit(
                    inner, known.new_child() if isinstance(op, _SHARES_SCOPE) else ChainMap()
                )
            self.writes += Effect.WRITE in effects
            if isinstance(op, Read):
                key: Hashable = (op.variable, self.writes)
            elif effects in (Effect.NONE, Effect.FAIL) and _is_mergeable(op):
                key = _key(op, {})
            else:
                continue
            if (first := known.setdefault(key, op)) is not op:
                op.replace(first.results)


def _is_mergeable(op: Op) -> bool:
    if not op.regions:
        return not (op.is_terminator or isinstance(op, _HAS_IDENTITY))
    return not any(isinstance(inner, _HAS_IDENTITY) for inner in op.walk())


def _key(op: Op, numbers: dict[Value, Hashable]) -> Hashable:
    """Equal for ops that do the same. Values inside regions go by their `numbers`."""
    operands = tuple(numbers.get(x, x) for x in op.operands) if numbers else op.operands
    is_commutative = isinstance(op, FunctionOp) and op.function.is_commutative
    regions = []
    for region in op.regions:
        parts: list[Hashable] = []
        defined = region.arguments
        for inner in region:
            numbers.update({value: len(numbers) + at for at, value in enumerate(defined)})
            parts.append(_key(inner, numbers))
            defined = inner.results
        regions.append(tuple(parts))
    return (
        op.name,
        frozenset(operands) if is_commutative else operands,
        attribute_key(op.attributes) if op.attributes else None,
        tuple(result.type for result in op.results),
        tuple(regions),
    )
