"""What each op is and means. Importing this package registers them all."""

from irc.dialects import func, functions, graph, kernel, loop, nn

__all__ = ["func", "functions", "graph", "kernel", "loop", "nn"]
