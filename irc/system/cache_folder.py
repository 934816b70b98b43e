"""Where irc keeps what it can rebuild: compiled libraries, notes on them, and the parser's tables.

Entries hold code, so they are only used where no other user can have written them, and each ends
with a checksum. A cache that cannot be used only costs time.
"""

import hashlib
import os
import re
import stat
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from irc.system.scratch import scratch_folder

DEFAULT_MEGABYTES = 1024

_ENTRY = re.compile(r"[0-9a-f]{32}\.(so|note|tables)")
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_BLOCK = 4096
_TALLY = ".irc-usage"
"""A file that grows by a byte for each block written, so that a write need not list the folder."""


def name_for(*sources: object, suffix: str) -> str:
    """An entry is named by all that went into it. The suffix is .so, .note or .tables."""
    return hashlib.sha256(repr(sources).encode()).hexdigest()[:32] + suffix


def read(name: str) -> bytes | None:
    """None unless the entry is whole, and this user's alone."""
    with suppress(OSError):
        if (folder := private_folder()) and _is_private(status := (folder / name).lstat()):
            sealed = (folder / name).read_bytes() if stat.S_ISREG(status.st_mode) else b""
            content = sealed[:-_CHECKSUM_BYTES]
            if sealed.endswith(_checksum(name, content)):
                with suppress(OSError):
                    os.utime(folder / name, ns=(time.time_ns(), status.st_mtime_ns))
                return content
    return None


def write(name: str, content: bytes) -> None:
    """Other processes see all of it or none."""
    most_blocks, blocks = _limit() // _BLOCK, _blocks(len(content) + _CHECKSUM_BYTES)
    with suppress(OSError):
        if blocks <= most_blocks and (folder := private_folder()):
            with open(folder / _TALLY, "ab", buffering=0, opener=_open_private) as tally:
                if not 0 < tally.tell() <= most_blocks - blocks:
                    tally.truncate(_trim(folder, most_blocks * 7 // 8 - blocks))
                tally.write(bytes(blocks))
            with scratch_folder(folder) as scratch:
                with open(scratch / name, "wb", opener=_open_private) as draft:
                    draft.writelines([content, _checksum(name, content)])
                os.replace(scratch / name, folder / name)


def private_folder() -> Path | None:
    """The user's cache folder, or `IRC_CACHE_DIR`. None if it is not safe, or cannot be made."""
    if not (chosen := os.environ.get("IRC_CACHE_DIR")):
        import platformdirs

        chosen = platformdirs.user_cache_dir("irc")
    try:
        folder = _made(Path(os.path.realpath(chosen)))
        if folder.stat().st_mode & stat.S_ISVTX:  # Like /tmp, it is meant to be shared.
            folder = _made(folder / f"irc-{os.geteuid()}")
        for each in (folder, *folder.parents):
            if not _is_private(each.lstat(), may_be_sticky=each is not folder):
                _warn(f"irc keeps no cache in {folder}, since other users can change {each}")
                return None
    except OSError:
        return None
    return folder


def _made(folder: Path) -> Path:
    if not folder.is_dir():
        _made(folder.parent)
        folder.mkdir(0o700, exist_ok=True)
    return folder


def _is_private(status: os.stat_result, may_be_sticky: bool = False) -> bool:
    """In a sticky folder, others can add files but not replace ours."""
    mode = status.st_mode
    is_open = mode & stat.S_IWOTH or (mode & stat.S_IWGRP and not _is_own_group(status.st_gid))
    is_guarded = not is_open or (may_be_sticky and mode & stat.S_ISVTX)
    return status.st_uid in (0, os.geteuid()) and bool(is_guarded)


def _is_own_group(number: int) -> bool:
    """Many systems give each user a group of their own, and let it write to all their folders."""
    import grp
    import pwd

    with suppress(KeyError):
        group, user = grp.getgrgid(number), pwd.getpwuid(os.geteuid())
        return {group.gr_name, *group.gr_mem} == {user.pw_name}
    return False


@cache
def _warn(message: str) -> None:
    import logging

    logging.getLogger("irc").warning("warning: %s", message)


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)


def _checksum(name: str, content: bytes) -> bytes:
    checksum = hashlib.sha256(name.encode())
    checksum.update(content)
    return checksum.digest()


def _blocks(size: int) -> int:
    return -(-size // _BLOCK)


def _limit() -> int:
    megabytes = os.environ.get("IRC_CACHE_MB", "").strip() or str(DEFAULT_MEGABYTES)
    if not megabytes.isdecimal():
        from irc.ir import Error

        raise Error(f"IRC_CACHE_MB must be a whole number of megabytes, not '{megabytes}'")
    return int(megabytes) << 20


def _trim(folder: Path, most_blocks: int) -> int:
    """Removes the entries that were used longest ago, and gives the blocks that are left. A library
    that is in use stays loaded."""
    entries = []
    for name in filter(_ENTRY.fullmatch, os.listdir(folder)):
        with suppress(FileNotFoundError):
            status = os.lstat(folder / name)
            entries.append((status.st_atime_ns, _blocks(status.st_size), name))
    total = sum(blocks for _, blocks, _ in entries)
    for _, blocks, name in sorted(entries):
        if total > most_blocks:
            with suppress(OSError):
                os.unlink(folder / name)
            total -= blocks
    return total
