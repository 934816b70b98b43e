"""Products of matrices and tensors. Integers of 8 bits give i32."""

from __future__ import annotations

from string import ascii_letters
from typing import Any

from irc.dialects.graph import einsum as einstein
from irc.dialects.graph.contraction import Contract
from irc.dialects.graph.matmul import Matmul
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import ArrayLike, as_array, promote
from irc.frontend.arrays.locations import fail
from irc.frontend.arrays.program import apply
from irc.frontend.arrays.signature import plain
from irc.frontend.namespace.axes import axes_in
from irc.frontend.namespace.manipulation import moveaxis

__all__ = ["einsum", "matmul", "matrix_transpose", "tensordot", "vecdot"]


def _factors(*operands: ArrayLike) -> list[Array]:
    arrays = [as_array(operand) for operand in operands]
    elements = {array.type.element for array in arrays}
    return arrays if len(elements) == 1 or all(x.bits == 8 for x in elements) else promote(*arrays)


def matmul(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    return apply(Matmul, *_factors(x1, x2))


def matrix_transpose(x: ArrayLike, /) -> Array:
    return moveaxis(x, -2, -1)


def tensordot(x1: ArrayLike, x2: ArrayLike, /, axes: Any = 2) -> Array:
    """Sums over the last `axes` axes of `x1` and the first of `x2`, or over two lists of axes."""
    left, right = _factors(x1, x2)
    axes = plain(axes)
    pair = (tuple(range(-axes, 0)), tuple(range(axes))) if isinstance(axes, int) else axes
    ours, theirs = axes_in(pair[0], left.ndim), axes_in(pair[1], right.ndim)
    if len(ours) != len(theirs) or left.ndim + right.ndim > len(ascii_letters):
        fail(f"cannot pair the axes {axes} of {left.type} and {right.type}")
    first, second = ascii_letters[: left.ndim], list(ascii_letters[left.ndim :][: right.ndim])
    for own, other in zip(ours, theirs, strict=True):
        second[other] = first[own]
    kept = [letter for letter in (*first, *second) if (letter in first) != (letter in second)]
    return apply(Contract, left, right, spec=f"{first},{''.join(second)}->{''.join(kept)}")


def vecdot(x1: ArrayLike, x2: ArrayLike, /, axis: int = -1) -> Array:
    """The dot product along `axis`. The other axes broadcast."""
    left, right = (moveaxis(x, axis, -1) for x in (x1, x2))
    return matmul(left[..., None, :], right[..., None])[..., 0, 0]


def einsum(subscripts: str, /, *operands: ArrayLike, optimize: Any = False) -> Array:
    """Einstein summation such as "...ik,jk->...ij". It goes from left to right, even with
    `optimize`."""
    return apply(einstein.einsum, *_factors(*operands), equation=subscripts)
