"""From a module's functions to the code and the weights of a bundle."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from irc.codegen.bundle.model import Bundle, Entry
from irc.dialects.func import ASSUMED, TYPICAL, Function, entry_function
from irc.frontend.bundle.sizes import Maxima, Range, names_for_maxima, stated_limits
from irc.frontend.bundle.weights import enlarged_variables, lift_constants, values_of
from irc.frontend.compiled.variables import values_needed
from irc.ir import Error, Module, Pass, PassManager
from irc.ir.conditions import Example, describe
from irc.ir.diagnostics import suggestion
from irc.ir.module import module_of
from irc.passes.graph.lower_to_graph import LowerToGraph
from irc.passes.graph.optimize.winograd import Winograd
from irc.passes.graph.prepare import Prepare
from irc.passes.graph.shapes.assume_sizes import AssumeSizes
from irc.passes.graph.shapes.infer_shapes import name_sizes
from irc.passes.graph.variables.freeze import Freeze
from irc.passes.kernel.fold_ahead import FoldAhead
from irc.passes.loop.check_bounds import CheckBounds
from irc.passes.pipeline import Compile
from irc.target import Target

_MOST_VARIANTS = 8
_MOST_BYTES = 1 << 52


@dataclass(frozen=True)
class Source:
    """A module whose only public function is to be bundled. Its variables have their values."""

    module: Module
    fixed: Sequence[int] = ()
    """The positions of inputs that have become constants."""


@dataclass(frozen=True)
class Options:
    name: str
    target: Target
    threads: int = 1
    maxima: Maxima = field(default_factory=dict)
    fastest: bool = False
    """Whether weights may be stored in several forms, or in larger ones."""
    learning_rate: float | None = None


def compile_bundle(sources: Sequence[Source], options: Options, manager: PassManager) -> Bundle:
    """The passes change the modules."""
    _check_maxima([entry_function(each.module) for each in sources], options.maxima)
    drafts = [_Draft(each, options, manager) for each in sources]
    assigned = {p.variable for each in drafts for p in each.function.output_ports if p.variable}
    for error in (x for each in drafts for name, x in each.unset.items() if name not in assigned):
        raise error
    values = {name: x for each in drafts for name, x in values_of(each.function, assigned).items()}
    frozen = values.keys() - assigned
    while True:
        for draft in drafts:
            draft.schedule(frozen)
        functions = [function for draft in drafts for function in draft.variants]
        enlarged = set() if options.fastest else frozen & set(enlarged_variables(functions, values))
        if not enlarged:
            break
        frozen -= enlarged
    entries = [draft.finish() for draft in drafts]
    has_fma = any(op.name.endswith(".fma") for each in drafts for op in each.module.walk())
    bundle = Bundle(
        options.name,
        options.target,
        options.threads,
        entries,
        values,
        options.learning_rate,
        has_fma,
    )
    if bundle.workspace_bytes > _MOST_BYTES:
        raise Error(f"the workspace would need {bundle.workspace_bytes:,} bytes; lower --max")
    return bundle


def _check_maxima(functions: list[Function], maxima: Maxima) -> None:
    for function in functions:
        for port in function.input_ports:
            if port.type.sizes is None:
                message = f"the rank of {port.type} must be known; give the inputs with --input"
                raise Error(message, function.location)
        name_sizes(function)
    known = {name for function in functions for name in names_for_maxima(function)}
    for name in maxima.keys() - known - {""}:
        hint = suggestion(name, known) or (known and f"; there are {', '.join(sorted(known))}")
        raise Error(f"--max names '{name}', which is no open size or input{hint or ''}")


class _Draft:
    """An entry on its way through the passes."""

    def __init__(self, source: Source, options: Options, manager: PassManager) -> None:
        self.source, self.module, self.manager = source, source.module, manager
        self.function = entry_function(self.module)
        self.unset = values_needed(self.module, self.function)
        self.limits = stated_limits(self.function, options.maxima)
        manager.run(self.module, [AssumeSizes(), Prepare(), LowerToGraph()])
        lift_constants(self.function)
        passes = Compile(options.target.name).passes()
        # Winograd's filters are four times as large, and it keeps the plain ones to fall back on.
        passes = [each for each in passes if options.fastest or not isinstance(each, Winograd)]
        cut = passes.index(CheckBounds())
        self.scheduling: list[Pass] = [*passes[:cut], FoldAhead()]
        self.lowering = passes[cut:]
        self.variants: list[Function] = []

    def schedule(self, frozen: Collection[str]) -> None:
        """Code may count on sizes being near those that it is tuned for, so some need more."""
        self.range, self.variants = Range(self.function, self.limits), []
        largest = self.range.unserved()
        if largest is None:
            needs = " and ".join(map(describe, self.range.conditions))
            message = f"@{self.function.sym_name} needs {needs}, which --max does not allow"
            raise Error(message, self.function.location)
        self.largest = largest
        while (sizes := self.range.unserved()) is not None:
            if len(self.variants) == _MOST_VARIANTS:
                message = f"@{self.function.sym_name} cannot serve so wide a range; lower --max"
                raise Error(message, self.function.location)
            self.variants.append(self._scheduled(sizes, frozen))
            self.range.serve(self.variants[-1].attributes.get(ASSUMED, ()))

    def _scheduled(self, sizes: Example, frozen: Collection[str]) -> Function:
        module = self.module.copy()
        function = module.lookup(self.function.sym_name, Function)
        if sizes:
            function.attributes[TYPICAL] = dict(sizes)
        self.manager.run(module, [*[Freeze(tuple(frozen))] * bool(frozen), *self.scheduling])
        return function

    def finish(self) -> Entry:
        variants = []
        for module in map(module_of, self.variants):
            self.manager.run(module, self.lowering)
            variants.append(module.lookup(self.function.sym_name, Function))
        conditions = self.range.conditions
        return Entry(variants, self.range.maxima, self.largest, conditions, self.source.fixed)
