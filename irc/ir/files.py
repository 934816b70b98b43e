"""Reading and writing files so that failures name the file, and never cost the old contents."""

from __future__ import annotations

import glob
import itertools
import mmap
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np

from irc.ir.diagnostics import Error, Location
from irc.ir.types import Array, bf16
from irc.system.interrupts import interrupts_deferred
from irc.system.scratch import scratch_folder

PathLike: TypeAlias = str | os.PathLike[str]

_ALIGNMENT = 128
_LEAST_SPILLED_BYTES = 1 << 20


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
    elif os.path.exists(output):
        return
    if not os.access(folder, os.W_OK):
        raise Error("the folder of the output cannot be written", place)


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


class _Spilled(mmap.mmap):
    """A mapping whose pages can be dropped, since its file keeps what they hold."""


def spill(arrays: Iterable[Array]) -> list[Array]:
    """Read-only, aligned copies in one unlinked temporary file, which take memory only while they
    are in use. The arrays are taken one at a time, so a generator need never hold them all."""
    places = []
    try:
        with tempfile.TemporaryFile(prefix="irc-weights-") as file:
            for array in arrays:
                places.append((array.shape, array.dtype, file.tell()))
                file.write(np.ravel(array).view(np.uint8).data)
                file.write(bytes(-array.nbytes % _ALIGNMENT))
            file.write(bytes(_ALIGNMENT))  # An empty file cannot be mapped.
            file.flush()
            mapping = _Spilled(file.fileno(), 0, access=mmap.ACCESS_READ)
    except OSError as error:
        raise file_error(error, tempfile.gettempdir()) from None
    return [np.ndarray(shape, dtype, mapping, offset) for shape, dtype, offset in places]


def _mapping_of(array: Array) -> _Spilled | None:
    owner: object = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return owner if isinstance(owner, _Spilled) else None


def is_spilled(array: Array) -> bool:
    """Whether `array` comes from `spill`, so that nothing can ever change it."""
    return _mapping_of(array) is not None


def release(array: Array) -> None:
    """Gives the pages of a spilled array back to the system. They return when it is next read."""
    if array.size and (mapping := _mapping_of(array)):
        first = np.frombuffer(mapping, np.uint8).ctypes.data
        start, stop = (end - first for end in np.lib.array_utils.byte_bounds(array))
        start -= start % mmap.PAGESIZE
        mapping.madvise(mmap.MADV_DONTNEED, start, stop - start)


@contextmanager
def _safetensors_errors(path: PathLike, doing: str) -> Iterator[None]:
    from safetensors import SafetensorError

    try:
        yield
    except OSError as error:
        raise file_error(error, path) from None
    except (SafetensorError, TypeError, ValueError, AttributeError) as error:
        reason = str(error).replace(
            "Error while deserializing header", "it is cut short or damaged"
        )
        raise Error(f"cannot {doing} it as safetensors: {reason}", Location(str(path))) from None


def read_metadata(path: PathLike) -> dict[str, str]:
    from safetensors import safe_open

    with _safetensors_errors(path, "read"):
        open(path, "rb").close()  # Python's error says more than the library's.
        with safe_open(path, "np") as file:
            return file.metadata() or {}


def read_tensors(path: PathLike) -> dict[str, Array]:
    """The tensors of a large file are spilled, and so read-only."""
    from safetensors import safe_open

    with _safetensors_errors(path, "read"):
        open(path, "rb").close()
        with safe_open(path, "np") as file:
            names = file.keys()
            if any(file.get_slice(name).get_dtype() == "BF16" for name in names):
                _ = bf16.dtype  # It teaches NumPy the type.
            keep = spill if os.path.getsize(path) >= _LEAST_SPILLED_BYTES else list
            return dict(zip(names, keep(map(file.get_tensor, names)), strict=True))


def write_tensors(
    path: PathLike, tensors: Mapping[str, Array], metadata: dict[str, str] | None = None
) -> None:
    with replacing(path) as draft, _safetensors_errors(path, "write"):
        _draft_tensors(draft, tensors, metadata)


def _draft_tensors(
    draft: Path, tensors: Mapping[str, Array], metadata: dict[str, str] | None
) -> None:
    from safetensors.numpy import save_file

    # The library writes an array's memory as it lies, whatever its strides, to a private file.
    dense = {str(name): np.asarray(array, order="C") for name, array in tensors.items()}
    draft.touch()
    mode = draft.stat().st_mode
    save_file(dense, draft, metadata)
    draft.chmod(mode)


def write_pair(
    path: Path,
    text_naming: Callable[[str], str],
    companion: Path,
    tensors: Mapping[str, Array],
    metadata: dict[str, str],
) -> None:
    """Writes a text and the file of tensors that it names. Two files cannot be replaced at once,
    so the new text first names a spare copy. Whenever this is killed, the text has its tensors."""
    spare = companion.with_name(f"{companion.name}.{os.urandom(4).hex()}.spare")
    detour = [spare, path] if path.exists() and companion.exists() else []
    with replacing_all([*detour, companion, path]) as drafts:
        with _safetensors_errors(companion, "write"):
            _draft_tensors(drafts[-2], tensors, metadata)
        drafts[-1].write_text(text_naming(companion.name), encoding="utf-8")
        if detour:
            shutil.copyfile(drafts[-2], drafts[0])
            shutil.copymode(companion, drafts[0])
            drafts[1].write_text(text_naming(spare.name), encoding="utf-8")
    for each in companion.parent.glob(f"{glob.escape(companion.name)}.{'[0-9a-f]' * 8}.spare"):
        each.unlink(missing_ok=True)
