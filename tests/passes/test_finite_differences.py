"""Every differentiable op agrees with finite differences, to second order."""

import numpy as np
import pytest

from irc.dialects.func import Function
from irc.interpreter import Interpreter
from irc.passes.graph.autodiff import Autodiff
from irc.passes.graph.lower_to_graph import LowerToGraph
from irc.passes.graph.optimize.canonicalize import Canonicalize
from irc.passes.graph.optimize.cse import Cse
from irc.passes.graph.optimize.dce import Dce

STEP = 1e-6


def with_derivatives(program):
    """@first is a curved function of the program's result, and @second of @first's gradients."""
    names = [f"%{letter}" for letter in "abc"[: len(program.shapes.split())]]
    arguments, gradients = ", ".join(names), ", ".join(f"{name}_d" for name in names)
    first = f"""%y = call @f({arguments})
        %r = graph.sin %y"""
    second = f"{gradients} = graph.grad @first({arguments}) {{wrt = {[*range(len(names))]}}}\n"
    for name in names:
        second += f"{name}_c = graph.cos {name}_d\n"
        second += f"{name}_s = graph.reshape {name}_c {{shape = [-1]}}\n"
    second += f"%r = graph.concat {', '.join(f'{name}_s' for name in names)}"
    like = type(program)
    return (
        program.text()
        + like(program.shapes, first).text("first")
        + like(program.shapes, second).text("second")
    )


@pytest.mark.parametrize("name", ["first", "second"])
def test_gradient(program, name, transform):
    module = transform(with_derivatives(program), Autodiff(func=name))
    inputs = program.inputs()

    def evaluate(function, arrays):
        return Interpreter().call(module.lookup(function, Function), arrays)

    _, *gradients = evaluate(f"{name}_grad", inputs)
    for position, direction in enumerate(program.inputs(seed=1)):
        ends = []
        for step in (STEP, -STEP):
            moved = [x + step * direction if at == position else x for at, x in enumerate(inputs)]
            ends.append(evaluate(name, list(map(np.asarray, moved)))[0].sum())
        assert gradients[position].shape == inputs[position].shape
        slope = (gradients[position] * direction).sum()
        assert slope == pytest.approx((ends[0] - ends[1]) / (2 * STEP), rel=1e-5, abs=1e-7)

    transform(module, LowerToGraph(), Canonicalize(), Cse(), Dce())
    for after, before in zip(evaluate(f"{name}_grad", inputs)[1:], gradients, strict=True):
        np.testing.assert_allclose(after, before, rtol=1e-9, atol=1e-12)


@pytest.mark.slow
def test_compiled_gradients_equal_interpreted_ones(program, transform, run, interpret):
    module, inputs = transform(with_derivatives(program), Autodiff(func="second")), program.inputs()
    results = run(module, "second_grad", *inputs), interpret(module, "second_grad", *inputs)
    for compiled, interpreted in zip(*results, strict=True):
        np.testing.assert_allclose(compiled, interpreted, rtol=1e-8, atol=1e-10)
