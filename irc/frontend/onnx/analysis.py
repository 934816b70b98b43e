"""What is found out about a graph before it is converted."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from irc.frontend.onnx.functions import Functions, conversion_for
from irc.frontend.onnx.messages import nested_nodes, node_name, proto, subgraphs, value_name
from irc.ir import Error, Location
from irc.ir.diagnostics import plural, suggestion

_MOST_NODES_SHOWN = 5
_READS_ONLY = {"Shape": 0, "Size": 0, "EyeLike": 0, "CastLike": 1}
"""Ops that look at the elements of only their first so many inputs."""
_STEERED_BY = {"If": 1, "Loop": 2}
_SHAPING_NAMES = {"axes", "count", "shape", "size"}
"""What ONNX calls those inputs of its functions that determine shapes."""
_UNTRAINED = {
    "BatchNormalization": (3, 4),
    "QuantizeLinear": (1,),
    "DequantizeLinear": (1,),
    "QLinearMatMul": (1, 4, 6),
    "QLinearConv": (1, 4, 6),
}
"""The inputs that are running statistics or quantisation scales."""


def cut(graph: proto.GraphProto, names: Sequence[str]) -> None:
    """Makes these values the outputs. They may be named as in irc's text, or by their nodes."""
    inner = [name for node in graph.node for name in node.output if name]
    values = {value_name(name): name for name in inner}
    values |= {node.name: node.output[0] for node in graph.node if node.name and node.output}
    values |= {name: name for name in inner}
    described = {each.name: each.type for each in (*graph.value_info, *graph.output)}
    outputs = []
    for name in names:
        if name not in values:
            raise Error(f"the model has no value or node '{name}'{suggestion(name, values)}")
        outputs.append(proto.ValueInfoProto(name=values[name], type=described.get(values[name])))
    del graph.output[:]
    graph.output.extend(outputs)


def prune(graph: proto.GraphProto) -> set[str]:
    """Drops the nodes that no output needs, and gives the names that are still used."""
    used = {each.name for each in graph.output}
    for position, node in reversed(list(enumerate(graph.node))):
        if used.isdisjoint(filter(None, node.output)):
            del graph.node[position]
            continue
        for inner in nested_nodes([node]):
            used.update(inner.input, (x.name for each in subgraphs(inner) for x in each.output))
    return used


def check_supported(model: proto.ModelProto, file: str) -> None:
    functions, unsupported = Functions(model), defaultdict(list)
    bodies, seen = [model.graph.node], set()
    for body in bodies:
        for node in nested_nodes(body):
            kind = f"{node.domain}.{node.op_type}".lstrip(".")
            if local := functions.local(node):
                bodies += [] if (kind, node.overload) in seen else [local.node]
                seen.add((kind, node.overload))
            elif not conversion_for(node) and not functions.schema(node):
                unsupported[kind].append(node_name(node))
    if unsupported:
        error = Error(f"{plural(len(unsupported), 'op')} cannot be imported", Location(file))
        for kind, names in unsupported.items():
            more = len(names) - _MOST_NODES_SHOWN
            shown = ", ".join(f"'{name}'" for name in names[:_MOST_NODES_SHOWN])
            error.note(f"{kind} is not supported: {shown}{f' and {more} more' if more > 0 else ''}")
        raise error


def untrained(graph: proto.GraphProto) -> set[str]:
    found: set[str] = set()
    for node in reversed(list(nested_nodes(graph.node))):
        if node.op_type == "Identity" and found.intersection(node.output):
            found.update(node.input)
        found.update(x for at, x in enumerate(node.input) if at in _UNTRAINED.get(node.op_type, ()))
    return found


class Shaping:
    """Finds the names whose elements determine shapes, modes or the way through the graph."""

    def __init__(self, model: proto.ModelProto) -> None:
        self._functions = Functions(model)
        self._positions: dict[tuple[str, str, str], list[int]] = {}

    def names(self, nodes: Iterable[proto.NodeProto], data: Iterable[str] = ()) -> set[str]:
        """`data` names inputs that no call is specialised on. What follows from those is left."""
        sources: dict[str, list[str]] = defaultdict(list)
        computed, waiting = set(data), []

        def derive(name: str, origins: Sequence[str]) -> None:
            sources[name] += origins
            if name and computed.intersection(origins):
                computed.add(name)

        for node in nested_nodes(nodes):
            origins = node.input[: _READS_ONLY.get(node.op_type)]
            for graph in subgraphs(node):
                origins += [each.name for each in graph.output]
                for inner, outer in zip(graph.input, node.input, strict=False):
                    derive(inner.name, [outer])
            for name in node.output:
                derive(name, origins)
            waiting += [node.input[at] for at in self._shaping(node) if at < len(node.input)]
        found = {""}
        while waiting:
            if (name := waiting.pop()) not in found and name not in computed:
                found.add(name)
                waiting += sources[name]
        return found

    def _shaping(self, node: proto.NodeProto) -> Iterable[int]:
        if conversion := conversion_for(node):
            return [*conversion.readers, *range(_STEERED_BY.get(node.op_type, 0))]
        key = (node.domain, node.op_type, node.overload)
        if key not in self._positions:
            self._positions[key] = []  # A function may call itself.
            if local := self._functions.local(node):
                names, wanted = list(local.input), self.names(local.node)
            else:
                names = [each.name for each in self._functions.schema(node).inputs]
                wanted = _SHAPING_NAMES
            self._positions[key] = [at for at, name in enumerate(names) if name in wanted]
        return self._positions[key]
