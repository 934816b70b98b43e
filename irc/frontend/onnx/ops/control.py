"""Branches, loops, and sequences whose length is known, which are tuples of values here."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

from irc.dialects.constant import constant
from irc.dialects.graph.control import Cond, Scan, While, Yield
from irc.dialects.graph.shape import reshape, scalar_tensor
from irc.frontend.onnx.folding import Undetermined, concrete
from irc.frontend.onnx.messages import proto
from irc.frontend.onnx.ops.building import axis_in, concat, emit, item, move_axis, part, stack
from irc.frontend.onnx.ops.shapes import split
from irc.frontend.onnx.table import Ints, Node, Sizes, converts
from irc.ir import Error, Region, Value, builder
from irc.ir.expr import maximum
from irc.ir.types import Type, i1, i64

_MOST_UNROLLED = 2048

Tensors = tuple[Value, ...]


def _region(types: Iterable[Type], body: Callable[..., Sequence[Value]]) -> Region:
    region = Region(types)
    try:
        with builder.at_end(region):
            results = body(*region.arguments)
            if not all(isinstance(each, Value) for each in results):
                raise Undetermined.because("the length of a sequence")
            Yield.create(*results)
    except Exception:
        _discard(region)
        raise
    return region


def _discard(*regions: Region) -> None:
    for region in regions:
        for op in region:
            op.erase()


def _types(values: Iterable[Value]) -> list[Type]:
    return [value.type for value in values]


def _number(value: Value, node: Node) -> Any:
    known = node.known(value)
    return None if known is None else known.item()


@converts("If")
def _if(
    flag: Value,
    *,
    then_branch: proto.GraphProto,
    else_branch: proto.GraphProto,
    node: Node,
) -> list[Value]:
    if (known := _number(flag, node)) is not None:
        return node.inline(then_branch if known else else_branch)
    regions: list[Region] = []
    try:
        regions.append(_region((), lambda: node.inline(then_branch)))
        regions.append(_region((), lambda: node.inline(else_branch)))
        if _types(regions[0].yielded) != _types(regions[1].yielded):
            raise Undetermined.because("the shape of its result")
    except Exception as error:
        _discard(*regions)
        if isinstance(error, Error):  # A call may yet show that the branch at fault is not taken.
            raise Undetermined(error.message) from None
        raise
    return Cond.create(reshape(flag, ()), regions=regions).results


@converts("Loop")
def _loop(*inputs: Any, body: proto.GraphProto, node: Node) -> list[Value]:
    limit, flag, *carries = inputs
    heeds_flag = flag is not None or limit is None
    flag = reshape(flag, ()) if flag else constant(True)

    def step(index: Value, *state: Value) -> list[Value]:
        goes_on, *results = node.inline(body, index, constant(True), *state)
        return [reshape(goes_on, ()) if heeds_flag else constant(True), *results]

    if all(isinstance(each, Value) for each in carries):
        with suppress(Undetermined):
            return _rolled(step, limit and reshape(limit, ()), flag, carries, node)
    return _unrolled(step, limit, flag, carries, node)


def _rolled(
    step: Callable[..., list[Value]],
    limit: Value | None,
    flag: Value,
    carries: list[Value],
    node: Node,
) -> list[Value]:
    def counted(index: Value, _: Value, *state: Value) -> list[Value]:
        return [index + 1, *step(index, *state)]

    types = [scalar_tensor(i64), scalar_tensor(i1), *_types(carries)]
    body = _region(types, counted)
    length = _number(limit, node) if limit else None
    is_counted = length is not None and _number(flag, node) and _number(body.yielded[1], node)
    if _types(body.yielded[: len(types) if is_counted else None]) != types:
        _discard(body)
        raise Undetermined.because("the shape of its result")
    first = [constant(0, i64), flag, *carries]
    if length is not None and is_counted:
        loop = Scan.create(
            *first, regions=[body], carry_count=len(first), length=maximum(length, 0)
        )
        return loop.results[2:]
    test = _region(types, lambda index, on, *_: [on & (index < limit) if limit else on])
    return While.create(*first, regions=[test, body]).results[2:]


def _unrolled(
    step: Callable[..., list[Value]],
    limit: Value | None,
    flag: Value,
    carries: list[Value],
    node: Node,
) -> list[Value]:
    """For a body whose shapes change from step to step."""
    length, rows = _number(limit, node) if limit else _MOST_UNROLLED + 1, []
    for index in count():
        if length is not None and index >= concrete(length):
            break
        if length is None or (goes_on := _number(flag, node)) is None:
            raise Undetermined.because("the number of its steps, on which shapes rest,")
        if not goes_on:
            break
        node.folder.unrolled += 1
        if node.folder.unrolled > _MOST_UNROLLED:
            raise Error(f"loops whose shapes change may take {_MOST_UNROLLED:,} steps in all")
        flag, *results = step(constant(index, i64), *carries)
        carries, row = results[: len(carries)], results[len(carries) :]
        rows.append(row)
    if not rows and node.output_count > len(carries):
        results = step(constant(0, i64), *carries)[1 + len(carries) :]
        return [*carries, *(part(stack([each], 0), 0, 0, 0) for each in results)]
    return [*carries, *(stack(column, 0) for column in zip(*rows, strict=True))]


@converts("Scan")
def _scan(
    *inputs: Value,
    body: proto.GraphProto,
    num_scan_inputs: int,
    scan_input_axes: Ints = (),
    scan_input_directions: Ints = (),
    scan_output_axes: Ints = (),
    scan_output_directions: Ints = (),
    node: Node,
) -> list[Value]:
    def entry(entries: Ints, position: int) -> int:
        return entries[position] if entries else 0

    def turned(x: Value, is_reversed: int) -> Value:
        return emit("graph.reverse", x, axes=(0,)) if is_reversed else x

    if node.opset < 9:
        raise Error("Scan is only supported from opset 9 on")
    kept = len(inputs) - num_scan_inputs
    sequences = [
        turned(move_axis(x, entry(scan_input_axes, at), 0), entry(scan_input_directions, at))
        for at, x in enumerate(inputs[kept:])
    ]
    results = scan(lambda *arguments: node.inline(body, *arguments), inputs[:kept], sequences)
    return results[:kept] + [
        move_axis(turned(y, entry(scan_output_directions, at)), 0, entry(scan_output_axes, at))
        for at, y in enumerate(results[kept:])
    ]


def scan(
    step: Callable[..., Sequence[Value]],
    carries: Sequence[Value],
    sequences: Sequence[Value],
    reverse: bool = False,
) -> list[Value]:
    slices = [each.shaped.with_shape(each.shape[1:]) for each in sequences]
    body = _region([*_types(carries), *slices], step)
    operands = (*carries, *sequences)
    return Scan.create(*operands, regions=[body], carry_count=len(carries), reverse=reverse).results


@converts("SequenceEmpty")
def _sequence_empty(*, dtype: int = 1) -> Tensors:
    return ()


@converts("SequenceConstruct")
def _sequence_construct(*items: Value) -> Tensors:
    return items


def _place(items: Tensors, position: int, may_be_end: bool = False) -> int:
    """Counted from the front. The end is the place after all the items."""
    if not -len(items) <= position < len(items) + may_be_end:
        raise Error(f"there is no position {position} in a sequence of {len(items)}")
    return position + len(items) if position < 0 else position


@converts("SequenceInsert")
def _sequence_insert(items: Tensors, new: Value, position: int | None = None) -> Tensors:
    at = len(items) if position is None else _place(items, position, may_be_end=True)
    return (*items[:at], new, *items[at:])


@converts("SequenceErase")
def _sequence_erase(items: Tensors, position: int = -1) -> Tensors:
    at = _place(items, position)
    return items[:at] + items[at + 1 :]


@converts("SequenceAt")
def _sequence_at(items: Tensors, position: int) -> Value:
    return items[_place(items, position)]


@converts("SequenceLength")
def _sequence_length(items: Tensors) -> Value:
    return constant(len(items), i64)


@converts("ConcatFromSequence")
def _concat_from_sequence(items: Tensors, *, axis: int, new_axis: int = 0) -> Value:
    if new_axis:
        return stack(items, axis_in(items[0].rank + 1, axis))
    return concat(items, axis)


@converts("SplitToSequence")
def _split_to_sequence(
    x: Value, sizes: Sizes | None = None, *, axis: int = 0, keepdims: int = 1, node: Node
) -> Tensors:
    axis = axis_in(x.rank, axis)
    if sizes is None and not keepdims:
        return tuple(item(x, axis, at) for at in range(concrete(x.shape[axis])))
    if sizes is None or not node.inputs[1].rank:
        each, whole = concrete(sizes[0]) if sizes else 1, concrete(x.shape[axis])
        sizes = tuple(min(each, whole - start) for start in range(0, whole, each))
    return tuple(split(x, sizes, axis=axis, node=node))


@converts("OptionalHasElement")
def _optional_has_element(x: Value | None = None) -> Value:
    return constant(x is not None)
