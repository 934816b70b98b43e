"""Products of matrices and tensors. Integers of 8 bits give i32."""

from __future__ import annotations

import re
from collections import Counter
from string import ascii_letters
from typing import Any

from irc.dialects.graph.contraction import Contract
from irc.dialects.graph.matmul import Matmul
from irc.frontend.arrays.array import Array
from irc.frontend.arrays.conversion import ArrayLike, as_array, promote
from irc.frontend.arrays.locations import fail
from irc.frontend.arrays.program import apply
from irc.frontend.arrays.signature import plain
from irc.frontend.namespace import statistics
from irc.frontend.namespace.axes import axes_in
from irc.frontend.namespace.manipulation import moveaxis, permute_dims

__all__ = ["einsum", "matmul", "matrix_transpose", "tensordot", "vecdot"]


def _factors(x1: ArrayLike, x2: ArrayLike) -> list[Array]:
    arrays = [as_array(x1), as_array(x2)]
    left, right = arrays[0].type.element, arrays[1].type.element
    return arrays if left is right or left.bits == right.bits == 8 else promote(*arrays)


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


def einsum(subscripts: str, /, *operands: ArrayLike) -> Array:
    """Einstein summation such as "bik,bjk->bij", from left to right. A letter stands once at most
    in each operand."""
    spec = subscripts.replace(" ", "")
    given, arrow, wanted = spec.partition("->")
    terms, arrays = given.split(","), [as_array(operand) for operand in operands]
    if not arrow:
        wanted = "".join(sorted(x for x, n in Counter("".join(terms)).items() if n == 1))
    if not (
        re.fullmatch(r"[A-Za-z,]*(->[A-Za-z]*)?", spec)
        and all(len(set(term)) == len(term) for term in (*terms, wanted))
        and set(wanted) <= set(given)
        and [len(term) for term in terms] == [array.ndim for array in arrays]
    ):
        types = ", ".join(str(array.type) for array in arrays)
        fail(f"'{subscripts}' must give each axis of ({types}) a letter of its own")

    def summed(array: Array, letters: str, needed: str) -> tuple[Array, str]:
        lone = [axis for axis, letter in enumerate(letters) if letter not in needed]
        kept = "".join(letter for letter in letters if letter in needed)
        return statistics.sum(array, lone) if lone else array, kept

    total, letters = summed(arrays[0], terms[0], "".join([*terms[1:], wanted]))
    for position in range(1, len(terms)):
        later = "".join([wanted, *terms[position + 1 :]])
        array, term = summed(arrays[position], terms[position], letters + later)
        kept = "".join(x for x in dict.fromkeys(later) if x in letters + term)
        total = apply(Contract, *_factors(total, array), spec=f"{letters},{term}->{kept}")
        letters = kept
    return permute_dims(total, [letters.index(letter) for letter in wanted])
