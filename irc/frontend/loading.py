"""Modules from text and from files."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import irc.dialects  # noqa: F401  It registers the ops.
from irc.ir import Error, Location, Module
from irc.ir.diagnostics import memory_errors
from irc.ir.files import PathLike, read_text
from irc.ir.storage import STORED, load_stored

if TYPE_CHECKING:
    from irc.frontend.data.weights import Weights


@memory_errors()
def parse(text: str, file: str = "<string>", allow_unregistered: bool = False) -> Module:
    """Reads and verifies IR text. Errors name `file`, and stored tensors are sought beside it."""
    from irc.ir import parser

    module = parser.parse(text, file, allow_unregistered)
    if STORED in text:
        load_stored(module, Path(file))
    return module


def is_onnx(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".onnx"


@memory_errors()
def load(
    path: PathLike,
    weights: Weights | None = None,
    *,
    cut: str | Sequence[str] = (),
    head: int | None = None,
) -> Module:
    """Reads IR text or an ONNX model. `weights` become the initial values of its variables.

    `cut` names inner values of an ONNX model to return in place of its outputs. `head` adds a new
    dense layer with that many outputs, whose variables are `head.weight` and `head.bias`.
    """
    if is_onnx(path):
        from irc.frontend.onnx import load_model

        module = load_model(path, [cut] if isinstance(cut, str) else cut)
    elif cut:
        raise Error(
            "only an ONNX model can be cut; in text, change the return", Location(str(path))
        )
    else:
        module = parse(read_text(path), str(path))
    if head is not None:
        from irc.passes.graph.training.add_head import AddHead

        AddHead(head).run(module)
    if weights is not None:
        from irc.frontend.data.weights import embed_weights

        embed_weights(module, weights)
    return module
