"""The ops and attributes that JAX never prints, and where the specification differs from XLA."""

import numpy as np
import pytest

import irc
from irc.ir.types import type_of

ADD = """({ ^bb0(%l: tensor<i32>, %r: tensor<i32>):
  %s = stablehlo.add %l, %r : tensor<i32>
  stablehlo.return %s : tensor<i32> })"""
AT_LEAST = """{ ^bb0(%l: tensor<i32>, %r: tensor<i32>):
  %p = stablehlo.compare GE, %l, %r : (tensor<i32>, tensor<i32>) -> tensor<i1>
  stablehlo.return %p : tensor<i1> }"""


def ints(values, dtype=np.int32):
    return np.array(values, dtype)


def floats(values):
    return np.array(values, np.float32)


def program(name, rest, arguments, results):
    """A function of one op in the generic form. `rest` has its regions and attributes."""
    operands = [f"%a{position}" for position in range(len(arguments))]
    inputs, outputs = ([str(type_of(x)) for x in each] for each in (arguments, results))
    names = ", ".join(f"%y{position}" for position in range(len(results)))
    parameters = ", ".join(map(": ".join, zip(operands, inputs, strict=True)))
    return irc.parse(f"""func.func @main({parameters}) {{
      {names and f"{names} ="} "{name}"({", ".join(operands)}) {rest}
        : ({", ".join(inputs)}) -> ({", ".join(outputs)})
      return {names}
    }}""")


CASES = {
    "if": (
        "stablehlo.if",
        "({ stablehlo.return %a0 : tensor<i1> }, { %n = stablehlo.not %a0 : tensor<i1>"
        "   stablehlo.return %n : tensor<i1> })",
        [np.array(False)],
        [np.array(True)],
    ),
    "case_below_zero": (
        "stablehlo.case",
        "({ stablehlo.return %a0 : tensor<i32> }, { %n = stablehlo.negate %a0 : tensor<i32>"
        "   stablehlo.return %n : tensor<i32> })",
        [ints(-3)],
        [ints(3)],
    ),
    "map": (
        "stablehlo.map",
        ADD + "{dimensions = array<i64: 0>}",
        [ints([1, 2]), ints([10, 20])],
        [ints([11, 22])],
    ),
    "dot": ("stablehlo.dot", "", [ints([[1, 2], [3, 4]]), ints([1, 10])], [ints([21, 43])]),
    "broadcast": (
        "stablehlo.broadcast",
        "{broadcast_sizes = array<i64: 2>}",
        [ints([1, 2])],
        [ints([[1, 2], [1, 2]])],
    ),
    "broadcast_that_transposes": (
        "stablehlo.broadcast_in_dim",
        "{broadcast_dimensions = dense<[2, 0]> : tensor<2xi64>}",
        [ints([[1, 2], [3, 4]])],
        [ints([[[1, 3]], [[2, 4]]])],
    ),
    "reduce_in_a_wider_type": (
        "stablehlo.reduce",
        ADD + "{dimensions = array<i64: 0>}",
        [ints([100, 100], np.int8), ints(5, np.int8)],
        [ints(205)],
    ),
    "padding_and_holes_hold_the_initial_value": (
        "stablehlo.reduce_window",
        ADD + "{window_dimensions = array<i64: 2>, base_dilations = array<i64: 2>,"
        " padding = dense<[[2, -1]]> : tensor<1x2xi64>}",
        [ints([1, 2]), ints(10)],
        [ints([30, 21, 21])],
    ),
    "padding_is_never_selected": (
        "stablehlo.select_and_scatter",
        f"({AT_LEAST}, {ADD[1:].replace('add', 'multiply')}"
        "{window_dimensions = array<i64: 2>, padding = dense<[[2, 1]]> : tensor<1x2xi64>}",
        [ints([-5, -5, -7]), ints([2, 3, 5, 7, 11]), ints(1)],
        [ints([15, 7, 11])],
    ),
    "scatter_drops_single_elements": (
        "stablehlo.scatter",
        ADD + "{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1],"
        " scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}",
        [ints([0, 0, 0]), ints([2, -1, 2**31 - 1]), ints([[1, 2], [10, 20], [5, 5]])],
        [ints([20, 0, 1])],
    ),
    "gather_clamps_the_largest_index": (
        "stablehlo.gather",
        "{slice_sizes = array<i64: 2>, dimension_numbers ="
        " #stablehlo.gather<offset_dims = [0], start_index_map = [0], index_vector_dim = 1>}",
        [ints([1, 2, 3]), ints([2**64 - 1, 0], np.uint64)],
        [ints([[2, 1], [3, 2]])],
    ),
    "window_reversal": (
        "stablehlo.convolution",
        "{dimension_numbers = #stablehlo.conv<[b, f, 0]x[o, i, 0]->[b, f, 0]>,"
        " window_reversal = array<i1: true>, window_strides = array<i64: 2>,"
        " feature_group_count = 1, batch_group_count = 1}",
        [ints([[[1, 2, 3, 4]]]), ints([[[1, 10]]])],
        [ints([[[12, 34]]])],
    ),
    "bits_of_a_byte": (
        "stablehlo.bitcast_convert",
        "",
        [ints(5, np.int8)],
        [np.array([1, 0, 1, 0, 0, 0, 0, 0], bool)],
    ),
    "high_half": (
        "chlo.mulhi",
        "",
        [
            ints([-(2**63), -3, 2**62 + 12345], np.int64),
            ints([-(2**63), 5, -(2**61) - 7], np.int64),
        ],
        [ints([2**62, -1, (2**62 + 12345) * (-(2**61) - 7) >> 64], np.int64)],
    ),
    "batch_norm_inference": (
        "stablehlo.batch_norm_inference",
        "{epsilon = 1.0 : f32, feature_index = 0}",
        [floats([[1, 5]]), floats([4]), floats([10]), floats([1]), floats([3])],
        [floats([[10, 18]])],
    ),
    "batch_norm_training": (
        "stablehlo.batch_norm_training",
        "{epsilon = 0.0 : f32, feature_index = 1}",
        [floats([[1], [5]]), floats([4]), floats([10])],
        [floats([[6], [14]]), floats([3]), floats([4])],
    ),
    "batch_norm_grad": (
        "stablehlo.batch_norm_grad",
        "{epsilon = 12.0 : f32, feature_index = 1}",
        [floats([[1], [5]]), floats([4]), floats([3]), floats([4]), floats([[0], [8]])],
        [floats([[-3], [3]]), floats([4]), floats([8])],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_results(case, backend, assert_agree):
    *_, arguments, results = CASES[case]
    assert_agree(irc.compile(program(*CASES[case]), backend=backend).main(*arguments), results)


def test_random_bits_follow_from_the_state(backend):
    state = ints([1, 2], np.uint64)
    module = program("stablehlo.rng_bit_generator", "", [state], [state, np.empty(4096, np.uint8)])
    draw = irc.compile(module, backend=backend).main
    following, bits = draw(state)
    assert np.array_equal(draw(state)[1], bits)
    assert len(np.unique(bits)) == 256
    assert np.mean(draw(following)[1] == bits) < 0.02


@pytest.mark.parametrize(
    ("target", "differing"), [("expect_eq", 4), ("expect_close", 3), ("expect_almost_eq", 3)]
)
def test_checks_check(target, differing, backend):
    expected = floats([1, 1, np.nan, np.nan, np.inf, np.inf])
    actual = floats([1.00001, 1.01, np.nan, 0, np.inf, 1e30])
    rest = f'{{call_target_name = "check.{target}"}}'
    check = irc.compile(program("stablehlo.custom_call", rest, [actual] * 2, []), backend).main
    check(expected, expected)
    with pytest.raises(irc.Error, match=f"{target} failed: .* elements {differing} "):
        check(actual, expected)


def test_large_constants_are_saved_beside_the_text(tmp_path):
    values = np.arange(5000, dtype=np.float32)
    irc.parse(f"""func.func @main() {{
      %c = stablehlo.constant dense<"0x{values.tobytes().hex()}"> : tensor<5000xf32>
      return %c
    }}""").save(tmp_path / "saved.mlir")
    assert (tmp_path / "saved.safetensors").exists()
    loaded = irc.compile(irc.load(tmp_path / "saved.mlir"), backend="interpreter")
    np.testing.assert_array_equal(loaded.main(), values)


def test_a_batch_may_have_more_rows_than_f16_can_count():
    x, one = np.full((70_000, 1), 0.5, np.float16), np.ones(1, np.float16)
    rest = "{epsilon = 0.001, feature_index = 1}"
    module = program("stablehlo.batch_norm_training", rest, [x, one, one], [x, one, one])
    _, mean, variance = irc.compile(module, "interpreter").main(x, one, one)
    assert (mean.tolist(), variance.tolist()) == ([0.5], [0])
