"""The conversions, by subject. Importing this package puts them all in the table."""

from irc.frontend.onnx.ops import (  # noqa: F401
    control,
    elementwise,
    indexing,
    normalization,
    products,
    quantization,
    recurrent,
    reductions,
    sampling,
    shapes,
    signals,
    softmax,
    windows,
)
