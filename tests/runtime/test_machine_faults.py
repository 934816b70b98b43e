"""Whatever the machine does, old files stay whole, the error says why, and the next run works."""

import gc
import itertools
import os
import resource
import signal
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import irc
from irc.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

MODEL = """graph.variable @w {trainable, init = 1.0} : tensor<4096xf32>
func.func @main(%x: tensor<f32>) {
  %w = graph.read @w
  %y = graph.multiply %w, %x
  return %y
}
func.func @loss(%x: tensor<f32>) {
  %y = call @main(%x)
  %loss = graph.sum %y
  return %loss
}"""


def adds(amount):
    result = irc.jit(lambda x: x + amount)(np.zeros(3, np.float32))
    np.testing.assert_array_equal(result, amount)


def limit(kind, amount):
    resource.setrlimit(kind, (amount, resource.getrlimit(kind)[1]))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("echo 'cc1: out of memory' >&2; exit 4", "failed with status 4\ncc1: out of memory"),
        ("kill -KILL $$", "was ended by signal 9"),
        ("exit 0", "made no usable library"),
        ('echo irc_entry irc_parallel > "$output"', "made a library that cannot be loaded"),
        ('cc "$@"; truncate -s -3000 "$output"', "made no usable library"),
    ],
    ids=["fails", "is killed", "makes nothing", "makes garbage", "makes half"],
)
def test_a_faulty_compiler_is_named_and_forgotten(fault, message, folders, monkeypatch):
    script = f"""for word; do [ "$last" = -o ] && output=$word; last=$word; done
    case "$*" in *-shared*) [ -e faulty ] && {{ {fault}; exit; }};; esac
    exec cc "$@"
    """
    Path("compiler").write_text(script)
    Path("faulty").touch()
    monkeypatch.setenv("CC", f"sh {Path('compiler').absolute()}")
    with pytest.raises(irc.Error, match=f"the C compiler 'sh' .*{message}"):
        adds(1)
    Path("faulty").unlink()
    adds(1)
    assert not folders()


@pytest.mark.parametrize(
    ("cc", "message"), [("true", "does not answer"), ("'cc", "cannot read CC")]
)
def test_what_is_no_compiler_is_named(cc, message, monkeypatch):
    monkeypatch.setenv("CC", cc)
    with pytest.raises(irc.Error, match=message):
        adds(1)


@pytest.mark.parametrize("flag", ["-ffast-math", "-Ofast", "-funsafe-math-optimizations"])
def test_fast_math_in_cc_changes_neither_results_nor_the_process(flag, fork, monkeypatch):
    def child():
        is_nan, rounded = irc.jit(lambda x: (x != x, (x + 1e8) - 1e8))(np.float32([np.nan, 1]))
        assert is_nan[0] and rounded[1] == 0 and float("5e-324") * 2 > 0

    monkeypatch.setenv("CC", f"cc {flag}")
    assert fork(child).wait() == 0


def test_a_full_temporary_folder_is_named(folders, fork):
    def fill():
        limit(resource.RLIMIT_FSIZE, 1000)
        with pytest.raises(irc.Error, match="temporary folder: file too large"):
            adds(2)
        limit(resource.RLIMIT_FSIZE, resource.RLIM_INFINITY)
        adds(2)

    assert fork(fill).wait() == 0 and not folders()


def test_a_full_cache_only_costs_time(folders, monkeypatch):
    def no_space(*paths):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", no_space)
    adds(3)
    assert not folders()


@pytest.mark.parametrize(
    "command",
    [
        "run --backend=interpreter --input f32=2 -o out.npy",
        "run --backend=interpreter --input f32=2 -o out.safetensors",
        "train --backend=interpreter --input f32=2 --steps 2",
        "opt --weights ramp.safetensors -o out.mlir",
        "build --weights ramp.safetensors -o .",
    ],
)
def test_a_full_disk_costs_no_old_file(command, folders, fork, cli):
    Path("model.mlir").write_text(MODEL)
    irc.ir.files.write_tensors("ramp.safetensors", {"w": np.arange(4096, dtype=np.float32)})
    name, *words = command.split()
    assert cli(name, "model.mlir", *words).returncode == 0
    before = {path: path.read_bytes() for path in Path().iterdir()}

    def again():
        limit(resource.RLIMIT_FSIZE, 8000)
        result = cli(name, "model.mlir", *words)
        assert result.returncode == 1 and "file too large" in result.stderr.lower(), result.stderr
        assert ".irc-draft" not in result.stderr

    assert fork(again).wait() == 0
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_full_device_is_named(cli):
    result = cli("opt", "-o", "/dev/full", stdin=MODEL)
    assert result.stderr == "/dev/full: error: no space left on device\n"


def test_a_module_and_its_tensors_agree_wherever_saving_is_killed(folders, fork):
    def save(number, renames=-1):
        replace, count = os.replace, itertools.count()

        def replace_or_die(*paths):
            if next(count) == renames:
                os.kill(os.getpid(), signal.SIGKILL)
            replace(*paths)

        ramp = np.arange(200, dtype=np.float32)
        w = irc.Variable(ramp * number)
        module = irc.trace(lambda: (w + ramp * number, irc.asarray(number)))
        os.replace = replace_or_die
        module.save("x.mlir")

    assert fork(save, 1).wait() == 0
    for renames in range(4):
        assert fork(save, 2 + renames, renames).wait() == -signal.SIGKILL
        total, number = irc.compile(irc.load("x.mlir"), "interpreter").main()
        np.testing.assert_array_equal(total, np.arange(200) * 2 * number)
    assert folders() and fork(save, 9).wait() == 0
    assert sorted(os.listdir()) == ["x.mlir", "x.safetensors"]


def test_ctrl_c_ends_the_compiler_and_leaves_nothing(folders, fork, monkeypatch):
    script = 'case "$*" in *-shared*) echo $$ > id; kill -INT $PPID; exec sleep 600;; esac; cc "$@"'
    Path("compiler").write_text(script)
    Path("model.mlir").write_text(MODEL)
    adds(1)  # The thread pool is loaded.

    def run():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.environ["CC"] = "sh compiler"
        return main(["run", "model.mlir", "--input", "f32=2"])

    assert fork(run).wait() == 130 and not folders()
    status = Path(f"/proc/{Path('id').read_text().strip()}/stat")
    assert not status.exists() or ") Z" in status.read_text()


ENDLESS = """func.func @main(%x: tensor<f32>) {
  %y = graph.while %x ({
  ^bb0(%a):
    %go = graph.less %a, 2.0
    graph.yield %go
  }, {
  ^bb0(%a):
    %b = graph.sin %a
    graph.yield %b
  })
  return %y
}"""


def test_ctrl_c_ends_a_loop_that_never_would(folders, fork):
    def run():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        assert main(["run", "endless.mlir", "--input", "f32=3"]) == 0
        threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
        return main(["run", "endless.mlir", "--input", "f32=1"])

    Path("endless.mlir").write_text(ENDLESS)
    assert fork(run).wait() == 130


def test_running_out_of_memory_raises_and_changes_nothing(backend, fork):
    count = irc.Variable(0)

    def outer(x):
        count.assign(count + 1)
        return x[:, None] * x

    def sorted_outer(x):
        return irc.sort(irc.reshape(outer(x), (-1,)))[:4]

    def run():
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        limit(resource.RLIMIT_AS, used + (1 << 30))
        for function in (outer, sorted_outer):
            with pytest.raises(irc.Error, match="out of memory"):
                irc.jit(function, backend=backend)(np.ones(30_000, np.float32))
        assert count.read() == 0
        assert irc.jit(outer, backend=backend)(np.ones(2))[0, 0] == 1 == count.read()

    assert fork(run).wait() == 0


NO_ROOM_FOR_THREADS = """
import resource, threading, numpy as np, irc
resource.setrlimit(resource.RLIMIT_AS, (6 << 30, 6 << 30))
assert irc.jit(irc.sum)(np.ones(2**20, np.float32)) == 2**20
assert open("/proc/self/status").read().count("Threads:\\t1\\n")
"""


def test_threads_that_cannot_start_only_cost_time():
    """Each would get a stack as large as the limit for the first."""
    subprocess.run(
        [sys.executable, "-c", NO_ROOM_FOR_THREADS], check=True,
        env=os.environ | {"IRC_NUM_THREADS": "4", "OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: limit(resource.RLIMIT_STACK, 8 << 30),
    )  # fmt: skip


def test_code_that_nothing_refers_to_is_unloaded():
    def held():
        gc.collect()
        cache = os.path.realpath(os.environ["IRC_CACHE_DIR"])
        return Path("/proc/self/maps").read_text().count(cache), len(os.listdir("/proc/self/fd"))

    adds(4)
    before = held()
    adds(5)
    assert irc.compile(irc.parse(MODEL)).main(2)[0] == 2
    assert held() == before


def test_old_code_gives_up_its_spare_results():
    function = irc.jit(lambda x, tag: x + 1, static_argnums=1)
    x = np.ones(1 << 20, np.float32)
    function(x, -1)
    tracemalloc.start()
    try:
        for tag in range(40):
            function(x, tag)
        assert tracemalloc.get_traced_memory()[0] < 20 * x.nbytes
    finally:
        tracemalloc.stop()


FORK_DURING_THE_FIRST_IMPORT = """
import os, signal, sys, threading, time
import irc

threading.Thread(target=lambda: irc.jit).start()
while "irc.dialects" not in sys.modules:
    time.sleep(0.001)
if os.fork() == 0:
    signal.alarm(300)
    os._exit(int(irc.jit(lambda x: x + x)(irc.ones(6))[0] != 2))
sys.exit(os.wait()[1] != 0)
"""


def test_a_child_that_is_forked_during_the_first_import_can_compile():
    subprocess.run([sys.executable, "-c", FORK_DURING_THE_FIRST_IMPORT], check=True)


def test_a_child_never_sees_half_of_an_assignment(fork):
    w, is_over = irc.Variable(np.zeros(1 << 21, np.float32)), threading.Event()
    step = irc.jit(lambda: [w.assign(w + 1)][:0])
    step()
    stepper = threading.Thread(target=lambda: [step() for _ in iter(is_over.is_set, True)])
    stepper.start()
    try:
        assert not any(fork(lambda: int(np.ptp(np.asarray(w.read())))).wait() for _ in range(10))
    finally:
        is_over.set()
        stepper.join()


def test_children_that_live_on_do_not_hold_up_a_compile(folders, fork):
    compiler = threading.Thread(target=lambda: [adds(amount) for amount in (6, 7)])
    compiler.start()
    sleepers = [fork(signal.pause) for _ in range(20) if not compiler.join(0.01)]
    assert fork(adds, 7).wait() == 0
    compiler.join(300)
    assert sleepers and not compiler.is_alive() and not folders()
