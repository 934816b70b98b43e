"""The custom calls whose meaning is known."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from irc.dialects import functions
from irc.dialects.constant import uniform_value
from irc.dialects.elementwise import astype
from irc.dialects.functions import equal, isnan
from irc.dialects.graph.indexing import CheckRange
from irc.dialects.graph.precision import widened
from irc.dialects.graph.reduction import reduce
from irc.dialects.stablehlo.base import Pretty, StableHlo
from irc.dialects.stablehlo.reductions import leading, top_k
from irc.dialects.stablehlo.regions import halves
from irc.ir import Effect, Value
from irc.ir.declaration import STRING, Attribute, Operands, plain
from irc.ir.syntax import OpSyntax, symbol_text
from irc.ir.types import i64

_TOLERANCES = {"f64": 1e-9, "f32": 1e-4, "f16": 1e-2, "bf16": 4e-2}


class CustomCall(StableHlo, name="stablehlo.custom_call"):
    arguments = Operands()
    call_target_name = Attribute(STRING)
    hints = (
        "api_version",
        "backend_config",
        "called_computations",
        "error_message",
        "has_side_effect",
        "operand_layouts",
        "output_operand_aliases",
        "result_layouts",
    )
    effect = Effect.FAIL

    @classmethod
    def read(cls, syntax: OpSyntax, pretty: Pretty) -> None:
        if pretty.words and pretty.words[0].type == "SYMBOL":
            syntax.attributes["call_target_name"] = symbol_text(pretty.words[0])

    def verify(self) -> None:
        if (target := self.call_target_name) not in _TARGETS:
            reason = "linear solvers are" if target.startswith("lapack_") else "that target is"
            self.fail(f"calls @{target}, but {reason} not supported")

    def convert(self) -> Sequence[Value]:
        return _TARGETS[self.call_target_name](self)


def _check(op: CustomCall, is_exact: bool) -> list[Value]:
    """As StableHLO's test programs do. A NaN matches any other."""
    actual, expected = op.operands
    if actual.type != expected.type:
        op.fail(f"cannot compare {actual.type} with {expected.type}")
    agrees = equal(actual, expected)
    if actual.element.is_float:
        agrees = agrees | (isnan(actual) & isnan(expected))
        if not is_exact:
            given, wanted = widened(actual), widened(expected)
            room = (abs(wanted) + 1) * _TOLERANCES[actual.element.name]
            agrees = agrees | ((abs(given - wanted) <= room) & functions.isfinite(wanted))
    what = f"@{op.call_target_name} failed: the count of differing elements"
    CheckRange.create(reduce(astype(~agrees, i64), "add"), high=1, what=what)
    return []


def _assert_shapes(op: CustomCall) -> list[Value]:
    what = "the arguments' shapes break what the export assumed: the count of failures"
    CheckRange.create(astype(~op.operands[0], i64), high=1, what=what)
    return []


def _approximate_top_k(op: CustomCall) -> list[Value]:
    """The exact answer is a valid approximation. The search starts from the worst value, which
    tells whether it is for the largest or the smallest."""
    (x, positions), (worst, _) = halves(op, op.operands)
    axis = plain(dict(op.attributes["mhlo.backend_config"])["reduction_dim"])
    seeks_largest = uniform_value(worst) == x.element.limits[0]
    return leading(x, positions, op.results[0].shape[axis], axis, seeks_largest)


_TARGETS: dict[str, Callable[[CustomCall], Sequence[Value]]] = {
    "check.expect_eq": partial(_check, is_exact=True),
    "check.expect_close": partial(_check, is_exact=False),
    "check.expect_almost_eq": partial(_check, is_exact=False),
    "mhlo.erf": lambda op: [functions.erf(*op.operands)],
    "mhlo.tan": lambda op: [functions.tan(*op.operands)],
    "mhlo.topk": lambda op: top_k(op.operands[0], op.results[0].shape[-1]),
    "shape_assertion": _assert_shapes,
    "ApproxTopK": _approximate_top_k,
    **dict.fromkeys(
        ("Sharding", "LayoutConstraint", "annotate_device_placement"), lambda op: op.operands
    ),
}
