"""`irc.quantize` on functions of every origin, against the same functions in float."""

import itertools

import numpy as np
import pytest

import irc
from irc import nn

RANDOM = np.random.default_rng(0)
FLOAT_OPS = {"graph.constant", "graph.read", "graph.dequantize"}


def normal(*shape, scale=1.0):
    return RANDOM.normal(0, scale, shape).astype(np.float32)


def error(actual, expected):
    return np.linalg.norm(np.float64(actual) - expected) / np.linalg.norm(np.float64(expected))


def call(module, *arguments, backend="interpreter"):
    return np.asarray(irc.compile(module, backend).main(*arguments))


def ops(module, name):
    return [op for op in module.walk() if op.name == name]


def float_ops(module):
    found = [op.name for op in module.walk() if any(x.element.is_float for x in op.results)]
    return [name for name in found if name not in FLOAT_OPS]


F1, F2, DEPTHWISE = normal(3, 3, 3, 8, scale=0.3), normal(3, 3, 8, 8, scale=0.2), normal(3, 3, 1, 8)
B, HEAD, SQUARE = normal(8), normal(8, 5), normal(8, 8, scale=0.4)
IMAGES = normal(6, 9, 9, 3)


def stem(x):
    return nn.relu(nn.conv2d(x, F1, padding=1) + B)


def head(x):
    return irc.mean(x, axis=(1, 2)) @ HEAD + B[:5]


def conv(x):
    return nn.conv2d(x, F2, padding=1)


def residual(x):
    h = nn.max_pool2d(stem(x), 3, stride=2, padding=1)
    return head(nn.relu(conv(nn.relu(conv(h) - B)) + h))


def joined(x):
    h = stem(x)
    both = irc.concat([h, irc.tanh(conv(h)), conv(h) * 3], axis=-1)
    return head(conv(both[..., 4:20:2]))


def gated(x):
    h = stem(x)
    return head(h * nn.sigmoid(irc.mean(h, axis=(1, 2), keepdims=True) @ SQUARE))


def shared_curve(x):
    h = nn.relu(conv(stem(x)))
    return head(conv(h) + conv(nn.gelu(h) * 2))


NETWORKS = {
    "residual": residual,
    "joined": joined,
    "gated": gated,
    "shared_curve": shared_curve,
    "normalised": lambda x: head(irc.clip((conv(stem(x)) - B) / (1 + B * B) * B + 2, 0, 6)),
    "depthwise": lambda x: head(nn.silu(nn.conv2d(stem(x), DEPTHWISE, groups=8) * B + B)),
    "pooled": lambda x: head(nn.avg_pool2d(nn.max_pool2d(conv(stem(x)), 2), 2)),
    "transposed": lambda x: HEAD.T @ irc.reshape(irc.permute_dims(stem(x), (3, 0, 2, 1)), (8, -1)),
    "squared": lambda x: head((h := stem(x)) @ irc.permute_dims(h, (0, 1, 3, 2))[..., :8]),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_no_float_is_left_between_layers_and_the_back_ends_agree(name):
    module = irc.trace(NETWORKS[name], IMAGES)
    quantized = irc.parse(str(irc.quantize(module, [(IMAGES,)])))
    assert float_ops(quantized) == []
    assert len(ops(quantized, "graph.quantize")) == len(ops(quantized, "graph.dequantize")) == 1
    assert str(irc.quantize(module, [(IMAGES,)], strict=True)) == str(quantized)
    result = call(quantized, IMAGES)
    assert error(result, call(module, IMAGES)) < 0.03
    np.testing.assert_array_equal(call(quantized, IMAGES, backend="c"), result)


@pytest.mark.parametrize(
    ("scheme", "granularity", "calibration"),
    list(
        itertools.product(
            ["asymmetric", "symmetric", "power-of-two"],
            ["per-channel", "per-tensor"],
            ["min-max", "histogram"],
        )
    ),
)
def test_settings(scheme, granularity, calibration):
    module, settings = irc.trace(residual, IMAGES), {"scheme": scheme, "granularity": granularity}
    batches = [(IMAGES[:6],), (IMAGES[::-1],)]
    quantized = irc.quantize(module, batches, calibration=calibration, strict=True, **settings)
    assert error(call(quantized, IMAGES), call(module, IMAGES)) < 0.04
    (first,), (last,) = ops(quantized, "graph.quantize"), ops(quantized, "graph.dequantize")
    assert (first.zero.op.dense.array == 0) == (scheme != "asymmetric")
    assert last.scale.shape == ((5,) if granularity == "per-channel" else ())
    assert (np.frexp(last.scale.op.dense.array)[0] == 0.5).all() == (scheme == "power-of-two")


def dense(weights, bias, element="f32"):
    (rows, columns), dtype = np.shape(weights), {"f16": "f2", "f32": "f4", "f64": "f8"}[element]
    module = irc.parse(f"""
        graph.variable @w {{trainable, init = 0.0}} : tensor<{rows}x{columns}x{element}>
        graph.variable @b {{trainable, init = 0.0}} : tensor<{columns}x{element}>
        func.func @main(%x: tensor<?x{rows}x{element}>) {{
          %w = graph.read @w
          %b = graph.read @b
          %y = nn.dense %x, %w, %b
          return %y
        }}""")
    values = {"w": np.asarray(weights, dtype), "b": np.asarray(bias, dtype)}
    return irc.compile(module, "interpreter", values)


def test_weights_are_stored_in_int8_and_sizes_stay_open(tmp_path):
    model, x = dense(normal(300, 200), normal(200)), normal(40, 300)
    irc.quantize(model, [{"x": x}]).save(tmp_path / "q.mlir")
    assert (tmp_path / "q.safetensors").stat().st_size < 0.26 * 4 * 300 * 200
    compiled = irc.compile(irc.load(tmp_path / "q.mlir"), sizes="symbolic")
    assert (irc.weights(compiled)["w"].dtype, irc.weights(compiled)["b"].dtype) == ("i1", "i4")
    for rows in (40, 1, 7):
        assert error(compiled.main(x[:rows]), model.main(x[:rows])) < 0.02


def test_a_histogram_gives_up_an_outlier_for_finer_steps():
    model, x = dense(np.eye(64), np.zeros(64)), normal(40_000, 64)
    x[0, 0] = 60
    errors = [
        error(call(irc.quantize(model, np.split(x, 4), calibration=each), x[1:99]), x[1:99])
        for each in ("min-max", "histogram")
    ]
    assert errors[1] < 0.7 * errors[0]


@pytest.mark.parametrize("element", ["f16", "f64"])
def test_other_floats(element):
    model, x = dense(SQUARE, B, element), normal(20, 8)
    result = call(irc.quantize(model, [(x,)], strict=True), x)
    assert result.dtype == model.main(x).dtype
    assert error(result, model.main(x)) < 0.02


@pytest.mark.parametrize("granularity", ["per-channel", "per-tensor"])
@pytest.mark.parametrize(
    ("weights", "bias", "x"),
    [
        (SQUARE * (np.arange(8) % 2), B, normal(20, 8)),
        (SQUARE * 0, B, normal(20, 8)),
        (SQUARE * 1e-30, B, normal(20, 8)),
        (SQUARE, B, np.zeros((20, 8))),
        (SQUARE, [1e12, *B[1:]], normal(20, 8)),
        (SQUARE, B, normal(20, 8, scale=1e-30)),
        (SQUARE, B, normal(20, 8, scale=1e30)),
        (np.ones((140_000, 2)), [0, 1], np.ones((2, 140_000))),
    ],
    ids=["dead", "no weights", "tiny", "no input", "huge bias", "faint", "vast", "long sum"],
)
def test_extremes_are_right_in_every_channel(weights, bias, x, granularity):
    model = dense(weights, bias)
    quantized = irc.quantize(model, [(x,)], granularity=granularity)
    assert [op.result.element.name for op in ops(quantized, "graph.contract")] == ["i32"]
    assert max(map(error, call(quantized, x).T, model.main(x).T)) < 0.03


@pytest.mark.parametrize(
    ("batches", "options", "message"),
    [
        ([], {}, "no samples"),
        ([(np.zeros((0, 8)),)], {}, "no samples"),
        ([(SQUARE,), (SQUARE * np.nan,)], {}, "batch 1 .* NaN or infinity for %x"),
        ([(SQUARE + np.inf,)], {}, "NaN or infinity"),
        ([(HEAD,)], {}, "is given tensor<8x5xf32>"),
        ([(SQUARE, SQUARE)], {}, "takes 1 argument"),
        (SQUARE, {}, "must yield tuples"),
        ([(SQUARE,)], {"scheme": "affine"}, "'affine' is no scheme"),
        ([(SQUARE,)], {"keep_float": ["sofmax"]}, "did you mean 'softmax'"),
    ],
)
def test_bad_input(batches, options, message):
    with pytest.raises(irc.Error, match=message):
        irc.quantize(dense(SQUARE, B), batches, **options)


def test_strict_mode_names_what_is_left_in_float():
    module = irc.trace(lambda x: nn.softmax(nn.layer_norm(x @ SQUARE, B, B) @ HEAD), SQUARE)
    with pytest.raises(irc.Error, match=r"(?s)test_quantize.py.*'nn.layer_norm' would.*nn.softmax"):
        irc.quantize(module, [(SQUARE,)], strict=True)
    quantized = irc.quantize(module, [(SQUARE,)], strict=True, keep_float="layer_norm,nn.softmax")
    assert float_ops(quantized) == ["nn.layer_norm", "nn.softmax"]


def test_chosen_ops_stay_in_float():
    module = irc.trace(lambda x: head(irc.tanh(stem(x))), IMAGES)
    quantized = irc.quantize(module, [(IMAGES,)], keep_float=["tanh"])
    assert "graph.tanh" in float_ops(quantized)
    quantized = irc.quantize(module, [(IMAGES,)], keep_float=["conv2d"], strict=True)
    assert [op.result.element.name for op in ops(quantized, "graph.contract")] == ["f32", "i32"]
    assert error(call(quantized, IMAGES), call(module, IMAGES)) < 0.03


def test_a_value_that_is_not_finite_stays_in_float():
    module, x = irc.trace(lambda x: irc.log(nn.relu(x)) @ abs(HEAD), SQUARE), SQUARE
    np.testing.assert_array_equal(call(irc.quantize(module, [(x,)]), x), call(module, x))
    with pytest.raises(irc.Error, match="no finite range"):
        irc.quantize(module, [(x,)], strict=True)


def test_embeddings_attention_and_loops():
    table, ids = normal(50, 8), RANDOM.integers(0, 50, (4, 6))

    def model(ids):
        x = irc.take(irc.asarray(table), ids, axis=0)
        x = x + nn.attention(x @ SQUARE, x @ SQUARE.T, x, causal=True)
        step = lambda h, x: (irc.tanh(h @ SQUARE + x @ SQUARE.T), None)  # noqa: E731
        return irc.scan(step, irc.zeros((6, 8)), x)[0]

    module = irc.trace(model, ids)
    quantized = irc.quantize(module, [(ids,)])
    elements = [op.result.element.name for op in ops(quantized, "graph.contract")]
    assert elements == ["i32", "i32", "f32", "f32", "i32", "i32"]
    assert any(
        x.dtype == "i1" and x.shape == (50, 8) for x in irc.weights(irc.compile(quantized)).values()
    )
    assert error(call(quantized, ids, backend="c"), call(module, ids)) < 0.04


def test_state_and_unknown_rank():
    module = irc.parse("""
        graph.variable @w {init = #graph.uniform<fan_in>} : tensor<8x8xf32>
        graph.variable @h {init = 0.5} : tensor<1x8xf32>
        func.func @main(%x: tensor<*xf32>) {
          %w = graph.read @w
          %h = graph.read @h
          %z = nn.dense %h, %w
          graph.assign @h, %z
          %y = graph.add %z, %x
          return %y
        }""")
    with pytest.raises(irc.Error, match="@w has only a random initialiser"):
        irc.quantize(module, [(SQUARE,)])
    quantized = irc.quantize(module, [(SQUARE,)] * 3, seed=0)
    assert ops(quantized, "graph.contract")[0].result.element.name == "i32"
    exact, rounded = (irc.compile(each, "interpreter") for each in (module, quantized))
    for _ in range(3):
        assert error(rounded.main(SQUARE[:3]), exact.main(SQUARE[:3])) < 0.02


def test_stablehlo():
    literal = lambda x: f'dense<"0x{x.tobytes().hex()}">'  # noqa: E731
    module = irc.parse(f"""
      func.func @main(%x: tensor<6x9x9x3xf32>) -> tensor<6x5xf32> {{
        %f = stablehlo.constant {literal(F1)} : tensor<3x3x3x8xf32>
        %b = stablehlo.constant {literal(B)} : tensor<8xf32>
        %w = stablehlo.constant {literal(HEAD)} : tensor<8x5xf32>
        %zero = stablehlo.constant dense<0.0> : tensor<f32>
        %0 = stablehlo.convolution(%x, %f) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {{}} {{batch_group_count = 1 : i64, feature_group_count = 1 : i64}} : (tensor<6x9x9x3xf32>, tensor<3x3x3x8xf32>) -> tensor<6x7x7x8xf32>
        %1 = stablehlo.broadcast_in_dim %b, dims = [3] : (tensor<8xf32>) -> tensor<1x1x1x8xf32>
        %2 = stablehlo.broadcast_in_dim %1, dims = [0, 1, 2, 3] : (tensor<1x1x1x8xf32>) -> tensor<6x7x7x8xf32>
        %3 = stablehlo.add %0, %2 : tensor<6x7x7x8xf32>
        %4 = stablehlo.broadcast_in_dim %zero, dims = [] : (tensor<f32>) -> tensor<6x7x7x8xf32>
        %5 = stablehlo.maximum %3, %4 : tensor<6x7x7x8xf32>
        %6 = stablehlo.reduce(%5 init: %zero) applies stablehlo.add across dimensions = [1, 2] : (tensor<6x7x7x8xf32>, tensor<f32>) -> tensor<6x8xf32>
        %7 = stablehlo.dot_general %6, %w, contracting_dims = [1] x [0] : (tensor<6x8xf32>, tensor<8x5xf32>) -> tensor<6x5xf32>
        return %7 : tensor<6x5xf32>
      }}""")  # noqa: E501
    quantized = irc.quantize(module, [(IMAGES,)])
    assert float_ops(quantized) == []
    assert error(call(quantized, IMAGES), call(module, IMAGES)) < 0.02


def test_the_report_gives_the_true_error():
    module, reports = irc.trace(residual, IMAGES), []
    quantized = irc.quantize(module, [(IMAGES,)], report=reports.append)
    (report,) = reports
    assert [layer.kind for layer in report.layers].count("nn.conv2d") == 3
    measured = error(call(quantized, IMAGES), call(module, IMAGES))
    assert report.layers[-1].relative == pytest.approx(measured, rel=0.1)
    assert report.quantized_bytes < report.float_bytes / 2


def test_images_of_any_size():
    module = irc.parse("""
        graph.variable @f {init = #graph.uniform<fan_in>} : tensor<3x3x3x3xf32>
        func.func @main(%x: tensor<?x?x?x3xf32>) {
          %f = graph.read @f
          %a = nn.conv2d %x, %f {padding = "same"}
          %p = nn.max_pool2d %a {size = 3, stride = 2, padding = 1}
          %b = nn.conv2d %p, %f {padding = "same", stride = 2}
          %y = graph.mean %b {axes = [1, 2]}
          return %y
        }""")
    quantized = irc.quantize(module, [(IMAGES,), (IMAGES[:2, :5],)], seed=0)
    assert len(ops(quantized, "graph.quantize")) == 1
    compiled = irc.compile(quantized, sizes="symbolic")
    for x in (IMAGES, IMAGES[:1, :7, :4]):
        assert error(compiled.main(x), call(module, x)) < 0.02


def test_strict_mode_says_why_halves_stay():
    x = normal(4, 8).astype(np.float16)
    module = irc.trace(lambda x: nn.relu(x @ SQUARE.astype(np.float16)), x)
    with pytest.raises(irc.Error, match="stay in float, since of f16 only products are converted"):
        irc.quantize(module, [(x,)], strict=True)
