"""A convolution, and the gradient of its filters, as products of transformed tiles."""

from __future__ import annotations

import math

import numpy as np

from irc.dialects.constant import SPARSE, TensorConstant, constant, uniform_value
from irc.dialects.elementwise import astype
from irc.dialects.graph.contraction import Contract, Windows, contract
from irc.dialects.graph.indexing import Gather
from irc.dialects.graph.shape import Pad, Slice, reshape, transpose
from irc.ir import Value
from irc.ir.attributes import UNIT
from irc.ir.types import Array, f32, i16, i32
from irc.passes.graph.optimize.winograd.matching import TAPS, letters, tiling

_POINTS = {4: (0, 1, -1, 1 / 2, -2), 2: (0, 1, -1)}
"""For each side of a tile, where the polynomials are evaluated besides infinity. These keep
rounding errors small."""


def _transforms(side: int) -> tuple[Array, Array, Array]:
    """Toom-Cook: the matrices for the input, the filter and the output."""

    def evaluation(terms: int) -> Array:
        return np.vstack([np.vander(_POINTS[side], terms, increasing=True), np.eye(terms)[-1]])

    interpolation = np.linalg.inv(evaluation(side + TAPS - 1)).round(12)
    return interpolation.T, evaluation(TAPS), evaluation(side).T


def _transformed_filters(op: Contract, of_filter: Array) -> Value:
    both_ways = np.einsum("xa,yb->xyab", of_filter, of_filter)
    spec = f"xyab,{letters(op)[0]}->xyio"
    wide = op.result.element
    if isinstance(op.right.op, TensorConstant):
        with np.errstate(all="ignore"):
            return constant(
                np.einsum(spec, both_ways, op.right.op.dense.array, optimize=True), wide
            )
    exact = f32 if wide is f32 else i16
    taps = constant(both_ways, exact).named("taps")
    return astype(contract(spec, taps, astype(op.right, exact)), wide)


def _bands(image: Value, side: int, span: int, bands: int, columns: int) -> Value:
    """For each row of tiles, the rows that it reads. Zeros fill in what lies outside the image."""
    top, left = 0, 0
    pad = image.op
    if isinstance(pad, Pad) and pad.x.shape[::3] == image.shape[::3] and set(pad.steps) == {1}:
        low, is_zero = pad.low[1:3], uniform_value(pad.fill) == 0
        if is_zero and isinstance(low[0], int) and isinstance(low[1], int):
            image, top, left = pad.x, low[0], low[1]
    rows = np.add.outer(np.arange(bands) * side, np.arange(span))[..., None] - top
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


def _grid(windows: Windows) -> tuple[int, int, int]:
    """A tile's side, and how many tiles there are down and across."""
    (height, width), side = windows.result.shape[1:3], tiling(windows)[0]
    assert isinstance(height, int) and isinstance(width, int)
    return side, math.ceil(height / side), math.ceil(width / side)


def _into_tiles(image: Value, matrix: Value, windows: Windows) -> Value:
    (side, down, across), span = _grid(windows), matrix.shaped.static_shape[1]
    bands = _bands(image, side, span, down, (across - 1) * side + span)
    rows = contract("xa,nhawi->nhxwi", matrix, astype(bands, matrix.element))
    sliding = Windows.emit(rows, axes=(3,), sizes=(span,), strides=(side,))
    return contract("yb,nhxwib->nhxywi", matrix, sliding)


def convolve(op: Contract, windows: Windows) -> tuple[Value, Value]:
    """The result, and the whole tiles that it is cut from."""
    (batch, height, width), (side, down, across) = windows.result.shape[:3], _grid(windows)
    of_input, of_filter, of_output = _transforms(side)
    is_float, wide = op.result.element is f32, op.result.element
    inward = constant(of_input, f32) if is_float else constant(np.rint(2 * of_input), i16)
    inward, outward = _sparse(inward, "inward"), _sparse(constant(of_output, wide), "outward")

    tiles = _into_tiles(windows.x, inward, windows)
    filters = _transformed_filters(op, of_filter).named(op.right.name)
    products = contract("nhxywi,xyio->nhxywo", astype(tiles, wide), filters)
    columns = contract("by,nhxywo->nhxwbo", outward, products)
    whole = contract("ax,nhxwbo->nhawbo", outward, columns)
    whole = whole if is_float else whole >> 2

    outputs = whole.shape[-1]
    image = reshape(whole, (batch, down * side, across * side, outputs))
    cut = Slice.emit(image, start=(0,) * 4, stop=(batch, height, width, outputs))
    return transpose(cut, ["nhwo".index(letter) for letter in letters(op)[1]]), whole


def filter_gradient(op: Contract, windows: Windows) -> Value:
    """The same transforms, with those of the filters and of the output turned round."""
    of_input, of_filter, of_output = _transforms(_grid(windows)[0])
    gradient = transpose(op.right, list(map(letters(op)[0].index, "nhwo")))
    tiles = _into_tiles(windows.x, _sparse(constant(of_input, f32), "inward"), windows)
    errors = _into_tiles(gradient, _sparse(constant(of_output.T, f32), "outward"), windows)
    sums = contract("nhxywi,nhxywo->xyio", tiles, errors)
    taps = constant(np.einsum("xa,yb->xyab", of_filter, of_filter), f32).named("taps")
    return contract(f"xyab,xyio->{letters(op)[1]}", taps, sums)
