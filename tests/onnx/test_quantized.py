"""Models that ONNX Runtime has quantised, and float ones that irc quantises."""

import numpy as np
import onnx.reference
import pytest
from onnxruntime import quantization

import irc
from irc.ir import PassManager
from irc.passes.graph.prepare import Prepare

RANDOM = np.random.default_rng(0)
NETWORK = """net (float[n, 3, 8, 8] x) => (float[n, 5] y) {
  a = Conv <pads = [1, 1, 1, 1]> (x, w1, b)
  normal = BatchNormalization (a, b, b, b, variance)
  h = Relu (normal)
  p = MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]> (h)
  c = Conv <pads = [1, 1, 1, 1], group = 2> (p, w2, b)
  s = Sigmoid (c)
  r = Add (s, p)
  g = GlobalAveragePool (r)
  f = Flatten (g)
  y = MatMul (f, w3)
}"""
SHAPES = {"w1": (8, 3, 3, 3), "w2": (8, 4, 3, 3), "w3": (8, 5), "b": (8,), "x": (6, 3, 8, 8)}
WEIGHTS = {name: np.float32(RANDOM.normal(0, 0.4, shape)) for name, shape in SHAPES.items()}
X = WEIGHTS.pop("x")


@pytest.fixture
def network(save):
    return save(NETWORK, variance=np.float32(RANDOM.uniform(0.5, 2, 8)), **WEIGHTS)


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.batches = iter([{"x": X}])

    def get_next(self):
        return next(self.batches, None)


def static(form, activations, weights, **options):
    return lambda source, path: quantization.quantize_static(
        source, path, Samples(), quantization.QuantFormat[form],
        activation_type=quantization.QuantType[activations],
        weight_type=quantization.QuantType[weights], **options,
    )  # fmt: skip


FORMS = {
    "per channel": static("QDQ", "QUInt8", "QInt8", per_channel=True),
    "signed": static("QDQ", "QInt8", "QInt8"),
    "unsigned weights": static("QDQ", "QUInt8", "QUInt8", per_channel=True),
    "float weights": static("QDQ", "QInt8", "QInt8", extra_options={"AddQDQPairToWeight": True}),
    "operators": static("QOperator", "QUInt8", "QInt8", op_types_to_quantize=["Conv", "MatMul"]),
    "dynamic": quantization.quantize_dynamic,
}


def products(module):
    PassManager().run(module := module.copy(), [Prepare()])
    names = ("graph.contract", "graph.convolution", "graph.matmul", "nn.conv2d")
    return [op.result.element.name for op in module.walk() if op.name in names]


@pytest.mark.parametrize("form", FORMS)
def test_quantised_models_run_on_integers(form, network, reference):
    FORMS[form](network, path := network.with_name("int8.onnx"))
    module = irc.load(path)
    assert set(products(module)) == {"i32"}
    result, (expected,) = irc.compile(module, sizes="symbolic").main(X), reference(path, x=X)
    assert abs(result - expected).max() < 0.01 * np.ptp(expected)
    interpreted = irc.compile(module, "interpreter").main(X)
    np.testing.assert_allclose(result, interpreted, atol=1e-5 * (form == "dynamic"), rtol=0)


def test_sums_that_could_overflow_stay_in_float(save, backend):
    text = """net (uint8[1, 40000] a, uint8[40000, 1] b) => (float[1, 1] y) {
      one = Constant <value_float = 1.0> ()
      left = DequantizeLinear (a, one)
      right = DequantizeLinear (b, one)
      y = MatMul (left, right)
    }"""
    full = np.full((1, 40000), 255, np.uint8)
    result = irc.compile(irc.load(save(text)), backend).main(full, full.T)
    assert result == pytest.approx(255 * 255 * 40000, rel=1e-4)


def test_irc_quantises_channels_first(network):
    quantized = irc.quantize(irc.load(network), [(X,)], strict=True)
    assert products(quantized) == ["i32"] * 3
    assert [op.name for op in quantized.walk()].count("graph.quantize") == 1
    (expected,) = onnx.reference.ReferenceEvaluator(str(network)).run(None, {"x": X[:5]})
    assert abs(irc.compile(quantized).main(X[:5]) - expected).max() < 0.02 * np.ptp(expected)
