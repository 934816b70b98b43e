"""argparse, with irc's errors and mlir-opt's way of naming passes."""

from __future__ import annotations

import argparse
import re
from typing import NoReturn

from irc.ir.diagnostics import Error, suggestion
from irc.ir.pass_manager import PASSES
from irc.ir.plugins import is_foreign, load_plugin


class CommandParser(argparse.ArgumentParser):
    takes_passes = False
    """Whether flags that it does not know name passes. They end up in `pass_flags`, in order.
    Other commands only take the passes of plugins, which end up in `first_passes`."""

    def __init__(self, name: str, description: str | None) -> None:
        super().__init__(
            name,
            usage="%(prog)s FILE [options]",
            description=description,
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        self.add_argument(
            "--load",
            action="append",
            metavar="PLUGIN",
            help="a Python file or module with more ops, gradient rules and passes",
        )

    @property
    def flags(self) -> list[str]:
        return list(self._option_string_actions)

    def read(self, words: list[str]) -> argparse.Namespace:
        # As in LLVM's tools, a long flag may have one dash.
        words = [re.sub(r"^(?=-(?!inf|nan)[a-z][a-z-]+(=|$))", "-", word) for word in words]
        # Plugins come first, since they bring flags of their own.
        for plugin in CommandParser(self.prog, None)._plugins(words):
            load_plugin(plugin)
        added = [f"--{name}" for name, kind in PASSES.items() if is_foreign(kind)]
        known, pass_flags, first_passes = [], [], []
        for word in words:
            flag = word.partition("=")[0]
            if not word.startswith("--") or flag in self.flags:
                known.append(word)
            elif self.takes_passes and not self._is_closest_to_a_flag(flag):
                pass_flags.append(word)
            elif flag in added:
                first_passes.append(word)
            else:
                self.error(f"unknown option '{flag}'{suggestion(flag, self.flags + added)}")
        start = argparse.Namespace(file="-", pass_flags=pass_flags, first_passes=first_passes)
        return self.parse_args(known, start)

    def _plugins(self, words: list[str]) -> list[str]:
        return self.parse_known_args([x for x in words if x not in ("-h", "--help")])[0].load or []

    def _is_closest_to_a_flag(self, flag: str) -> bool:
        from irc.passes import all_passes

        passes = [f"--{name}" for name in all_passes()]
        return suggestion(flag, passes + self.flags) != suggestion(flag, passes)

    def format_help(self) -> str:
        if not self.takes_passes:
            return super().format_help()
        from irc.cli.pass_flags import describe_passes

        return f"{super().format_help()}\n{describe_passes()}"

    def error(self, message: str) -> NoReturn:
        raise Error(message).note(f"`{self.prog} --help` lists the options")
