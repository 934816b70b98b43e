"""From a module to an executable."""

from concurrent.futures import ThreadPoolExecutor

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

    from irc.runtime.native import NativeExecutable
    from irc.runtime.threads import pool_library

    target = host_target()
    with ThreadPoolExecutor(1) as background:
        pool = background.submit(pool_library)  # With an empty cache it has to be compiled too.
        manager.run(module, [Compile(target.name)])
        executable = NativeExecutable(module, entry)
        pool.result()
    return executable
