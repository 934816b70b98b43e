"""StableHLO, with the chlo and sdy ops that JAX prints beside it.

Each op keeps its attributes as its generic form has them, and its `convert` says what it means in
graph ops. `--lower-stablehlo` applies that.
"""

from irc.dialects.stablehlo import (  # noqa: F401  They register their ops.
    control,
    custom_calls,
    dynamic,
    elementwise,
    indexing,
    normalization,
    products,
    reductions,
    shapes,
    unsupported,
)
