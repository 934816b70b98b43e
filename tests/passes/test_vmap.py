"""A batched function equals a Python loop over the examples."""

import numpy as np
import pytest

from irc.ir import Error
from irc.passes.graph.autodiff import Autodiff
from irc.passes.graph.vmap import Vmap

SIZE = 3


def assert_equals_loop(module, name, batches, axes, run, interpret):
    """`batches` have their examples in front, and `axes` say where they are passed, if at all."""
    pairs = list(zip(batches, axes, strict=True))
    arguments = [x[0] if axis == "none" else np.moveaxis(x, 0, int(axis)) for x, axis in pairs]
    singles = [
        interpret(module, name, *(x[0 if axis == "none" else at] for x, axis in pairs))
        for at in range(SIZE)
    ]
    for position, batch in enumerate(run(module, f"{name}_vmap", *arguments)):
        expected = np.stack([single[position] for single in singles])
        np.testing.assert_allclose(batch, expected, rtol=1e-10, atol=1e-13, strict=True)


def test_every_op_and_its_gradient(program, transform, interpret):
    batches = program.inputs(batch=[SIZE])
    count = len(batches)
    alone = [tuple("0" if at == own else "none" for at in range(count)) for own in range(count)]
    for axes in [("-1",) * count, *alone[: count * (count > 1)]]:
        module = transform(program.text(), Autodiff(func="f"), Vmap("f_grad", axes))
        assert_equals_loop(module, "f_grad", batches, axes, interpret, interpret)


def test_gradient_of_a_batch_is_the_batch_of_gradients(program, transform, interpret):
    passes = Autodiff(func="f"), Vmap("f_grad"), Vmap("f"), Autodiff(func="f_vmap")
    module, batches = transform(program.text(), *passes), program.inputs(batch=[SIZE])
    results = (interpret(module, name, *batches) for name in ("f_grad_vmap", "f_vmap_grad"))
    for left, right in zip(*results, strict=True):
        np.testing.assert_allclose(left, right, rtol=1e-10, atol=1e-13)


POWER = """
func.func @f(%x: tensor<f64>, %n: tensor<i64>) {
  %one = graph.constant 1.0 : tensor<f64>
  %power, %left = graph.while %one, %n ({
  ^bb0(%p, %k):
    %more = graph.greater %k, 0
    graph.yield %more
  }, {
  ^bb0(%p, %k):
    %next = graph.multiply %p, %x
    %fewer = graph.subtract %k, 1
    graph.yield %next, %fewer
  })
  return %power, %left
}"""


@pytest.mark.parametrize("axes", [("0", "0"), ("0", "none"), ("none", "0")])
def test_while(axes, transform, run, interpret):
    batches = np.array([2.0, 3.0, 5.0]), np.array([3, 0, 2])
    assert_equals_loop(transform(POWER, Vmap("f", axes)), "f", batches, axes, run, interpret)


def test_a_branch_not_taken_checks_no_index(transform, run):
    text = """
    func.func @f(%table: tensor<2xf64>, %i: tensor<i64>) {
      %inside = graph.less %i, 2
      %r = graph.cond %inside ({
        %row = graph.gather %table, %i
        graph.yield %row
      }, {
        %none = graph.constant -1.0 : tensor<f64>
        graph.yield %none
      })
      return %r
    }"""
    module = transform(text, Vmap("f", ("none", "0")))
    assert run(module, "f_vmap", [5.0, 6.0], [1, 9, 0])[0].tolist() == [6, -1, 5]


def test_a_composite_keeps_its_own_gradient(transform, run):
    text = """
    func.func @f(%x: tensor<1x2x2x1xf64>) {
      %r = nn.max_pool2d %x {size = 2}
      return %r
    }"""
    module = transform(text, Vmap("f"), Autodiff(func="f_vmap"))
    _, gradient = run(module, "f_vmap_grad", np.ones((2, 1, 2, 2, 1)))
    assert gradient.reshape(2, 4).tolist() == [[1, 0, 0, 0]] * 2


def test_the_mean_of_a_scalar_is_not_taken_over_the_batch(transform, interpret):
    text = "func.func @f(%x: tensor<f64>) {\n%r = nn.mean %x\nreturn %r\n}"
    assert interpret(transform(text, Vmap("f")), "f_vmap", [1.0, 3.0])[0].tolist() == [1, 3]


def test_a_variable_cannot_take_a_value_for_each_example(transform):
    text = """
    graph.variable @v : tensor<f64>
    func.func @f(%x: tensor<f64>) {
      graph.assign @v, %x
      return %x
    }"""
    with pytest.raises(
        Error, match=r"4:7: error: 'graph.assign' cannot give @v a value that differs"
    ):
        transform(text, Vmap("f"))
