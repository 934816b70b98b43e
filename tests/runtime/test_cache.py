import os
import subprocess
import sys

import pytest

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


def test_other_flags_get_other_entries(start, tmp_path):
    assert EXPECTED in output(start())
    count = len(libraries(tmp_path))
    assert EXPECTED in output(start(CC="cc -DOTHER"))
    assert len(libraries(tmp_path)) == 2 * count


def test_a_cache_that_cannot_be_written_only_costs_time(start, tmp_path):
    assert EXPECTED in output(start(IRC_CACHE_DIR=str(tmp_path / "add.mlir" / "cache")))


def test_a_missing_compiler_says_how_to_get_one(start):
    process = start(CC="no-such-compiler")
    message = output(process)
    assert process.returncode == 1
    assert "cannot run the C compiler 'no-such-compiler'" in message
    assert "apt install" in message and "Traceback" not in message
