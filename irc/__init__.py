"""A tensor compiler that one person can read.

Names are imported when first used, because every command starts by importing this package.
"""

import importlib
import importlib.util
from typing import TYPE_CHECKING, Any

importlib.import_module("irc.system.forking")  # Before anything is imported lazily.

if TYPE_CHECKING:
    import numpy

    from irc import extend as extend
    from irc import nn as nn
    from irc import onnx as onnx
    from irc import random as random
    from irc.frontend.api import *  # noqa: F403
    from irc.frontend.compiled import compile as compile
    from irc.frontend.compiled import weights as weights
    from irc.frontend.loading import load as load
    from irc.frontend.loading import parse as parse
    from irc.frontend.quantization import quantize as quantize
    from irc.frontend.training import train as train
    from irc.ir import Error as Error
    from irc.ir import Module as Module
    from irc.ir.plugins import load_plugin as load_plugin

    bfloat16: numpy.dtype[Any]

__version__ = "0.1.0"
__array_api_version__ = "2024.12"

_API = "irc.frontend.api"
_HOMES = {
    "Error": "irc.ir",
    "Module": "irc.ir",
    "compile": "irc.frontend.compiled",
    "weights": "irc.frontend.compiled",
    "load": "irc.frontend.loading",
    "load_plugin": "irc.ir.plugins",
    "parse": "irc.frontend.loading",
    "quantize": "irc.frontend.quantization",
    "train": "irc.frontend.training",
}


def __array_namespace_info__() -> Any:
    return importlib.import_module("irc.frontend.namespace.dtypes").NamespaceInfo()


def __dir__() -> list[str]:
    api = [name for name in dir(importlib.import_module(_API)) if not name.startswith("_")]
    return sorted([*api, *_HOMES, "bfloat16", "nn", "random"])


def _find(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if name == "bfloat16":
        return importlib.import_module("irc.ir.types").bf16.dtype
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    if name.isidentifier() and not name.startswith("_"):
        if importlib.util.find_spec(f"irc.{name}"):
            return importlib.import_module(f"irc.{name}")
        if hasattr(api := importlib.import_module(_API), name):
            return getattr(api, name)
    raise AttributeError(f"module 'irc' has no attribute '{name}'", name=name)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name != "Error" and not name.startswith("_"):
            importlib.import_module("irc.ir.plugins").load_installed_plugins()
        value = globals()[name] = _find(name)
        return value
