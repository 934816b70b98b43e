"""Ties, special values and bad indices, on both back ends."""

import math

import numpy as np
import pytest

import irc
from irc.frontend.compiled import compile
from irc.ir import Error
from irc.ir.parser import parse
from irc.ir.types import type_of
from tests.ops.cases import assert_close, case, run_cases

NAN, INF = math.nan, math.inf


def floats(*values):
    return np.array(values, np.float32)


def giving(values):
    return lambda *operands: np.array(values)


def test_special_values(backend):
    huge, ties = floats(-1e30, -200, 200, 1e30), floats([3, NAN, 9, NAN], [7, 1, 7, 1], [-INF] * 4)
    logits, labels = floats([0, -INF, 0], [1e30, -1e30, 0], [-INF, 0, 0]), np.array([0, 0, 0])
    cases = [
        case("nn.relu", floats(NAN, -3, -INF, 2), gives=giving([NAN, 0, 0, 2])),
        case("nn.softmax", floats(1.1e12, 1.3e12), gives=giving([0, 1])),
        case("nn.log_softmax", floats(*[-5] * 19), gives=giving([-math.log(19)] * 19)),
        case("nn.log_softmax", floats(0, -1000), gives=giving([0, -1000])),
        case("nn.softmax_cross_entropy", logits, labels, gives=giving([math.log(2), 0, INF])),
        case("nn.sigmoid", huge, gives=giving([0, 0, 1, 1])),
        case("nn.elu", huge[:3], gives=giving([-1, -1, 200])),
        *(
            case(op, huge, gives=giving([0, 0, 200, 1e30]))
            for op in ("nn.softplus", "nn.gelu", "nn.silu")
        ),
        case("nn.layer_norm", floats(1e6, 1e6 + 2), epsilon=0, gives=giving([-1, 1])),
        case(
            "nn.max_pool2d",
            floats(1, NAN, 3, 2).reshape(1, 2, 2, 1),
            size=2,
            gives=giving([[[[NAN]]]]),
        ),
        case("graph.argmax", ties, axis=1, gives=giving([1, 0, 0])),
        case("graph.argmin", ties, axis=1, gives=giving([1, 1, 0])),
        case("graph.sort", floats(NAN, INF, -1, 0), gives=giving([-1, 0, INF, NAN])),
        case("graph.argsort", floats(0, NAN, -0.0, 1), descending=True, gives=giving([1, 3, 0, 2])),
        case("graph.clip", floats(NAN, 5), floats(0), floats(1), gives=giving([NAN, 1])),
        case("graph.sum", np.full(300, 100, np.int8), gives=giving(30000)),
        case("graph.mean", np.full(5000, 60000, np.float16), gives=giving(60000)),
        case("graph.take", np.arange(300), np.int8([-1, 127]), gives=giving([299, 127])),
        case("graph.one_hot", np.uint8(255), depth=600, gives=giving(np.eye(600)[255])),
    ]
    for each, result in run_cases(cases, backend):
        assert_close(result, *each.expected(), each)


def gradient(each, backend):
    """Of the sum of the case's result, with respect to its first operand."""
    names = [f"%x{k}" for k in range(len(each.operands))]
    parameters = ", ".join(f"{n}: {type_of(x)}" for n, x in zip(names, each.operands, strict=True))
    module = parse(f"""
        func.func private @f({parameters}) {{
          %y = {each.line(names)}
          return %y
        }}
        func.func @main({parameters}) {{
          %dx = graph.grad @f({", ".join(names)})
          return %dx
        }}""")
    return np.asarray(compile(module, backend).main(*each.operands))


def image(*rows):
    return floats(*rows)[None, :, :, None]


GRADIENTS = [
    case("nn.relu", floats(-1, 0, 1), gives=giving([0, 0, 1])),
    case("nn.sigmoid", floats(-200, 200), gives=giving([0, 0])),
    case("nn.elu", floats(-200, 200), gives=giving([0, 1])),
    case("nn.softplus", floats(-1e30, 0, 1e30), gives=giving([0, 0.5, 1])),
    case("nn.gelu", floats(-1e30, 0, 1e30), gives=giving([0, 0.5, 1])),
    case("graph.max", floats(4, 1, 4), gives=giving([0.5, 0, 0.5])),
    case("graph.take", floats(1, 1, 1), [2, -1, 0], gives=giving([1, 0, 2])),
    case("nn.softmax_cross_entropy", floats([0, -INF, 0]), [2], gives=giving([[0.5, 0, -0.5]])),
    case(
        "nn.max_pool2d",
        image([1, 7, 0, 0], [7, 7, 0, 0]),
        size=2,
        gives=giving(image([0, 1, 1, 0], [0] * 4)),
    ),
    case(
        "nn.max_pool2d",
        image([-INF, -INF]),
        size=2,
        padding=((1, 0), 0),
        gives=giving(image([1, 0])),
    ),
]


@pytest.mark.parametrize("each", GRADIENTS, ids=lambda each: each.op)
def test_gradients_at_ties_and_extremes(each, backend):
    assert_close(gradient(each, backend), *each.expected())


TABLE = np.ones((2, 3), np.float32)
OUT_OF_RANGE = [
    ("label 3 ", "nn.softmax_cross_entropy", [TABLE, [0, 3]]),
    ("label -1 ", "nn.softmax_cross_entropy", [TABLE, np.int8([[-1], [0]])]),
    ("label 4294967296 ", "nn.softmax_cross_entropy", [TABLE, [0, 2**32]]),
    ("index -3 ", "graph.take", [TABLE, [-3]]),
    ("index -1 ", "nn.embedding", [TABLE, [-1]]),
    ("length -1 ", "nn.bag_sum", [TABLE, [0, 1], [2, -1, 1]]),
    ("sum of lengths 1 ", "nn.bag_sum", [TABLE, [0, 1], [0, 1]]),
]


@pytest.mark.parametrize(("message", "op", "operands"), OUT_OF_RANGE)
def test_out_of_range_raises_even_if_only_the_gradient_is_used(message, op, operands, backend):
    with pytest.raises(Error, match=f"<string>:3:16: error: {message}is out of range"):
        gradient(case(op, *operands, gives=None), backend)


def test_a_sequence_of_unknown_length_keeps_its_axis_in_a_dense_layer():
    model = compile(
        parse("""func.func @main(%x: tensor<?x?x2xf32>, %w: tensor<2x3xf32>) {
          %y = nn.dense %x, %w
          return %y
        }"""),
        "interpreter",
    )
    assert model.main(np.ones((4, 1, 2)), TABLE).shape == (4, 1, 3)


def test_a_scatter_s_region_takes_repeated_indices_in_order(backend):
    text = """func.func @main(%updates: tensor<?xi32>, %at: tensor<?xi32>) {
      %zeros = graph.constant 0 : tensor<3xi32>
      %digits = graph.scatter %zeros, %updates, %at ({
      ^bb0(%old, %new):
        %shifted = graph.multiply %old, 10
        %sum = graph.add %shifted, %new
        graph.yield %sum
      })
      return %digits
    }"""
    main = irc.compile(irc.parse(text), backend).main
    assert main([1, 2, 3, 4, 5, 6], [2, 0, 2, 2, 0, 2]).tolist() == [25, 0, 1346]


def test_a_store_s_region_may_use_the_values_of_its_point(backend):
    text = """func.func @main(%x: tensor<4xi32>) {
      %zeros = graph.constant 0 : tensor<2xi32>
      %y = kernel.generic %i in [4] {
        %v = kernel.load %x[%i]
        kernel.store %v, %zeros[%i mod 2] ({
        ^bb0(%old, %new):
          %scaled = loop.multiply %old, %v
          %sum = loop.add %scaled, %new
          kernel.yield %sum
        })
      }
      return %y
    }"""
    assert irc.compile(irc.parse(text), backend).main([2, 3, 5, 7]).tolist() == [15, 28]
