"""Work that is done ahead on weights, against the interpreter."""

import numpy as np
import pytest

import irc

MODEL = """
graph.variable @filters {init = #graph.uniform<fan_in>} : tensor<3x3x24x40xf32>
graph.variable @variance {init = 4.0} : tensor<40xf32>
graph.variable @w {trainable, init = #graph.uniform<fan_in>} : tensor<1000x40xf32>

func.func @main(%x: tensor<?x23x24x24xf32>) {
  %filters = graph.read @filters
  %variance = graph.read @variance
  %w = graph.read @w
  %y = nn.conv2d %x, %filters {padding = 1}
  %factor = graph.rsqrt %variance
  %h = graph.multiply %y, %factor
  %z = graph.contract %h, %w {spec = "nhwi,oi->nhwo"}
  return %z
}

func.func @loss(%x: tensor<?x23x24x24xf32>) {
  %z = call @main(%x)
  %squares = graph.square %z
  %loss = nn.mean %squares
  return %loss
}
"""


def images(count):
    return np.random.default_rng(count).standard_normal((count, 23, 24, 24), np.float32)


def assert_agrees(compiled, x):
    expected = irc.compile(irc.parse(MODEL), "interpreter", weights=compiled).main(x)
    tolerance = 1e-4 * np.abs(expected[np.isfinite(expected)]).max()
    np.testing.assert_allclose(compiled.main(x), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("sizes", ["static", "symbolic"])
def test_prepared_weights_follow_training(sizes):
    compiled, x = irc.compile(irc.parse(MODEL), sizes=sizes), images(2)
    before = compiled.main(x)
    assert_agrees(compiled, x)
    irc.train(compiled, [x], steps=1, batch_size=2, learning_rate=50)
    assert not np.allclose(compiled.main(x), before)
    x[1, 3, 4, 5] = np.inf
    assert_agrees(compiled, x)
    assert compiled.main.compile_count == 1


def test_specialisations_share_their_packed_weights():
    main = irc.compile(irc.parse(MODEL)).main
    buffers = []
    for count in (1, 3):
        code = main.specialized([irc.ir.types.type_of(images(count))])
        code.call([images(count)])
        buffers.append({each for each in code.executable._constants if each.array.nbytes > 50_000})
    assert len(buffers[0]) == 2
    assert buffers[0] == buffers[1]
