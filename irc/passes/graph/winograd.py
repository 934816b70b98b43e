"""3×3 convolutions with a quarter of the multiplications."""

from __future__ import annotations

import math
from dataclasses import dataclass
from string import ascii_letters

import numpy as np

from irc.dialects import functions
from irc.dialects.constant import TensorConstant, constant
from irc.dialects.elementwise import OnTensors
from irc.dialects.graph.contraction import Contract, Windows, contract
from irc.dialects.graph.control import Cond
from irc.dialects.graph.reduction import reduce
from irc.dialects.graph.shape import Pad, Slice, reshape
from irc.ir import Module, Op, Pass, Region, Value, builder
from irc.ir.attributes import UNIT
from irc.ir.rewriter import erase_dead
from irc.ir.types import Array, f32
from irc.passes.graph.regions import set_yielded

DIRECT = "irc.direct"
"""On a convolution's `graph.contract`: leave it as it is."""

_OUTPUTS, _TAPS = 4, 3
_INPUTS = _OUTPUTS + _TAPS - 1
_POINTS = (0, 1, -1, 1 / 2, -2)
"""Where the polynomials are evaluated, besides infinity. These keep rounding errors small."""
_LOOKAHEAD = 16
_FEWEST_CHANNELS, _FEWEST_TILES = 24, 16


def _transforms() -> tuple[Array, Array, Array]:
    """Toom-Cook: the matrices for the input, the filter and the output."""

    def evaluation(terms: int) -> Array:
        return np.vstack([np.vander(_POINTS, terms, increasing=True), np.eye(terms)[-1]])

    return np.linalg.inv(evaluation(_INPUTS)).T, evaluation(_TAPS), evaluation(_OUTPUTS).T


@dataclass(frozen=True)
class Winograd(Pass, name="winograd"):
    """Computes each 4×4 tile of a 3×3 convolution with constant filters from 36 products.

        %y = graph.contract %windows, %filters {spec = "nABiab,abio->nABo"}

    becomes five contractions: two that transform the 6×6 tiles of the input, one over the channels,
    and two that transform back. The transforms smear an infinity or a NaN over its tile, so if
    the result is not finite, a `graph.cond` does the convolution directly.
    """

    def run(self, module: Module) -> None:
        for op in module.walk():
            if isinstance(op, Contract) and (windows := _windows_of(op)):
                epilogue = _epilogue(op)
                last = [op, *epilogue][-1]
                with builder.before(last, op.location):
                    last.replace([_convolve(op, windows, epilogue)])
        erase_dead(module.body)


def _windows_of(op: Contract) -> Windows | None:
    windows, filters = op.left.op, op.right
    renaming = dict(zip(op.letters[0] + op.letters[2][-1:], ascii_letters, strict=False))
    spec = ",".join("".join(renaming.get(letter, "?") for letter in part) for part in op.letters)
    if spec != "abcdef,efdg,abcg" or DIRECT in op.attributes or not isinstance(windows, Windows):
        return None
    is_plain = windows.sliding_axes == (1, 2) and {*windows.steps, *windows.spacings} == {1}
    is_known = isinstance(filters.op, TensorConstant) and op.result.shaped.is_static
    if not (is_plain and is_known and windows.sizes == (_TAPS, _TAPS) and filters.element is f32):
        return None
    batch, height, width, _ = op.result.shaped.static_shape
    tiles = batch * math.ceil(height / _OUTPUTS) * math.ceil(width / _OUTPUTS)
    is_full = batch * height * width * 2 >= tiles * _OUTPUTS**2
    is_wide = min(filters.shaped.static_shape[2:]) >= _FEWEST_CHANNELS
    return windows if is_full and is_wide and tiles >= _FEWEST_TILES else None


def _convolve(op: Contract, windows: Windows, epilogue: list[Op]) -> Value:
    assert isinstance(op.right.op, TensorConstant)
    batch, height, width, outputs = op.result.shaped.static_shape
    of_input, of_filter, of_output = _transforms()
    with np.errstate(all="ignore"):
        taps = op.right.op.dense.array.astype(np.float64)
        filters = constant(
            np.einsum("xa,yb,abio->xyio", of_filter, of_filter, taps, optimize=True), f32
        )
    inward, outward = (
        constant(of_input, f32).named("inward"),
        constant(of_output, f32).named("outward"),
    )

    image = _padded(windows.x, (0, -height % _OUTPUTS, -width % _OUTPUTS, 0))
    sliding = {"sizes": (_INPUTS,), "strides": (_OUTPUTS,)}
    rows = contract("xa,nhwia->nhxwi", inward, Windows.emit(image, axes=(1,), **sliding))
    tiles = contract("yb,nhxwib->nhxywi", inward, Windows.emit(rows, axes=(3,), **sliding))
    products = contract("nhxywi,xyio->nhxywo", tiles, filters.named(op.right.name))
    columns = contract("by,nhxywo->nhxwbo", outward, products)
    whole = contract("ax,nhxwbo->nhawbo", outward, columns)

    shape = (batch, height + -height % _OUTPUTS, width + -width % _OUTPUTS, outputs)
    fast = Slice.emit(reshape(whole, shape), start=(0,) * 4, stop=op.result.shape)
    total = reduce(reduce(abs(whole), "add", [2, 3, 4, 5]), "add")
    keep, redo = Region(), Region()
    with builder.at_end(keep):
        set_yielded(keep, [_through(epilogue, op.result, fast)])
    with builder.at_end(redo):
        values: dict[Value, Value] = {}
        builder.insert(windows.clone(values))
        direct = builder.insert(op.clone(values))
        direct.attributes[DIRECT] = UNIT
        set_yielded(redo, [_through(epilogue, op.result, direct.result)])
    return Cond.emit(functions.isfinite(total), regions=[keep, redo])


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


def _padded(x: Value, high: tuple[int, ...]) -> Value:
    return Pad.emit(x, constant(0, f32), low=(0,) * 4, high=high) if any(high) else x
