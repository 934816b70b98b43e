"""The nn dialect: layers and losses, each defined by its expansion into graph ops."""

from irc.dialects.nn import (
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

__all__ = [
    "activations",
    "attention",
    "dropout",
    "embeddings",
    "linear",
    "losses",
    "normalization",
    "pooling",
    "recurrent",
]
