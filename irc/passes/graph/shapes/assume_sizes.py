"""Makes a function with unknown sizes ready for code that takes them at run time."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from irc.dialects.func import ASSUMED, Function
from irc.ir import Error, Module, Pass, PassManager
from irc.ir.conditions import Example, assume, collecting, decided, describe, value_at
from irc.ir.expr import Expr, Size, bounds, stride, substitute, variable
from irc.ir.types import DYNAMIC
from irc.passes.graph.common.call_graph import public_functions
from irc.passes.graph.common.matching import has_exact_shapes
from irc.passes.graph.lower_to_graph import LowerToGraph
from irc.passes.graph.prepare import Prepare
from irc.passes.graph.shapes.infer_shapes import infer_function, name_sizes
from irc.passes.graph.shapes.sizes import (
    change_sizes,
    size_names,
    sizes_of,
    substitute_within,
    values_defined_by,
)
from irc.passes.graph.shapes.specialize import keep_only


class UnmetConditionsError(Error):
    """The example that symbolic code was wanted for breaks the conditions `gaps`."""

    def __init__(self, gaps: list[Size]) -> None:
        super().__init__(f"these sizes break {' and '.join(map(describe, gaps))}")
        self.gaps = gaps


@dataclass(frozen=True)
class AssumeSizes(Pass, name="assume-sizes"):
    """Names each `?`, gives sizes that must be equal one name, and lists in `irc.assumed` what
    else must not be negative. To see every check, it first lowers the module to the graph level.

    func.func @f(%x: tensor<?xf32>, %y: tensor<?xf32>) {
      %z = graph.add %x, %y
      %head = graph.slice %z {start = [0], stop = [3]}

    becomes

    func.func @f(%x: tensor<?xf32, "x_0">, %y: tensor<?xf32, "x_0">)
        attributes {irc.assumed = [#irc.size<x_0 - 3>]} {
    """

    def run(self, module: Module) -> None:
        functions = list(filter(_is_open, public_functions(module)))
        for function in functions:
            name_sizes(function)
        found = []
        for function in functions:
            keep_only(alone := module.copy(), function.sym_name)
            found.append(_lower(alone, alone.lookup(function.sym_name, Function), PassManager()))
        if functions:
            PassManager().run(module, [Prepare(), LowerToGraph()])
        for function, gaps in zip(functions, found, strict=True):
            _settle(function, gaps)


def assume_sizes(
    module: Module,
    function: Function,
    gaps: Iterable[Size],
    example: Example,
    manager: PassManager | None = None,
) -> None:
    """The pass, for the only public function, which already assumes `gaps`. The result serves
    `example`, which also decides each `min` and `max` of sizes, or else it is an error."""
    gaps = [*gaps, *_lower(module, function, manager or PassManager())]
    with collecting() as decisions:
        decide = cache(lambda size: decided(size, example))
        change_sizes(function, decide)
        gaps = [*map(decide, gaps), *decisions, *_nothing_is_empty(function)]
    if unmet := [gap for gap in _tightest(gaps) if value_at(gap, example) < 0]:
        raise UnmetConditionsError(unmet)
    _settle(function, gaps)


def _is_open(function: Function) -> bool:
    types = [port.type for port in function.input_ports]
    if any(each.sizes is None for each in types) or all(each.is_static for each in types):
        return False
    return ASSUMED not in function.attributes or any(DYNAMIC in each.shape for each in types)


def _lower(module: Module, function: Function, manager: PassManager) -> list[Size]:
    with collecting() as gaps:
        assume(*function.attributes.get(ASSUMED, ()))
        infer_function(function)
        manager.run(module, [Prepare(), LowerToGraph()])
        infer_function(function)
    return list(gaps)


def _nothing_is_empty(function: Function) -> list[Size]:
    gaps: dict[Size, None] = {}
    for op in function.walk():
        for value in values_defined_by(op):
            if not has_exact_shapes(value):
                problem = f"the sizes of {value.type} do not follow from those of the inputs"
                raise Error(f"{problem}; give the inputs with --input", op.location)
            gaps |= {size - 1: None for size in sizes_of(value.type) if isinstance(size, Expr)}
    return list(gaps)


def _settle(function: Function, gaps: list[Size]) -> None:
    """Removes every name that an equation gives in terms of the others, and notes the rest."""
    names = size_names(each.type for each in function.parameters)
    whole = {size for port in function.input_ports for size in port.type.shape}
    for name in names:
        if variable(name) not in whole:
            problem = f"no input of @{function.sym_name} has the size {name}"
            raise Error(f"{problem}; give the inputs with --input", function.location)
    gaps = _tightest([*gaps, *_nothing_is_empty(function)])
    sizes: dict[str, Size] = {name: variable(name) for name in names}
    while solution := _solve_one(gaps, names):
        sizes = {name: substitute(size, solution) for name, size in sizes.items()}
        gaps = _tightest(substitute(gap, solution) for gap in gaps)
    if any(isinstance(gap, int) for gap in gaps):
        problem = f"the sizes in @{function.sym_name} can only agree if some are 0, or broadcast"
        raise Error(f"{problem}; give the inputs with --input", function.location)
    substitute_within(function, sizes)
    with collecting() as more:
        infer_function(function)
    shifted = {name: variable(name) + 1 for name in names}
    function.attributes[ASSUMED] = tuple(
        gap  # Most follow from every name being at least 1.
        for gap in _tightest([*gaps, *more])
        if gap + 1 in sizes.values() or bounds(substitute(gap, shifted))[0] < 0
    )


def _tightest(gaps: Iterable[Size]) -> list[Size]:
    """The same conditions in lowest terms, without those that others plainly imply."""
    least: dict[Size, int] = {}
    for gap in gaps:
        if bounds(gap)[0] < 0:
            terms, constant = (gap.terms, gap.constant) if isinstance(gap, Expr) else ({}, gap)
            divisor = math.gcd(*terms.values()) or 1
            part = (gap - constant) // divisor
            least[part] = min(least.get(part, constant // divisor), constant // divisor)
    return [part + constant for part, constant in least.items()]


def _solve_one(gaps: list[Size], names: list[str]) -> dict[str, Size]:
    """A gap and its opposite are an equation. Later names give way to earlier ones, and to sums."""
    known = set(gaps)
    for gap in gaps:
        if -gap in known:
            solutions = [
                {name: variable(name) - gap * sign}
                for name in reversed(names)
                if (sign := stride(gap, name) or 0) in (1, -1)
            ]
            if solutions:
                return min(solutions, key=lambda each: bounds(*each.values())[0] < 0)
    return {}
