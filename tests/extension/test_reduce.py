import signal
import subprocess
import time
from functools import partial
from pathlib import Path

import pytest

import irc
from irc.ir import PassManager
from irc.passes.kernel.fuse import Fuse
from irc.passes.kernel.lower_to_kernel import LowerToKernel
from irc.passes.pipeline import Compile
from irc.testing.reduce import smaller_modules

SAMPLES = Path(__file__).parents[2] / "samples"
SMALL = """func.func @main(%x: tensor<100x7xf32>, %y: tensor<7xf32>) {
  %a = graph.exp %x
  %b = graph.add %a, %y
  %c = graph.tanh %b
  return %c, %a
}
"""


def reduced(module, is_interesting):
    """The last module, and how many were tried. Each of them must read back."""
    tried, before = [], str(module)

    def test(candidate):
        tried.append(None)
        return is_interesting(irc.parse(str(candidate)))

    *_, last = smaller_modules(module, test)
    assert str(module) == before
    return last, len(tried)


def names(module):
    return [op.name for op in module.body.walk() if not op.is_terminator]


def test_thousands_of_ops_take_few_tries():
    kinds = {700: "sin", 1900: "cos"}
    ops = [f"%v{n + 1} = graph.{kinds.get(n, 'abs')} %v{n}" for n in range(3000)]
    text = "func.func @main(%v0: tensor<64xf32>) {{\n{}\nreturn %v3000\n}}".format("\n".join(ops))
    module, tries = reduced(irc.parse(text), lambda x: {"graph.sin", "graph.cos"} <= {*names(x)})
    assert names(module) == ["func.func", "graph.sin", "graph.cos"] and tries < 100


def test_functions_variables_calls_and_regions():
    module, _ = reduced(irc.load(SAMPLES / "lstm.mlir"), lambda x: "nn.lstm_cell" in names(x))
    assert names(module) == ["func.func", "nn.lstm_cell"] and not module.attributes


def test_an_op_that_must_stay_alive_and_large():
    def is_interesting(module):
        returned = [x for function in module.body for x in function.body.yielded]
        return any(x.op and x.op.name == "graph.add" and x.shape[0] >= 37 for x in returned)

    module, _ = reduced(irc.parse(SMALL), is_interesting)
    assert names(module) == ["func.func", "graph.add"] and "-> tensor<37x1xf32>" in str(module)


def test_a_signature_that_must_stay():
    def is_interesting(module):
        return "(%x: tensor<100x7xf32>, %y: tensor<7xf32>)" in str(module) and "tanh" in str(module)

    assert names(reduced(irc.parse(SMALL), is_interesting)[0]) == ["func.func", "graph.tanh"]


@pytest.mark.parametrize("passes", [[LowerToKernel(), Fuse()], [Compile()]], ids=["kernel", "loop"])
def test_lowered_modules(passes):
    PassManager().run(module := irc.parse(SMALL.replace("tanh", "negative")), passes)
    module, _ = reduced(module, lambda x: "loop.negative" in names(x))
    assert len(names(module)) <= 4


def test_the_command(cli):
    name, script = "it's $(touch ran).mlir", Path("my test; touch ran")
    Path(name).write_text(f"// RUN: true\n{SMALL}")
    script.write_text('#!/bin/sh\ngrep -q RUN "$1" && ! grep -q graph.tanh "$1"\n')
    script.chmod(0o700)
    done = cli("reduce", name, "--test", script, "-o", "small.mlir")
    assert "outcome: status 1" in done.stderr and "from 5 ops to 3" in done.stderr
    assert names(irc.load("small.mlir")) == ["func.func", "graph.tanh"]
    assert Path(name).read_text() == f"// RUN: true\n{SMALL}" and not Path("ran").exists()


def test_one_error_does_not_turn_into_another(cli):
    test = "grep -q graph.add %s && echo 'error: one' || echo 'error: other'; exit 1"
    assert "graph.add" in cli("reduce", "--test", test, stdin=SMALL).stdout
    assert "graph.exp" in cli("reduce", "--test=cat", r"--match=\.exp", stdin=SMALL).stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--test", "true"], "the same for an empty module"),
        (["--test", "no-such-command"], "the test cannot be run"),
        (["--test", "cat", "--match", "absent"], "prints nothing that matches"),
        (["--test", "cat", "--match", "("], "argument --match"),
        (["--test", "grep tanh", "-o", "./m.mlir"], "would overwrite an input"),
    ],
)
def test_refusals(flags, message, cli):
    Path("m.mlir").write_text(SMALL)
    done = cli("reduce", "m.mlir", *flags)
    assert done.returncode == 1 and message in done.stderr and Path("m.mlir").read_text() == SMALL


@pytest.mark.slow
def test_a_hang_is_an_outcome(cli):
    test = "! grep -q graph.tanh %s || sleep 1000"
    done = cli("reduce", "--test", test, "--timeout", "1", stdin=SMALL)
    assert "a timeout" in done.stderr and "graph.tanh" in done.stdout


def test_ctrl_c_keeps_the_best_so_far():
    Path("m.mlir").write_text(SMALL)
    test = "test ! -e out.mlir || { touch waiting; sleep 1000; }; grep -q graph.tanh %s"
    command = ["irc", "reduce", "m.mlir", "--test", test, "-o", "out.mlir"]
    # A shell has its background jobs ignore the signal.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, preexec_fn=heed) as process:
        while not Path("waiting").exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    best = irc.load("out.mlir")
    assert "graph.tanh" in names(best) and len(str(best)) < len(str(irc.parse(SMALL)))


@pytest.mark.slow
def test_a_reproducer(sh):
    Path("m.mlir").write_text(SMALL)
    Path("bug.py").write_text(
        "from irc.extend import Rewrite\nclass Bug(Rewrite, name='bug', joins='graph'):\n"
        "    def rewrite(self, op): assert op.name != 'graph.add'\n"
    )
    path = sh("irc emit-c m.mlir --load bug.py", status=1).split()[-1]
    sh(f"irc reduce {path} --test 'irc test %s' -o small.mlir")
    assert names(irc.load("small.mlir")) == ["func.func", "graph.add"]
    assert "AssertionError" in sh("irc test small.mlir", status=1)
