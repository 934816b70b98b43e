"""Scaled dot-product attention."""

from __future__ import annotations

import math
from itertools import pairwise

import numpy as np

from irc.dialects import functions
from irc.dialects.elementwise import broadcast_shapes
from irc.dialects.functions import where
from irc.dialects.graph.matmul import Matmul
from irc.dialects.graph.shape import Concat, Iota, Slice, size_value, transpose
from irc.dialects.nn.activations import Softmax
from irc.dialects.nn.layer import Layer
from irc.ir import Value
from irc.ir.declaration import BOOL, NUMBER, Attribute, Operand, OptionalOperand, optional
from irc.ir.types import format_shape, i1, shapes_may_agree, sizes_may_agree

_SHORTEST_IN_BLOCKS, _BLOCKS, _ROUND = 384, 4, 32


def _rows(x: Value, start: int, stop: int) -> Value:
    return Slice.emit(
        x, start=(0,) * (x.rank - 2) + (start, 0), stop=(*x.shape[:-2], stop, x.shape[-1])
    )


class Attention(Layer, name="nn.attention"):
    """`softmax(queries @ keysᵀ * scale) @ values`, for `[..., L, D]`, `[..., S, D]` and
    `[..., S, E]`. The leading axes, such as batch and head, broadcast. `scale` is 1/√D by default.

    `mask` broadcasts to `[..., L, S]`. Floats are added to the scores; i1 says which keys a query
    may see, and a query that sees none gives zeros. With `causal`, query i sees keys 0 to i.
    """

    queries = Operand()
    keys = Operand()
    values = Operand()
    mask = OptionalOperand()
    causal = Attribute(BOOL, False)
    scale = optional(NUMBER)

    def compute(
        self, queries: Value, keys: Value, values: Value, mask: Value | None = None
    ) -> Value:
        self._check_operands()
        length = queries.shape[-2]
        is_long = isinstance(length, int) and length >= _SHORTEST_IN_BLOCKS
        if not (self.causal and is_long and mask is None and keys.shape[-2] == length):
            return self._attend(queries, keys, values, mask)
        # Early queries need no scores for the later keys.
        assert isinstance(length, int)
        ends = [length * n // _BLOCKS // _ROUND * _ROUND for n in range(_BLOCKS)]
        blocks = [
            self._attend(_rows(queries, a, b), _rows(keys, 0, b), _rows(values, 0, b), None, a)
            for a, b in pairwise([*ends, length])
        ]
        return Concat.emit(*blocks, axis=-2)

    def _attend(
        self, queries: Value, keys: Value, values: Value, mask: Value | None, first: int = 0
    ) -> Value:
        last = keys.rank - 1
        scores = Matmul.emit(queries, transpose(keys, (*range(last - 1), last, last - 1)))
        if self.scale is None:
            scores = scores * functions.rsqrt(size_value(keys.shape[-1], scores.element))
        else:
            scores = scores * self.scale
        if mask is not None:
            common = broadcast_shapes(scores.shape, mask.shape)
            if common is None or not shapes_may_agree(common, scores.shape):
                self.fail(f"cannot broadcast the mask {mask.type} to {format_shape(scores.shape)}")
            if mask.element is not i1:
                scores, mask = scores + mask, None
        return Matmul.emit(self._weights(scores, mask, first), values)

    def _weights(self, scores: Value, is_seen: Value | None, first: int) -> Value:
        if self.causal:
            rows, columns = scores.shape[-2:]
            row = Iota.emit(shape=(rows, 1))
            is_past = Iota.emit(shape=(columns,)) <= (row + first if first else row)
            if is_seen is None:
                return Softmax.emit(where(is_past, scores, -math.inf))
            is_seen = is_seen & is_past
        if is_seen is None:
            return Softmax.emit(scores)
        # A row of -inf would give NaN, and so would its gradient.
        lowest = float(np.finfo(scores.element.dtype).min)
        return where(is_seen, Softmax.emit(where(is_seen, scores, lowest)), 0)

    def _check_operands(self) -> None:
        queries, keys, values = shapes = [operand.shape for operand in self.operands[:3]]
        if not (
            min(map(len, shapes)) >= 2
            and sizes_may_agree(queries[-1], keys[-1])
            and sizes_may_agree(keys[-2], values[-2])
            and broadcast_shapes(*(shape[:-2] for shape in shapes)) is not None
        ):
            self.fail(
                "needs queries of [..., L, D], keys of [..., S, D] and values of [..., S, E], "
                f"not {self.queries.type}, {self.keys.type} and {self.values.type}"
            )
