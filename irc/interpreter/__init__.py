"""Evaluation with NumPy: eager mode, constant folder, and reference for compiled code."""

from irc.interpreter import graph, kernel, loop
from irc.interpreter.machine import Interpreter

__all__ = ["Interpreter", "graph", "kernel", "loop"]
