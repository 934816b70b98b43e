"""What a fault of the compiler leaves behind: a golden test that fails in the same way."""

from __future__ import annotations

import re
import shlex
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from irc.ir.diagnostics import Error
from irc.ir.files import PathLike, read_text, replacing
from irc.ir.module import Module
from irc.ir.op import OPS
from irc.ir.plugins import PLUGINS, is_foreign
from irc.ir.printer import PrintOptions
from irc.ir.storage import save_module

_NOTE = "the IR and the traceback are saved; to replay this: irc test"


def is_internal(error: Exception) -> bool:
    """Whether it is neither the user's doing nor the machine's."""
    return not isinstance(error, Error | MemoryError | OSError)


def quote(words: Iterable[str]) -> str:
    """Words for a RUN line, where `%` is special and a line break would end the comment."""
    text = shlex.join(words).replace("%", "%%")
    return text.replace("\n", "'$'\\n''").replace("\r", "'$'\\r''")


def command(name: str, *words: str) -> str:
    """The irc command for the reproducer itself, with all that this process has added to irc."""
    from irc.ir.pass_manager import PASSES

    plugins = dict(PLUGINS)
    for kind in filter(is_foreign, [*OPS.values(), *PASSES.values()]):
        home = kind.__module__
        file = getattr(sys.modules.get(home), "__file__", None)
        if file and home != "__main__":
            plugins.setdefault(home, home if "." in home or "__init__" in file else file)
    loads = [f"--load={each}" for each in plugins.values() if each]
    return f"irc {name} %s {quote([*loads, *words])}".rstrip()


def save_test(
    head: str, ir: Module | str, path: PathLike, options: PrintOptions | None = None
) -> None:
    """Saves IR below some comments."""
    if isinstance(ir, Module):
        save_module(ir, path, options)
        if not head or not Path(path).is_file():
            return
        ir = read_text(path)
    with replacing(path) as draft:
        draft.write_text(head + ir, encoding="utf-8", errors="backslashreplace")


def leave_reproducer(error: Exception, ir: Module | str, run_line: str) -> None:
    """Notes on `error` where the file is. Only the user can read it, as a model may be secret."""
    import traceback

    notes = [x for x, _ in error.notes] if isinstance(error, Error) else []
    if any(note.startswith(_NOTE) for note in [*notes, *getattr(error, "__notes__", ())]):
        return
    report = "".join(traceback.format_exception(error)).splitlines()
    head = "".join(f"// {line}\n" for line in [f"RUN: {run_line}", "END.", "", *report])
    with suppress(Exception):  # The first error matters more.
        path = Path(tempfile.mkdtemp(prefix="irc-reproducer-"), "reproducer.mlir")
        save_test(f"{head}\n", ir, path, PrintOptions(debuginfo=True))
        (error.note if isinstance(error, Error) else error.add_note)(
            f"{_NOTE} {shlex.quote(str(path))}"
        )


@contextmanager
def emitting(module: Module, entry: str, compiler: Iterable[str]) -> Iterator[None]:
    """For turning a lowered module into C, and compiling that. A compiler's complaint about a line
    is irc's fault, but its other failures are the machine's."""
    try:
        yield
    except Exception as error:
        if is_internal(error) or re.search(r"\.c:\d+:\d+: ", str(error)):
            emit = command("emit-c", f"--entry={entry}")
            leave_reproducer(error, module, f"{emit} | {quote(compiler)} -c -x c - -o %t")
        raise
