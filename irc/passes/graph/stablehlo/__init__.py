"""The steps of `--lower-stablehlo`."""
