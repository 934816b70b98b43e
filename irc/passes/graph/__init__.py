"""Passes on tensor values. `prepare.py` is the place to start.

inline.py, lower_to_graph.py   calls, and layers, give way to what they stand for
stablehlo/                     so do the ops that JAX prints
shapes/                        sizes and ranks
variables/                     state becomes parameters and results
autodiff/, vmap/               gradients and batches of a function
training/                      a loss becomes a step of training
quantize/                      floats become 8-bit integers
optimize/                      the same results, sooner
common/                        helpers, and no pass
"""
