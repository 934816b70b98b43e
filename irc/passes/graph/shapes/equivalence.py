"""Whether a function with named sizes computes what one with static sizes does."""

from collections.abc import Hashable

from irc.dialects.func import Function
from irc.ir import Error, PassManager, Region, Value
from irc.ir.attributes import attribute_key
from irc.ir.module import module_of
from irc.passes.graph.lower_to_graph import LowerToGraph
from irc.passes.graph.optimize.canonicalize import Canonicalize
from irc.passes.graph.optimize.cse import Cse
from irc.passes.graph.optimize.dce import Dce
from irc.passes.graph.shapes.specialize import specialize


def computes_the_same(general: Function, static: Function) -> bool:
    """For pure functions. True only if, given the types of `static` and simplified, both make
    their results by the same ops, in whatever order."""
    numbers: dict[Hashable, int] = {}
    types, results = [port.type for port in static.input_ports], []
    for function in (general, static):
        module = module_of(function).copy()
        copy = module.lookup(function.sym_name, Function)
        try:
            specialize(module, copy, types)
        except Error:
            return False
        PassManager().run(module, [LowerToGraph(), Canonicalize(), Cse(), Dce(), Canonicalize()])
        results.append(_numbered(copy.body, numbers, {}, 0))
    return results[0] == results[1]


def _numbered(
    region: Region, numbers: dict[Hashable, int], known: dict[Value, int], depth: int
) -> tuple[int, ...]:
    """A number for each value that the region yields. Values made alike get the same one."""

    def give(values: list[Value], origin: Hashable) -> None:
        for position, value in enumerate(values):
            known[value] = numbers.setdefault((origin, position, value.type), len(numbers))

    give(region.arguments, depth)
    for op in region:
        operands = tuple(known[each] for each in op.operands)
        bodies = tuple(_numbered(each, numbers, known, depth + 1) for each in op.regions)
        give(op.results, (op.name, attribute_key(op.attributes), operands, bodies))
    return tuple(known[each] for each in region.yielded)
