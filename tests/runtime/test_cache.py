import os
import platform
import subprocess
import sys

import numpy as np
import pytest

import irc
from irc.system import cache_folder

PROGRAM = """func.func @main(%x: tensor<4xf32>, %i: tensor<i32>) {
  %table = graph.constant dense<[10.0, 20.0, 30.0]>
  %picked = graph.gather %table, %i
  %y = graph.add %x, %picked
  return %y
}"""
EXPECTED = "[21., 21., 21., 21.]"


@pytest.fixture
def start(tmp_path):
    (tmp_path / "add.mlir").write_text(PROGRAM)

    def start(index=1, **variables):
        command = [
            sys.executable,
            "-m",
            "irc",
            "run",
            "add.mlir",
            "--input",
            "4xf32=1",
            f"i32={index}",
        ]
        environment = {**os.environ, "IRC_CACHE_DIR": str(tmp_path / "cache"), **variables}
        return subprocess.Popen(
            command,
            cwd=tmp_path,
            env=environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    return start


def output(process):
    return process.communicate()[0]


def libraries(tmp_path):
    return {path: path.stat().st_mtime_ns for path in (tmp_path / "cache").glob("*.so")}


def test_processes_fill_one_cache_together(start, tmp_path):
    assert all(EXPECTED in output(process) for process in [start() for _ in range(8)])
    assert (tmp_path / "cache").stat().st_mode & 0o077 == 0


def test_a_second_run_compiles_nothing_and_still_locates_errors(start, tmp_path):
    assert EXPECTED in output(start())
    before = libraries(tmp_path)
    assert EXPECTED in output(start())
    message = output(start(index=3))
    assert "add.mlir:3:13: error: index 3 is out of range [0, 3)" in message
    assert "graph.gather %table" in message
    assert libraries(tmp_path) == before


def test_a_changed_constant_is_noticed(start, tmp_path):
    assert EXPECTED in output(start())
    (tmp_path / "add.mlir").write_text(PROGRAM.replace("20.0", "40.0"))
    assert "[41., 41., 41., 41.]" in output(start())


def test_damaged_entries_are_built_again(start, tmp_path):
    assert EXPECTED in output(start())
    for path in (tmp_path / "cache").iterdir():
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert EXPECTED in output(start())


BASELINE = "x86-64" if platform.machine() == "x86_64" else "armv8-a"


@pytest.mark.parametrize("flag", ["-DOTHER", f"-march={BASELINE}"])
def test_other_flags_and_cpus_get_other_entries(flag, start, tmp_path):
    assert EXPECTED in output(start())
    count = len(libraries(tmp_path))
    assert EXPECTED in output(start(CC=f"cc {flag}"))
    assert len(libraries(tmp_path)) == 2 * count


def test_a_cache_that_cannot_be_written_only_costs_time(start, tmp_path):
    assert EXPECTED in output(start(IRC_CACHE_DIR=str(tmp_path / "add.mlir" / "cache")))


def test_large_integer_weights_skip_the_passes_and_stay_out_of_the_cache(cache, monkeypatch):
    x = np.random.default_rng(0).integers(0, 256, (3, 2100), np.uint8)

    def check(seed):
        w = np.random.default_rng(seed).integers(-128, 128, (2100, 2100), np.int8)
        np.testing.assert_array_equal(irc.jit(lambda x: x @ w)(x), x.astype(int) @ w)

    check(1)
    monkeypatch.delattr("irc.runtime.backends._compile")
    check(2)
    assert sum(path.stat().st_size for path in cache.iterdir()) < 1 << 20


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("IRC_CACHE_DIR", str(tmp_path / "shared" / "cache"))
    return cache_folder.private_folder()


NAMES = [cache_folder.name_for(number, suffix=".note") for number in range(40)]


def test_the_entries_used_longest_ago_make_room(cache, monkeypatch):
    monkeypatch.setenv("IRC_CACHE_MB", "1")
    (cache / "notes.txt").write_text("not irc's")
    for name in NAMES:
        cache_folder.write(name, bytes(100_000))
        assert cache_folder.read(NAMES[0]) and cache_folder.read(name)
        assert sum(path.stat().st_size for path in cache.iterdir()) <= 1 << 20
    assert cache_folder.read(NAMES[1]) is None and cache_folder.read(NAMES[-5])
    assert (cache / "notes.txt").exists()


def test_an_entry_cannot_stand_in_for_another(cache):
    cache_folder.write(NAMES[0], b"code")
    (cache / NAMES[0]).rename(cache / NAMES[1])
    assert cache_folder.read(NAMES[1]) is None


@pytest.mark.parametrize("level", range(3), ids=["entry", "folder", "parent"])
def test_what_others_could_write_is_not_used(cache, level):
    cache_folder.write(NAMES[0], b"code")
    path = [cache / NAMES[0], cache, cache.parent][level]
    mode = path.stat().st_mode
    assert mode & 0o077 == 0
    path.chmod(mode | 0o002)
    assert cache_folder.read(NAMES[0]) is None
    path.chmod(mode)
    assert cache_folder.read(NAMES[0]) == b"code"
    if os.geteuid() == 0:
        os.chown(path, 12345, -1)
        assert cache_folder.read(NAMES[0]) is None


def test_each_user_gets_a_folder_inside_one_like_tmp(cache):
    cache.chmod(0o1777)
    cache_folder.write(NAMES[0], b"code")
    assert (cache / f"irc-{os.geteuid()}" / NAMES[0]).exists()


def test_an_open_folder_stays_empty_and_is_pointed_out(start, tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache").chmod(0o777)
    printed = output(start())
    assert EXPECTED in printed and printed.count("other users can change") == 1
    assert not list((tmp_path / "cache").iterdir())


def test_a_missing_compiler_says_how_to_get_one(start):
    process = start(CC="no-such-compiler")
    message = output(process)
    assert process.returncode == 1
    assert "cannot run the C compiler 'no-such-compiler'" in message
    assert "apt install" in message and "Traceback" not in message
