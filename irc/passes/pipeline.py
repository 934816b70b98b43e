"""The default pipeline, from any level down to what the C emitter takes."""

from collections.abc import Sequence
from dataclasses import dataclass

from irc.ir import Pass, Pipeline
from irc.target import DEFAULT_TARGET


@dataclass(frozen=True)
class Prepare(Pipeline, name="prepare"):
    """Leaves pure functions without calls or `graph.grad`, as either back end starts from."""

    def passes(self) -> Sequence[Pass]:
        from irc.passes.graph.autodiff import Autodiff
        from irc.passes.graph.inline import Inline
        from irc.passes.graph.lift_variables import LiftVariables

        return [Inline(), Autodiff(), LiftVariables()]


@dataclass(frozen=True)
class Compile(Pipeline, name="compile"):
    """Runs the whole pipeline. Its input may be at any level."""

    target: str = DEFAULT_TARGET

    def passes(self) -> Sequence[Pass]:
        return [Prepare()]
