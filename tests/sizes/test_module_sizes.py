"""When a compiled module's function is compiled, and what it does between compiles."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import irc
from irc.frontend.compiled import code as compiled_code
from irc.ir.files import spill

ADD = """
func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) {
  %z = graph.add %x, %y
  return %z
}"""

LAYER = """
graph.variable @w {trainable, init = #graph.uniform<fan_in>} : tensor<64x32xf32>
func.func @main(%x: tensor<?x?x64xf32>) {
  %w = graph.read @w
  %y = graph.matmul %x, %w
  return %y
}"""


def numbers(*shape):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(np.float32)


def check_add(function, *counts):
    for count in counts:
        np.testing.assert_array_equal(function(numbers(count), numbers(count)), numbers(count) * 2)


@pytest.mark.parametrize(
    ("sizes", "compiles"), [("auto", 3), ("static", 5), ("symbolic", 1), ({"x": 0, "y": -1}, 1)]
)
def test_the_option_decides_how_often_it_compiles(sizes, compiles):
    main = irc.compile(irc.parse(ADD), sizes=sizes).main
    check_add(main, 5, 6, 5, 7, 1, 9, 6)
    assert main.compile_count == compiles


@pytest.mark.parametrize("convert", [np.asarray, irc.asarray])
def test_repeated_calls_keep_their_results_and_their_checks(convert):
    main, counts = irc.compile(irc.parse(ADD), sizes="symbolic").main, [4, 4, 4, 5, 4, 4, 0, 5]
    results = [main(*[convert(numbers(n) + k)] * 2) for k, n in enumerate(counts)]
    for k, (count, result) in enumerate(zip(counts, results, strict=True)):
        assert type(result) is type(convert(numbers(1)))
        np.testing.assert_array_equal(result, (numbers(count) + k) * 2)
    np.testing.assert_array_equal(main(*[convert(numbers(8)[::2])] * 2), numbers(8)[::2] * 2)
    with pytest.raises(irc.Error, match="must agree"):
        main(convert(numbers(4)), convert(numbers(5)))


def test_far_larger_sizes_earn_code_of_their_own():
    main = irc.compile(irc.parse(ADD)).main
    check_add(main, 5, 6, 7, 100, 5000, 4000, 20_000, 8)
    assert main.compile_count == 4


def test_calls_that_break_the_conditions_get_other_code():
    main = irc.compile(irc.parse(ADD), sizes="symbolic").main
    check_add(main, 5, 0)
    for count in (5, 6, 7):
        np.testing.assert_array_equal(main(numbers(count), [1.0]), numbers(count) + 1)
    assert main.compile_count == 3


def test_sizes_that_disagree_name_both_arguments(backend):
    main = irc.compile(irc.parse(ADD), backend, sizes="symbolic").main
    check_add(main, 5)
    with pytest.raises(irc.Error, match=r"3:\d+(?s:.*)%x of @main is 5 and axis 0 of %y .* is 6"):
        main(numbers(5), numbers(6))


def test_a_symbolic_compile_that_fails_is_not_tried_again(monkeypatch):
    attempts = []

    def fail(*arguments):
        attempts.append(arguments)
        raise AssertionError

    monkeypatch.setattr(compiled_code, "assume_sizes", fail)
    check_add(irc.compile(irc.parse(ADD)).main, 5, 6, 7, 9)
    assert len(attempts) == 1


def test_threads_share_their_compiles():
    compiled = irc.compile(irc.parse(LAYER), weights={"w": numbers(64, 32)})
    shapes = np.random.default_rng(0).integers((1, 3), (9, 257), (300, 2)).tolist()

    def serve(shape):
        x = numbers(*shape, 64)
        np.testing.assert_array_equal(compiled.main(x), x @ numbers(64, 32))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(serve, shapes))
    assert compiled.main.compile_count <= 5


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_compile_blocks_neither_other_calls_nor_a_forked_child(monkeypatch):
    main = irc.compile(irc.parse(ADD)).main
    check_add(main, 5)
    has_begun, may_end, build = threading.Event(), threading.Event(), compiled_code.build

    def slow_build(*arguments, **options):
        if threading.current_thread() is not threading.main_thread():
            has_begun.set()
            may_end.wait(60)
        return build(*arguments, **options)

    monkeypatch.setattr(compiled_code, "build", slow_build)
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(check_add, main, 6)
        has_begun.wait(60)
        check_add(main, 5)
        if (child := os.fork()) == 0:
            try:
                os._exit(int(main(numbers(6), numbers(6)).shape != (6,)))
            finally:
                os._exit(1)
        assert os.waitpid(child, 0)[1] == 0 and not waiting.done()
        may_end.set()
        waiting.result()


FORK_DURING_AN_IMPORT = """
import os, signal, sys, threading, time
import irc

has_begun = threading.Event()

class Slow:
    def find_spec(self, name, *_):
        if name == "irc.passes.kernel.fuse" and not has_begun.is_set():
            has_begun.set()
            time.sleep(0.3)

sys.meta_path.insert(0, Slow())
twice = irc.jit(lambda x: x + x)
threading.Thread(target=twice, args=[irc.ones(5)]).start()
assert has_begun.wait(60)
if os.fork() == 0:
    signal.alarm(60)
    os._exit(int(twice(irc.ones(6))[0] != 2))
sys.exit(os.wait()[1] != 0)
"""


def test_a_child_that_is_forked_while_the_passes_load_can_compile(tmp_path):
    environment = os.environ | {"IRC_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", FORK_DURING_AN_IMPORT], env=environment, check=True)


def test_a_static_parameter_is_compiled_in(backend):
    text = """
    func.func @main(%x: tensor<?xf32>, %k: tensor<f32> {irc.static}) {
      %y = graph.multiply %x, %k
      return %y
    }"""
    main = irc.compile(irc.parse(text), backend).main
    for k in (2, 3, 2.0, np.array(3, np.float32)):
        np.testing.assert_array_equal(main(numbers(4), k), numbers(4) * k)
    assert main.compile_count == 2


@pytest.mark.parametrize("sizes", ["static", "symbolic"])
def test_frozen_weights_are_never_stale_or_mixed(sizes):
    text = LAYER.replace("  return %y", "  %s = graph.sum %w\n  return %y, %s")
    compiled = irc.compile(irc.parse(text), weights={"w": np.zeros((64, 32))}, sizes=sizes)
    x, is_over = np.ones((4, 9, 64), np.float32), threading.Event()

    def serve():
        while not is_over.is_set():
            y, total = compiled.main(x)
            assert (y == total / 32).all()

    with ThreadPoolExecutor(2) as pool:
        servers = [pool.submit(serve) for _ in range(2)]
        try:
            for k in range(100):
                compiled._variables.replace({"w": np.full((64, 32), k, np.float32)})
                assert (compiled.main(x)[0] == 64 * k).all()
        finally:
            is_over.set()
        for server in servers:
            server.result()


def test_a_variable_shares_its_initial_array_until_it_is_assigned(backend):
    text = """
    graph.variable @total : tensor<4xf32>
    func.func @add(%x: tensor<4xf32>) {
      %old = graph.read @total
      %new = graph.add %old, %x
      graph.assign @total, %new
      return %new
    }"""
    (initial,) = spill([numbers(4)])
    compiled = irc.compile(irc.parse(text), backend, {"total": initial})
    assert np.shares_memory(compiled._variables.buffers["total"].array, initial)
    for k in (1, 2):
        np.testing.assert_array_equal(compiled.add(np.ones(4)), numbers(4) + k)
    np.testing.assert_array_equal(initial, numbers(4))


@pytest.mark.parametrize("last_pass", ["--assume-sizes", "--fuse", "--compile"])
def test_a_dump_runs_and_refuses_what_it_does_not_assume(cli, backend, last_pass):
    text = ADD.replace(
        "  return %z", "  %h = graph.slice %z {start = [1], stop = [3]}\n  return %h"
    )
    dump = cli("opt", "-", "--assume-sizes", last_pass, stdin=text).stdout
    main = irc.compile(irc.parse(dump), backend).main
    for count in (3, 4, 5, 9):
        np.testing.assert_array_equal(main(numbers(count), numbers(count)), numbers(count)[1:3] * 2)
    with pytest.raises(irc.Error, match="assumes x_0 >= 3, but is given x_0 = 2"):
        main(numbers(2), numbers(2))
