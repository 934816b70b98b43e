"""A module on disk: `x.mlir`, and its large tensors in `x.safetensors`, which the text names.

graph.variable @w {init = #irc.stored<"x.safetensors", "w"> : tensor<784x10xf32>}
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from irc.ir.attributes import DenseElements, DialectAttribute, map_attribute
from irc.ir.diagnostics import Error, Location
from irc.ir.files import PathLike, read_metadata, read_tensors, replacing, write_pair
from irc.ir.literals import quote, unquote
from irc.ir.module import Module, symbol_name
from irc.ir.op import Op
from irc.ir.printer import PrintOptions, print_ir
from irc.ir.types import Array, type_of

STORED = "#irc.stored"
MODULE_KEY = "irc.module"
"""In a safetensors file's metadata: the name of the module's text, whose tensors it holds."""

_LARGEST_INLINE_COUNT = 100
_REFERENCE = re.compile(r'\s*("(?:[^"\\]|\\.)*")\s*,\s*("(?:[^"\\]|\\.)*")\s*')


def save_module(module: Module, path: PathLike, options: PrintOptions | None = None) -> None:
    path, module = Path(path), module.copy()
    if path.suffix.lower() == ".onnx":
        raise Error("irc writes text, not ONNX; name the file .mlir", Location(str(path)))
    companion = path.with_suffix(".safetensors") if path.name else path
    tensors: dict[str, Array] = {}

    def store(op: Op, value: Any) -> Any:
        if not isinstance(value, DenseElements) or value.array.size <= _LARGEST_INLINE_COUNT:
            return value
        if value.splat is not None:
            return value
        # Variables keep their names, so that the file also serves as weights. Other tensors are
        # named after their contents, so that no other text can mistake them for its own.
        name = symbol_name(op) if value is op.attributes.get("init") else None
        name = name or f"irc.constant.{_digest(value)}"
        tensors[name] = value.array
        return DialectAttribute(STORED, f"{quote(companion.name)}, {quote(name)}", value.type)

    is_file = path.is_file() or not path.exists()
    if is_file and (options is None or options.elide_larger_than is None):
        _map_attributes(module, store)
    if tensors and companion == path:
        raise Error("the text of a module needs another suffix, such as .mlir", Location(str(path)))
    text = print_ir(module, options) + "\n"

    def text_naming(file: str) -> str:
        return text.replace(f"{STORED}<{quote(companion.name)}", f"{STORED}<{quote(file)}")

    if tensors and _needs_writing(companion, tensors, path.name):
        return write_pair(path, text_naming, companion, tensors, {MODULE_KEY: path.name})
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def _digest(dense: DenseElements) -> str:
    return hashlib.sha256(str(dense.type).encode() + dense.array.tobytes()).hexdigest()[:16]


def _needs_writing(path: Path, tensors: dict[str, Array], owner: str) -> bool:
    if not path.exists() or read_metadata(path).get(MODULE_KEY) == owner:
        return True
    present = {name: DenseElements(array) for name, array in read_tensors(path).items()}
    if any(present.get(name) != DenseElements(array) for name, array in tensors.items()):
        message = "saving the module would overwrite these other tensors; choose another name"
        raise Error(message, Location(str(path)))
    return False


def data_file(model: Path, name: str) -> Path:
    """The file that a model names, which must be in its folder once all links are followed."""
    named = model.parent / name.replace("\0", "\ufffd")
    path = Path(os.path.realpath(named))
    # A download cache links both the model and its data into one other folder.
    folders = os.path.realpath(model.parent), os.path.dirname(os.path.realpath(model))
    if not any(map(path.is_relative_to, folders)):
        raise Error(f"'{name}' is outside the model's folder, in {path}")
    if os.path.exists(path) and not os.path.isfile(path):
        raise Error(f"'{name}' is not a file")
    return named


def load_stored(module: Module, path: Path) -> None:
    """Replaces each reference to a stored tensor by its elements. `path` is that of the text."""

    @cache
    def tensors_of(file: str) -> dict[str, Array]:
        module.data_files += (data_file(path, file),)
        return read_tensors(module.data_files[-1])

    def load(op: Op, value: Any) -> Any:
        if not isinstance(value, DialectAttribute) or value.name != STORED:
            return value
        try:
            reference = _REFERENCE.fullmatch(value.body or "")
            if reference is None or value.type is None:
                raise Error(f'a stored tensor is written {STORED}<"file", "name"> : tensor<...>')
            file, name = map(unquote, reference.groups())
            array = tensors_of(file).get(name)
            if array is None:
                raise Error(f"{file} has no tensor '{name}'")
            if type_of(array) != value.type:
                raise Error(f"'{name}' in {file} is {type_of(array)}, not {value.type}")
        except Error as error:
            place = f"{error.location}: " if error.location else ""
            raise Error(place + error.message, op.location) from None
        return DenseElements(array)

    _map_attributes(module, load)


def _map_attributes(module: Module, change: Callable[[Op, Any], Any]) -> None:
    for op in module.walk():
        if op.attributes:
            op.attributes = map_attribute(partial(change, op), op.attributes)
