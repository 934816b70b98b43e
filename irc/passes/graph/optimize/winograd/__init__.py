"""3×3 convolutions with a fraction of the multiplications."""

from __future__ import annotations

from dataclasses import dataclass

from irc.dialects import functions
from irc.dialects.elementwise import OnTensors
from irc.dialects.graph.contraction import Contract, OverlapAdd, Windows
from irc.dialects.graph.control import Cond
from irc.dialects.graph.reduction import reduce
from irc.dialects.graph.shape import Pad
from irc.ir import Module, Op, Pass, Region, Value, builder
from irc.ir.attributes import UNIT
from irc.ir.rewriter import erase_dead
from irc.ir.types import f32
from irc.passes.graph.common.regions import set_yielded
from irc.passes.graph.optimize.winograd.matching import (
    DIRECT,
    convolve_instead,
    gives_filters,
    windows_of,
)
from irc.passes.graph.optimize.winograd.transforms import convolve, filter_gradient
from irc.target import DEFAULT_TARGET, target_named

_LOOKAHEAD = 16


@dataclass(frozen=True)
class Winograd(Pass, name="winograd"):
    """Computes each 4×4 tile of a 3×3 convolution from 36 products, and its gradients likewise.
    A small image gets 2×2 tiles from 16 products instead.

        %y = graph.contract %windows, %filters {spec = "nABiab,abio->nABo"}

    becomes two contractions that transform the tiles of the input,

        %products = graph.contract %tiles, %transformed {spec = "nhxywi,xyio->nhxywo"}

    and two that transform back. The transforms smear an infinity or a NaN over its tile, so if
    the result is not finite, a `graph.cond` does the convolution directly.

    For 8-bit integers, tiles of 2×2 are exact. They pay where bytes have no dot product.
    """

    target: str = DEFAULT_TARGET

    def run(self, module: Module) -> None:
        target = target_named(self.target)
        for gradient in [op for op in module.walk() if isinstance(op, OverlapAdd)]:
            convolve_instead(gradient)
        erase_dead(module.body)
        for op in module.walk():
            if not (isinstance(op, Contract) and (windows := windows_of(op))):
                continue
            if op.result.element is f32:
                epilogue = [] if gives_filters(op) else _epilogue(op)
                last = [op, *epilogue][-1]
                with builder.before(last, op.location):
                    last.replace([_checked(op, windows, epilogue)])
            elif target.has_i16_dot and not target.byte_dot:
                with builder.before(op):
                    op.replace([convolve(op, windows)[0]])
        erase_dead(module.body)


def _checked(op: Contract, windows: Windows, epilogue: list[Op]) -> Value:
    fast, whole = [filter_gradient(op, windows)] * 2 if gives_filters(op) else convolve(op, windows)
    fast = _through(epilogue, op.result, fast)
    largest = reduce(reduce(abs(whole), "add", range(2, whole.rank)), "maximum")
    keep, redo = Region(), Region()
    with builder.at_end(keep):
        set_yielded(keep, [fast])
    with builder.at_end(redo):
        values: dict[Value, Value] = {}
        padding = [windows.x.op] if isinstance(windows.x.op, Pad) else []
        *_, direct = (builder.insert(each.clone(values)) for each in (*padding, windows, op))
        direct.attributes[DIRECT] = UNIT
        set_yielded(redo, [_through(epilogue, op.result, direct.result)])
    return Cond.emit(functions.isfinite(largest), regions=[keep, redo])


def _epilogue(op: Contract) -> list[Op]:
    """The elementwise ops after `op` that come down to one value. In both branches, they fuse."""
    chain: list[Op] = []
    waiting, longest, each = set(op.result.uses), 0, op.next
    for _ in range(_LOOKAHEAD):
        if each is None or (each in waiting and not isinstance(each, OnTensors)):
            break
        if each in waiting:
            chain.append(each)
            waiting.remove(each)
            longest = longest if waiting else len(chain)
            waiting.update(each.result.uses)
        each = each.next
    return chain[:longest]


def _through(epilogue: list[Op], old: Value, new: Value) -> Value:
    values = {old: new}
    for op in epilogue:
        new = builder.insert(op.clone(values)).result
    return new
