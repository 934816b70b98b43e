"""A module as boxes and arrows, at any level. The page and Graphviz both draw this."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from irc.dialects import kernel, loop
from irc.dialects.func import VARIABLE, Function
from irc.ir import Location, Module, Op, Region, Value
from irc.ir.types import MemRefType, TensorType

_SINGLE_BOXES = (kernel.Nest, loop.Parallel, loop.Block)
_MERE_MEMORY = (kernel.Empty, loop.Alloc, loop.View)
_LONGEST_LABEL = 44


@dataclass(eq=False)
class Node:
    kind: str
    """Its op's dialect, or `input` for a value that comes from outside the region."""
    label: list[str]
    places: list[Location]
    inputs: list[Node] = field(default_factory=list)
    """These come earlier in the same region."""
    regions: list[list[Node]] = field(default_factory=list)

    @property
    def inner(self) -> list[Node]:
        return [node for region in self.regions for node in region]


def dataflow(module: Module, name_of: Callable[[Value], str]) -> list[Node]:
    """One node for each function, and for each other op of the module that holds code."""
    holders = [op for op in module.body if op.regions and not _is_math_helper(op)]
    loose = [op for op in module.body if op.results and not op.regions]
    return _Builder(module, name_of).nodes(module.body, {*holders, *loose})


def _is_math_helper(op: Op) -> bool:
    if not (isinstance(op, Function) and op.is_private and op.works_on_buffers):
        return False
    return not any(isinstance(each.type, MemRefType) for each in op.parameters)


class _Builder:
    def __init__(self, module: Module, name_of: Callable[[Value], str]) -> None:
        self.module, self.name_of = module, name_of
        self.kernel_numbers = itertools.count()
        self.sources: dict[Value, Node] = {}
        """What depends on nothing, such as a weight. Each region that uses one draws it anew,
        which saves a long arrow."""

    def nodes(self, region: Region, only: set[Op] | None = None) -> list[Node]:
        nodes: list[Node] = []
        latest: dict[Value, Node] = {}
        """What defined each value, or last wrote to each buffer."""

        def node_for(value: Value) -> Node:
            if value not in latest:
                source = self.sources.get(value) or self._input(value)
                latest[value] = Node(source.kind, source.label, source.places)
                nodes.append(latest[value])
            return latest[value]

        for op in region:
            if (only is not None and op not in only) or isinstance(op, _MERE_MEMORY):
                continue
            if op.is_terminator and not op.operands:
                continue
            written = _buffers_written(op)
            node = self._node(op, written)
            used = dict.fromkeys(map(loop.underlying_buffer, op.inputs()))
            if not used and not op.regions and op.results and op.results[0].uses:
                self.sources |= dict.fromkeys(op.results, node)
                continue
            for value in used:
                is_blank = value in written or isinstance(value.op, _MERE_MEMORY)
                is_inside = node.regions and value in self.sources and value not in op.operands
                if value in latest or not (is_blank or is_inside):
                    node.inputs.append(node_for(value))
            node.inputs = list(dict.fromkeys(node.inputs))
            nodes.append(node)
            latest |= dict.fromkeys((*op.results, *written), node)
        return nodes

    def _node(self, op: Op, written: dict[Value, None]) -> Node:
        title = op.short_name or op.name
        if isinstance(op, Function):
            title, written, self.kernel_numbers = f"@{op.sym_name}", {}, itertools.count()
            self._add_parameters(op)
        elif isinstance(op, loop.Parallel):
            title = f"kernel_{next(self.kernel_numbers)}"
        elif symbol := op.attributes.get("callee") or op.attributes.get("variable"):
            title += f" @{symbol}"
        node = Node(op.name.partition(".")[0], self._label(title, [*op.results, *written]), [])
        if isinstance(op, _SINGLE_BOXES):
            node.places = [each.location for each in op.walk()]
        else:
            node.places, node.regions = [op.location], list(map(self.nodes, op.regions))
        return node

    def _add_parameters(self, function: Function) -> None:
        for value, marks in zip(function.parameters, function.parameter_attributes, strict=True):
            self.sources[value] = node = self._input(value)
            if variable := VARIABLE in marks and self.module.find(marks[VARIABLE]):
                node.places = [variable.location]

    def _input(self, value: Value) -> Node:
        owner = value.op or value.region.op
        label = list(map(_clipped, (self.name_of(value), _type_text(value))))
        return Node("input", label, [owner.location] if owner else [])

    def _label(self, title: str, values: list[Value]) -> list[str]:
        lines = [f"{self.name_of(value)} : {_type_text(value)}" for value in values[:3]]
        more = [f"and {len(values) - 3} more"] * (len(values) > 3)
        return list(map(_clipped, (title, *lines, *more)))


def _buffers_written(op: Op) -> dict[Value, None]:
    """Those that live on after it."""
    stores: Iterable[Op] = op.walk() if op.name.startswith("loop.") else ()
    written = (loop.underlying_buffer(x.buffer) for x in stores if isinstance(x, loop.Store))
    return dict.fromkeys(x for x in written if not (x.op and op in x.op.ancestors()))


def _type_text(value: Value) -> str:
    text = str(value.type)
    is_array = isinstance(value.type, TensorType | MemRefType)
    return text.partition("<")[2].partition(",")[0].removesuffix(">") if is_array else text


def _clipped(text: str) -> str:
    """Long names tend to differ at their ends."""
    return text if len(text) <= _LONGEST_LABEL else f"{text[:9]}…{text[10 - _LONGEST_LABEL :]}"
