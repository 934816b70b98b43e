"""The nn dialect: layers and losses, each defined by its expansion into graph ops."""

from irc.dialects.nn import (  # noqa: F401  They register their ops.
    activations,
    attention,
    dropout,
    embeddings,
    linear,
    losses,
    normalization,
    pooling,
    recurrent,
)
