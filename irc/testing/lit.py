"""Golden tests under LLVM's lit."""

from typing import Any

from lit.formats import ShTest

from irc.testing.run_lines import FILECHECK, environment


def configure(config: Any) -> None:
    """All that a `lit.cfg.py` needs to call."""
    config.name, config.suffixes, config.test_format = "irc", [".mlir"], ShTest()
    config.substitutions.append(FILECHECK)
    config.environment.update(environment())
