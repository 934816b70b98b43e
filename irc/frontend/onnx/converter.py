"""The walk over a graph's nodes, which builds their ops at the insertion point."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import zip_longest
from typing import Any

import irc.frontend.onnx.ops  # noqa: F401  It fills the table.
from irc.dialects.constant import constant
from irc.dialects.elementwise import OnTensors
from irc.dialects.graph.matmul import Matmul
from irc.frontend.onnx.folding import Folder, Learned, SizeList, Undetermined
from irc.frontend.onnx.functions import Functions, conversion_for, domain_of, opsets_of
from irc.frontend.onnx.messages import array_of, attribute_value, node_name, proto, value_name
from irc.frontend.onnx.table import Node
from irc.ir import Error, Location, Op, Value, builder
from irc.ir.expr import bounds
from irc.ir.limits import check_depth
from irc.passes.graph.common.regions import recording

_MOST_FOLDED = 256
MISUSE = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, RuntimeError)
"""What a conversion may raise when a node breaks its op's specification."""


@dataclass(frozen=True)
class Scope:
    values: ChainMap[str, Any]
    """By ONNX's names. A sequence is a tuple of values."""
    opsets: Mapping[str, int]
    attributes: Mapping[str, proto.AttributeProto]
    """Those of the node whose function this is."""
    depth: int = 0

    def __getitem__(self, name: str) -> Any:
        if name not in self.values:
            raise Error(f"nothing before it defines '{name}'")
        return self.values[name]


def _with_sizes_spelled_out(built: list[Op], outputs: list[Value]) -> list[Value]:
    for op in [inner for each in built for inner in each.walk() if isinstance(inner, SizeList)]:
        if op.result.uses or op.result in outputs:
            with builder.before(op):
                op.result.replace_uses(new := op.spelled_out())
            outputs = [new if each is op.result else each for each in outputs]
        op.erase()
    return outputs


class Converter:
    def __init__(self, model: proto.ModelProto, file: str, folder: Folder | None = None) -> None:
        self.model, self.file = model, file
        self.functions, self.folder = Functions(model), folder or Folder()

    def run(self, arguments: Sequence[Value]) -> list[Value]:
        """Builds the model's outputs. If that fails, it has built nothing."""
        self.functions.check_expansion(self.model.graph)
        scope = Scope(ChainMap(), self.functions.opsets, {})
        while True:
            self.folder.unrolled = 0
            try:
                with recording() as built:
                    outputs = self._tensors(self.graph(scope, self.model.graph, *arguments))
                return _with_sizes_spelled_out(built, outputs)
            except (Learned, Error) as failure:
                for op in reversed(built):
                    op.erase()
                if isinstance(failure, Error):
                    raise

    def _tensors(self, outputs: list[Any]) -> list[Value]:
        for info, output in zip(self.model.graph.output, outputs, strict=True):
            if not isinstance(output, Value):
                raise Error(f"the output '{info.name}' is not a tensor")
        return outputs

    def graph(self, outer: Scope, graph: proto.GraphProto, *arguments: Value) -> list[Any]:
        values = {each.name: constant(array_of(each)) for each in graph.initializer}
        values.update(zip((each.name for each in graph.input), arguments, strict=True))
        scope = replace(outer, values=outer.values.new_child(values))
        return self._body(graph.node, scope, [each.name for each in graph.output])

    def _body(
        self, nodes: Iterable[proto.NodeProto], scope: Scope, outputs: Iterable[str]
    ) -> list[Any]:
        for node in nodes:
            place = Location(f"{self.file}:{node_name(node)}")
            if scope.depth:  # Inside a function, it is that of the node that calls it.
                place = builder.current().location
            try:
                with builder.located(place):
                    self._node(node, scope)
            except Error as error:
                if not scope.depth and not error.notes:
                    error.location = place
                    error.note(f"that node is a {node.op_type}")
                raise
        return [scope[name] for name in outputs]

    def _node(self, node: proto.NodeProto, scope: Scope) -> None:
        inputs = [scope[name] if name else None for name in node.input]
        with recording() as built:
            try:
                results = self._results(node, inputs, scope)
            except MISUSE as error:
                raise Error(f"this is not a valid {node.op_type}: {error}") from error
        if any(node.output[len(results) :]):
            raise Error(f"it has {len(node.output)} outputs, but gives {len(results)}")
        for op in built:
            if isinstance(op, OnTensors | Matmul):
                core = -2 if isinstance(op, Matmul) else None
                self.folder.check_broadcast(*(each.shape[:core] for each in op.operands))
        is_known = node.op_type in ("Shape", "Size") or all(map(self._is_at_hand, inputs))
        if built and is_known and node.op_type != "DequantizeLinear":  # Weights stay integers.
            results = self._folded(results, built)
        for name, value in zip(node.output, results, strict=False):
            scope.values[name] = value
            if isinstance(value, Value) and value.op in built:
                value.name = None if scope.depth else value_name(name)

    def _results(self, node: proto.NodeProto, inputs: list[Any], scope: Scope) -> list[Any]:
        attributes = {
            each.name: scope.attributes[each.ref_attr_name] if each.ref_attr_name else each
            for each in node.attribute
            if not each.ref_attr_name or each.ref_attr_name in scope.attributes
        }
        if conversion := conversion_for(node):
            values = {name: attribute_value(each) for name, each in attributes.items()}
            inline = partial(self.graph, scope)
            context = Node(inputs, len(node.output), scope.opsets.get("", 1), self.folder, inline)
            results = conversion(context, values)
            if results is not None:
                return results if isinstance(results, list) else [results]
        call = proto.NodeProto()
        call.CopyFrom(node)
        del call.attribute[:]
        for name, attribute in attributes.items():
            call.attribute.append(attribute)
            call.attribute[-1].name = name
        return self._call(call, inputs, scope)

    def _call(self, node: proto.NodeProto, inputs: list[Any], outer: Scope) -> list[Any]:
        function = self.functions.body(node, inputs, outer.opsets.get(domain_of(node)))
        if function is None:
            # Some of ONNX's functions only exist for known sizes.
            is_static = all(each.shaped.is_static for each in inputs if each)
            raise (Error if is_static else Undetermined)(f"{node.op_type} is not supported here")
        check_depth(outer.depth + 1, "its functions")
        scope = Scope(
            ChainMap(dict(zip_longest(function.input, inputs))),
            {**outer.opsets, **opsets_of(function)},
            {each.name: each for each in (*function.attribute_proto, *node.attribute)},
            outer.depth + 1,
        )
        self._body(function.node, scope, ())
        wanted = zip(function.output, node.output, strict=False)
        return [scope[inner] if name else None for inner, name in wanted]

    def _is_at_hand(self, value: Any) -> bool:
        return value is None or (isinstance(value, Value) and self.folder.is_at_hand(value))

    def _folded(self, results: list[Any], built: list[Op]) -> list[Any]:
        """Small results as constants or sizes, in place of the ops that compute them."""
        arrays = []
        for value in results:
            is_small = isinstance(value, Value) and bounds(value.shaped.count)[1] <= _MOST_FOLDED
            if not is_small or (array := self.folder.known(value)) is None:
                return results
            arrays.append(array)
        for op in reversed(built):
            if op.results and all(x in self.folder.values and not x.uses for x in op.results):
                op.erase()
        with recording() as simpler:
            results = list(map(self.folder.tensor, arrays, (each.element for each in results)))
        built += simpler
        return results
