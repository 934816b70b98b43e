"""Random numbers from keys."""

from irc.frontend.random import *  # noqa: F403
from irc.frontend.random import __all__ as __all__
