"""Loads users' Python, which registers its ops, rules and passes by defining them."""

from __future__ import annotations

import glob
import importlib.util
import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import ModuleType

from irc.ir.diagnostics import Error, Location
from irc.ir.files import PathLike, file_error
from irc.ir.op import OPS, Op

GROUP = "irc.plugins"
"""The group of entry points."""

PLUGINS: dict[str, str | None] = {}
"""By the name of each plugin's module, what `--load` needs to find it; None if it is installed."""

_sources: dict[Path, bytes] = {}


def load_plugin(plugin: PathLike) -> ModuleType:
    """Loads a `.py` file, or a module by its name. A file runs again only if it has changed."""
    path = Path(plugin)
    if isinstance(plugin, str) and path.suffix != ".py" and not path.is_file():
        if not all(part.isidentifier() for part in plugin.split(".")):
            raise Error("a plugin is a .py file, or the name of a module", Location(plugin))
        if str(Path.cwd()) not in sys.path:  # It is there already under `python -m irc`.
            sys.path.append(str(Path.cwd()))
        with _loading(plugin, plugin):
            return importlib.import_module(plugin)
    try:
        source, path = path.read_bytes(), path.resolve()
    except OSError as error:
        raise file_error(error, plugin) from None
    module = _module_for(path)
    is_known = module.__name__ in sys.modules
    with _loading(module.__name__, str(path), may_replace=is_known):
        if sys.modules.get(module.__name__) is not module or _sources.get(path, source) != source:
            sys.modules[module.__name__], _sources[path] = module, b""
            # Python's bytecode cache would miss an edit that keeps the size, within a second.
            exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    _sources[path] = source
    return module


def _module_for(path: Path) -> ModuleType:
    """The file may import its neighbours, and goes by its own name unless that is another's.
    The source of an installed plugin takes the place of the installed copy."""
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("__file__") == str(path):
            return module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    name = path.stem
    found = name.isidentifier() and name not in sys.modules and importlib.util.find_spec(name)
    if not found or not found.origin or Path(found.origin).resolve() != path:
        name = f"plugin_{len(_sources)}"
    dotted = ".".join(path.with_suffix("").parts).removesuffix(".__init__")
    for installed, argument in PLUGINS.items():
        if argument is None and dotted.endswith(f".{installed}"):
            name, PLUGINS[installed] = installed, str(path)
    module = ModuleType(name)
    module.__file__ = str(path)
    module.__package__ = name if path.stem == "__init__" else name.rpartition(".")[0]
    if path.stem == "__init__":
        module.__path__ = [str(path.parent)]
    return module


@cache
def load_installed_plugins() -> None:
    """Imports the module of each entry point, and calls the function, if it names one."""
    # importlib.metadata alone would add a tenth to the start of every command.
    pattern = "*-info/entry_points.txt"
    lists = (Path(at, x) for at in sys.path for x in glob.iglob(pattern, root_dir=at or None))
    if not any(GROUP.encode() in each.read_bytes() for each in lists if each.is_file()):
        return
    from importlib.metadata import entry_points

    for point in sorted(entry_points(group=GROUP), key=lambda point: point.value):
        if point.module not in PLUGINS:
            try:
                with _loading(point.module, None):
                    if inspect.isfunction(loaded := point.load()):
                        loaded()
            except Error as error:
                del PLUGINS[point.module]
                package = point.dist.name if point.dist else point.name
                raise error.note(f"the installed package '{package}' names this plugin") from None


@contextmanager
def _loading(name: str, argument: str | None, may_replace: bool = False) -> Iterator[None]:
    importlib.import_module("irc.dialects")
    known = dict(OPS)
    PLUGINS.setdefault(name, argument)
    try:
        yield
    except (Exception, SystemExit) as error:
        problem = plugin_error(error) or Error(f"cannot load the plugin '{name}': {error}")
        raise problem from error
    for op_name, kind in list(OPS.items()):
        if known.get(op_name) is not kind and is_foreign(kind):
            if op_name in known and not may_replace:
                OPS[op_name] = known[op_name]
                raise Error(f"there is an op '{op_name}' already", definition_of(kind))
            _check_op(kind)


def _check_op(kind: type[Op]) -> None:
    from irc.ir.parser import parse

    if "." not in kind.name:
        raise Error(f"an op is named after its dialect, as 'my.{kind.name}'", definition_of(kind))
    if kind.grammar:
        try:
            parse("")
        except Exception as error:
            del OPS[kind.name]
            message = f"the grammar of '{kind.name}' is not valid: {error}"
            raise Error(message.strip(), definition_of(kind)) from None


def is_foreign(kind: type) -> bool:
    return not kind.__module__.startswith("irc.")


def definition_of(kind: type) -> Location:
    with suppress(OSError, TypeError):
        return Location(inspect.getfile(kind), inspect.getsourcelines(kind)[1], 1)
    return Location(kind.__module__)


def plugin_error(error: BaseException) -> Error | None:
    """`error` at the innermost line of a plugin that led to it, if one did."""
    import traceback

    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return Error(error.msg, Location(error.filename, error.lineno, error.offset or 1))
    packages = {name.partition(".")[0] for name in PLUGINS}
    frames = zip(
        traceback.walk_tb(error.__traceback__),
        traceback.extract_tb(error.__traceback__),
        strict=True,
    )
    places = [
        Location(line.filename, line.lineno or 1, (line.colno or 0) + 1)
        for (frame, _), line in frames
        if frame.f_globals.get("__name__", "").partition(".")[0] in packages
    ]
    if isinstance(error, Error):
        error.location = error.location or (places[-1] if places else error.location)
        return error
    return Error(f"{type(error).__name__}: {error}", places[-1]) if places else None
