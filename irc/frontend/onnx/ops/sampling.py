"""Reading images between their pixels."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from functools import reduce
from typing import Any, cast

import numpy as np

from irc.dialects import functions
from irc.dialects.constant import constant
from irc.dialects.elementwise import astype
from irc.dialects.functions import where
from irc.dialects.graph.precision import widened
from irc.dialects.graph.shape import broadcast_to, reshape, size_value
from irc.frontend.onnx.folding import concrete
from irc.frontend.onnx.ops.building import (
    along,
    axes_in,
    channels_first,
    channels_last,
    emit,
    item,
    positions,
)
from irc.frontend.onnx.table import Floats, Ints, Node, Sizes, choice, converts
from irc.ir import Error, Value
from irc.ir.expr import Expr, Size
from irc.ir.types import Array, f32, i32

_RADII = {"nearest": 0, "linear": 1, "bilinear": 1, "cubic": 2, "bicubic": 2}
_ROUNDINGS = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


def _cubic(distance: Any, a: float, is_near: bool) -> Any:
    """Keys' kernel, up to a distance of 1 or from there to 2."""
    if is_near:
        return ((a + 2) * distance - (a + 3)) * distance * distance + 1
    return (((distance - 5) * distance + 8) * distance - 4) * a


@dataclass(frozen=True)
class _Resampling:
    mode: str = "nearest"
    coordinate_transformation_mode: str = "half_pixel"
    nearest_mode: str = "round_prefer_floor"
    cubic_coeff_a: float = -0.75
    antialias: int = 0
    exclude_outside: int = 0
    extrapolation_value: float = 0.0

    def sources(self, old: int, new: int, scale: float, start: float, end: float) -> Array:
        """Where in the old axis each new element lies."""
        at = np.arange(new, dtype=np.float64)
        centred = (at + 0.5) / scale - 0.5
        spread = at * (old - 1) / (new - 1) if new > 1 else at + (old - 1) / 2
        by_mode = {
            "half_pixel": centred,
            "half_pixel_symmetric": centred + (old - new / scale) / 2,
            "pytorch_half_pixel": centred * (new > 1),
            "align_corners": spread * (new > 1),
            "asymmetric": at / scale,
            "tf_half_pixel_for_nn": centred + 0.5,
            "tf_crop_and_resize": start * (old - 1) + spread * (end - start),
        }
        mode = self.coordinate_transformation_mode
        return np.asarray(choice(by_mode, mode, "coordinate_transformation_mode"))

    @property
    def is_periodic(self) -> bool:
        """Whether, for a whole scale, every old element is spread out as the first one is."""
        stretching = ("align_corners", "tf_crop_and_resize")
        return self.coordinate_transformation_mode not in stretching and not self.exclude_outside

    def along(self, x: Value, axis: int, sources: Array, scale: float, periods: Size) -> Value:
        """The `sources` are repeated `periods` times, one element further on each time."""

        def repeated(row: Value) -> Value:
            if periods == 1:
                return row
            return reshape(broadcast_to(row, (periods, len(sources))), [periods * len(sources)])

        def taken(at: Array) -> Value:
            picks = constant(at.astype(np.int32))
            picks = picks if periods == 1 else repeated(picks + positions(periods, 0, 2, i32))
            return emit("graph.gather", x, picks, axis=axis, out_of_range="clamp")

        if not (radius := choice(_RADII, self.mode, "mode")):
            return taken(choice(_ROUNDINGS, self.nearest_mode, "nearest_mode")(sources))
        squeeze = min(scale, 1) if self.antialias else 1
        reach = math.ceil(radius / squeeze)
        taps = np.floor(sources) + np.arange(1 - reach, reach + 1)[:, None]
        distance = np.minimum(abs(taps - sources) * squeeze, radius)
        near, far = (_cubic(distance, self.cubic_coeff_a, each) for each in (True, False))
        weights = 1 - distance if radius == 1 else np.where(distance <= 1, near, far)
        if self.exclude_outside:
            weights *= (taps >= 0) & (taps < concrete(x.shape[axis]))
        weights /= np.where(weights.any(0), weights.sum(0), 1)
        factors = (along(repeated(constant(row, x.element)), axis, x.rank) for row in weights)
        return reduce(functions.add, map(functions.multiply, map(taken, taps), factors))


@converts("Resize")
def _resize(
    x: Value,
    roi: Floats = (),
    scales: Floats = (),
    sizes: Sizes = (),
    *,
    axes: Ints | None = None,
    keep_aspect_ratio_policy: str = "stretch",
    node: Node,
    **attributes: Any,
) -> Value:
    if node.opset < 11:
        scales, roi = scales or roi, ()
        attributes |= {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    how, chosen = _Resampling(**attributes), axes_in(x.rank, axes)
    crops = how.coordinate_transformation_mode == "tf_crop_and_resize"
    if len(scales or sizes) != len(chosen) or (scales and sizes):
        raise Error(f"it needs either a scale or a size for each of {len(chosen)} axes")
    policies = {"stretch": None, "not_larger": min, "not_smaller": max}
    if sizes and (pick := choice(policies, keep_aspect_ratio_policy, "keep_aspect_ratio_policy")):
        olds = [concrete(x.shape[axis]) for axis in chosen]
        scale = pick(concrete(new) / old for new, old in zip(sizes, olds, strict=True))
        scales, sizes = (scale,) * len(olds), tuple(int(scale * old + 0.5) for old in olds)
    y = x if how.mode == "nearest" else widened(x) if x.element.is_float else astype(x, f32)
    outside = []
    for at, axis in enumerate(chosen):
        start, end = roi[at :: len(chosen)] if crops else (0, 1)
        if (start, end) == (0, 1) and (scales[at] == 1 if scales else sizes[at] == x.shape[axis]):
            continue
        whole, periods = x.shape[axis], cast(Size, 1)
        if isinstance(whole, Expr) and how.is_periodic:
            periods = whole if (scales[at] % 1 if scales else sizes[at] % whole) == 0 else 1
        old = concrete(whole // periods)
        if sizes:
            new = concrete(sizes[at] // periods)
        else:
            new = int(np.float32(scales[at]) * np.float32(old))
        scale = scales[at] if scales else new / old
        sources = how.sources(old, new, scale, start, end)
        y = how.along(y, axis, sources, scale, periods)
        if crops:
            outside.append(along(constant((sources < 0) | (sources > old - 1)), axis, x.rank))
    for is_outside in outside:
        y = where(is_outside, astype(constant(how.extrapolation_value), y.element), y)
    is_rounded = y.element.is_float and not x.element.is_float
    return astype(functions.round_(y) if is_rounded else y, x.element)


@converts("Upsample")
def _upsample(x: Value, scales: Floats, *, mode: str = "nearest", node: Node) -> Value:
    return _resize(x, scales=scales, mode=mode, node=node)


@converts("GridSample")
def _grid_sample(
    x: Value,
    grid: Value,
    *,
    align_corners: int = 0,
    mode: str = "linear",
    padding_mode: str = "zeros",
) -> Value:
    radius, grid = choice(_RADII, mode, "mode"), widened(grid)
    edges = {"zeros": "skip", "border": "clamp", "reflection": "clamp"}
    edge = choice(edges, padding_mode, "padding_mode")
    image = astype(channels_last(x), grid.element) if radius else channels_last(x)

    def taps(axis: int) -> list[tuple[Value, Value]]:
        """The positions that are read along one axis, and their weights."""
        count = size_value(x.shape[2 + axis], grid.element)
        low, span = (0.0, count - 1) if align_corners else (-0.5, count)
        at = (item(grid, grid.rank - 1, x.rank - 3 - axis) + 1) * 0.5 * span + low

        def inside(at: Value) -> Value:
            if padding_mode == "reflection":
                at = span - abs((at - low) % (span * 2) - span) + low
            return at

        if not radius:
            return [(functions.round_(inside(at)), at)]
        found = []
        for offset in range(1 - radius, radius + 1):
            distance = abs((tap := functions.floor(at) + offset) - at)
            weight = 1 - distance if radius == 1 else _cubic(distance, -0.75, offset in (0, 1))
            found.append((inside(tap), weight))
        return found

    batch, terms = positions(x.shape[0], 0, grid.rank - 1, i32), []
    for corner in itertools.product(*map(taps, range(x.rank - 2))):
        picks = (astype(at, i32) for at, _ in corner)
        term = emit("graph.gather", image, batch, *picks, out_of_range=edge)
        weight = reduce(functions.multiply, (each for _, each in corner))
        terms.append(term * reshape(weight, (*weight.shape, 1)) if radius else term)
    return channels_first(astype(reduce(functions.add, terms), x.element))
