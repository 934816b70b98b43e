"""Reverse-mode differentiation, from graph IR to graph IR."""

from irc.passes.graph.autodiff import (  # noqa: F401  They register their rules.
    control_rules,
    elementwise_rules,
    indexing_rules,
    linear_rules,
    nn_rules,
    reduction_rules,
)
from irc.passes.graph.autodiff.functions import Autodiff
from irc.passes.graph.autodiff.reverse import pull_back
from irc.passes.graph.autodiff.rules import RULES, Rule, gradient_rule

__all__ = ["RULES", "Autodiff", "Rule", "gradient_rule", "pull_back"]
