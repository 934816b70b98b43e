import re
import shlex
import stat
from pathlib import Path

import numpy as np
import pytest

import irc
from irc.cli.support.pass_flags import pass_from_flag
from irc.codegen.emitter import Emitter
from irc.codegen.source import CSource
from irc.ir import OPS
from irc.passes import all_passes
from irc.passes.graph.optimize.cse import Cse
from irc.passes.kernel.fuse import Fuse
from irc.testing.run_lines import run_lines

TEXT = """func.func @main(%x: tensor<3xf32>) {
  %y = graph.cosh %x
  %z = graph.multiply %y, 1.0625
  return %z
}
"""


def crash(*arguments):
    raise KeyError("planted\n// RUN: touch ran")


def reproducer_in(report):
    (path,) = re.findall(r"irc test (\S+)", report)
    assert stat.S_IMODE(Path(path).parent.stat().st_mode) == 0o700
    with run_lines(Path(path)) as (lines, _):
        assert len(lines) == 1
    return Path(path)


@pytest.mark.parametrize(
    "command", ["opt --compile", "emit-c", "run --input 3xf32=1", "build -o b"]
)
def test_a_crash_in_a_pass(command, cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Fuse, "run", crash)
        done = cli(*command.split(), "-", stdin=TEXT)
        assert done.returncode == 70 and done.stderr.count("\n") == 2
        assert done.stderr.startswith("internal error: KeyError in crash: 'planted")
        path = reproducer_in(done.stderr)
        assert "graph.cosh" in path.read_text() and "Traceback" in path.read_text()
        replayed = cli("test", path)
        assert replayed.returncode == 1 and "KeyError in crash" in replayed.stderr
    assert cli("test", path).stdout == "1 passed\n"


def test_python_gets_the_exception_and_a_reproducer_with_its_constants(cli, monkeypatch):
    monkeypatch.setattr(Fuse, "run", crash)
    table = np.arange(500, dtype=np.float32)
    with pytest.raises(KeyError) as raised:
        irc.jit(lambda x: irc.cosh(x) * table)(table)
    path = reproducer_in(*raised.value.__notes__)
    assert path.with_suffix(".safetensors").exists()
    assert "KeyError in crash" in cli("test", path).stderr


def test_a_pass_that_breaks_the_ir(cli, monkeypatch):
    def drop_cosh(self, module):
        next(op for op in module.walk() if type(op) is OPS["graph.cosh"]).detach()

    monkeypatch.setattr(Cse, "run", drop_cosh)
    report = cli("opt", "--dce", "--cse", "--inline", stdin=TEXT).stderr
    assert "the IR was valid before the pass 'cse'" in report
    path = reproducer_in(report)
    assert path.read_text().partition("\n")[0].endswith("--dce --cse")
    assert "not defined before it" in cli("test", path).stderr


def test_a_crash_outside_the_passes_is_replayed_by_the_whole_command(cli, monkeypatch):
    monkeypatch.setattr(Emitter, "entry", crash)
    Path("it's 100%s.mlir").write_text(f"// RUN: touch ran\n{TEXT}")
    done = cli("emit-c", "it's 100%s.mlir", "-o", "$(touch ran)\n%s.c")
    path = reproducer_in(done.stderr)
    Path("it's 100%s.mlir").unlink()
    # The replay is another process, in which nothing is wrong.
    assert cli("test", path).stdout == "1 passed\n"
    assert "cosh" in Path("$(touch ran)\n%s.c").read_text() and not Path("ran").exists()


def test_a_crash_in_the_emitter_and_c_that_does_not_compile(cli, monkeypatch):
    model = irc.parse(TEXT.replace("1.0625", "1.125"))
    with monkeypatch.context() as patch, pytest.raises(KeyError) as raised:
        patch.setattr(Emitter, "entry", crash)
        irc.compile(model).main([1, 2, 3])
    assert "loop.store" in reproducer_in(*raised.value.__notes__).read_text()
    monkeypatch.setattr(CSource, "units", lambda *_: ["int f(void) { return }\n"])
    with pytest.raises(irc.Error, match="the C compiler") as raised:
        irc.compile(model).main([1, 2, 3])
    path = reproducer_in(str(raised.value))
    assert "| cc " in path.read_text() and cli("test", path).stdout == "1 passed\n"


def test_a_user_s_error_leaves_nothing(cli, tmp_path):
    assert cli("opt", "--autodiff=func=none", stdin=TEXT).returncode == 1
    assert not list(tmp_path.glob("irc-reproducer-*"))


@pytest.mark.parametrize(
    "flag",
    [
        *(f"--{name}" for name in ("cse", "compile=target=portable", "vmap=size=3")),
        "--train-step=momentum=0.5 train-only=a,b takes-rows weight-decay=0",
        "--autodiff=func=" + shlex.quote('it\'s "f"'),
    ],
)
def test_a_pass_is_spelled_as_it_is_read(flag):
    original = pass_from_flag(flag)
    assert type(original) in all_passes().values() and pass_from_flag(original.flag) == original
