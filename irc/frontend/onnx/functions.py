"""Ops that ONNX, or the model itself, defines in terms of others."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from irc.frontend.onnx.messages import CODES, proto, subgraphs
from irc.frontend.onnx.table import CONVERSIONS, Conversion
from irc.ir import Error, Value
from irc.ir.limits import MAX_EXPANDED_OPS, MAX_ONNX_NESTING, check_depth


def domain_of(message: Any) -> str:
    return "" if message.domain == "ai.onnx" else str(message.domain)


def opsets_of(message: proto.ModelProto | proto.FunctionProto) -> dict[str, int]:
    return {domain_of(each): each.version for each in message.opset_import}


def conversion_for(node: proto.NodeProto) -> Conversion | None:
    return None if domain_of(node) else CONVERSIONS.get(node.op_type)


class Functions:
    def __init__(self, model: proto.ModelProto) -> None:
        self.opsets = opsets_of(model)
        self._local = {(each.domain, each.name, each.overload): each for each in model.functions}

    def local(self, node: proto.NodeProto) -> proto.FunctionProto | None:
        return self._local.get((node.domain, node.op_type, node.overload))

    def check_expansion(self, graph: proto.GraphProto) -> None:
        """Refuses functions that would never finish expanding, before any is expanded."""
        counts: dict[tuple[int, int], int] = {}

        def count(nodes: Iterable[proto.NodeProto], depth: int) -> int:
            check_depth(depth, "its functions and subgraphs", most=MAX_ONNX_NESTING)
            total = 0
            for node in nodes:
                total += 1 + sum(count(each.node, depth + 1) for each in subgraphs(node))
                if function := self.local(node):
                    if (key := (id(function), depth)) not in counts:
                        counts[key] = count(function.node, depth + 1)
                    total += counts[key]
            return total

        if count(graph.node, 0) > MAX_EXPANDED_OPS:
            raise Error(f"it expands to more than {MAX_EXPANDED_OPS:,} nodes")

    def schema(self, node: proto.NodeProto, opset: int | None = None) -> Any:
        """What the onnx package knows of the op, if that includes a function."""
        from onnx import defs

        domain = domain_of(node)
        try:
            schema: Any = defs.get_schema(node.op_type, opset or self.opsets.get(domain, 1), domain)
        except defs.SchemaError:
            return None
        return schema if schema.has_function or schema.has_context_dependent_function else None

    def body(
        self, node: proto.NodeProto, inputs: Sequence[Value | None], opset: int | None
    ) -> proto.FunctionProto | None:
        """The node's function, with the defaults of its attributes."""
        if local := self.local(node):
            return local
        if (schema := self.schema(node, opset)) is None:
            return None
        if schema.has_function:
            body = schema.get_function_with_opset_version(max(schema.function_opset_versions))
        else:
            body = schema.get_context_dependent_function_with_opset_version(
                max(schema.context_dependent_function_opset_versions),
                node.SerializeToString(),
                [_type_message(each).SerializeToString() for each in inputs],
            )
        function = proto.FunctionProto.FromString(body)
        for name, attribute in schema.attributes.items():
            if attribute.default_value.type:
                function.attribute_proto.append(attribute.default_value)
                function.attribute_proto[-1].name = name
        return function if function.node else None


def _type_message(value: Value | None) -> proto.TypeProto:
    message = proto.TypeProto()
    if value is not None:
        message.tensor_type.elem_type = CODES[value.element]
        message.tensor_type.shape.SetInParent()
        for size in value.shape:
            known: Any = {"dim_value": size} if isinstance(size, int) else {"dim_param": str(size)}
            message.tensor_type.shape.dim.add(**known)
    return message
