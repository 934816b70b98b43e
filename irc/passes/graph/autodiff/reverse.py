"""The reverse walk: from the gradients of some values to those of the values they come from."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NoReturn, TypeAlias, TypeVar

from irc.dialects.composite import Composite
from irc.dialects.elementwise import FunctionOp
from irc.dialects.graph.control import StopGradient
from irc.dialects.graph.shape import zeros_like
from irc.ir import Error, Op, Value, builder
from irc.ir.diagnostics import plural
from irc.ir.rewriter import is_dead
from irc.ir.types import TensorType, compatible
from irc.passes.graph.autodiff.rules import RULES, Gradients, Rule, check_op_names
from irc.passes.graph.autodiff.sums import GradientSums
from irc.passes.graph.common.matching import has_exact_shapes
from irc.passes.graph.common.regions import build_expansion, recording

Flow: TypeAlias = Iterable[tuple[Value, Value | None]]
"""Values, each with a gradient to add to its own, or None."""

Step: TypeAlias = Callable[["ReverseWalk", Any, Gradients, Sequence[Value]], Flow]
"""How the walk crosses a class of ops that has no rule. It takes the walk, the op, its results'
gradients, and those of its inputs that need one, among them values that its regions use."""
AnyStep = TypeVar("AnyStep", bound=Step)

_STEPS: dict[type, Step] = {}


def step_across(*kinds: type[Op]) -> Callable[[AnyStep], AnyStep]:
    def register(step: AnyStep) -> AnyStep:
        _STEPS.update(dict.fromkeys(kinds, step))
        return step

    return register


def pull_back(
    outputs: Sequence[Value],
    cotangents: Gradients,
    sources: Sequence[Value],
    rules: Mapping[str, Rule] | None = None,
) -> list[Value]:
    """Builds, at the insertion point, the gradient of each source, given those of the outputs.

    Every existing value stays valid, but loops and branches may gain results, calls are inlined,
    and ops appear after composite ones. Gradients do not pass through variables.
    """
    check_op_names(rules or ())
    for output, cotangent in zip(outputs, cotangents, strict=True):
        if cotangent is not None and not compatible(output.type, cotangent.type):
            raise Error(f"the gradient of {output.type} cannot be {cotangent.type}")
    seeds = zip(outputs, cotangents, strict=True)
    with recording() as built:
        found = ReverseWalk(rules).pull(_ops_behind(outputs), seeds, sources)
        gradients = [zeros_like(x) if g is None else g for x, g in zip(sources, found, strict=True)]
    own = set(built)
    for source, gradient in zip(sources, gradients, strict=True):
        if source.name and gradient.op in own:
            gradient.name = f"d{source.name}"
    return gradients


class ReverseWalk:
    def __init__(self, rules: Mapping[str, Rule] | None = None) -> None:
        self.rules = {**RULES, **(rules or {})}

    def active_values(self, ops: Iterable[Op], sources: Iterable[Value]) -> set[Value]:
        """The floats that vary with `sources`. No other value gets a gradient."""
        active = {source for source in sources if _holds_floats(source)}
        for op in ops:
            if not active.isdisjoint(self._differentiable_inputs(op)):
                active.update(filter(_holds_floats, op.results))
        return active

    def pull(self, ops: Sequence[Op], seeds: Flow, sources: Sequence[Value]) -> list[Value | None]:
        """The gradient of each source along `ops`, or None where it is zero."""
        active = self.active_values(ops, sources)
        gradients = GradientSums()

        def accumulate(flow: Flow) -> None:
            for value, gradient in flow:
                if gradient is not None and value in active:
                    gradients.add(value, gradient)

        with recording() as built:
            accumulate(seeds)
            for op in reversed(ops):
                if inputs := [x for x in self._differentiable_inputs(op) if x in active]:
                    with builder.located(op.location):
                        if any(given := [gradients.total(result) for result in op.results]):
                            accumulate(self._cross(op, given, inputs))
            found = [gradients.total(source) for source in sources]
        _erase_unused(built, set(found))
        return found

    def through(
        self, op: Op, build: Callable[[], list[Value]], given: Gradients, inputs: Sequence[Value]
    ) -> Flow:
        """Crosses `op` by way of other ops with the same results, which `build` makes."""
        with builder.after(op), recording() as equivalent:
            values = list(build())
        gradients = self.pull(equivalent, zip(values, given, strict=True), inputs)
        own = set(equivalent)
        for value, result in zip(values, op.results, strict=True):
            if value.op in own and value.type == result.type:
                value.replace_uses(result)
        _erase_unused(equivalent, set(gradients))
        return zip(inputs, gradients, strict=True)

    def _differentiable_inputs(self, op: Op) -> list[Value]:
        if op.name in self.rules:
            return op.inputs()
        derivative = op.function.derivative if isinstance(op, FunctionOp) else None
        is_flat = derivative is not None and not any(derivative)
        return [] if is_flat or isinstance(op, StopGradient) else op.inputs()

    def _cross(self, op: Op, given: Gradients, inputs: Sequence[Value]) -> Flow:
        for value in (*op.operands, *op.results):
            if not has_exact_shapes(value):
                op.fail(f"cannot be differentiated until the shape of {value.type} is known")
        for result, gradient in zip(op.results, given, strict=True):
            if gradient is not None and gradient.op and result.name:
                gradient.named(f"d{result.name}")
        if op.name in self.rules:
            return apply_rule(self.rules[op.name], op, given)
        for kind in type(op).__mro__:
            if kind in _STEPS:
                return _STEPS[kind](self, op, given, inputs)
        fail_without_rule(op)


@step_across(Composite)
def through_expansion(walk: ReverseWalk, op: Op, given: Gradients, inputs: Sequence[Value]) -> Flow:
    return walk.through(op, lambda: build_expansion(op), given, inputs)


def apply_rule(rule: Rule, op: Op, given: Gradients) -> Flow:
    filled = (
        zeros_like(result) if gradient is None and _holds_floats(result) else gradient
        for result, gradient in zip(op.results, given, strict=True)
    )
    returned = rule(op, *filled)
    gradients = list(returned) if isinstance(returned, Sequence) else [returned]
    if len(gradients) != len(op.operands):
        op.fail(
            f"has {plural(len(op.operands), 'operand')}, but its gradient rule gives "
            f"{plural(len(gradients), 'gradient')}"
        )
    for operand, gradient in zip(op.operands, gradients, strict=True):
        if gradient is not None and _holds_floats(operand):
            type_ = gradient.type if isinstance(gradient, Value) else None
            if type_ is None or not compatible(type_, operand.type):
                op.fail(f"has a gradient rule that gives {type_ or gradient} for {operand.type}")
    return zip(op.operands, gradients, strict=True)


def fail_without_rule(op: Op) -> NoReturn:
    op.fail("has no gradient rule; give it one, or put its operands through graph.stop_gradient")


def _holds_floats(value: Value) -> bool:
    return isinstance(value.type, TensorType) and value.element.is_float


def _ops_behind(values: Sequence[Value]) -> list[Op]:
    """The ops that `values` are computed by, each after those that it uses."""
    ordered: dict[Op, None] = {}
    entered: set[Op] = set()
    stack = [value.op for value in reversed(values) if value.op]
    while stack:
        if (op := stack[-1]) in entered:
            ordered.setdefault(stack.pop())
        else:
            entered.add(op)
            stack += (x.op for x in reversed(op.inputs()) if x.op and x.op not in entered)
    return list(ordered)


def _erase_unused(ops: Sequence[Op], kept: Collection[Value | None]) -> None:
    for op in reversed(ops):
        if is_dead(op) and not any(result in kept for result in op.results):
            op.erase()
