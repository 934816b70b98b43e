"""What runs a function: the host, its C compiler, the cache, threads and buffers."""

from irc.runtime.backends import BACKENDS, build, choose_backend
from irc.runtime.buffers import Buffer
from irc.runtime.executable import Executable, StepError
from irc.runtime.toolchain import host_target

__all__ = [
    "BACKENDS",
    "Buffer",
    "Executable",
    "StepError",
    "build",
    "choose_backend",
    "host_target",
]
