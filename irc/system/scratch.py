"""Private folders for unfinished files, which do not pile up when their process is killed."""

import fcntl
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

_PREFIX = ".irc-draft-"
_LOCK = ".lock"
"""A file in each folder. The system unlocks it when its process ends, however that happens."""


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A new folder in `parent`, or else among the temporary files, for the length of a block."""
    parent, process = parent or Path(tempfile.gettempdir()), os.getpid()
    _remove_abandoned(parent, (process, time.monotonic() // 60))
    folder, lock = _locked_folder(parent)
    try:
        yield folder
    finally:
        os.close(lock)
        if os.getpid() == process:  # A forked child leaves it to its parent.
            shutil.rmtree(folder, ignore_errors=True)


def _open_lock(folder: Path) -> int:
    return os.open(folder / _LOCK, os.O_CREAT | os.O_RDWR, 0o600)


def _locked_folder(parent: Path) -> tuple[Path, int]:
    while True:  # Until it is locked, another process may take it for abandoned.
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        with suppress(FileNotFoundError):
            lock = _open_lock(folder)
            with suppress(OSError):  # Where there are no locks, nothing is removed either.
                fcntl.flock(lock, fcntl.LOCK_EX)
            if (folder / _LOCK).exists():
                return folder, lock
            os.close(lock)


@lru_cache(maxsize=64)
def _remove_abandoned(parent: Path, occasion: object) -> None:
    """Only once for each `occasion`, since the folder may be large."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if folder.lstat().st_uid == os.geteuid() and not folder.is_symlink():
                with open(_open_lock(folder), "rb") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)
