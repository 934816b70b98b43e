"""3×3 convolutions with a fraction of the multiplications."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from irc.dialects import functions
from irc.dialects.constant import SPARSE, TensorConstant, constant, uniform_value
from irc.dialects.elementwise import OnTensors, astype
from irc.dialects.graph.contraction import Contract, Windows, contract
from irc.dialects.graph.control import Cond
from irc.dialects.graph.indexing import Gather
from irc.dialects.graph.reduction import reduce
from irc.dialects.graph.shape import Pad, Slice, reshape, transpose
from irc.ir import Module, Op, Pass, Region, Value, builder
from irc.ir.attributes import UNIT
from irc.ir.expr import bounds
from irc.ir.rewriter import erase_dead
from irc.ir.types import DYNAMIC, Array, f32, i16, i32
from irc.passes.graph.regions import set_yielded
from irc.passes.graph.typical import typical
from irc.passes.graph.weights import is_known_ahead
from irc.target import DEFAULT_TARGET, target_named

DIRECT = "irc.direct"
"""On a convolution's `graph.contract`: leave it as it is."""

_TAPS = 3
_POINTS = {4: (0, 1, -1, 1 / 2, -2), 2: (0, 1, -1)}
"""For each side of a tile, where the polynomials are evaluated besides infinity. These keep
rounding errors small."""
_LOOKAHEAD = 16
_FEWEST_CHANNELS = 24
_MOST_CHANNELS = (2**31 - 1) // (4 * 9 * 255 * 255)
"""Of integers, whose result comes out four times too large and must fit in i32."""
_FEWEST_TILES = 32
"""With fewer, fetching the larger filters would take longer than using them."""


def _transforms(side: int) -> tuple[Array, Array, Array]:
    """Toom-Cook: the matrices for the input, the filter and the output."""

    def evaluation(terms: int) -> Array:
        return np.vstack([np.vander(_POINTS[side], terms, increasing=True), np.eye(terms)[-1]])

    interpolation = np.linalg.inv(evaluation(side + _TAPS - 1)).round(12)
    return interpolation.T, evaluation(_TAPS), evaluation(side).T


@dataclass(frozen=True)
class Winograd(Pass, name="winograd"):
    """Computes each 4×4 tile of a 3×3 convolution from 36 products, if its filters are constant or
    frozen. A small image gets 2×2 tiles from 16 products instead.

        %y = graph.contract %windows, %filters {spec = "nABiab,abio->nABo"}

    becomes five contractions: two that transform the tiles of the input, one over the channels,
    and two that transform back. The transforms smear an infinity or a NaN over its tile, so if
    the result is not finite, a `graph.cond` does the convolution directly.

    For 8-bit integers, tiles of 2×2 are exact. They pay where bytes have no dot product.
    """

    target: str = DEFAULT_TARGET

    def run(self, module: Module) -> None:
        target = target_named(self.target)
        for op in module.walk():
            if not (isinstance(op, Contract) and (windows := _windows_of(op))):
                continue
            if op.result.element is f32:
                epilogue = _epilogue(op)
                last = [op, *epilogue][-1]
                with builder.before(last, op.location):
                    last.replace([_checked(op, windows, epilogue)])
            elif target.has_i16_dot and not target.byte_dot:
                with builder.before(op):
                    op.replace([_convolve(op, windows)[0]])
        erase_dead(module.body)


def _letters(op: Contract) -> list[str]:
    """The filters' and the result's, where the windows have `nhwiab` and the outputs `o`."""
    renaming = dict(zip(op.letters[0], "nhwiab", strict=False))
    return ["".join(renaming.get(letter, "o") for letter in part) for part in op.letters[1:]]


def _windows_of(op: Contract) -> Windows | None:
    windows, filters = op.left.op, op.right
    if DIRECT in op.attributes or not isinstance(windows, Windows) or windows.x.rank != 4:
        return None
    is_plain = windows.sliding_axes == (1, 2) and {*windows.steps, *windows.spacings} == {1}
    is_convolution = ["".join(sorted(part)) for part in _letters(op)] == ["abio", "hnow"]
    if not (is_plain and is_convolution and windows.sizes == (_TAPS, _TAPS)):
        return None
    is_exact = filters.element.bits == 8 and bounds(windows.x.shape[-1])[1] <= _MOST_CHANNELS
    is_known = is_known_ahead(filters) and (filters.element is f32 or is_exact)
    is_wide = is_known and sorted(filters.shaped.static_shape)[2] >= _FEWEST_CHANNELS
    return windows if is_wide and _tile_side(windows) else None


def _tile_side(windows: Windows) -> int:
    """The largest that gives enough tiles, most of whose results are wanted; 0 if none does."""
    batch, height, width = windows.result.shape[:3]
    if isinstance(height, int) and isinstance(width, int) and batch != DYNAMIC:
        is_float = windows.x.element.is_float
        for side in _POINTS if is_float else (2,):
            tiles = math.ceil(height / side) * math.ceil(width / side)
            is_full = 3 * height * width >= 2 * tiles * side**2
            if is_full and typical(batch * tiles, windows) >= _FEWEST_TILES // (
                1 if is_float else 2
            ):
                return side
    return 0


def _transformed_filters(op: Contract, of_filter: Array) -> Value:
    both_ways = np.einsum("xa,yb->xyab", of_filter, of_filter)
    spec = f"xyab,{_letters(op)[0]}->xyio"
    wide = op.result.element
    if isinstance(op.right.op, TensorConstant):
        with np.errstate(all="ignore"):
            return constant(
                np.einsum(spec, both_ways, op.right.op.dense.array, optimize=True), wide
            )
    exact = f32 if wide is f32 else i16
    taps = constant(both_ways, exact).named("taps")
    return astype(contract(spec, taps, astype(op.right, exact)), wide)


def _bands(image: Value, side: int, bands: int, columns: int) -> Value:
    """For each row of tiles, the rows that it reads. Zeros fill in what lies outside the image."""
    top, left = 0, 0
    pad = image.op
    if isinstance(pad, Pad) and pad.x.shape[::3] == image.shape[::3] and set(pad.steps) == {1}:
        low, is_zero = pad.low[1:3], uniform_value(pad.fill) == 0
        if is_zero and isinstance(low[0], int) and isinstance(low[1], int):
            image, top, left = pad.x, low[0], low[1]
    rows = np.add.outer(np.arange(bands) * side, np.arange(side + _TAPS - 1))[..., None] - top
    picks = (
        constant(rows, i32).named("row"),
        constant(np.arange(columns) - left, i32).named("column"),
    )
    return Gather.emit(image, *picks, axis=1, out_of_range="skip")


def _sparse(matrix: Value, name: str) -> Value:
    """No column is all zeros, so whatever is not finite still reaches some result."""
    assert matrix.op is not None
    matrix.op.attributes[SPARSE] = UNIT
    return matrix.named(name)


def _convolve(op: Contract, windows: Windows) -> tuple[Value, Value]:
    """The result, and the whole tiles that it is cut from."""
    batch, height, width = windows.result.shape[:3]
    assert isinstance(height, int) and isinstance(width, int)
    side = _tile_side(windows)
    down, across = math.ceil(height / side), math.ceil(width / side)
    of_input, of_filter, of_output = _transforms(side)
    is_float, wide = op.result.element is f32, op.result.element
    inward = constant(of_input, f32) if is_float else constant(np.rint(2 * of_input), i16)
    inward, outward = _sparse(inward, "inward"), _sparse(constant(of_output, wide), "outward")

    bands = _bands(windows.x, side, down, across * side + _TAPS - 1)
    rows = contract("xa,nhawi->nhxwi", inward, astype(bands, inward.element))
    sliding = Windows.emit(rows, axes=(3,), sizes=(len(of_input),), strides=(side,))
    tiles = contract("yb,nhxwib->nhxywi", inward, sliding)
    filters = _transformed_filters(op, of_filter).named(op.right.name)
    products = contract("nhxywi,xyio->nhxywo", astype(tiles, wide), filters)
    columns = contract("by,nhxywo->nhxwbo", outward, products)
    whole = contract("ax,nhxwbo->nhawbo", outward, columns)
    whole = whole if is_float else whole >> 2

    outputs = whole.shape[-1]
    image = reshape(whole, (batch, down * side, across * side, outputs))
    cut = Slice.emit(image, start=(0,) * 4, stop=(batch, height, width, outputs))
    return transpose(cut, ["nhwo".index(letter) for letter in _letters(op)[1]]), whole


def _checked(op: Contract, windows: Windows, epilogue: list[Op]) -> Value:
    fast, whole = _convolve(op, windows)
    fast = _through(epilogue, op.result, fast)
    largest = reduce(reduce(abs(whole), "add", [2, 3, 4, 5]), "maximum")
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
