"""Quantisation. `profile` measures a float function, `convert` puts pairs of `graph.quantize` and
`graph.dequantize` into it, and `sink_dequantize` turns what lies between pairs into integers."""
