"""Passes on tensor values: shapes, calls, algebra, gradients and training steps."""
