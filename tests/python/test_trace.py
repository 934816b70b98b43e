"""What `irc.trace` prints, and sizes that it does not know."""

import numpy as np
import pytest

import irc


def test_it_prints_as_a_person_would_write_it():
    def predict(params, x):
        return irc.nn.relu(x @ params["w"] + 1)

    module = irc.trace(predict, {"w": np.ones((4, 2), np.float32)}, "?x4xf32", name="predict")
    assert str(module).splitlines()[1:-1] == [
        "  func.func @predict(%params.w: tensor<4x2xf32>, %x: tensor<?x4xf32>)"
        " -> tensor<?x2xf32> {",
        "    %0 = graph.matmul %x, %params.w : tensor<?x2xf32>",
        "    %1 = graph.constant 1.0 : tensor<f32>",
        "    %2 = graph.add %0, %1 : tensor<?x2xf32>",
        "    %3 = nn.relu %2 : tensor<?x2xf32>",
        "    return %3",
        "  }",
    ]
    matmul = module.find("predict").body.first
    assert matmul.location.source_line[matmul.location.column - 1 :].startswith('x @ params["w"]')


ON_UNKNOWN_ROWS = {
    "shapes": lambda x: (
        irc.reshape(x, (x.shape[0], -1, 1)) / x.shape[0],
        irc.zeros_like(x) + irc.arange(x.shape[0])[:, None],
        x.shape[0] * irc.concat([x, x]).T,
    ),
    "slices": lambda x: (x[1:], x[-1], x[::-2], x[:2, 0], x.at[1::2].set(0), irc.roll(x, 1, 0)),
    "grad": irc.grad(lambda x: irc.mean(irc.nn.softmax(x) * x)),
    "vmap": irc.vmap(lambda row: row @ row),
    "scan": irc.grad(lambda x: irc.scan(lambda c, row: (c * row[0] + 1, None), 1.0, x)[0]),
}


@pytest.mark.parametrize("function", ON_UNKNOWN_ROWS.values(), ids=ON_UNKNOWN_ROWS)
def test_unknown_sizes(function):
    compiled = irc.compile(irc.parse(str(irc.trace(function, "?x2xf32"))), "interpreter")
    for rows in (1, 2, 5):
        x = np.arange(rows * 2, dtype=np.float32).reshape(rows, 2)
        irc.tree_map(np.testing.assert_allclose, compiled.main(x), function(irc.asarray(x)))


def test_unknown_rank(backend):
    module = irc.trace(lambda x: irc.sum(irc.nn.gelu(x) * 0 + irc.ones_like(x)), "*xf32")
    compiled = irc.compile(module, backend)
    assert (compiled.main(1), compiled.main(np.ones((2, 3)))) == (1, 6)


def test_traced_code_calls_a_function_on_buffers(backend):
    text = """
    func.func @twice(%x: memref<3xf32>, %y: memref<3xf32> {irc.result}) {
      loop.for %i = 0 to 3 {
        %v = loop.load %x[%i]
        %d = loop.add %v, %v
        loop.store %d, %y[%i]
      }
      return
    }"""
    twice = irc.compile(irc.parse(text), backend).twice
    function = irc.jit(lambda x: twice(twice(x) + 1), backend=backend)
    np.testing.assert_array_equal(function(np.arange(3)), [2, 6, 10])
