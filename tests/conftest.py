"""Fixtures for all tests. irc's own pytest plugin collects tests/golden."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

from irc.testing.run_lines import run_in_process


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs only with --slow, or when -m asks for it")
    cache = tempfile.TemporaryDirectory(prefix="irc-test-cache-")
    config.add_cleanup(cache.cleanup)
    os.environ["IRC_CACHE_DIR"] = cache.name
    # Commands that tests start find the irc and filecheck of this environment.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # Open MPI stays on this machine, whoever runs it and however few cores it has.
    os.environ.update(
        OMPI_ALLOW_RUN_AS_ROOT="1",
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
        OMPI_MCA_rmaps_base_oversubscribe="1",
        OMPI_MCA_btl="self,vader",
        OMPI_MCA_pml="ob1",
        OMPI_MCA_oob_tcp_if_include="lo",
    )


def pytest_collection_modifyitems(config, items):
    if not config.getoption("slow") and "slow" not in config.getoption("markexpr"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture(params=["c", "interpreter"])
def backend(request):
    return request.param


@pytest.fixture
def cli():
    """`cli("opt", path, stdin=text)` runs an irc command line in this process."""
    return lambda *words, stdin="": run_in_process(["irc", *map(str, words)], stdin)
