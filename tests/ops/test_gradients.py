"""The first and second derivatives of every op agree with finite differences."""

import numpy as np
import pytest

from irc.dialects import functions
from irc.dialects.constant import constant
from irc.dialects.func import entry_function
from irc.dialects.graph.reduction import reduce
from irc.interpreter import Interpreter
from irc.ir import builder, verify
from irc.ir.types import f64
from irc.passes.graph.autodiff import pull_back
from tests.ops.cases import FAMILIES, Draw, is_float, module_of

STEP = 1e-6


def total(values):
    return sum((reduce(value, "add") for value in values), constant(0.0, f64))


def with_derivatives(each, draw, directions):
    """A function that gives a scalar made of the op's results, and then its derivative along
    each of `directions` in turn."""
    module = module_of([each])
    function = entry_function(module)
    sources = [x for x in function.parameters if x.element.is_float]
    # The running statistics of a batch norm are constants to differentiation.
    results = function.returned[:1] if each.op == "nn.batch_norm" else function.returned
    with builder.before(function.body.last):
        # Through sin, the gradient that reaches the op depends on its operands too.
        floats = [y for y in results if y.element is f64]
        orders = [total(functions.sin(y + constant(draw.floats(*y.shape))) for y in floats)]
        for direction in directions:
            gradients = pull_back(orders[-1:], [constant(1.0, f64)], sources)
            orders.append(total(g * constant(v) for g, v in zip(gradients, direction, strict=True)))
    function.set_returns(orders)
    verify(module)
    return function


@pytest.mark.parametrize("name", FAMILIES)
def test_derivatives_agree_with_finite_differences(name):
    draw = Draw(name, "f64")
    for each in filter(lambda each: each.is_differentiable, FAMILIES[name](draw)):
        shapes = [x.shape for x in each.operands if is_float(x)]
        directions = [[draw.floats(*shape) for shape in shapes] for _ in range(2)]
        function = with_derivatives(each, draw, directions)
        exact = Interpreter().call(function, each.operands)
        for order, direction in enumerate(directions):
            ahead, behind = (
                Interpreter().call(function, moved(each.operands, direction, step))[order]
                for step in (STEP, -STEP)
            )
            estimate = (ahead - behind) / (2 * STEP)
            assert exact[order + 1] == pytest.approx(estimate, 1e-6, 1e-6), f"{each}, {order + 1}"


def moved(operands, direction, step):
    steps = iter(direction)
    return [np.asarray(x + step * next(steps)) if is_float(x) else x for x in operands]
