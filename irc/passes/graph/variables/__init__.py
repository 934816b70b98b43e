"""Variables: they become parameters and results, and those that do not change are marked."""
