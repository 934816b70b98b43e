import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import irc
from irc.runtime import threads

STEP = """
import hashlib, os, numpy as np, irc
rng = np.random.default_rng(0)
x, w = rng.standard_normal((2501, 97), np.float32), rng.standard_normal((97, 131), np.float32)
step = irc.jit(irc.value_and_grad(lambda w: irc.sum(irc.nn.log_softmax(irc.tanh(x @ w)))))

def digest():
    return hashlib.sha256(b"".join(np.asarray(each).tobytes() for each in step(w))).hexdigest()

first = digest()
if child := os.fork():
    assert os.waitpid(child, 0)[1] == 0 and digest() == first
    print(first)
else:
    os._exit(digest() != first)
"""


def test_bits_depend_neither_on_the_thread_count_nor_on_a_fork():
    digests = {
        subprocess.check_output(
            [sys.executable, "-c", STEP], env={**os.environ, "IRC_NUM_THREADS": count}, timeout=120
        )
        for count in ("1", "2", "3", "64")
    }
    assert len(digests) == 1


def test_threads_call_one_function_at_once():
    function = irc.jit(lambda x: irc.nn.softmax(x @ x.T))
    inputs = [irc.asarray(np.random.default_rng(n).random((96, 96), np.float32)) for n in range(6)]
    expected = [np.array(function(x)) for x in inputs]

    def is_always_right(n):
        return all(np.array_equal(function(inputs[n]), expected[n]) for _ in range(300))

    with ThreadPoolExecutor(len(inputs)) as pool:
        assert all(pool.map(is_always_right, range(len(inputs))))


def test_a_result_that_is_still_held_is_never_reused():
    function = irc.jit(lambda x: x + 1)
    for size in (3, 5000):
        for hold in (lambda y: y, np.asarray, lambda y: np.asarray(y)[1:], np.from_dlpack):
            held = [hold(function(np.full(size, n, np.float32))) for n in range(6)]
            assert [float(each[-1]) for each in held] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
    ],
)
def test_a_container_gets_no_more_threads_than_its_quota(files, count, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(threads, "_CGROUP", tmp_path)
    monkeypatch.setattr(threads, "_quota", threads._quota.__wrapped__)
    monkeypatch.setattr(threads, "usable_cores", lambda: set(range(64)))
    assert threads.core_count() == count
