"""The transformations, one a file, grouped by the level that they work on."""

import importlib
import pkgutil

from irc.ir.pass_manager import PASSES, Pass


def all_passes() -> dict[str, type[Pass]]:
    """Every pass by name. A pass registers itself when its file is imported, which this sees to."""
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(module.name)
    return PASSES
