"""Short sorts, without a branch or a step that waits for another."""

from __future__ import annotations

from dataclasses import dataclass

from irc.dialects.elementwise import astype
from irc.dialects.functions import where
from irc.dialects.graph.indexing import Scatter
from irc.dialects.graph.precision import index_type
from irc.dialects.graph.reduction import Sort, reduce
from irc.dialects.graph.shape import Iota, reshape, zeros_like
from irc.ir import Module, Pass, Value, builder
from irc.ir.expr import Size
from irc.ir.rewriter import erase_dead
from irc.ir.types import i32
from irc.passes.graph.common.matching import has_exact_shapes
from irc.passes.graph.common.sort_keys import build_key, key_type, suits_network

_LONGEST = 128


@dataclass(frozen=True)
class SortByCounting(Pass, name="sort-by-counting"):
    """In a short line with integer keys, each element's place is the number of those before it.

        %y = graph.sort_by %x ({ ... graph.less %a, %b ... }) : tensor<1000x10xi32>

    becomes

        %place = graph.reduce %is_before {axes = [2], combine = "add"} : tensor<1000x10xi32>
        %y = graph.scatter %zeros, %x, %row, %place
    """

    def run(self, module: Module) -> None:
        for op in module.walk():
            if isinstance(op, Sort) and has_exact_shapes(*op.xs) and _is_short(op) and key_type(op):
                with builder.before(op):
                    op.replace(_sorted(op))
        erase_dead(module.body)


def _is_short(op: Sort) -> bool:
    length = op.xs[0].shape[op.along]
    return isinstance(length, int) and length <= _LONGEST and not suits_network(op)


def _positions(shape: tuple[Size, ...], axis: int) -> Value:
    sizes = (shape[axis],) + (1,) * (len(shape) - 1 - axis)
    return Iota.emit(shape=sizes, dtype=index_type(shape[axis]))


def _sorted(op: Sort) -> list[Value]:
    shape, axis, key = op.xs[0].shape, op.along, build_key(op, op.xs).named("key")
    own, other = (reshape(key, (*shape[:at], 1, *shape[at:])) for at in (axis + 1, axis))
    is_earlier = _positions(other.shape, axis + 1) < _positions(own.shape, axis)
    is_before = where(is_earlier, other <= own, other < own).named("is_before")
    place = reduce(astype(is_before, i32), "add", [axis + 1]).named("place")
    picks = [place if each == axis else _positions(shape, each) for each in range(len(shape))]
    return [Scatter.emit(zeros_like(x), x, *picks, out_of_range="clamp") for x in op.xs]
