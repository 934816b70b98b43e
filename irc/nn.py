"""Layers and losses."""

from irc.frontend.nn import *  # noqa: F403
from irc.frontend.nn import __all__ as __all__
