"""Compiled code agrees with the interpreter on every op: exactly on integers, and on floats within
the tolerance of `tests.ops.cases`. Run with --slow for more types and sizes."""

import numpy as np
import pytest

from irc.dialects.elementwise import ELEMENTWISE_FUNCTIONS
from irc.dialects.func import entry_function
from irc.ir import OPS, builder
from irc.ir.parser import parse
from irc.ir.types import ELEMENT_TYPES, SCALAR_TYPES
from irc.passes.graph.autodiff import pull_back
from tests.ops.cases import (
    FAMILIES,
    TOLERANCE,
    Draw,
    assert_close,
    case,
    is_float,
    module_of,
    run,
    run_cases,
    widened,
)

SMALL, AROUND_VECTORS, WIDE = (0, 1, 2, 3), (1, 3, 7, 8, 9, 15, 16, 17), (4, 31, 32, 33, 65)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def special_values(element):
    if element.is_float:
        sizes = [0, 1e-45, 1e-30, 1e-7, 0.3, 0.5, 1, 1.5, 2, 2.5, 7, 20, 88, 104, 710, 6e4, 3e9]
        sizes += [2**31, 2**63, 3e38, np.inf, *([5e-324, 1e300] if element.bits == 64 else [])]
        with np.errstate(over="ignore"):
            return np.array([*sizes, *np.negative(sizes, dtype=float), np.nan]).astype(
                element.dtype
            )
    (low, high), bits = element.limits, element.bits
    values = [
        low,
        low + 1,
        -7,
        -2,
        -1,
        0,
        1,
        2,
        3,
        4,
        bits - 1,
        bits,
        100,
        high // 2,
        high - 1,
        high,
    ]
    return np.array([value for value in values if low <= value <= high], element.dtype)


def elementwise_cases(element):
    """Each function on all pairs of special values, and then on some random ones."""
    draw, special = Draw(0, element.name), special_values(element)
    operands = [grid.ravel() for grid in np.meshgrid(special, special)]
    for k in range(2):
        extra = (
            draw.bits(99, dtype=element.dtype) if element.is_integer else draw.floats(99, scale=3)
        )
        operands[k] = np.concatenate([operands[k], extra])
    x, y = operands
    for name, function in ELEMENTWISE_FUNCTIONS.items():
        if element.kind in function.kinds and function.bits in (None, element.bits):
            arguments = [draw.truths(len(x)), x, y] if name == "where" else [x, y, x[::-1]]
            yield case(f"graph.{name}", *arguments[: function.arity], gives=None)
    for other in ELEMENT_TYPES:
        yield case("graph.astype", x, dtype=other, gives=None)
        if other.bits == element.bits:
            yield case("graph.bitcast", x, dtype=other, gives=None)


def differing(each, compiled, interpreted):
    """Where they differ. Nothing is reordered here, so each element must be close by itself."""
    if not is_float(compiled):
        return compiled != interpreted
    tolerance = TOLERANCE[compiled.dtype.name]
    tiniest = float(np.ones((), f"u{compiled.itemsize}").view(compiled.dtype))
    with np.errstate(invalid="ignore"):
        compiled, interpreted = widened(compiled), widened(interpreted)
    is_close = np.isclose(compiled, interpreted, tolerance, 4 * tiniest, equal_nan=True)
    if each.op in ("graph.maximum", "graph.minimum"):
        return ~is_close  # Of opposite zeros, they may give either.
    return ~is_close | ((np.signbit(compiled) != np.signbit(interpreted)) & (interpreted == 0))


@pytest.mark.parametrize("name", [element.name for element in ELEMENT_TYPES])
def test_elementwise_functions(name):
    cases, problems = list(elementwise_cases(SCALAR_TYPES[name])), []
    for (each, compiled), (_, interpreted) in zip(
        run_cases(cases, "c"), run_cases(cases), strict=True
    ):
        for at in np.flatnonzero(differing(each, compiled, interpreted))[:3]:
            given = [x[at].item() for x in each.operands]
            problems.append(f"{each} of {given} is {compiled[at]}, not {interpreted[at]}")
    assert not problems, "\n".join(problems)


def test_f32_functions_are_within_four_units_in_the_last_place():
    draw = Draw(0)
    x, y = (
        np.concatenate([draw.floats(2000, scale=s) for s in (1e-3, 1, 5, 40, 1e6)]) for _ in "xy"
    )
    functions = [f for f in ELEMENTWISE_FUNCTIONS.values() if f.kinds == "f" and not f.is_predicate]
    cases = [case(f"graph.{f.name}", *[x, y, x][: f.arity], gives=f.numpy) for f in functions]
    errors = {}
    for each, compiled in run_cases(cases, "c"):
        with np.errstate(all="ignore"):
            (exact,) = each.expected()
            # Where its two terms cancel, logaddexp is only as good as they are.
            size = np.maximum(abs(exact), each.op == "graph.logaddexp").astype(np.float32)
            errors[each.op] = np.nanmax(abs(compiled - exact) / np.spacing(size))
    assert {op: error for op, error in errors.items() if error > 4} == {}


SETTINGS = [("f32", AROUND_VECTORS), ("f64", SMALL)]
SETTINGS += [slow("f32", SMALL), slow("f32", WIDE), slow("f64", AROUND_VECTORS)]
SETTINGS += [slow("f16", AROUND_VECTORS), slow("bf16", AROUND_VECTORS)]


@pytest.mark.parametrize(("element", "pool"), SETTINGS)
@pytest.mark.parametrize("name", FAMILIES)
def test_ops(name, element, pool):
    cases = list(FAMILIES[name](Draw((name, element, pool), element, pool)))
    for (each, compiled), (_, interpreted) in zip(
        run_cases(cases, "c"), run_cases(cases), strict=True
    ):
        assert_close(compiled, interpreted, each)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("element", "pool"), [("f32", AROUND_VECTORS), ("f64", SMALL), ("f64", WIDE)]
)
@pytest.mark.parametrize("name", FAMILIES)
def test_gradients(name, element, pool):
    draw = Draw((name, element, pool), element, pool)
    cases = [each for each in FAMILIES[name](draw) if each.is_differentiable]
    module = module_of(cases)
    function = entry_function(module)
    outputs, sources = (
        [x for x in xs if x.element.is_float] for xs in (function.returned, function.parameters)
    )
    cotangents = [function.add_parameter(y.type) for y in outputs]
    with builder.before(function.body.last):
        function.set_returns(pull_back(outputs, cotangents, sources))
    arguments = [x for each in cases for x in each.operands] + [
        draw.floats(*y.shape) for y in outputs
    ]
    owners = [each for each in cases for x in each.operands if is_float(x)]
    results = (run(module, arguments, backend) for backend in ("c", "interpreter"))
    for compiled, interpreted, each in zip(*results, owners, strict=True):
        assert_close(compiled, interpreted, each)


CONTROL_FLOW = """
graph.variable @calls {init = 3.0} : tensor<f32>

func.func private @recurrence(%start: tensor<?xf32>, %rows: tensor<?x?xf32>) {
  %last, %all = graph.scan %start, %rows ({
  ^bb0(%state, %row):
    %top = graph.max %row
    %is_large = graph.greater %top, 1.0
    %next = graph.cond %is_large ({
      %sum = graph.add %state, %row
      graph.yield %sum
    }, {
      %squashed = graph.tanh %state
      graph.yield %squashed
    })
    graph.yield %next, %state
  }) {reverse}
  %halved = graph.custom_gradient %all ({
  ^bb0(%x):
    graph.yield %x
  }, {
  ^bb0(%y, %dy):
    %half = graph.multiply %dy, 0.5
    graph.yield %half
  })
  return %halved, %last
}

func.func @main(%start: tensor<?xf32>, %rows: tensor<?x?xf32>) {
  %all, %last = call @recurrence(%start, %rows)
  %dstart, %drows = graph.grad @recurrence(%start, %rows) {wrt = [0, 1]}
  %grown = graph.while %last ({
  ^bb0(%x):
    %calls = graph.read @calls
    %goes_on = graph.less %calls, 7.0
    graph.yield %goes_on
  }, {
  ^bb0(%x):
    %calls = graph.read @calls
    %more = graph.add %calls, 1.0
    graph.assign @calls, %more
    %next = graph.multiply %x, %more
    graph.yield %next
  })
  return %all, %grown, %dstart, %drows
}"""


@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (9, 17)])
def test_control_flow_and_variables(shape):
    draw = Draw(shape)
    arguments = [draw.floats(shape[1]), draw.floats(*shape, scale=0.5)]
    results = (run(parse(CONTROL_FLOW), arguments, backend) for backend in ("c", "interpreter"))
    for compiled, interpreted in zip(*results, strict=True):
        assert_close(compiled, interpreted)


def test_no_op_is_missed():
    cases = [each for name, cases in FAMILIES.items() for each in cases(Draw(name))]
    cases += [each for element in ELEMENT_TYPES for each in elementwise_cases(element)]
    covered = {each.op for each in cases} | {op.name for op in parse(CONTROL_FLOW).walk()}
    assert {name for name in OPS if name.startswith(("graph.", "nn."))} - covered == set()
