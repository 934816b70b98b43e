"""The graph dialect: a few primitives on tensor values, and the Array API's ops made of them."""

from irc.dialects.graph import (  # noqa: F401  They register their ops.
    contraction,
    control,
    convolution,
    custom_gradient,
    indexing,
    matmul,
    ordering,
    quantization,
    random,
    reduction,
    selection,
    shape,
    statistics,
    variables,
)
