"""Modules from text and from files."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import irc.dialects  # noqa: F401  It registers the ops.
from irc.ir import Module, parser
from irc.ir.files import PathLike, read_text
from irc.ir.storage import STORED, load_stored

if TYPE_CHECKING:
    from irc.frontend.weights import Weights


def parse(text: str, file: str = "<string>", allow_unregistered: bool = False) -> Module:
    """Reads and verifies IR text. Errors name `file`, and stored tensors are sought beside it."""
    module = parser.parse(text, file, allow_unregistered)
    if STORED in text:
        load_stored(module, Path(file).parent)
    return module


def load(path: PathLike, weights: Weights | None = None) -> Module:
    """Reads a module from a file. `weights` become the initial values of its variables."""
    module = parse(read_text(path), str(path))
    if weights is not None:
        from irc.frontend.weights import embed_weights

        embed_weights(module, weights)
    return module
