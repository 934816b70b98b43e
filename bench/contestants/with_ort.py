"""ONNX Runtime, for the rows that do not train. Images are in its own layout, channels first."""

from types import SimpleNamespace

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

NODES, CONSTANTS = [], []


class Name(str):
    """A value of the graph being built."""

    def __add__(self, other):
        return node("Add", self, other)

    def __matmul__(self, other):
        return node("MatMul", self, other)


def node(kind, *operands, **attributes):
    names = []
    for operand in operands:
        if not isinstance(operand, Name):
            CONSTANTS.append(numpy_helper.from_array(operand, f"constant{len(CONSTANTS)}"))
        names.append(operand if isinstance(operand, Name) else CONSTANTS[-1].name)
    NODES.append(helper.make_node(kind, names, [f"value{len(NODES)}"], **attributes))
    return Name(NODES[-1].output[0])


OPS = SimpleNamespace(
    tanh=lambda x: node("Tanh", x),
    relu=lambda x: node("Relu", x),
    gelu=lambda x: node("Gelu", x),
    softmax=lambda x: node("Softmax", x),
    layer_norm=lambda x, scale, bias: node("LayerNormalization", x, scale, bias),
    dense=lambda x, w, b: node("Gemm", x, w, b),
    conv=lambda x, w, b, padding: node("Conv", x, w.transpose(3, 2, 0, 1), b, pads=[padding] * 4),
)


def prepare(row, weights, inputs):
    if row.classes:
        return None
    feed = {
        Name(f"input{n}"): np.ascontiguousarray(x.transpose(0, 3, 1, 2) if x.ndim == 4 else x)
        for n, x in enumerate(inputs)
    }
    output = row.forward(OPS, weights, *feed)
    graph = helper.make_graph(
        NODES,
        row.name,
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, x.shape) for n, x in feed.items()],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
        CONSTANTS,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    results = None

    def run():
        nonlocal results
        results = session.run(None, feed)

    return run, lambda: [x.transpose(0, 2, 3, 1) if x.ndim == 4 else x for x in results]
