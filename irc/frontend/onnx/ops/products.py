"""Matrix products and Einstein summation."""

from __future__ import annotations

from irc.dialects.elementwise import astype
from irc.dialects.graph.einsum import einsum, spelled_out
from irc.dialects.graph.precision import widened
from irc.frontend.onnx.ops.building import emit, move_axis
from irc.frontend.onnx.table import Node, converts
from irc.ir import Value
from irc.ir.types import f64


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
    terms, _ = spelled_out(equation, inputs)
    for letter in set("".join(letters for letters, _ in terms)):
        sizes = [x.shape[letters.index(letter)] for letters, x in terms if letter in letters]
        node.folder.check_broadcast(*((size,) for size in sizes))
    return astype(einsum(*map(widened, inputs), equation=equation), inputs[0].element)
