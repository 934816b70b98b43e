"""Evaluation with NumPy: the eager mode, the constant folder, and the reference for compiled code."""

from irc.interpreter import graph, kernel, loop
from irc.interpreter.machine import Interpreter

__all__ = ["Interpreter", "graph", "kernel", "loop"]
