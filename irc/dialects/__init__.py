"""What each op is and means. Importing this package registers all that models are written in."""

from irc.dialects import func, functions, graph, kernel, loop, nn
from irc.ir.syntax import LAZY_DIALECTS

__all__ = ["func", "functions", "graph", "kernel", "loop", "nn"]

LAZY_DIALECTS["onnx.graph"] = "irc.frontend.onnx"
LAZY_DIALECTS.update(dict.fromkeys(("stablehlo.", "chlo.", "sdy."), "irc.dialects.stablehlo"))
