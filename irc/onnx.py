"""ONNX's standard backend interface: `irc.onnx.Backend.prepare(model).run(inputs)`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from irc.frontend.compiled import compile
from irc.frontend.onnx import import_model
from irc.ir import Error

# isort: split
# By now, a missing package has been reported with advice.
import onnx
from onnx.backend import base

__all__ = ["Backend"]


class Prepared(base.BackendRep):
    def __init__(self, model: onnx.ModelProto, backend: str) -> None:
        self._outputs = base.namedtupledict("Outputs", [each.name for each in model.graph.output])
        copy = onnx.ModelProto()
        copy.CopyFrom(model)
        self._main = compile(import_model(copy), backend)["main"]

    def run(self, inputs: Any, **options: Any) -> tuple[Any, ...]:
        """`inputs` is a list of arrays, a dictionary of them, or just one."""
        if isinstance(inputs, Mapping):
            return self._outputs(*self._main.results(**inputs))
        arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
        return self._outputs(*self._main.results(*arrays))


class Backend(base.Backend):
    """The option `backend="interpreter"` runs a model without compiling it."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> Prepared:
        if not cls.supports_device(device):
            raise Error(f"irc runs on the CPU, not on {device}")
        return Prepared(model, options.get("backend", "c"))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **options: Any,
    ) -> tuple[Any, ...]:
        """Takes the option `opset_version`, which is the newest by default."""
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        arrays = {name: np.asarray(each) for name, each in inputs.items()}
        described = [
            onnx.helper.make_tensor_value_info(
                name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
            )
            for name, array in arrays.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        model = onnx.helper.make_model(onnx.helper.make_graph([node], "node", described, outputs))
        model.opset_import[0].version = options.get("opset_version", model.opset_import[0].version)
        return cls.prepare(model, device, **options).run(arrays)
