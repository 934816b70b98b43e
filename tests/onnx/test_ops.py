"""Forms of ops that the onnx package's own tests leave out."""

import numpy as np
import pytest

import irc

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def small(dtype, *shape):
    return np.asarray(RANDOM.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype))


def test_ceil_mode_adds_no_window_of_padding_alone(save, backend):
    path = save("""g (float[1, 1, 3] x) => (float[] y) {
      y = AveragePool <kernel_shape = [2], strides = [2], pads = [1, 1], ceil_mode = 1> (x)
    }""")
    assert irc.compile(irc.load(path), backend).main([[[1, 2, 3]]]).tolist() == [[[1, 2.5]]]


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool", "LpPool"])
@pytest.mark.parametrize("attributes", ["strides = [2], pads = [1, 1]", "strides = [3]"])
def test_no_pooling_starts_a_window_past_the_end(save, op, attributes):
    node = f"y = {op} <kernel_shape = [2], {attributes}, ceil_mode = 1> (x)"
    path = save(f"g (float[1, 1, n] x) => (float[] y) {{ {node} }}")
    main = irc.compile(irc.load(path), "interpreter").main
    stride, padding = (2, 1) if "pads" in attributes else (3, 0)
    for size in range(2, 8):
        starts = range(-padding, size, stride)
        count = sum(start + 2 - stride < size + padding for start in starts)
        assert main(np.ones((1, 1, size))).shape == (1, 1, count), size


def test_an_input_with_an_empty_name_is_left_out(save, backend):
    path = save('g (float[2] x) => (float[] y) { y = Pad (x, p, "") }', p=np.array([1, 2]))
    assert irc.compile(irc.load(path), backend).main([5, 6]).tolist() == [0, 5, 6, 0, 0]


def test_integer_products_do_not_saturate(save, backend):
    path = save("g (uint8[1, 2] a, int8[2, 1] b) => (int32[] y) { y = MatMulInteger (a, b) }")
    module = irc.load(path)
    assert "graph.matmul %a, %b" in str(module)
    assert irc.compile(module, backend).main([[250, 250]], [[120], [120]]).tolist() == [[60000]]


def test_an_index_out_of_range_names_its_node(save, backend):
    path = save("g (int64[2] i) => (float[] y) { [look] y = Gather (w, i) }", w=np.float32([4, 5]))
    main = irc.compile(irc.load(path), backend).main
    assert main([-1, 0]).tolist() == [5, 4]
    with pytest.raises(irc.Error, match=r"model.onnx:look: error: index 2 is out of range"):
        main([0, 2])


IMAGE, BYTES = floats(2, 4, 7, 6), small(np.uint8, 2, 4, 5, 5)
CASES = {
    "Conv <group = 2, dilations = [2, 1], pads = [1, 0, 2, 1]> (x, w, b)":
        (IMAGE, {"w": floats(6, 2, 3, 2), "b": floats(6)}),
    "Conv <strides = [2]> (x, w)": (floats(2, 3, 9), {"w": floats(4, 3, 3)}),
    "ConvTranspose <group = 2, strides = [2, 3], pads = [1, 0, 0, 2]> (x, w, b)":
        (IMAGE, {"w": floats(4, 3, 3, 3), "b": floats(6)}),
    "AveragePool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1,"
    " count_include_pad = 1> (x)": (IMAGE, {}),
    "Softmax <axis = 2> (x)": (IMAGE, {}),
    "Squeeze <axes = [-2]> (x)": (floats(3, 1, 2), {}),
    "Pow (x, three)": (IMAGE, {"three": np.float32(3)}),
    "Div (x, d)": (np.array([-7, 7, -8]), {"d": np.array([2, -2, -3])}),
    'Pad <mode = "reflect"> (x, p)': (floats(4, 5), {"p": np.array([2, -1, 3, 2])}),
    'Einsum <equation = "...ij,...kj,k->...i"> (x, w, v)':
        (IMAGE, {"w": floats(2, 1, 3, 6), "v": floats(3)}),
    'Resize <mode = "cubic", coordinate_transformation_mode = "align_corners"> (x, none, s)':
        (IMAGE, {"none": np.float32([]), "s": np.float32([1, 1, 2, 0.5])}),
    "MatMulInteger (x, w, xz, wz)":
        (BYTES, {"w": small(np.uint8, 5, 3), "xz": np.uint8(9), "wz": small(np.uint8, 3)}),
    "ConvInteger <group = 2, pads = [1, 1, 0, 2]> (x, w, xz, wz)":
        (BYTES, {"w": small(np.uint8, 6, 2, 3, 3), "xz": np.uint8(9), "wz": np.uint8(200)}),
}  # fmt: skip


@pytest.mark.parametrize("node", CASES, ids=lambda node: node.split()[0])
def test_against_onnx_runtime(save, reference, node):
    x, weights = CASES[node]
    kind = x.dtype.name.replace("float32", "float")
    sizes, result = ", ".join(map(str, x.shape[1:])), "int32" if "Integer" in node else kind
    text = f"g ({kind}[n{', ' * bool(sizes)}{sizes}] x) => ({result}[] y) {{ y = {node} }}"
    path = save(text, 12, **weights)
    y = irc.compile(irc.load(path), "interpreter").main(x)
    np.testing.assert_allclose(y, reference(path, x=x)[0], rtol=1e-4, atol=1e-5, strict=True)


def test_a_function_of_the_model(save):
    path = save("""g (float[4] x, int64[2] shape) => (float[] y) {
        y = own.Fold <by = 3.0> (x, shape)
      }
      <domain: "own", opset_import: ["" : 18]>
      Fold <by, slope: float = 0.5> (a, sizes) => (b) {
        factor = Constant <value_float: float = @by> ()
        scaled = Mul (a, factor)
        bent = LeakyRelu <alpha: float = @slope> (scaled)
        b = Reshape (bent, sizes)
      }""")
    y = irc.compile(irc.load(path), "interpreter").main([1, -2, 3, -4], [2, 2])
    assert y.tolist() == [[3, -3], [9, -6]]


@pytest.mark.parametrize("kind", ["L1", "SumSquare", "LogSum", "LogSumExp"])
@pytest.mark.parametrize("opset", [11, 17])
def test_reductions_that_are_no_functions_in_older_opsets(save, reference, kind, opset):
    node = f"y = Reduce{kind} <axes = [1], keepdims = 0> (x)"
    path = save(f"g (float[n, 3] x) => (float[n] y) {{ {node} }}", opset)
    x = np.float32([[1, -2, 3], [500, 400, 0.5]])
    y = irc.compile(irc.load(path), "interpreter").main(x)
    np.testing.assert_allclose(y, reference(path, x=x)[0], rtol=1e-6)


def test_forms_before_opset_11(save):
    x, ones = -np.ones((1, 2, 2), np.float32), np.ones(2, np.float32)
    path = save("g (float[1, 2, 2] x) => (float[] y) { y = PRelu (x, s) }", 6, s=np.float32([2, 3]))
    assert irc.compile(irc.load(path), "interpreter").main(x).tolist() == [[[-2, -2], [-3, -3]]]
    node = "y = BatchNormalization <spatial = 1, epsilon = 0.0> (x, s, s, s, s)"
    path = save(f"g (float[1, 2, 2] x) => (float[] y) {{ {node} }}", 7, s=ones)
    assert irc.compile(irc.load(path), "interpreter").main(x).tolist() == x.tolist()


def test_positions_in_a_sequence(save):
    def run(nodes, position):
        text = f"s = SplitToSequence (x) {nodes} y = ConcatFromSequence <axis = 0> (t)"
        path = save(f"g (float[3] x) => (float[] y) {{ {text} }}", at=np.int64(position))
        return irc.compile(irc.load(path), "interpreter").main([1, 2, 3]).tolist()

    assert run("t = SequenceErase (s)", 0) == [1, 2]
    assert run("t = SequenceErase (s, at)", -2) == [1, 3]
    assert run("t = SequenceInsert (s, x, at)", -1) == [1, 2, 1, 2, 3, 3]
    with pytest.raises(irc.Error, match="there is no position 4 in a sequence of 3"):
        run("t = SequenceInsert (s, x, at)", 4)


def test_a_recurrence_checks_its_lengths(save):
    text = 'g (float[2, 1, 1] x, int32[1] n) => (float[] y) { y = RNN (x, w, w, "", n) }'
    main = irc.compile(irc.load(save(text, w=floats(1, 1, 1))), "interpreter").main
    with pytest.raises(irc.Error, match=r"length 3 is out of range \[0, 3\)"):
        main(floats(2, 1, 1), [3])


def test_a_bundle_names_the_node_that_may_fail(save, cli, tmp_path):
    text = 'g (int64[2] i) => (float[] y) { ["/table/Gather"] y = Gather (w, i) }'
    cli("build", save(text, w=np.float32([4, 5])), "-o", tmp_path / "out")
    assert "1: index, at model.onnx:/table/Gather\n" in (tmp_path / "out/model.h").read_text()
