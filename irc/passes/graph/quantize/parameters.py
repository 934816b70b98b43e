"""Scales, zero points and biases, as they follow their tensors through changes of shape."""

from __future__ import annotations

from collections.abc import Sequence

from irc.dialects.graph.shape import broadcast_to, reshape, transpose
from irc.ir import Value
from irc.ir.expr import product
from irc.ir.types import Shape
from irc.passes.graph.common.constants import folded


def full_shape(parameter: Value, rank: int) -> Shape:
    return (1,) * (rank - parameter.rank) + parameter.shape


def _shaped(parameter: Value, shape: Shape) -> Value:
    """Without leading axes of 1, which broadcasting supplies."""
    first = next((axis for axis, size in enumerate(shape) if size != 1), len(shape))
    return folded(reshape(parameter, shape[first:]))


def relabelled(parameter: Value, letters: str, wanted: str) -> Value:
    """For a tensor with the axes `wanted`, which must have all that the parameter varies along."""
    sizes = dict(zip(letters, full_shape(parameter, len(letters)), strict=True))
    varying = [letter for letter in letters if sizes[letter] != 1]
    order = [varying.index(letter) for letter in wanted if letter in varying]
    if order != sorted(order):
        squeezed = folded(reshape(parameter, [sizes[letter] for letter in varying]))
        parameter = folded(transpose(squeezed, order))
    return _shaped(parameter, tuple(sizes.get(letter, 1) for letter in wanted))


def varies_only_along(parameter: Value, letters: str, allowed: str) -> bool:
    if parameter.rank > len(letters):
        return False
    sizes = zip(letters, full_shape(parameter, len(letters)), strict=True)
    return all(size == 1 or letter in allowed for letter, size in sizes)


def transposed(parameter: Value, order: Sequence[int]) -> Value:
    letters = [chr(ord("A") + axis) for axis in range(len(order))]
    return relabelled(parameter, "".join(letters), "".join(letters[axis] for axis in order))


def reshaped(parameter: Value, old: Shape, new: Shape) -> Value | None:
    """For a tensor whose shape goes from `old` to `new`; None if that needs symbolic sizes."""
    own = full_shape(parameter, len(old))
    varying = [axis for axis, size in enumerate(own) if size != 1]
    if not varying:
        return _shaped(parameter, ())
    # The places between axes that both shapes have, known by the number of elements after them.
    places = {product(new[axis:]): axis for axis in range(len(new) + 1)}
    shared = [axis for axis in range(len(old) + 1) if product(old[axis:]) in places]
    start = max((axis for axis in shared if axis <= varying[0]), default=None)
    stop = min(axis for axis in shared if axis > varying[-1])
    if start is None or not all(isinstance(size, int) and size for size in old[start:stop]):
        return None
    first, last = (places[product(old[axis:])] for axis in (start, stop))
    block = folded(reshape(parameter, own[start:stop]))
    block = folded(broadcast_to(block, old[start:stop]), may_grow=True)
    return _shaped(block, new[first:last] + (1,) * (len(new) - last))
