"""The ways in from Python: arrays, tracing, compiled modules and training."""
