"""Reading and writing files so that failures name the file, and never cost the old contents."""

from __future__ import annotations

import itertools
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeAlias

from irc.ir.diagnostics import Error, Location
from irc.system.interrupts import interrupts_deferred
from irc.system.scratch import scratch_folder

PathLike: TypeAlias = str | os.PathLike[str]


def file_error(error: Exception, path: PathLike | None = None) -> Error:
    reason = getattr(error, "strerror", None) or str(error)
    name = getattr(error, "filename", None) if path is None else path
    return Error(reason[:1].lower() + reason[1:], Location(str(name or "")))


def read_text(path: PathLike) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise file_error(error, path) from None


def check_output(output: PathLike, inputs: Iterable[PathLike]) -> None:
    """Fails now, rather than after the work, if `output` cannot be written or is an input."""
    place, folder = Location(str(output)), os.path.dirname(output) or "."
    if os.path.isdir(output) or not os.fspath(output):
        raise Error("the output needs the name of a file, not of a folder", place)
    if not os.path.isdir(folder):
        raise Error("the folder of the output does not exist", place)
    if os.path.isfile(output):
        if any(os.path.isfile(each) and os.path.samefile(each, output) for each in inputs):
            raise Error("the output would overwrite an input; give it another name", place)
        _check_unprotected(output)
    elif os.path.exists(output):
        return
    if not os.access(folder, os.W_OK):
        raise Error("the folder of the output cannot be written", place)


def _check_unprotected(path: PathLike) -> None:
    """Renaming a draft would take no notice of the old file's mode."""
    if os.path.isfile(path) and not os.stat(path).st_mode & 0o222:
        raise Error("the output is a read-only file", Location(str(path)))


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Gives a path to write, which takes the place of `path` only if all goes well."""
    try:
        # A device or a pipe has no old contents, and must stay what it is.
        if os.path.exists(path) and not os.path.isfile(path):
            with scratch_folder() as folder, open(path, "wb") as stream:
                yield (draft := folder / "draft")
                stream.write(draft.read_bytes())
            return
        _check_unprotected(path)
        target = Path(path).resolve()
        with scratch_folder(target.parent) as folder:
            yield (draft := folder / "draft")
            _flush(draft)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise file_error(error, path) from None


@contextmanager
def replacing_all(paths: Sequence[PathLike]) -> Iterator[list[Path]]:
    """`replacing` for several. All are on disk before the first takes its place, and then the
    others follow at once, in order."""
    with ExitStack() as outermost, ExitStack() as stack:
        drafts = [stack.enter_context(replacing(path)) for path in reversed(paths)][::-1]
        try:
            yield drafts
            for draft in drafts:
                _flush(draft)
        except OSError as error:
            raise file_error(error, paths[-1]) from None
        outermost.enter_context(interrupts_deferred())


def _flush(path: Path) -> None:
    with path.open("rb") as written:
        os.fsync(written.fileno())


def keep_copy(path: PathLike) -> Path:
    """Copies `x.y` to the first of `x.1.y`, `x.2.y` and so on that is free."""
    path = Path(path)
    names = (path.with_stem(f"{path.stem}.{number}") for number in itertools.count(1))
    copy = next(name for name in names if not os.path.lexists(name))
    with replacing(copy) as draft:
        shutil.copy2(path, draft)
    return copy
