"""Passes that change only how fast a function runs, and its rounding."""
