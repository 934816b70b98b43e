"""Real ranks, on this machine's shared memory."""

import importlib.util
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

pytestmark = pytest.mark.skipif(
    not (shutil.which("ompi_info") and importlib.util.find_spec("mpi4py")), reason="needs Open MPI"
)

MODEL = """graph.variable @w {trainable, init = #graph.uniform<fan_in>} : tensor<4x3xf32>
func.func @loss(%x: tensor<?x4xf32>, %y: tensor<?xi32>) {
  %w = graph.read @w
  %kept = nn.dropout %x {rate = 0.2}
  %z = nn.dense %kept, %w
  %each = nn.softmax_cross_entropy %z, %y
  %loss = nn.mean %each
  return %loss
}"""
TRAIN = ["train", "model.mlir", "--input", "data.npz", "--batch-size=10", "--optimizer=adam"]
SCRIPT = """
import os, numpy as np, irc, pytest
from mpi4py.MPI import COMM_WORLD as world
from irc.runtime.threads import thread_count, usable_cores

module, data = irc.load("model.mlir"), dict(np.load("data.npz"))

def train(data=data, **options):
    options = dict(batch_size=10, steps=6, shuffle=False, backend="interpreter") | options
    return irc.train(module, data, **options)

# All start from the weights of rank 0, and only it hears the reports.
reports = []
model = train(weights={"w": np.full((4, 3), world.rank)}, callback=reports.append)
alone = train(weights={"w": np.zeros((4, 3))}, mpi=False)
np.testing.assert_allclose(irc.weights(model)["w"], irc.weights(alone)["w"], atol=1e-6)
assert bool(reports) == (world.rank == 0)
assert thread_count() == max(len(usable_cores()) // 2, 1)

# Whatever one rank raises, all do, and can go on.
with pytest.raises(irc.Error, match="(?s)label 7 is out of range.*after 2 whole steps"):
    train(data | {"y": np.where(np.arange(50) == 29, 7, data["y"])}, output="kept")
assert os.path.exists("kept")
with pytest.raises(irc.Error, match="(?s)diverged at step 3.*%x already holds NaN"):
    train(data | {"x": np.where(np.arange(50)[:, None] == 29, np.nan, data["x"])}, check_nan=True)
with pytest.raises(ZeroDivisionError):
    train(callback=lambda report: 1 / 0)
with pytest.raises(irc.Error, match="no such file"):
    train("missing.npz" if world.rank else data)
with pytest.raises(irc.Error, match="ranks 0 and 1 differ in their data"):
    train({name: array[world.rank :: 2] for name, array in data.items()})
print("finished")
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("IRC_NUM_THREADS", raising=False)
    x = np.random.default_rng(0).normal(size=(50, 4))
    np.savez("data.npz", x=x, y=x[:, :3].argmax(axis=1))
    Path("model.mlir").write_text(MODEL)


@contextmanager
def mpiexec(ranks, *words):
    command = ["mpiexec", "--bind-to", "none", "-n", str(ranks), sys.executable, *words]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()


def finished(ranks, *words):
    with mpiexec(ranks, *words) as process:
        output, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors
    return output


def test_four_ranks_match_one_process_and_resume_after_one_is_killed(cli):
    words = ["-m", "irc", *TRAIN, "--validation-split=0.3", "--checkpoint-every=10", "-o", "many"]
    with mpiexec(4, *words, f"--steps={10**9}") as process:
        while not os.path.exists("many"):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.01)
        ranks = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        os.kill(int(ranks[2]), signal.SIGKILL)
        assert process.wait(600) != 0
    steps = f"--steps={load_file('many')['irc.adam.steps'] + 25}"
    output = finished(4, *words, steps, "--resume")
    assert output.count("on 4 ranks, from step") == output.count("saved many") == 1
    alone = cli(*TRAIN, "--validation-split=0.3", steps, "-o", "one").stdout
    assert output.split("accuracy")[-1].split()[0] == alone.split("accuracy")[-1].split()[0]
    for name, expected in load_file("one").items():
        np.testing.assert_allclose(load_file("many")[name], expected, rtol=1e-3, atol=1e-5)
    assert sorted(os.listdir()) == ["data.npz", "many", "model.mlir", "one"]


def test_from_python_and_with_errors_on_one_rank():
    assert finished(2, "-c", SCRIPT).count("finished") == 2


def test_an_error_is_printed_once():
    with mpiexec(2, "-m", "irc", *TRAIN, "-o", "no/folder") as process:
        errors = process.communicate(timeout=600)[1]
    assert process.returncode == 1 and errors.count("folder of the output does not exist") == 1


def test_ranks_without_mpi4py_refuse_to_train_on_their_own(cli, monkeypatch):
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "4")
    monkeypatch.setitem(sys.modules, "mpi4py", None)
    assert "pip install 'irc-compiler[mpi]'" in cli(*TRAIN).stderr
    assert cli(*TRAIN, "--no-mpi", "--steps=1", "--backend=interpreter").returncode == 0
