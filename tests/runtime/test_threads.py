import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import irc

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
