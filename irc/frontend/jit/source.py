"""Traces a jitted function for given shapes, or for shapes with names in them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

from irc.dialects.func import ASSUMED, TYPICAL
from irc.frontend.dispatch.variants import Argument
from irc.frontend.jit.quick_call import Call
from irc.frontend.tracing.staging import LiftedProgram, Staged
from irc.frontend.tracing.traced_size import TracedCall
from irc.ir import Error
from irc.ir.conditions import Example, collecting
from irc.ir.types import Shape, TensorType
from irc.passes.graph.shapes.assume_sizes import assume_sizes
from irc.passes.graph.shapes.sizes import substituted
from irc.runtime import Executable


@dataclass
class JitCode:
    staged: Staged
    lifted: LiftedProgram
    executable: Executable
    calls: dict[tuple[type, ...], Call] = field(default_factory=dict)
    """By the Python classes of the arguments."""

    def shed(self) -> None:
        self.calls.clear()
        self.executable.shed()


@dataclass
class JitSource:
    arguments: Sequence[Argument]
    types: Sequence[TensorType]
    """Those of some call; only the sizes differ in the others."""
    donated: tuple[int, ...]
    trace: Callable[[Sequence[TensorType], TracedCall | None], Staged]
    last_static: LiftedProgram | None = None
    is_taped: bool = False
    """If so, only the trace is wanted, and the conditions under which it holds."""

    def specialized(self, shapes: Sequence[Shape]) -> JitCode:
        staged, lifted = self._traced(shapes, None)
        self.last_static = lifted
        return self._code(staged, lifted)

    def generalized(
        self, shapes: Sequence[Shape], example: Example
    ) -> Callable[[Example], JitCode]:
        call = TracedCall(example)
        try:
            with collecting() as gaps:
                staged, lifted = self._traced(shapes, call)
        finally:
            call.is_over = True
        function = lifted.program.function
        assume_sizes(lifted.program.module, function, [*gaps, *call.gaps], example)

        def finish(typical: Example) -> JitCode:
            self._check(lifted, substituted(tuple(shapes), example))
            function.attributes[TYPICAL] = {name: typical[name] for name in function.size_names}
            return self._code(staged, lifted)

        return finish

    def _code(self, staged: Staged, lifted: LiftedProgram) -> JitCode:
        if not self.is_taped:
            return JitCode(staged, lifted, lifted.program.executable)
        signature = Executable(lifted.program.function)
        signature.assumed = lifted.program.function.attributes.get(ASSUMED, ())
        return JitCode(staged, lifted, signature)

    def _traced(
        self, shapes: Sequence[Shape], call: TracedCall | None
    ) -> tuple[Staged, LiftedProgram]:
        staged = self.trace(list(map(TensorType.with_shape, self.types, shapes)), call)
        return staged, staged.lifted(donated=self.donated)

    def _check(self, general: LiftedProgram, shapes: Sequence[Shape]) -> None:
        """Python can tell a symbolic size from an integer without asking it, as with `type`. So
        the trace has to compute just what one with integers does."""
        from irc.passes.graph.shapes.equivalence import computes_the_same

        def agrees(static: LiftedProgram) -> bool:
            functions = general.program.function, static.program.function
            return _variables(general) == _variables(static) and computes_the_same(*functions)

        if not (self.last_static and agrees(self.last_static)) and not agrees(
            self._traced(shapes, None)[1]
        ):
            raise Error("the function computes something else when its sizes are symbolic")


def _variables(lifted: LiftedProgram) -> list[Hashable]:
    return [each._home for each in (*(variable for variable, _ in lifted.reads), *lifted.writes)]
