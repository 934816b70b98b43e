"""The `irc` command."""

import sys
from collections.abc import Sequence

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command line, and gives its exit status."""
    try:
        # Ctrl-C may come while NumPy is still being imported.
        from irc.cli.commands import run_command_line

        return run_command_line(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return INTERRUPTED
