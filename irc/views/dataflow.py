"""A module as boxes and arrows, at any level. The page and Graphviz both draw this."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from irc.dialects import kernel, loop
from irc.dialects.constant import ConstantOp, uniform_value
from irc.dialects.elementwise import FunctionOp
from irc.dialects.func import VARIABLE, Function
from irc.ir import Location, Module, Op, Region, Value
from irc.ir.types import MemRefType, TensorType

_SINGLE_BOXES = (kernel.Nest, loop.Parallel, loop.Block, loop.Ahead)
_MERE_MEMORY = (kernel.Empty, loop.Alloc, loop.View)
_WORK = (kernel.Reduce, FunctionOp)
_LONGEST_LABEL = 44
_MOST_LISTED = 3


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

        for op in region:
            is_left_out = isinstance(op, _MERE_MEMORY) or (op.is_terminator and not op.operands)
            if is_left_out or (only is not None and op not in only):
                continue
            written = _buffers_written(op)
            node = self._node(op, written)
            used = dict.fromkeys(map(loop.underlying_buffer, op.inputs()))
            if not used and not op.regions and any(result.uses for result in op.results):
                self.sources |= dict.fromkeys(op.results, node)
                continue
            new = [
                x for x in used if not (x in latest or x in written or self._is_hidden(x, op, node))
            ]
            node.inputs = list(dict.fromkeys(latest[x] for x in used if x in latest))
            boxes = [replace(self.sources.get(x) or self._input(x)) for x in new]
            if isinstance(op, _SINGLE_BOXES) and len(new) > _MOST_LISTED + 1:
                places = [place for box in boxes for place in box.places]
                boxes = [Node("input", self._label(f"{len(new)} inputs", new), places)]
            else:
                latest.update(zip(new, boxes, strict=True))
            node.inputs += boxes
            nodes += [*boxes, node]
            latest |= dict.fromkeys((*op.results, *written), node)
        return nodes

    def _is_hidden(self, value: Value, user: Op, node: Node) -> bool:
        """Whether an input that nothing in this region made goes without a box here."""
        is_drawn_inside = node.regions and value in self.sources and value not in user.operands
        return bool(is_drawn_inside) or isinstance(value.op, _MERE_MEMORY)

    def _node(self, op: Op, written: dict[Value, None]) -> Node:
        if isinstance(op, Function):
            written, self.kernel_numbers = {}, itertools.count()
            self._add_parameters(op)
        label = self._label(self._title(op), [*op.results, *written])
        node = Node(op.name.partition(".")[0], label, [op.location])
        if isinstance(op, _SINGLE_BOXES):
            inside = list(op.walk())
            node.places = [each.location for each in inside]
            work = dict.fromkeys(x.name.partition(".")[2] for x in inside if isinstance(x, _WORK))
            node.label += textwrap.wrap(", ".join(work), _LONGEST_LABEL, max_lines=1)
        else:
            node.regions = list(map(self.nodes, op.regions))
        return node

    def _title(self, op: Op) -> str:
        name, attributes = op.short_name or op.name, op.attributes
        if isinstance(op, Function):
            return f"@{op.sym_name}"
        if isinstance(op, loop.Parallel | loop.Ahead):
            first, *rest = [f"kernel_{next(self.kernel_numbers)}" for _ in _kernels(op)] or [name]
            return " to ".join([first, *rest[-1:]])
        if isinstance(op, ConstantOp) and (number := uniform_value(op.result)) is not None:
            return f"{name} {number!s}"
        if symbol := attributes.get("callee") or attributes.get("variable"):
            return f"{name} @{symbol}"
        return f"{name} {attributes.get('combine', attributes.get('spec', ''))}".rstrip()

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
        lines = [f"{self.name_of(value)} : {_type_text(value)}" for value in values[:_MOST_LISTED]]
        more = [f"and {len(values) - _MOST_LISTED} more"] * (len(values) > _MOST_LISTED)
        return list(map(_clipped, (title, *lines, *more)))


def _kernels(op: Op) -> list[Op]:
    """As in the C, a parallel loop inside another is no kernel of its own."""
    if isinstance(op, loop.Parallel):
        return [op]
    return [each for region in op.regions for inner in region for each in _kernels(inner)]


def _buffers_written(op: Op) -> dict[Value, None]:
    """Those that live on after it."""
    stores: Iterable[Op] = op.walk() if op.name.startswith("loop.") else ()
    written = (loop.underlying_buffer(x.buffer) for x in stores if isinstance(x, loop.Store))
    return dict.fromkeys(x for x in written if not (x.op and op in x.op.ancestors()))


def _type_text(value: Value) -> str:
    if isinstance(value.type, TensorType | MemRefType):
        return value.type.bare_text.partition(",")[0]
    return str(value.type)


def _clipped(text: str) -> str:
    """Long names tend to differ at their ends."""
    return text if len(text) <= _LONGEST_LABEL else f"{text[:9]}…{text[10 - _LONGEST_LABEL :]}"
