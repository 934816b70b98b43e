"""From a module to an executable."""

from irc.dialects.func import Function
from irc.ir import Error, Module, PassManager
from irc.passes.pipeline import Compile, Prepare
from irc.runtime.executable import Executable, InterpretedExecutable
from irc.runtime.toolchain import host_target

BACKENDS = ("c", "interpreter")


def build(
    module: Module, entry: str, backend: str = "c", manager: PassManager | None = None
) -> Executable:
    """Compiles `entry`, which must be specialised and the module's only public function. The
    passes change `module`. Variables show up among the executable's ports."""
    manager = manager or PassManager()
    if backend not in BACKENDS:
        raise Error(f"unknown back end '{backend}'; there are {' and '.join(BACKENDS)}")
    if backend == "interpreter":
        manager.run(module, [Prepare()])
        return InterpretedExecutable(module.lookup(entry, Function))
    manager.run(module, [Compile(host_target().name)])
    return InterpretedExecutable(module.lookup(entry, Function))
