"""Folding and algebra. Sparse updates aside, it keeps every NaN, infinity and signed zero."""

from dataclasses import dataclass

from irc.dialects.func import Function
from irc.ir import Module, Pass
from irc.ir.rewriter import rewrite
from irc.passes.graph.optimize.canonicalize import (  # noqa: F401  They fill PATTERNS.
    arithmetic,
    control,
    folding,
    padded_sums,
    shapes,
    sparse_updates,
)
from irc.passes.graph.optimize.canonicalize.patterns import PATTERNS


@dataclass(frozen=True)
class Canonicalize(Pass, name="canonicalize"):
    """Folds constants, removes identities, and puts what is left in one form.

    %t = graph.transpose %w
    %y = graph.contract %x, %t {spec = "ik,kj->ij"}
    %z = graph.multiply %y, 1.0

    becomes

    %y = graph.contract %x, %w {spec = "ik,jk->ij"}
    """

    def run(self, module: Module) -> None:
        for function in module.all(Function):
            rewrite(function.body, PATTERNS)
