"""However an array lies in memory, every way in reads the same numbers, and leaves it alone."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file

import irc

X = np.linspace(-1, 1, 8 * 40, dtype=np.float32).reshape(8, 40)
W = np.cos(np.arange(40 * 3, dtype=np.float32)).reshape(40, 3)
LABELS = np.arange(8, dtype=np.int32).reshape(8, 1) % 3
TEXT = """
graph.variable @w {trainable, init = 0.0} : tensor<40x3xf32>
func.func @main(%x: tensor<?x40xf32>) {
  %w = graph.read @w
  %y = nn.dense %x, %w
  return %y
}
func.func @loss(%x: tensor<?x40xf32>, %labels: tensor<?x1xi32>) {
  %y = call @main(%x)
  %each = nn.softmax_cross_entropy %y, %labels
  %loss = nn.mean %each
  return %loss
}"""


def unaligned(array):
    moved = np.ndarray(array.shape, array.dtype, bytearray(array.nbytes + 1), offset=1)
    moved[...] = array
    return moved


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def big_endian(array):
    return array.astype(array.dtype.newbyteorder(">"))


LAYOUTS = {
    "fortran": np.asfortranarray,
    "big-endian": big_endian,
    "unaligned": unaligned,
    "read-only": read_only,
    "backwards": lambda array: array[::-1, ::-1].copy()[::-1, ::-1],
    "all at once": lambda array: read_only(unaligned(big_endian(array.T))).T,
}


@pytest.fixture(params=LAYOUTS)
def lay(request):
    made = []

    def lay_out(array):
        made.append((LAYOUTS[request.param](array), array))
        return made[-1][0]

    yield lay_out
    for given, original in made:
        assert_array_equal(given, original)


def check(actual, expected):
    assert np.asarray(actual).dtype == expected.dtype
    assert_allclose(actual, expected, atol=1e-5)


def test_eager_ops(lay):
    check(irc.tanh(lay(X)), np.tanh(X))
    check(irc.asarray(X) @ lay(W), X @ W)
    check(irc.add(lay(X), irc.asarray(X)), X + X)
    check(irc.take(lay(W), lay(LABELS)[:, 0], axis=0), W[LABELS[:, 0]])
    check(irc.asarray(lay(X), dtype=lay(X).dtype), X)
    check(irc.grad(lambda x: irc.sum(x * x))(lay(X)), 2 * X)
    variable = irc.Variable(lay(W))
    variable.assign(variable + lay(W))
    check(variable.read(), 2 * W)
    variable.assign(lay(W))
    check(variable.read(), W)


def test_dlpack(lay):
    check(irc.from_dlpack(given := lay(X)), X)
    if given.dtype.isnative and np.lib.NumpyVersion(np.__version__) >= "2.1.0":
        check(irc.from_dlpack(SimpleNamespace(__dlpack__=given.__dlpack__)), X)


def test_jit_before_and_after_it_has_met_plain_arrays(lay):
    closed = lay(W)
    function = irc.jit(lambda x, w: (x @ w + x @ closed, x + 1), donate_argnums=0)
    for x, w in [(lay(X), lay(W)), *[(X, W)] * 3, *[(lay(X), lay(W))] * 3]:
        product, more = function(x, w)
        check(product, 2 * X @ W)
        check(more, X + 1)


def test_compiled_modules_and_their_weights(lay, backend):
    model = irc.compile(irc.parse(TEXT), backend, weights={"w": lay(W)})
    for x in [lay(X), *[X] * 3, *[lay(X)] * 3, lay(X.astype(np.float64))]:
        check(model.main(x), X @ W)
    check(irc.weights(model)["w"], W)


def test_saving_weights_and_constants(lay, tmp_path):
    (tmp_path / "m.mlir").write_text(TEXT)
    irc.load(tmp_path / "m.mlir", weights={"w": lay(W)}).save(tmp_path / "saved.mlir")
    check(load_file(tmp_path / "saved.safetensors")["w"], W)
    closed = lay(W)
    module = irc.parse(str(irc.trace(lambda x: x @ closed, lay(X))))
    check(irc.compile(module, "interpreter").main(X), X @ W)


def test_training(lay):
    def trained(x, labels):
        options = {"steps": 3, "batch_size": 4, "validate": (x, labels)}
        return irc.weights(irc.train(irc.parse(TEXT), (x, labels), **options))["w"]

    assert_array_equal(trained(lay(X), lay(LABELS)), trained(X, LABELS))


def test_quantizing(lay, tmp_path):
    (tmp_path / "m.mlir").write_text(TEXT)
    module = irc.load(tmp_path / "m.mlir", weights={"w": W})
    assert str(irc.quantize(module, [(lay(X),)])) == str(irc.quantize(module, [(X,)]))


def test_files_on_the_command_line(lay, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("x.npz", x=lay(X))
    text = "func.func @main(%x: tensor<?x40xf32>) { return %x }"
    assert cli("run", "-", "--input=x.npz", "-o=y.safetensors", stdin=text).returncode == 0
    check(*load_file("y.safetensors").values(), X)
