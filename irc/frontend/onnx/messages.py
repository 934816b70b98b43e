"""ONNX's protobuf messages, and the types, tensors and attributes in them."""

from __future__ import annotations

import math
import runpy
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from irc.ir import Error, types
from irc.ir.storage import data_file
from irc.ir.types import Array, ScalarType

if TYPE_CHECKING:
    import onnx as proto
elif package := find_spec("onnx"):
    # Importing the whole package takes ten times as long as reading most models.
    proto = SimpleNamespace(**runpy.run_path(str(Path(package.origin).with_stem("onnx_ml_pb2"))))
else:
    raise Error("ONNX models need the onnx package: pip install 'irc-compiler[onnx]'")

__all__ = ["proto"]

ELEMENTS: dict[int, ScalarType] = {
    1: types.f32, 2: types.ui8, 3: types.i8, 4: types.ui16, 5: types.i16, 6: types.i32,
    7: types.i64, 9: types.i1, 10: types.f16, 11: types.f64, 12: types.ui32, 13: types.ui64,
    16: types.bf16,
}  # fmt: skip
CODES = {element: code for code, element in ELEMENTS.items()}
_FIELDS = {
    "f32": "float_data",
    "f64": "double_data",
    "i64": "int64_data",
    "ui32": "uint64_data",
    "ui64": "uint64_data",
}


def element_type(code: int) -> ScalarType:
    if code not in ELEMENTS:
        names = {number: name for name, number in proto.TensorProto.DataType.items()}
        raise Error(f"elements of type {names.get(code, code)} are not supported")
    return ELEMENTS[code]


def array_of(tensor: proto.TensorProto, model: Path | None = None) -> Array:
    """The tensor's elements. External ones are sought beside the file `model`."""
    element = element_type(tensor.data_type)
    try:
        if tensor.data_location == proto.TensorProto.EXTERNAL:
            flat = _external(tensor, element, model)
        elif tensor.HasField("raw_data"):
            flat = np.frombuffer(tensor.raw_data, element.dtype)
        elif element.is_half:
            flat = np.array(tensor.int32_data, np.uint16).view(element.dtype)
        else:
            flat = np.array(getattr(tensor, _FIELDS.get(element.name, "int32_data")), element.dtype)
        return flat.reshape(tuple(tensor.dims))
    except (ValueError, OverflowError) as error:
        raise Error(f"the data of '{tensor.name}' is cut short or damaged: {error}") from None
    except OSError as error:
        raise Error(f"the data of '{tensor.name}' cannot be read: {error}") from None


def _external(tensor: proto.TensorProto, element: ScalarType, model: Path | None) -> Array:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    if model is None:
        raise Error(f"'{tensor.name}' is in another file; load the model with its external data")
    path = data_file(model, entries.get("location", ""))
    count, offset = math.prod(tensor.dims), int(entries.get("offset", 0))
    wanted = count * element.bytes
    length = min(int(entries.get("length", wanted)), path.stat().st_size - offset)
    if length != wanted:
        raise ValueError(f"{path.name} has {max(length, 0)} bytes for it, not {wanted}")
    if not count:
        return np.empty(0, element.dtype)
    return np.memmap(path, element.dtype, "r", offset, count)


def attribute_value(attribute: proto.AttributeProto) -> Any:
    kinds = proto.AttributeProto
    match attribute.type:
        case kinds.FLOAT:
            return attribute.f
        case kinds.INT:
            return attribute.i
        case kinds.STRING:
            return attribute.s.decode()
        case kinds.TENSOR:
            return array_of(attribute.t)
        case kinds.GRAPH:
            return attribute.g
        case kinds.FLOATS | kinds.INTS:
            return (*attribute.floats, *attribute.ints)
        case kinds.STRINGS:
            return tuple(each.decode() for each in attribute.strings)
    raise Error(f"the attribute '{attribute.name}' is of a kind that is not supported")


def node_name(node: proto.NodeProto) -> str:
    return node.name or next(iter(node.output), node.op_type)


def value_name(name: str) -> str:
    """PyTorch's `/fc/Gemm_output_0` reads better as `fc.Gemm`."""
    return name.removesuffix("_output_0").lstrip("/").replace("/", ".")


def subgraphs(node: proto.NodeProto) -> list[proto.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def nested_nodes(nodes: Iterable[proto.NodeProto]) -> Iterator[proto.NodeProto]:
    """The nodes at any depth, each after those inside it."""
    for node in nodes:
        for graph in subgraphs(node):
            yield from nested_nodes(graph.node)
        yield node
