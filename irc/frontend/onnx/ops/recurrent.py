"""RNN, GRU and LSTM: one scan for each direction, over input products that are made beforehand."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from irc.dialects import functions
from irc.dialects.elementwise import astype
from irc.dialects.functions import where
from irc.dialects.graph.contraction import contract
from irc.dialects.graph.indexing import CheckRange
from irc.dialects.graph.precision import widened
from irc.dialects.graph.shape import full
from irc.frontend.onnx.ops.building import along, emit, item, move_axis, part, positions, stack
from irc.frontend.onnx.ops.control import scan
from irc.frontend.onnx.ops.elementwise import clipped
from irc.frontend.onnx.table import Floats, choice, converts
from irc.ir import Value

_ACTIVATIONS: dict[str, tuple[Callable[..., Value], Floats]] = {
    "relu": (partial(emit, "nn.relu"), ()),
    "tanh": (functions.tanh, ()),
    "sigmoid": (functions.sigmoid, ()),
    "softsign": (lambda x: x / (1 + abs(x)), ()),
    "softplus": (partial(emit, "nn.softplus"), ()),
    "affine": (lambda alpha, beta, x: x * alpha + beta, (1, 0)),
    "scaledtanh": (lambda alpha, beta, x: functions.tanh(x * beta) * alpha, (1, 1)),
    "hardsigmoid": (lambda alpha, beta, x: clipped(x * alpha + beta, 0, 1), (0.2, 0.5)),
    "leakyrelu": (lambda alpha, x: emit("nn.leaky_relu", x, slope=alpha), (0.01,)),
    "thresholdedrelu": (lambda alpha, x: where(x > alpha, x, 0), (1,)),
    "elu": (lambda alpha, x: emit("nn.elu", x, alpha=alpha), (1,)),
}
"""Each function, and the defaults of its alpha and beta."""
_DIRECTIONS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}


@dataclass(frozen=True)
class _Cell:
    """One direction's weights. Each step takes the input's product, and the states."""

    weights: Value
    bias: Value | None
    peepholes: Value | None
    activations: Sequence[Callable[[Value], Value]]
    clip: float | None
    is_variant: bool
    """GRU's `linear_before_reset`, or LSTM's `input_forget`."""

    def _gate(self, joined: Value, first: int, count: int = 1, axis: int = 1) -> Value:
        units = self.weights.shape[1]
        return part(joined, axis, first * units, (first + count) * units)

    def _product(self, h: Value, first: int, count: int) -> Value:
        y = contract("bh,gh->bg", h, self._gate(self.weights, first, count, axis=0))
        return y + self._gate(self.bias, first, count, axis=0) if self.bias else y

    def _activated(self, which: int, x: Value) -> Value:
        return self.activations[which](clipped(x, -self.clip, self.clip) if self.clip else x)

    def rnn(self, x: Value, h: Value) -> list[Value]:
        return [self._activated(0, x + self._product(h, 0, 1))]

    def gru(self, x: Value, h: Value) -> list[Value]:
        gates = self._activated(0, self._gate(x, 0, 2) + self._product(h, 0, 2))
        update, reset = self._gate(gates, 0), self._gate(gates, 1)
        past = reset * self._product(h, 2, 1) if self.is_variant else self._product(reset * h, 2, 1)
        return [(1 - update) * self._activated(1, self._gate(x, 2) + past) + update * h]

    def lstm(self, x: Value, h: Value, cell: Value) -> list[Value]:
        joined = x + self._product(h, 0, 4)

        def gate(which: int, seen: Value) -> Value:
            y = self._gate(joined, which)
            if self.peepholes:
                y += self._gate(self.peepholes, which, axis=0) * seen
            return self._activated(0, y)

        admit = gate(0, cell)
        forget = 1 - admit if self.is_variant else gate(2, cell)
        cell = forget * cell + admit * self._activated(1, self._gate(joined, 3))
        return [gate(1, cell) * self.activations[2](cell), cell]


def _recurrent(
    advance: Callable[..., list[Value]],
    usual: tuple[str, ...],
    x: Value,
    w: Value,
    r: Value,
    b: Value | None = None,
    lengths: Value | None = None,
    initial_h: Value | None = None,
    initial_c: Value | None = None,
    p: Value | None = None,
    *,
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    activations: tuple[str, ...] = (),
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int = 0,
    layout: int = 0,
    linear_before_reset: int = 0,
    input_forget: int = 0,
) -> list[Value]:
    directions, width = choice(_DIRECTIONS, direction, "direction"), w.shape[1]
    numbers, chosen = (iter(activation_alpha), iter(activation_beta)), []
    for name in activations or usual * len(directions):
        function, defaults = choice(_ACTIVATIONS, name.lower(), "activations")
        chosen.append(partial(function, *map(next, numbers, defaults)))
    element, x = x.element, widened(move_axis(x, layout, 0))
    if lengths:
        CheckRange.create(lengths, high=x.shape[0] + 1, what="length")
    zeros = full(x.shaped.with_shape((x.shape[1], r.shape[2])), 0)
    columns = []
    for at, reverse in enumerate(directions):
        bias = b and widened(item(b, 0, at))
        products = contract("tbi,gi->tbg", x, widened(item(w, 0, at)))
        cell = _Cell(
            widened(item(r, 0, at)),
            bias and part(bias, 0, width, 2 * width),
            p and widened(item(p, 0, at)),
            chosen[at * len(usual) :],
            clip,
            bool(linear_before_reset or input_forget),
        )
        initial = (initial_h, initial_c) if advance is _Cell.lstm else (initial_h,)
        states = [widened(item(each, layout, at)) if each else zeros for each in initial]
        products = products + part(bias, 0, 0, width) if bias else products
        columns.append(_run(partial(advance, cell), states, products, lengths, reverse))
    every, *last = zip(*columns, strict=True)
    y = move_axis(stack(every, 1), 2, 0) if layout else stack(every, 1)
    return [astype(each, element) for each in (y, *(stack(states, layout) for states in last))]


def _run(
    advance: Callable[..., list[Value]],
    states: list[Value],
    products: Value,
    lengths: Value | None,
    reverse: bool,
) -> list[Value]:
    """Every hidden state, and the last states. Past its length a row stands still and gives 0."""

    def step(*arguments: Value) -> list[Value]:
        old, (x, *time) = arguments[: len(states)], arguments[len(states) :]
        new = advance(x, *old)
        if lengths is None:
            return [*new, new[0]]
        is_live = along(time[0] < lengths, 0, 2)
        return [*map(partial(where, is_live), new, old), where(is_live, new[0], 0)]

    times = [positions(products.shape[0], element=lengths.element)] if lengths else []
    *last, every = scan(step, states, [products, *times], reverse)
    return [every, *last]


converts("RNN")(partial(_recurrent, _Cell.rnn, ("Tanh",)))
converts("GRU")(partial(_recurrent, _Cell.gru, ("Sigmoid", "Tanh")))
converts("LSTM")(partial(_recurrent, _Cell.lstm, ("Sigmoid", "Tanh", "Tanh")))
