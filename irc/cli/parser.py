"""argparse, with irc's errors and mlir-opt's way of naming passes."""

from __future__ import annotations

import argparse
import re
from typing import NoReturn

from irc.ir.diagnostics import Error, suggestion


class CommandParser(argparse.ArgumentParser):
    takes_passes = False
    """Whether flags that it does not know name passes. They end up in `pass_flags`, in order."""

    def __init__(self, name: str, description: str | None) -> None:
        super().__init__(
            name,
            usage="%(prog)s FILE [options]",
            description=description,
            allow_abbrev=False,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    @property
    def flags(self) -> list[str]:
        return list(self._option_string_actions)

    def read(self, words: list[str]) -> argparse.Namespace:
        known, pass_flags = [], []
        for word in words:
            # As in LLVM's tools, a long flag may have one dash.
            word = f"-{word}" if re.match(r"-(?!inf|nan)[a-z][a-z-]+(=|$)", word) else word
            flag = word.partition("=")[0]
            if not word.startswith("--") or flag in self.flags:
                known.append(word)
            elif self.takes_passes and not self._is_closest_to_a_flag(flag):
                pass_flags.append(word)
            else:
                self.error(f"unknown option '{flag}'{suggestion(flag, self.flags)}")
        return self.parse_args(known, argparse.Namespace(file="-", pass_flags=pass_flags))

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
