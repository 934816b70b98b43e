"""From a module to an executable."""

import threading
from collections.abc import Collection, Sequence
from contextlib import suppress

from irc.dialects.func import Function
from irc.ir import Error, Module, PassManager
from irc.ir.attributes import DenseElements
from irc.ir.diagnostics import memory_errors
from irc.passes.graph.lower_to_graph import LowerToGraph
from irc.passes.graph.prepare import Prepare
from irc.passes.graph.variables.freeze import Freeze
from irc.runtime.executable import Executable, InterpretedExecutable
from irc.runtime.machine_code import MachineCode, has_few_constants, note_for
from irc.runtime.native import NativeExecutable
from irc.runtime.opaque_weights import hide_weights, restore_weights
from irc.runtime.profile import is_profiling
from irc.runtime.support import support
from irc.runtime.toolchain import host_target

BACKENDS = ("c", "interpreter")
_CHECKING = "interpreter that checks for NaN"


def choose_backend(name: str, check_nan: bool = False) -> str:
    if name not in (*BACKENDS, _CHECKING):
        raise Error(f"unknown back end '{name}'; there are {' and '.join(BACKENDS)}")
    return _CHECKING if check_nan else name


@memory_errors()
def build(
    module: Module,
    entry: str,
    backend: str = "c",
    manager: PassManager | None = None,
    frozen: Collection[str] = (),
) -> Executable:
    """Compiles `entry`, which must be specialised and the module's only public function. The
    passes change `module`. Variables show up among the executable's ports, and those that are
    `frozen` only count as of the last `prepare`."""
    manager = manager or PassManager()
    if choose_backend(backend) != "c":
        manager.run(module, [Prepare()])
        return InterpretedExecutable(module.lookup(entry, Function), backend == _CHECKING)
    manager.run(module, [Prepare(), LowerToGraph(), *[Freeze(tuple(frozen))] * bool(frozen)])
    function = module.lookup(entry, Function)
    hidden = [] if has_few_constants(module) else hide_weights(function)
    weights = [each.array for each in hidden]
    note = None if manager.is_watched or is_profiling() else note_for(module, entry)
    if code := note and MachineCode.recall(note, module, weights):
        restore_weights(function, hidden)
    else:
        code = _compile(module, entry, manager, hidden)
        if note:
            code.remember(note, weights)
    return NativeExecutable(module.lookup(entry, Function), code)


def _compile(
    module: Module, entry: str, manager: PassManager, hidden: Sequence[DenseElements]
) -> MachineCode:
    from irc.passes.pipeline import Compile

    # With an empty cache the support has to be compiled too. If that fails, a call will say why.
    target, background = host_target(), threading.Thread(target=_try_support)
    with suppress(RuntimeError):
        background.start()
    try:
        manager.run(module, Compile(target.name).passes())
        restore_weights(module.lookup(entry, Function), hidden)
        return MachineCode.of(module, entry)
    finally:
        if background.is_alive():
            background.join()


def _try_support() -> None:
    with suppress(Error, MemoryError):
        support()
