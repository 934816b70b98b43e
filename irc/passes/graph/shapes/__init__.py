"""Sizes and ranks: inferring them, giving them values, and leaving them open."""
