"""The graph dialect: a few primitives on tensor values."""

from irc.dialects.graph import contraction, control, indexing, reduction, shape, variables

__all__ = ["contraction", "control", "indexing", "reduction", "shape", "variables"]
