"""Gradient rules for the nn ops whose own is more stable or cheaper than their expansion's."""
