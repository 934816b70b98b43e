"""The graph passes change no result, leave finished work alone, and refuse what cannot end."""

import numpy as np
import pytest

from irc.dialects.constant import constant
from irc.dialects.func import Function
from irc.dialects.graph import shape
from irc.dialects.graph.contraction import contract
from irc.dialects.graph.reduction import reduce
from irc.interpreter import Interpreter
from irc.ir import Error, Module, builder
from irc.ir.parser import parse
from irc.ir.types import TensorType, f32
from irc.passes.graph.autodiff import Autodiff
from irc.passes.graph.inline import Inline
from irc.passes.graph.lower_to_graph import LowerToGraph
from irc.passes.graph.optimize.canonicalize import Canonicalize
from irc.passes.graph.optimize.cse import Cse
from irc.passes.graph.optimize.dce import Dce
from irc.passes.graph.shapes.infer_shapes import InferShapes
from irc.passes.graph.shapes.specialize import Specialize

SPECIAL = np.float32([0.0, -0.0, 1.0, -1.0, 2.0, 0.25, np.inf, -np.inf, np.nan, 3.0, 1e-45, 3e38])


def random_op(generator, x):
    def pick(choices):
        return choices[generator.integers(len(choices))]

    match generator.integers(9):
        case 0:
            return shape.transpose(x, generator.permutation(x.rank).tolist())
        case 1:
            return shape.reshape(x, generator.permutation([*x.shape, 1]).tolist()[: x.rank + 1])
        case 2:
            return shape.broadcast_to(x, [pick([1, 2]) if size == 1 else size for size in x.shape])
        case 3:
            ends = [
                sorted(generator.integers(-size, 2 * size + 1, 2).clip(0, size).tolist())
                for size in x.shape
            ]
            start, stop = zip(*ends, strict=True) if ends else ((), ())
            return shape.Slice.emit(
                x, start=start, stop=stop, step=tuple(pick([1, 2]) for _ in ends)
            )
        case 4:
            return shape.Reverse.emit(x, axes=tuple(a for a in range(x.rank) if pick([0, 1])))
        case 5 if x.rank:
            return shape.Concat.emit(x, -x, axis=pick(range(x.rank)))
        case 6:
            return reduce(x, "multiply", [axis for axis, size in enumerate(x.shape) if size == 1])
        case 7:
            letters = "abcdefghijklmnop"[: x.rank]
            return contract(f"{letters},{letters}->{letters[::-1]}", x, x)
    number = constant(np.full(pick([(), x.shape]), pick(SPECIAL)))
    return pick([lambda: x + number, lambda: x - number, lambda: number * x, lambda: x / number])()


@pytest.mark.parametrize("seed", range(10))
def test_simplifying_keeps_every_special_value(seed, transform):
    generator, module, function = np.random.default_rng(seed), Module.empty(), Function.empty("f")
    module.add(function)
    x, ends = function.add_parameter(TensorType((3, 1, 4), f32)), []
    with builder.at_end(function.body):
        for _ in range(60):
            ends.append(x if generator.random() < 0.8 else constant(SPECIAL.reshape(4, 3)))
            for _ in range(4):
                ends[-1] = random_op(generator, ends[-1])
    function.set_returns(ends)
    before = Interpreter().call(function, [SPECIAL.reshape(3, 1, 4)])
    transform(module, Canonicalize(), Cse(), Dce())
    after = Interpreter().call(function, [SPECIAL.reshape(3, 1, 4)])
    for old, new in zip(before, after, strict=True):
        np.testing.assert_array_equal(new, old, strict=True)
        np.testing.assert_array_equal(np.signbit(new[old == 0]), np.signbit(old[old == 0]))


@pytest.mark.parametrize("name", ["scan", "scan_of_cond_of_scan", "composites", "scatter", "sort"])
def test_each_pass_is_idempotent_and_its_output_parses(name, programs, transform):
    module = transform(programs[name].text())
    for each in (
        Autodiff("f"),
        InferShapes(),
        Inline(),
        LowerToGraph(),
        Canonicalize(),
        Cse(),
        Dce(),
    ):
        once = str(transform(module, each))
        assert str(transform(module, each)) == once == str(parse(once))


def test_sparse_updates_equal_dense_ones(transform, run):
    text = """
    func.func private @loss(%table: tensor<5x2xf64>, %ids: tensor<3xi64>) {
      %rows = nn.embedding %table, %ids
      %squares = graph.multiply %rows, %rows
      return %squares
    }
    func.func @step(%table: tensor<5x2xf64>, %ids: tensor<3xi64>) {
      %gradient = graph.grad @loss(%table, %ids)
      %change = graph.multiply %gradient, 0.125
      %new = graph.subtract %table, %change
      return %new
    }"""
    module = transform(text, Autodiff(), LowerToGraph(), Canonicalize())
    table = np.arange(10.0).reshape(5, 2)
    assert "graph.broadcast_to" not in str(module)
    expected = table * np.array([[1], [0.75], [1], [1], [0.5]])
    np.testing.assert_array_equal(run(module, "step", table, [4, 1, 4])[0], expected)


def test_a_condition_may_assign(transform, run):
    text = """
    graph.variable @tests : tensor<i64>
    func.func @f(%n: tensor<i64>) {
      %last = graph.while %n ({
      ^bb0(%k):
        %old = graph.read @tests
        %new = graph.add %old, 1
        graph.assign @tests, %new
        %more = graph.greater %k, 0
        graph.yield %more
      }, {
      ^bb0(%k):
        %step = graph.read @tests
        %fewer = graph.subtract %k, %step
        graph.yield %fewer
      })
      return %last
    }"""
    assert run(transform(text), "f", 5, 0) == [5 - 1 - 2 - 3, 4]


def test_callers_keep_a_function_that_is_specialised_for_others(transform, interpret):
    text = """
    func.func @twice(%x: tensor<?xf64>) {
      %y = graph.add %x, %x
      return %y
    }
    func.func @main(%x: tensor<2xf64>) {
      %y = call @twice(%x)
      return %y
    }"""
    module = transform(text, Specialize("twice", ("7xf64",)))
    assert interpret(module, "main", [1.0, 2.0])[0].tolist() == [2, 4]


def chain_of_calls(depth, calls):
    text = "func.func private @f0(%x: tensor<f32>) {\nreturn %x\n}\n"
    for level in range(1, depth + 1):
        body = "".join(f"%y{each} = call @f{level - 1}(%x)\n" for each in range(calls))
        visibility = "private" if level < depth else ""
        text += f"func.func {visibility} @f{level}(%x: tensor<f32>) {{\n{body}return %y0\n}}\n"
    return text


@pytest.mark.parametrize(
    ("depth", "calls", "message"),
    [(60, 2, "to more than 1,000,000 ops"), (101, 1, "calls are nested more than 100 deep")],
)
def test_runaway_expansion_is_refused(transform, depth, calls, message):
    with pytest.raises(Error, match=rf"<string>:\d+:\d+: error: .*{message}"):
        transform(chain_of_calls(depth, calls), Inline())


def test_the_deepest_calls_allowed_are_specialised(transform, interpret):
    module = transform(chain_of_calls(100, 1).replace("tensor<f32>", "tensor<*xf32>"))
    assert interpret(module, "f100", np.float32([1, 2]))[0].tolist() == [1, 2]


def test_inlined_ops_keep_their_locations(transform, run):
    text = """func.func private @pick(%x: tensor<*xf64>, %i: tensor<*xi64>) {
      %y = graph.gather %x, %i
      return %y
    }
    func.func @main(%x: tensor<2xf64>, %i: tensor<i64>) {
      %y = call @pick(%x, %i)
      return %y
    }"""
    with pytest.raises(Error, match="2:12: error: index 2 is out of range"):
        run(transform(text, Inline()), "main", [1.0, 2.0], 2)
