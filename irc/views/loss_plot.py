"""The loss of a training run, as an SVG picture whose size does not depend on the run's length."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from irc.frontend.training.progress import Report
from irc.ir import Error, Location
from irc.ir.types import Array

_WIDTH, _HEIGHT = 760, 420
_LEFT, _RIGHT, _TOP, _BOTTOM = 76, 724, 48, 368
_MOST_POINTS = 320
_LARGEST = 1e300
"""Beyond it, arithmetic on the axis would overflow."""
_STYLE = """
text { font: 13px sans-serif; fill: #444 }
.grid { stroke: #e4e6ea }
.training { color: #1f66d0 }
.validation { color: #d2600a }
polyline { fill: none; stroke: currentColor; stroke-width: 1.8; stroke-linejoin: round }
polygon { fill: currentColor; opacity: 0.18 }
circle, tspan { fill: currentColor }
"""


def check_plot_name(path: str) -> None:
    if Path(path).suffix.lower() != ".svg":
        raise Error("the plot is an SVG picture; give it a name that ends in .svg", Location(path))


def loss_plot(reports: Sequence[Report]) -> str:
    """Where steps share a point, the line is their mean and a band spans them all."""
    steps = np.concatenate([[], *(r.step - np.arange(len(r.losses))[::-1] for r in reports)])
    losses = np.concatenate([[], *(r.losses for r in reports)])
    validated = [(r.step, r.validation_loss) for r in reports if r.validation_loss is not None]
    both = {"training": np.stack([steps, losses]), "validation": np.reshape(validated, (-1, 2)).T}
    curves = {name: _Curve.of(*pair) for name, pair in both.items() if len(pair[0])}
    everything = np.concatenate([[], *(np.r_[each.low, each.high] for each in curves.values())])
    x = _step_axis([*steps[:1], *(report.step for report in reports)] or [0])
    y = _loss_axis(everything if everything.size else np.ones(1))
    parts = [f'<rect width="{_WIDTH}" height="{_HEIGHT}" fill="white"/>', *_frame(x, y)]
    for name, curve in curves.items():
        parts += [f'<g class="{name}">', *curve.shapes(x, y, name == "validation"), "</g>"]
    legend = (f'<tspan class="{name}">● {name}{c.summary}  </tspan>' for name, c in curves.items())
    parts.append(f'<text x="{_LEFT}" y="26" xml:space="preserve">{"".join(legend)}</text>')
    size = f'width="{_WIDTH}" height="{_HEIGHT}" viewBox="0 0 {_WIDTH} {_HEIGHT}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size}><title>Loss</title>'
    return "\n".join([head, f"<style>{_STYLE}</style>", *parts, "</svg>\n"])


@dataclass(frozen=True)
class _Axis:
    title: str
    ticks: dict[float, str]
    position: Callable[[float], float]


@dataclass(frozen=True)
class _Curve:
    steps: Array
    mean: Array
    low: Array
    high: Array
    summary: str

    @staticmethod
    def of(steps: Array, losses: Array) -> _Curve:
        is_finite = np.isfinite(losses)
        gaps = "".join(f", not finite at step {step:,.0f}" for step in steps[~is_finite][:1])
        steps, losses = steps[is_finite], losses[is_finite].clip(-_LARGEST, _LARGEST)
        starts = np.unique(np.arange(_MOST_POINTS) * len(steps) // _MOST_POINTS)[: len(steps)]
        counts = np.diff(starts, append=len(steps))
        middle, mean = (np.add.reduceat(each, starts) / counts for each in (steps, losses))
        low, high = np.minimum.reduceat(losses, starts), np.maximum.reduceat(losses, starts)
        return _Curve(middle, mean, low, high, "".join(f" {v:.4g}" for v in mean[-1:]) + gaps)

    def shapes(self, x: _Axis, y: _Axis, has_dots: bool) -> Iterator[str]:
        def points(losses: Array) -> list[tuple[float, float]]:
            pairs = zip(map(x.position, self.steps), map(y.position, losses), strict=True)
            return [(round(float(a), 1), round(float(b), 1)) for a, b in pairs]

        band, line = points(self.high) + points(self.low)[::-1], points(self.mean)
        for shape, corners in (("polygon", band), ("polyline", line)):
            yield f'<{shape} points="{" ".join(f"{a},{b}" for a, b in corners)}"/>'
        if has_dots or len(line) < 30:
            yield from (f'<circle cx="{a}" cy="{b}" r="3"/>' for a, b in line)


def _round_numbers(low: float, high: float, least_gap: float = 0) -> list[float]:
    """Evenly spaced, from at most `low` to at least `high`."""
    wanted = max((high - low) / 7, least_gap, abs(high) * 1e-4) or 1
    unit = 10.0 ** math.floor(math.log10(max(wanted, 1 / _LARGEST)))
    gap = next(unit * factor for factor in (1, 2, 5, 10, 20) if unit * factor >= wanted)
    first = math.floor(low / gap)
    return [count * gap for count in range(first, max(math.ceil(high / gap), first + 1) + 1)]


def _scale(low: float, high: float, start: int, stop: int) -> Callable[[float], float]:
    return lambda value: start + (value - low) / (high - low) * (stop - start)


def _step_axis(steps: Sequence[float]) -> _Axis:
    low, high = max(min(steps) - 1, 0), max(*steps, 1)
    ticks = {x: f"{x:,.0f}" for x in _round_numbers(low, high, 1) if low <= x <= high}
    return _Axis("step", ticks, _scale(low, high, _LEFT, _RIGHT))


def _loss_axis(losses: Array) -> _Axis:
    low, high = float(losses.min()), float(losses.max())
    if low < 0 or high <= 50 * (low := float(losses[losses > 0].min(initial=high))):
        ticks = _round_numbers(float(losses.min()), high)
        return _Axis(
            "loss", {v: f"{v:g}" for v in ticks}, _scale(ticks[0], ticks[-1], _BOTTOM, _TOP)
        )
    powers = _round_numbers(math.log10(low), math.log10(high), 1)
    place = _scale(powers[0], powers[-1], _BOTTOM, _TOP)
    labels = {10.0**power: f"{10.0**power:g}" for power in powers if abs(power) <= 300}
    # A loss of 0 lies on the bottom line.
    return _Axis("loss (log scale)", labels, lambda v: place(math.log10(v)) if v else _BOTTOM)


def _frame(x: _Axis, y: _Axis) -> Iterator[str]:
    for tick, label in x.ticks.items():
        at = f"{x.position(tick):.1f}"
        yield f'<path class="grid" d="M{at},{_TOP}V{_BOTTOM}"/>'
        yield f'<text x="{at}" y="{_BOTTOM + 20}" text-anchor="middle">{label}</text>'
    for tick, label in y.ticks.items():
        at = f"{y.position(tick):.1f}"
        yield f'<path class="grid" d="M{_LEFT},{at}H{_RIGHT}"/>'
        yield f'<text x="{_LEFT - 8}" y="{at}" dy="4" text-anchor="end">{label}</text>'
    middle = 'text-anchor="middle"'
    yield f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_HEIGHT - 10}" {middle}>{x.title}</text>'
    upright = f"translate(16,{(_TOP + _BOTTOM) / 2}) rotate(-90)"
    yield f'<text transform="{upright}" {middle}>{y.title}</text>'
