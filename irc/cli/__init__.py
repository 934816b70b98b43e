"""The `irc` command."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence

INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command line, and gives its exit status."""
    if argv is None:
        # Most objects live as long as the process, so looking for garbage is mostly wasted.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
        sys.stdout = sys.stdout or io.StringIO()  # A service may start without one.
    try:
        # Ctrl-C may come while NumPy is still being imported.
        from irc.cli.commands import run_command_line

        return run_command_line(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return INTERRUPTED
