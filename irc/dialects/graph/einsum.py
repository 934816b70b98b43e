"""NumPy's Einstein summation, built from contractions of two tensors."""

from __future__ import annotations

import re
from collections.abc import Sequence
from string import ascii_letters

from irc.dialects.elementwise import astype
from irc.dialects.graph.contraction import contract
from irc.dialects.graph.indexing import Gather
from irc.dialects.graph.shape import Iota, reshape, transpose
from irc.dialects.graph.statistics import Sum
from irc.ir import Error, Value
from irc.ir.types import i32, i64, sizes_may_agree

Term = tuple[str, Value]
"""A letter for each axis, and the tensor."""

_AXES = r"[A-Za-z]*(\.\.\.[A-Za-z]*)?"


def einsum(*operands: Value, equation: str) -> Value:
    """Multiplies from left to right. Narrow integers are widened as in sums and contractions."""
    terms, output = spelled_out(equation, operands)
    terms = [_diagonal(*term) for term in terms]
    long = {
        c for letters, x in terms for c, size in zip(letters, x.shape, strict=True) if size != 1
    }
    terms = [_without_stretched(*term, long) for term in terms]
    letters, x = terms.pop(0)
    while terms:
        other, y = terms.pop(0)
        later = output + "".join(each for each, _ in terms)
        letters, x = _summed(letters, x, other + later)
        other, y = _summed(other, y, letters + later)
        if x.element.bits != y.element.bits or (x.element.bits > 8 and x.element is not y.element):
            x, y = astype(x, i32), astype(y, i32)
        kept = "".join(each for each in dict.fromkeys(later) if each in letters + other)
        letters, x = kept, contract(f"{letters},{other}->{kept}", x, y)
    letters, x = _summed(letters, x, output)
    return transpose(x, [letters.index(each) for each in output])


def spelled_out(equation: str, operands: Sequence[Value]) -> tuple[list[Term], str]:
    """The terms and the output, with letters in place of each ellipsis."""
    left, arrow, output = equation.replace(" ", "").partition("->")
    texts, types = left.split(","), ", ".join(str(x.type) for x in operands)
    if len(texts) != len(operands) or not all(re.fullmatch(_AXES, x) for x in (*texts, output)):
        raise Error(f"'{equation}' must give letters for the axes of each of ({types})")
    written = list(zip(texts, operands, strict=True))
    hidden = [max(x.rank - len(text) + 3, 0) if "..." in text else 0 for text, x in written]
    spare = "".join(each for each in ascii_letters if each not in equation)[: max(hidden)]
    terms = [
        (text.replace("...", spare[len(spare) - count :]), x)
        for (text, x), count in zip(written, hidden, strict=True)
    ]
    for letters, x in terms:
        if len(letters) != x.rank:
            raise Error(f"'{equation}' does not fit {x.type}")
    if not arrow:
        output = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    if unknown := set(output) - set(left) - {"."}:
        raise Error(f"no input of '{equation}' has the axis {min(unknown)}")
    output = output.replace("...", spare)
    if len(set(output)) < len(output):
        raise Error(f"the result of '{equation}' has an axis twice")
    return terms, output


def _diagonal(letters: str, x: Value) -> Term:
    sizes = dict(zip(letters, x.shape, strict=True))
    if len(sizes) == len(letters):
        return letters, x
    if not all(map(sizes_may_agree, x.shape, [sizes[each] for each in letters])):
        raise Error(f"the axes '{letters}' of {x.type} have no diagonal, since their sizes differ")
    picks = {
        c: reshape(Iota.emit(shape=(size,), dtype=i64), [size if c == k else 1 for k in sizes])
        for c, size in sizes.items()
    }
    return "".join(sizes), Gather.emit(x, *(picks[c] for c in letters), out_of_range="clamp")


def _without_stretched(letters: str, x: Value, long: set[str]) -> Term:
    kept = {c: size for c, size in zip(letters, x.shape, strict=True) if size != 1 or c not in long}
    return "".join(kept), reshape(x, list(kept.values()))


def _summed(letters: str, x: Value, needed: str) -> Term:
    axes = tuple(axis for axis, each in enumerate(letters) if each not in needed)
    return "".join(c for c in letters if c in needed), Sum.emit(x, axes=axes) if axes else x
