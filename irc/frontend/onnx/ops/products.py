"""Matrix products and Einstein summation."""

from __future__ import annotations

from string import ascii_letters

from irc.dialects.elementwise import astype
from irc.dialects.graph.contraction import contract
from irc.dialects.graph.precision import widened
from irc.dialects.graph.reduction import reduce
from irc.dialects.graph.shape import reshape, transpose
from irc.frontend.onnx.ops.building import emit, move_axis, positions
from irc.frontend.onnx.table import Node, converts
from irc.ir import Error, Value
from irc.ir.types import f64

Term = tuple[str, Value]
"""A tensor, and a letter for each of its axes."""


@converts("MatMul")
def _matmul(a: Value, b: Value) -> Value:
    return astype(emit("graph.matmul", a, b), a.element)


@converts("Gemm")
def _gemm(
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    a = move_axis(a, -1, -2) if transA and a.rank > 1 else a
    b, c, element = move_axis(b, -1, -2) if transB else b, c if beta else None, a.element
    is_scaled = alpha != 1 or (c is not None and beta != 1)
    if element.is_float and not is_scaled and (c is None or c.shape == b.shape[1:]):
        return emit("nn.dense", a, b, c, flatten=None if a.rank == 2 else False)
    y = emit("graph.matmul", widened(a), widened(b))
    y = astype(y, f64) if is_scaled and not element.is_float else y
    y = y if alpha == 1 else y * alpha
    if c is not None:
        y += astype(c, y.element) if beta == 1 else astype(c, y.element) * beta
    return astype(y, element)


@converts("Einsum")
def _einsum(*inputs: Value, equation: str, node: Node) -> Value:
    terms, output = _spelled_out(equation.replace(" ", ""), inputs)
    for letter in set("".join(letters for letters, _ in terms)):
        sizes = [x.shape[letters.index(letter)] for letters, x in terms if letter in letters]
        node.folder.check_broadcast(*((size,) for size in sizes))
    terms = [_diagonal(*term) for term in terms]
    long = {
        each for letters, x in terms for each, n in zip(letters, x.shape, strict=True) if n != 1
    }
    terms = [_without_stretched(letters, widened(x), long) for letters, x in terms]
    letters, x = terms.pop(0)
    while terms:
        other, y = terms.pop(0)
        later = output + "".join(each for each, _ in terms)
        letters, x = _summed(letters, x, other + later)
        other, y = _summed(other, y, letters + later)
        kept = "".join(each for each in dict.fromkeys(later) if each in letters + other)
        letters, x = kept, astype(contract(f"{letters},{other}->{kept}", x, y), x.element)
    letters, x = _summed(letters, x, output)
    return astype(transpose(x, [letters.index(each) for each in output]), inputs[0].element)


def _spelled_out(equation: str, inputs: tuple[Value, ...]) -> tuple[list[Term], str]:
    """The terms and the output, with letters in place of each ellipsis."""
    left, arrow, output = equation.partition("->")
    written = list(zip(left.split(","), inputs, strict=True))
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
    return terms, output.replace("...", spare)


def _diagonal(letters: str, x: Value) -> Term:
    distinct = "".join(dict.fromkeys(letters))
    if distinct == letters:
        return letters, x
    axes = zip(letters, x.shape, strict=True)
    picks = [positions(size, distinct.index(each), len(distinct)) for each, size in axes]
    return distinct, emit("graph.gather", x, *picks, out_of_range="clamp")


def _without_stretched(letters: str, x: Value, long: set[str]) -> Term:
    kept = {c: size for c, size in zip(letters, x.shape, strict=True) if size != 1 or c not in long}
    return "".join(kept), reshape(x, list(kept.values()))


def _summed(letters: str, x: Value, needed: str) -> Term:
    axes = [axis for axis, each in enumerate(letters) if each not in needed]
    return "".join(each for each in letters if each in needed), reduce(x, "add", axes)
