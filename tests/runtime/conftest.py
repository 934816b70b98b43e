import os
import signal
import tempfile
import traceback

import pytest


class Child:
    """A function in a forked process, which has a process group of its own."""

    def __init__(self, function, *arguments):
        if (pid := os.fork()) == 0:
            try:
                os.setpgid(0, 0)
                os._exit(function(*arguments) or 0)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        self.pid, self.status = pid, None

    def wait(self):
        if self.status is None:
            self.status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self.status

    def kill(self, with_children=True):
        try:
            (os.killpg if with_children else os.kill)(self.pid, signal.SIGKILL)
        except ProcessLookupError:
            os.kill(self.pid, signal.SIGKILL)
        return self.wait()


@pytest.fixture
def fork():
    children = []
    yield lambda *call: children.append(Child(*call)) or children[-1]
    for child in children:
        if child.status is None:
            child.kill()


@pytest.fixture
def folders(tmp_path, monkeypatch):
    """A new working folder, temporary folder and cache. It gives all that is unfinished in them."""
    for name in ("work", "temporary"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    monkeypatch.setenv("IRC_CACHE_DIR", str(tmp_path / "cache"))
    patterns = ("*/.irc-draft-*", "work/*.spare", "temporary/*")
    return lambda: [path for pattern in patterns for path in tmp_path.glob(pattern)]
