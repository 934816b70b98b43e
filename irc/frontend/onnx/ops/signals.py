"""Fourier transforms, as products with their matrix. A last axis of 2 holds complex numbers."""

from __future__ import annotations

import numpy as np

from irc.dialects.constant import constant
from irc.dialects.elementwise import astype
from irc.dialects.graph.shape import reshape
from irc.frontend.onnx.folding import concrete
from irc.frontend.onnx.ops.building import along, axis_in, emit, move_axis, part
from irc.frontend.onnx.table import Node, converts
from irc.ir import Error, Value
from irc.ir.types import f64

_LONGEST = 4096


def _transformed(x: Value, length: int, inverse: int, onesided: int) -> Value:
    """Along the last axis but one, which is cut or filled with zeros to suit `length`."""
    if length > _LONGEST:
        raise Error(f"a transform may have {_LONGEST} points at most, not {length}")
    if inverse and not onesided:
        raise Error("only the one-sided inverse transform is supported")
    count = min(concrete(x.shape[-2]), length // 2 + 1 if inverse else length)
    units = np.eye(count)[:, None] * [[1], [1j]] if x.shape[-1] == 2 else np.eye(count)[:, None]
    images = np.fft.irfft(units, length) if inverse else np.fft.fft(units, length)
    images = images[..., : length // 2 + 1] if onesided and not inverse else images
    parts = [images] if inverse else [images.real, images.imag]
    # A sum of n terms loses more than the log n steps of a fast transform would.
    matrix, wide = np.stack(parts, -1), astype(part(x, x.rank - 2, 0, count), f64)
    rows = reshape(wide, (*x.shape[:-2], count * x.shape[-1]))
    flat = constant(matrix.reshape(-1, len(parts) * matrix.shape[2]), wide.element)
    y = reshape(emit("graph.matmul", rows, flat), (*x.shape[:-2], *matrix.shape[2:]))
    return astype(y, x.element)


@converts("DFT")
def _dft(
    x: Value,
    length: int | None = None,
    axis: int | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
    node: Node,
) -> Value:
    axis = axis_in(x.rank, (1 if node.opset < 20 else -2) if axis is None else axis)
    count = concrete(x.shape[axis])
    length = length or (2 * (count - 1) if inverse and onesided else count)
    return move_axis(_transformed(move_axis(x, axis, -2), length, inverse, onesided), -2, axis)


@converts("STFT")
def _stft(
    x: Value, step: int, window: Value | None = None, length: int = 0, *, onesided: int = 1
) -> Value:
    x = x if x.rank == 3 else reshape(x, (*x.shape, 1))
    length = length or concrete(window.shape[0] if window else x.shape[1])
    frames = move_axis(emit("graph.windows", x, axes=(1,), sizes=(length,), strides=(step,)), -1, 2)
    return _transformed(frames * along(window, 2, 4) if window else frames, length, 0, onesided)
