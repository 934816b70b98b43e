"""The IR: what every dialect and pass is built from."""

from irc.ir import builder
from irc.ir.core import OPS, Effect, Op, Region, Value
from irc.ir.diagnostics import Error, Location
from irc.ir.module import Module
from irc.ir.pass_manager import Pass, PassManager, Pipeline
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
