"""The system's C compiler, and what it says about this machine."""

from irc.target import TARGETS, Target


def host_target() -> Target:
    return TARGETS["x86-64-v3"]
