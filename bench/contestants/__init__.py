"""One module for each framework. `prepare(row, weights, inputs)` gives a function to time, which
does one step, and one that reads that step's results as NumPy arrays."""

CONTESTANTS = {
    "irc": ("with_irc", "prepare"),
    "XLA": ("with_jax", "prepare"),
    "PyTorch": ("with_torch", "prepare"),
    "Inductor": ("with_torch", "prepare_compiled"),
    "IREE": ("with_iree", "prepare"),
    "ORT": ("with_ort", "prepare"),
    # Other ways into irc, which only run when they are named among the peers.
    "irc-undonated": ("with_irc", "prepare_undonated"),
    "irc-symbolic": ("with_irc", "prepare_symbolic"),
    "irc-StableHLO": ("with_stablehlo", "prepare"),
    "irc-bundle": ("with_bundle", "prepare"),
}
