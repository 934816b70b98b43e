"""Graphs with open sizes, against ONNX Runtime at several of them."""

import itertools

import numpy as np
import pytest

import irc

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int64)


@pytest.fixture
def agree(reference):
    def agree(path, *feeds, backend="interpreter"):
        """Runs the model, as loaded and from saved text, and gives that text."""
        module = irc.load(path)
        module.save(saved := path.with_suffix(".mlir"))
        for each in (module, irc.load(saved)):
            main = irc.compile(each, backend).main
            for feed in feeds:
                for ours, theirs in zip(main.results(**feed), reference(path, **feed), strict=True):
                    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, strict=True)
        return saved.read_text()

    return agree


def test_shape_arithmetic_leaves_one_symbolic_function(save, agree, backend):
    path = save(
        """g (float[batch, tokens, 6] x) => (float[batch, tokens, 2, 3] y) {
          shape = Shape (x)
          zero = Constant <value_ints = [0]> ()
          one = Constant <value_ints = [1]> ()
          count = Gather (shape, one)
          cut = Slice (table, zero, count, zero)
          sum = Add (x, cut)
          rows = Slice (shape, zero, two)
          wanted = Concat <axis = 0> (rows, two, rest)
          y = Reshape (sum, wanted)
        }""",
        table=floats(16, 6), two=ints(2), rest=ints(-1),
    )  # fmt: skip
    feeds = [{"x": floats(*rows, 6)} for rows in ((1, 1), (2, 5), (3, 16))]
    text = agree(path, *feeds, backend=backend)
    assert '-> tensor<?x?x2x3xf32, "batch, tokens">' in text
    assert not any(word in text for word in ("min(", "graph.size", "graph.concat", "onnx.graph"))
    with pytest.raises(irc.Error, match=r"model.onnx:cut: error: .* 0:17 from an axis of 16"):
        irc.compile(irc.load(path), backend).main(floats(1, 17, 6))


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_slices_of_an_open_axis(save, reference, step):
    bounds = [-(2**63), -9, -2, -1, 0, 1, 3, 9, 2**62]
    pairs = list(itertools.product(bounds, bounds))
    weights = {f"b{at}": ints(each) for at, each in enumerate(bounds)}
    nodes = [
        f"y{at} = Slice (x, b{bounds.index(start)}, b{bounds.index(end)}, axis, step)"
        for at, (start, end) in enumerate(pairs)
    ]
    outputs = ", ".join(f"float[?] y{at}" for at in range(len(pairs)))
    text = f"g (float[n] x) => ({outputs}) {{ {' '.join(nodes)} }}"
    path = save(text, axis=ints(0), step=ints(step), **weights)
    module = irc.load(path)
    assert "onnx.graph" not in str(module)
    main = irc.compile(module, "interpreter").main
    for x in map(floats, (1, 2, 5)):
        assert [y.tolist() for y in main(x)] == [y.tolist() for y in reference(path, x=x)]


def test_slices_of_an_axis_that_may_be_empty(save, agree):
    path = save(
        """g (float[n] x) => (float[?] y, float[?] inner) {
          later = Slice (x, one, end)
          earlier = Slice (x, zero, last)
          y = Sub (later, earlier)
          inner = Slice (x, one, last)
        }""",
        zero=ints(0), one=ints(1), last=ints(-1), end=ints(2**62),
    )  # fmt: skip
    assert "onnx.graph" not in agree(path, *({"x": floats(n)} for n in (0, 1, 2, 5)))


def test_constant_indices_into_an_open_axis(save, reference):
    path = save("g (float[n, 2] x) => (float[] y) { y = Gather (x, picks) }", picks=ints(-1, 1))
    main = irc.compile(irc.load(path), sizes="symbolic").main
    for x in (floats(n, 2) for n in (2, 3, 4)):
        assert np.array_equal(main(x), reference(path, x=x)[0])
    assert main.compile_count == 1


def test_a_size_can_be_a_result(save, agree, backend):
    path = save("""g (float[n, 3] x) => (int64[2] doubled, float[n, 3] y) {
      shape = Shape (x)
      doubled = Add (shape, shape)
      count = Size (x)
      real = Cast <to = 1> (count)
      y = Div (x, real)
    }""")
    agree(path, *({"x": floats(n, 3)} for n in (1, 4, 5)), backend=backend)


def test_either_of_two_open_sizes_may_stretch(save, agree):
    path = save("g (float[n] a, float[m] b) => (int64[1] s) { y = Add (a, b) s = Shape (y) }")
    agree(path, *({"a": floats(n), "b": floats(m)} for n, m in ((1, 4), (4, 1), (3, 3))))


def test_sizes_that_a_model_names_apart_still_share_code(save, reference):
    path = save("""g (float[past, 2] cache, float[1, 2] new, float[total, 1] mask) => (float[] y) {
      all = Concat <axis = 0> (cache, new)
      y = Mul (all, mask)
    }""")
    main = irc.compile(irc.load(path)).main
    for past, total in [*((n, n + 1) for n in range(9)), (4, 1), (0, 3)]:
        feed = {"cache": floats(past, 2), "new": floats(1, 2), "mask": floats(total, 1)}
        assert np.array_equal(main(**feed), reference(path, **feed)[0])
        assert past != 8 or main.compile_count == 3


def test_an_argument_that_determines_a_shape(save, agree, backend, cli):
    path = save(
        "g (float[6] x, int64[2] shape) => (float[] y) { z = Mul (x, w) y = Reshape (z, shape) }",
        w=floats(6),
    )
    feeds = [{"x": floats(6), "shape": shape} for shape in (ints(2, 3), ints(-1, 1), ints(2, 3))]
    text = agree(path, *feeds, backend=backend)
    assert "%shape: tensor<2xi64> {irc.static}" in text
    assert "graph.variable @w" in text
    inputs = ("--input", "6xf32=1", "shape=2xi64=3,2")
    assert "y: tensor<3x2xf32>" in cli("run", path, *inputs, "--backend", backend).stdout
    assert "graph.reshape" in cli("opt", path, *inputs).stdout


def test_images_of_any_size(save, agree):
    path = save(
        """g (float[n, 2, h, w] x) => (float[n, 3, ?, ?] y) {
          a = Conv <auto_pad = "SAME_LOWER", strides = [2, 2]> (x, filters)
          b = MaxPool <kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1> (a)
          y = Resize <mode = "linear"> (b, "", scales)
        }""",
        filters=floats(3, 2, 3, 3), scales=np.float32([1, 1, 2, 1.5]),
    )  # fmt: skip
    text = agree(path, {"x": floats(1, 2, 9, 8)}, {"x": floats(2, 2, 6, 13)})
    assert "graph.variable @scales" not in text


@pytest.mark.parametrize(
    "node",
    [
        'Conv <auto_pad = "SAME_UPPER", strides = [2, 3]> (x, filters)',
        'MaxPool <kernel_shape = [3, 2], strides = [2, 2], auto_pad = "SAME_LOWER"> (x)',
        'AveragePool <kernel_shape = [3, 2], strides = [2, 2], auto_pad = "SAME_UPPER"> (x)',
        "MaxPool <kernel_shape = [3, 2], strides = [2, 3], pads = [1, 0, 1, 1], ceil_mode = 1> (x)",
        "AveragePool <kernel_shape = [3, 2], strides = [3, 2], ceil_mode = 1> (x)",
        "AveragePool <kernel_shape = [3, 3], strides = [2, 3], pads = [1, 1, 1, 1], ceil_mode = 1,"
        "count_include_pad = 1> (x)",
        'Resize <coordinate_transformation_mode = "asymmetric"> (x, "", scales)',
        'Resize <mode = "linear"> (x, "", scales)',
        'Resize <mode = "cubic"> (x, "", "", sizes)',
    ],
)
def test_windows_and_whole_scales_keep_an_image_open(save, agree, node):
    path = save(
        f"""g (float[n, 2, h, w] x) => (float[] y) {{
          shape = Shape (x)
          sizes = Mul (shape, factors)
          y = {node}
        }}""",
        opset=19, filters=floats(3, 2, 3, 3),
        scales=np.float32([1, 1, 2, 3]), factors=ints(1, 1, 4, 2),
    )  # fmt: skip
    feeds = [{"x": floats(2, 2, height, height + 4)} for height in (3, 4, 5, 8)]
    assert "onnx.graph" not in agree(path, *feeds)


def test_a_branch_on_a_size(save, agree):
    path = save("""g (float[n, m] x) => (float[] y) {
      one = Constant <value_ints = [1]> ()
      width = Shape <start = 1> (x)
      is_thin = Equal (width, one)
      y = If <
        then_branch = a () => (float[] thin) { thin = Squeeze (x, one) },
        else_branch = b () => (float[] same) { same = Identity (x) }
      > (is_thin)
    }""")
    agree(path, {"x": floats(3, 1)}, {"x": floats(3, 2)})


def test_branches_and_loops_on_data(save, agree, backend):
    path = save(
        """g (float[n, 2] x) => (float[n, 2] y) {
          go = Constant <value = bool {1}> ()
          y = Loop <body = b (int64 i, bool on, float[n, 2] old) => (bool more, float[n, 2] new) {
            total = ReduceSum <keepdims = 0> (old)
            is_small = Less (total, limit)
            new = If <
              then_branch = a () => (float[n, 2] grown) { grown = Add (old, w) },
              else_branch = b () => (float[n, 2] turned) { turned = Neg (old) }
            > (is_small)
            more = Identity (is_small)
          }> (most, go, x)
        }""",
        limit=np.float32(9), most=np.int64(6), w=np.float32([1, 0.5]),
    )  # fmt: skip
    text = agree(path, {"x": floats(1, 2)}, {"x": floats(4, 2)}, backend=backend)
    assert "graph.while" in text
    assert "graph.cond" in text


def test_a_loop_that_fills_a_sequence(save, agree):
    path = save("""g (float[n, 2] x) => (float[?, 2] y) {
      shape = Shape (x)
      zero = Constant <value_int = 0> ()
      count = Gather (shape, zero)
      go = Constant <value = bool {1}> ()
      none = SequenceEmpty ()
      rows = Loop <body = step (int64 i, bool on, seq(float) old) => (bool more, seq(float) new) {
        row = Gather (x, i)
        new = SequenceInsert (old, row, zero)
        more = Identity (on)
      }> (count, go, none)
      y = ConcatFromSequence <axis = 0, new_axis = 1> (rows)
    }""")
    agree(path, {"x": floats(3, 2)}, {"x": floats(1, 2)})


@pytest.mark.parametrize(
    ("op", "gates", "options"),
    [
        ("LSTM", 4, "clip = 0.8"),
        ("GRU", 3, "linear_before_reset = 1"),
        ("RNN", 1, 'activations = ["Relu", "LeakyRelu"], activation_alpha = [0.3]'),
    ],
)
def test_rows_of_different_lengths(save, agree, op, gates, options):
    path = save(
        f"""g (float[t, n, 2] x, int32[n] ends) => (float[] y, float[] h) {{
          y, h = {op} <direction = "bidirectional", hidden_size = 3, {options}> (x, w, r, b, ends)
        }}""",
        w=floats(2, 3 * gates, 2), r=floats(2, 3 * gates, 3), b=floats(2, 6 * gates),
    )  # fmt: skip
    assert "onnx.graph" not in agree(path, {"x": floats(4, 3, 2), "ends": np.int32([4, 1, 3])})


def test_a_shape_from_data_is_refused(save):
    path = save("""g (float[2, 3] x) => (float[?] y) {
      largest = ReduceMax <keepdims = 0> (x)
      one = Constant <value_float = 1.0> ()
      [count] y = Range (one, largest, one)
    }""")
    with pytest.raises(irc.Error, match=r"model.onnx:count: .*'limit' depends on computed data"):
        irc.load(path)
