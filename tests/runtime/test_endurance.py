"""Long runs of many threads, many kills and many shapes."""

import gc
import itertools
import json
import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open

import irc
from irc.cli import main

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")]

# Each step takes 1 off every weight, so a file that mixes two steps shows.
FALLING = """graph.variable @w {trainable, init = 0.0} : tensor<500000xf32>
func.func @loss() {
  %w = graph.read @w
  %loss = graph.sum %w
  return %loss
}"""


def test_8_threads_and_8_processes_call_one_function_for_a_minute(fork, tmp_path):
    """Small integers make every sum exact, and the sizes keep changing."""
    w = np.random.default_rng(0).integers(-3, 4, (128, 96)).astype(np.float32)
    function = irc.jit(lambda x: (y := irc.nn.relu(x @ w), irc.sum(y, axis=0)))
    function(np.zeros((64, 128), np.float32))
    end = time.monotonic() + 60

    def call(seed):
        rng, earlier, cases = np.random.default_rng(seed), None, []
        for rows in (64, 64, *rng.integers(1, 400, 6)):
            x = rng.integers(-3, 4, (rows, 128))
            cases.append((x.astype(np.float32), np.maximum(x @ w.astype(int), 0)))
        for count, (x, expected) in enumerate(itertools.cycle(cases), 1):
            y, total = function(x)
            assert np.array_equal(y, expected) and np.array_equal(total, expected.sum(axis=0))
            assert earlier is None or np.array_equal(*earlier)
            earlier = y, expected
            if time.monotonic() > end:
                return (tmp_path / str(seed)).write_text(str(count)) and None

    with ThreadPoolExecutor(8) as pool:
        threads = [pool.submit(call, seed) for seed in range(8)]
        # They are forked while the threads compile and call.
        children = [time.sleep(0.2) or fork(call, seed) for seed in range(8, 16)]
        assert [child.wait() for child in children] == [0] * 8
        assert [thread.result() for thread in threads] == [None] * 8
    print(f"{sum(int(path.read_text()) for path in tmp_path.iterdir()):,} calls")


def test_100_kills_while_compiling(folders, fork):
    def run(amount):
        text = f"func.func @main(%x: tensor<64xf32>) {{ %y = graph.add %x, {amount}.0\nreturn %y }}"
        Path("add.mlir").write_text(text)
        return main(["run", "add.mlir", "--input", "64xf32=1", "-o", "y.npy"])

    def timed(amount):
        started = time.monotonic()
        assert fork(run, amount).wait() == 0 and (np.load("y.npy") == amount + 1).all()
        return time.monotonic() - started

    irc.jit(irc.exp)(1.0)  # Now a child spends its time compiling, and not importing.
    chance, seconds, kills, interrupted = random.Random(0), min(timed(-2), timed(-1)), 0, 0
    os.environ["IRC_CACHE_DIR"] += "-of-children"
    amounts = itertools.count()
    while kills < 100:
        amount = next(amounts)
        child = fork(run, amount)
        time.sleep(chance.uniform(0, seconds))
        kills += child.kill(with_children=amount % 2) < 0
        interrupted += bool(folders())
        assert set(np.load("y.npy")) in ({amount}, {amount + 1})
        timed(amount)
        assert len(folders()) < 8
    assert timed(-3) and not folders()
    print(f"{interrupted} of {kills} kills left drafts")


def test_100_kills_while_checkpointing(folders, fork):
    def train(*words):
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
        options = ["--learning-rate=1", "--checkpoint-every=1", "-o", "w"]
        return main(["train", "falling.mlir", *options, *words])

    def saved_step():
        with safe_open("w", "np") as file:
            step = json.loads(file.metadata()["irc.checkpoint"])["step"]
            assert (file.get_tensor("w") == -step).all()
        return step

    Path("falling.mlir").write_text(FALLING)
    irc.train(irc.load("falling.mlir"), steps=1)
    assert fork(train, "--steps=1").wait() == 0
    chance, interrupted = random.Random(0), 0
    for _ in range(100):
        before, stamp = saved_step(), os.stat("w").st_mtime_ns
        child = fork(train, "--resume", f"--steps={10**6}")
        while os.stat("w").st_mtime_ns == stamp:
            time.sleep(0.002)
        time.sleep(chance.uniform(0, 0.03))
        assert child.kill() < 0 and saved_step() > before and len(folders()) <= 1
        interrupted += bool(folders())
    last = saved_step() + 3
    assert fork(train, "--resume", f"--steps={last}").wait() == 0 and saved_step() == last
    assert sorted(os.listdir()) == ["falling.mlir", "w"] and not folders()
    print(f"{interrupted} of 100 kills left drafts")


SCALED = irc.jit(lambda x, tag: x * 2, static_argnums=1)
STATIC = irc.jit(lambda x: x * 2, sizes="static", backend="interpreter")
SYMBOLIC = irc.jit(lambda x: x[:, None] * x[:3])
MODULE = "func.func @main(%x: tensor<?xf32>) { %y = graph.exp %x\nreturn %y }"
ONES = np.ones(8, np.float32)


@pytest.mark.parametrize(
    "use",
    [
        lambda n: SYMBOLIC(np.ones(n + 3, np.float32)),
        lambda n: STATIC(np.ones(n, np.float32)),
        lambda n: SCALED(ONES, n),
        lambda n: irc.jit(lambda x: x * 2)(ONES),
        lambda n: irc.compile(irc.parse(MODULE)).main(ONES),
    ],
    ids=["shapes", "static shapes", "static arguments", "lambdas", "modules"],
)
def test_a_long_life_takes_no_more_memory(use):
    def held_after(numbers):
        for number in numbers:
            use(number)
        gc.collect()
        mappings = Path("/proc/self/maps").read_text().count("\n")
        return np.array([sys.getallocatedblocks(), mappings, len(os.listdir("/proc/self/fd"))])

    full = held_after(range(300, 1500))
    blocks, mappings, files = held_after(range(1500, 2700)) - full
    print(f"1,200 more left {blocks} objects, {mappings} mappings and {files} files")
    assert blocks < 600 and mappings < 20 and files == 0
