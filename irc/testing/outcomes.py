"""Runs the test of `irc reduce` on a module, and tells what of its outcome has to stay."""

from __future__ import annotations

import math
import os
import re
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from irc.ir import Error, Module
from irc.ir.reproducers import save_test
from irc.testing.run_lines import environment, shell, substitute

_ERROR = re.compile(r"(?:internal error|\berror|^\w*(?:Error|Exception)): .*", re.MULTILINE)
_DETAIL = re.compile(r"\w+<[^>]*>|\[[^\]]*\]|\([^)]*\)|[%@][\w$.]+|\S*/\S*|[-+]?\d[\w.+-]*")


@dataclass(frozen=True)
class Outcome:
    status: int | None
    """None for a run that was stopped."""
    gist: tuple[str, ...]
    message: str = field(compare=False)

    def __str__(self) -> str:
        status = "a timeout" if self.status is None else f"status {self.status}"
        return f"{status}, with '{self.message}'" if self.message else status


@dataclass
class Trial:
    command: str
    head: str
    """The RUN lines, which every candidate keeps."""
    match: re.Pattern[str] | None
    timeout: float | None
    count: int = 0

    def calibrate(self, module: Module) -> Outcome:
        """The outcome to keep. The time that it takes sets the limit of later runs."""
        start = time.monotonic()
        wanted = self.outcome(module)
        self.timeout = self.timeout or max(60, math.ceil(10 * (time.monotonic() - start)))
        if wanted.status in (126, 127):
            raise Error(f"the test cannot be run: {wanted.message or self.command}")
        if self.match and not wanted.gist:
            raise Error(f"the test prints nothing that matches '{self.match.pattern}'")
        if self.outcome(Module.empty()) == wanted:
            raise Error(f"the test gives the same for an empty module: {wanted}").note(
                "it has to fail on the file, or print what --match asks for"
            )
        return wanted

    def outcome(self, module: Module) -> Outcome:
        self.count += 1
        with tempfile.TemporaryDirectory(prefix="irc-reduce-") as folder:
            save_test(self.head, module, path := Path(folder, "candidate.mlir"))
            status, printed = self._run(path)
        if self.match:
            found = self.match.search(printed)
            return Outcome(status, ("",) * bool(found), found[0] if found else "")
        errors = _ERROR.findall(printed)
        gist = tuple(dict.fromkeys(_DETAIL.sub("", each) for each in errors))
        message = errors[-1] if errors else printed.strip()[-200:] * (status in (126, 127))
        return Outcome(status, gist, message)

    def _run(self, path: Path) -> tuple[int | None, str]:
        with open(path.with_name("output"), "w+", errors="replace") as output:
            # Its temporary files go with the folder, and its children with its process group.
            process = subprocess.Popen(
                shell(substitute(self.command, {"s": path})),
                env=environment() | {"TMPDIR": str(path.parent)},
                stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True,
            )  # fmt: skip
            try:
                status = process.wait(self.timeout)
            except subprocess.TimeoutExpired:
                status = None
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            output.seek(0)
            return status, output.read()
