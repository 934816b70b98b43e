import onnx
import onnx.parser
import onnxruntime
import pytest


@pytest.fixture
def save(tmp_path):
    """`save(text, opset, **weights)` writes a graph in ONNX's syntax, and gives its path."""

    def save(text, opset=18, **weights):
        imports = f'"" : {opset}, "own" : 1'
        model = onnx.parser.parse_model(f"<ir_version: 9, opset_import: [{imports}]> {text}")
        for name, array in weights.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
        onnx.save(model, path := tmp_path / "model.onnx")
        return path

    return save


@pytest.fixture
def reference():
    """`reference(path, **inputs)` gives the outputs according to ONNX Runtime."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return lambda path, **inputs: onnxruntime.InferenceSession(path, options).run(None, inputs)
