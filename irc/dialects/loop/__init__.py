"""The loop dialect: buffers, loops, scalars and vectors. It maps one to one onto C.

Its elementwise ops and constants come from the same records as those of the graph dialect.
"""

from irc.dialects.loop.control import FLOPS, Ahead, Block, Call, For, If, Parallel, While, Yield
from irc.dialects.loop.memory import (
    Access,
    Alloc,
    Check,
    Load,
    Prefetch,
    Store,
    View,
    underlying_buffer,
)
from irc.dialects.loop.values import Any, Broadcast, Extract, Index, Shuffle, Vector, Word

__all__ = [
    "FLOPS",
    "Access",
    "Ahead",
    "Alloc",
    "Any",
    "Block",
    "Broadcast",
    "Call",
    "Check",
    "Extract",
    "For",
    "If",
    "Index",
    "Load",
    "Parallel",
    "Prefetch",
    "Shuffle",
    "Store",
    "Vector",
    "View",
    "While",
    "Word",
    "Yield",
    "underlying_buffer",
]
