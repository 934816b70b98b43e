"""The IR: what every dialect and pass is built from.

The graph       op, values, module, declaration, attributes, types
Sizes           expr, ranges, conditions
Changing it     builder, operators, rewriter, pass_manager
Checking it     verifier, limits, diagnostics, reproducers
Text and disk   parser/, syntax, printer, literals, storage, files/
"""

from irc.ir import builder
from irc.ir.diagnostics import Error, Location
from irc.ir.module import Module
from irc.ir.op import OPS, Effect, Op
from irc.ir.pass_manager import Pass, PassManager, Pipeline
from irc.ir.values import Region, Value
from irc.ir.verifier import verify

__all__ = [
    "OPS",
    "Effect",
    "Error",
    "Location",
    "Module",
    "Op",
    "Pass",
    "PassManager",
    "Pipeline",
    "Region",
    "Value",
    "builder",
    "verify",
]
