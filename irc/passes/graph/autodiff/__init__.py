"""Reverse-mode differentiation, from graph IR to graph IR."""

from irc.passes.graph.autodiff import (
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

__all__ = [
    "RULES",
    "Autodiff",
    "Rule",
    "control_rules",
    "elementwise_rules",
    "gradient_rule",
    "indexing_rules",
    "linear_rules",
    "nn_rules",
    "pull_back",
    "reduction_rules",
]
