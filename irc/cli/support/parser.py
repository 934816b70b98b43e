"""argparse, with irc's errors and mlir-opt's way of naming passes."""

from __future__ import annotations

import argparse
import re
from typing import NoReturn

from irc.ir.diagnostics import Error, suggestion
from irc.ir.pass_manager import PASSES
from irc.ir.plugins import is_foreign, load_plugin


class CommandParser(argparse.ArgumentParser):
    """It leaves passes in the arguments: in `passes` after `add_passes`, and otherwise, for the
    flags of plugins' passes, in `first_passes`."""

    _takes_passes = False

    def __init__(self, name: str, description: str | None) -> None:
        super().__init__(
            name,
            usage="%(prog)s FILE [options]",
            description=description,
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        self._negative_number_matcher = re.compile(r"-\.?\d")  # Its own misses -1e-3.
        self.add_argument(
            "--load",
            action="append",
            default=[],
            metavar="PLUGIN",
            help="a Python file or module with more ops, gradient rules and passes",
        )

    def add_passes(self) -> None:
        self._takes_passes = True
        self.add_argument(
            "--pass-pipeline",
            metavar="P",
            help="passes as text: builtin.module(cse,func.func(dce))",
        )

    @property
    def flags(self) -> list[str]:
        return list(self._option_string_actions)

    def read(self, words: list[str]) -> argparse.Namespace:
        # As in LLVM's tools, a long flag may have one dash.
        words = [re.sub(r"^(?=-[a-z][a-z-]+(=|$))", "-", word) for word in words]
        # Plugins come first, since they bring flags of their own.
        for plugin in CommandParser(self.prog, None)._plugins(words):
            load_plugin(plugin)
        added = [f"--{name}" for name, kind in PASSES.items() if is_foreign(kind)]
        known, pass_flags = [], []
        for word in words:
            flag = word.partition("=")[0]
            if not word.startswith("--") or flag in (*self.flags, "--"):
                known.append(word)
            elif flag in added or (self._takes_passes and not self._is_closest_to_a_flag(flag)):
                pass_flags.append(word)
            else:
                self.error(f"unknown option '{flag}'{suggestion(flag, self.flags + added)}")
        start = argparse.Namespace(file="-", pass_pipeline=None, passes=[], first_passes=[])
        arguments = self.parse_args(known, start)
        if pass_flags or arguments.pass_pipeline is not None:
            from irc.cli.support.pass_flags import named_passes

            passes = arguments.passes if self._takes_passes else arguments.first_passes
            passes += named_passes(pass_flags, arguments.pass_pipeline)
        return arguments

    def _plugins(self, words: list[str]) -> list[str]:
        return list(self.parse_known_args([x for x in words if x not in ("-h", "--help")])[0].load)

    def _is_closest_to_a_flag(self, flag: str) -> bool:
        from irc.passes import all_passes

        passes = [f"--{name}" for name in all_passes()]
        return suggestion(flag, passes + self.flags) != suggestion(flag, passes)

    def format_help(self) -> str:
        if not self._takes_passes:
            return super().format_help()
        from irc.cli.support.reference import passes_help

        return f"{super().format_help()}\n{passes_help()}"

    def error(self, message: str) -> NoReturn:
        raise Error(message).note(f"`{self.prog} --help` lists the options")
