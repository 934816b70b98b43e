"""Passes that make kernels, fuse them and schedule them."""
