"""The onnx package's own tests of single ops. One may be refused, but none may come out wrong."""

import copy
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

import irc
from irc.frontend.onnx.messages import ELEMENTS


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings(action="ignore"):
        return [case for case in collect_testcases(None) if is_plain(case.model.graph)]


def is_plain(graph):
    return all(
        each.type.tensor_type.elem_type in ELEMENTS for each in (*graph.input, *graph.output)
    )


def arrays(values):
    to_array = onnx.numpy_helper.to_array
    return [to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x) for x in values]


def agrees(result, expected, case):
    if (result.shape, result.dtype) != (expected.shape, expected.dtype):
        return False
    if expected.dtype.kind in "iub":
        return np.array_equal(result, expected)
    # As in the package's runner, bf16 may be off by two units in its last place.
    rtol = max(case.rtol, 2**-6 * (expected.dtype.name == "bfloat16"))
    return np.allclose(np.float64(result), np.float64(expected), rtol, case.atol, equal_nan=True)


def check(cases, backend, least_share):
    refused, wrong = [], []
    for case in cases:
        try:
            prepared = irc.onnx.Backend.prepare(case.model, backend=backend)
            for inputs, outputs in case.data_sets:
                pairs = zip(prepared.run(arrays(inputs)), arrays(outputs), strict=True)
                wrong += [case.name for pair in pairs if not agrees(*pair, case)]
        except irc.Error:
            refused.append(case.name)
    print(f"{len(cases) - len(refused) - len(set(wrong))} of {len(cases)} pass on {backend}")
    assert not wrong
    assert len(refused) <= (1 - least_share) * len(cases), refused


def test_a_sample(cases):
    check(cases[::4], "interpreter", 0.9)
    check(cases[::60], "c", 0.85)


@pytest.mark.slow
def test_all(cases, backend):
    check(cases, backend, 0.95)


def test_one_node():
    node = onnx.helper.make_node("Reshape", ["x", "shape"], ["y"])
    result = irc.onnx.Backend.run_node(node, [np.arange(6), np.array([3, -1])])
    assert result["y"].tolist() == [[0, 1], [2, 3], [4, 5]]
    assert irc.onnx.Backend.supports_device("CPU")
    assert not irc.onnx.Backend.supports_device("CUDA")


def test_any_omitted_input_may_have_an_empty_name(cases):
    padded = {}
    for case in cases:
        node, *others = case.model.graph.node
        if not (others or node.domain):
            schema = onnx.defs.get_schema(node.op_type, case.model.opset_import[0].version)
            if len(node.input) < len(schema.inputs) == schema.max_input:
                padded.setdefault((node.op_type, len(node.input)), (case, len(schema.inputs)))
    assert len(padded) > 30
    for case, count in padded.values():
        model, inputs = copy.deepcopy(case.model), arrays(case.data_sets[0][0])
        model.graph.node[0].input.extend([""] * (count - len(model.graph.node[0].input)))
        try:
            expected = irc.onnx.Backend.prepare(case.model, backend="interpreter").run(inputs)
        except irc.Error:
            continue
        results = irc.onnx.Backend.prepare(model, backend="interpreter").run(inputs)
        assert all(agrees(*pair, case) for pair in zip(results, expected, strict=True)), case.name
