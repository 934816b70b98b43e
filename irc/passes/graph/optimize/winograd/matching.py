"""Which contractions are 3×3 convolutions, or their gradients, that repay the transforms."""

from __future__ import annotations

import math

from irc.dialects.graph.contraction import Contract, OverlapAdd, Windows
from irc.dialects.graph.shape import Reverse, Slice
from irc.dialects.graph.windowing import pad_or_crop
from irc.ir import builder
from irc.ir.expr import bounds
from irc.ir.types import DYNAMIC, f32
from irc.passes.graph.common.typical import typical
from irc.passes.graph.variables.weights import is_known_ahead

DIRECT = "irc.direct"
"""On a convolution's `graph.contract`: leave it as it is."""

TAPS = 3
_SIDES = (4, 2)
_FEWEST_CHANNELS = 24
_MOST_CHANNELS = (2**31 - 1) // (4 * 9 * 255 * 255)
"""Of integers, whose result comes out four times too large and must fit in i32."""
_FEWEST_TILES = 32
"""With fewer, fetching the larger filters would take longer than using them."""
_FEWEST_TILES_TO_TRANSFORM_FOR = 128
"""For filters that change with every call."""


def letters(op: Contract) -> list[str]:
    """The other operand's and the result's, where the windows have `nhwiab` and the outputs `o`."""
    renaming = dict(zip(op.letters[0], "nhwiab", strict=False))
    return ["".join(renaming.get(letter, "o") for letter in part) for part in op.letters[1:]]


def gives_filters(op: Contract) -> bool:
    return sorted(letters(op)[1]) == sorted("abio")


def _is_plain(op: Windows | OverlapAdd) -> bool:
    is_dense = {*op.steps, *op.spacings} == {1}
    return is_dense and op.sliding_axes == (1, 2) and op.sizes == (TAPS, TAPS)


def windows_of(op: Contract) -> Windows | None:
    windows = op.left.op
    if DIRECT in op.attributes or not isinstance(windows, Windows) or windows.x.rank != 4:
        return None
    if not _is_plain(windows) or {"".join(sorted(x)) for x in letters(op)} != {"abio", "hnow"}:
        return None
    filters = op.result if gives_filters(op) else op.right
    is_known = not gives_filters(op) and is_known_ahead(filters)
    is_exact = (
        is_known and filters.element.bits == 8 and bounds(windows.x.shape[-1])[1] <= _MOST_CHANNELS
    )
    if not ((filters.element is f32 or is_exact) and filters.shaped.is_static):
        return None
    is_wide = sorted(filters.shaped.static_shape)[2] >= _FEWEST_CHANNELS
    side, tiles = tiling(windows)
    is_repaid = is_known or tiles >= _FEWEST_TILES_TO_TRANSFORM_FOR
    return windows if is_wide and side and is_repaid else None


def tiling(windows: Windows) -> tuple[int, int]:
    """The largest side that gives enough tiles, most of whose results are wanted, and their
    number; 0 if none does."""
    batch, height, width = windows.result.shape[:3]
    if isinstance(height, int) and isinstance(width, int) and batch != DYNAMIC:
        is_float = windows.x.element.is_float
        for side in _SIDES if is_float else (2,):
            tiles = math.ceil(height / side) * math.ceil(width / side)
            is_full = 3 * height * width >= 2 * tiles * side**2
            total = typical(batch * tiles, windows)
            if is_full and total >= (_FEWEST_TILES if is_float else _FEWEST_TILES // 2):
                return side, total
    return 0, 0


def convolve_instead(op: OverlapAdd) -> None:
    """The gradient of a convolution's input is a convolution too, with the filters flipped."""
    spread = op.x.op
    if not isinstance(spread, Contract) or DIRECT in spread.attributes or len(op.x.uses) > 1:
        return
    image, filters, result = spread.letters
    if len(image) != 4 or len(result) != 6 or not _is_plain(op):
        return
    if image[:3] != result[:3] or image[3] in result:
        return
    if sorted(filters) != sorted(image[3] + result[3:]):
        return
    user = next(iter(op.result.uses)) if len(op.result.uses) == 1 else None
    is_crop = isinstance(user, Slice) and set(user.steps) == {1}
    last = user if user and is_crop and user.result.shape[::3] == op.result.shape[::3] else op
    start = last.start if isinstance(last, Slice) else (0,) * 4
    margins = [
        (TAPS - 1 - start[n], start[n] + last.result.shape[n] - spread.left.shape[n])
        for n in (1, 2)
    ]
    with builder.before(last, spread.location):
        padded = pad_or_crop(spread.left, (1, 2), margins, 0)
        windows = Windows.emit(padded, axes=(1, 2), sizes=(TAPS, TAPS))
        flipped = Reverse.emit(spread.right, axes=tuple(map(filters.index, result[4:])))
        new = Contract.create(windows, flipped, spec=f"{image}{result[4:]},{filters}->{result[:4]}")
    if windows_of(new):
        last.replace([new.result])
