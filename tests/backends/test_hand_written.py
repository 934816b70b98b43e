"""Loops, kernels and orders of passes that a person writes, and the default pipeline does not."""

import numpy as np
import pytest

import irc
from irc.codegen.names import Namespace
from irc.ir import PassManager
from irc.passes.kernel.parallelize import Parallelize
from irc.passes.kernel.vectorize import Vectorize
from irc.passes.loop.lower_to_loop import LowerToLoop
from irc.passes.pipeline import Compile
from irc.runtime import Buffer, build

X = np.arange(8, dtype=np.float32)


def run(text, backend, *arguments):
    return irc.compile(irc.parse(text), backend=backend).main(*arguments)


def test_vectors_and_buffers_as_parameters_and_results(backend):
    text = """
    func.func @main(%x: memref<2x4xf32>, %v: vector<4xf32>) {
      %row = loop.load %x[1, 0] : vector<4xf32>
      %sum = loop.add %row, %v
      return %x, %sum
    }"""
    same, total = run(text, backend, X.reshape(2, 4) + 0.5, X[:4])
    np.testing.assert_array_equal(same, X.reshape(2, 4) + 0.5)
    np.testing.assert_array_equal(total, [4.5, 6.5, 8.5, 10.5])


def test_dividing_an_index_never_traps(backend):
    text = """
    func.func @main(%x: memref<8xf32>, %n: i64, %m: i64) {
      %v = loop.load %x[%n floordiv %m]
      return %v
    }"""
    assert run(text, backend, X, -3, -1) == 3
    with pytest.raises(irc.Error, match="out of range"):
        run(text, backend, X, -(2**63), -1)


def test_an_unsigned_index_wraps_to_a_signed_one(backend):
    text = """
    func.func @main(%x: memref<8xf32>, %n: ui64) {
      %v = loop.load %x[%n mod 7]
      return %v
    }"""
    assert run(text, backend, X, np.uint64(2**64 - 1)) == 6


def test_threads_and_vectors_without_tiles():
    x = np.arange(100_003, dtype=np.float32)
    module = irc.trace(lambda x: irc.sqrt(x) + 1, x)
    PassManager().run(module, [Parallelize(), Vectorize(), LowerToLoop()])
    np.testing.assert_array_equal(irc.compile(module).main(x), np.sqrt(x) + 1)


@pytest.mark.parametrize("name", ["W", "W1", "kernel", "block", "irc", "int", "7", "a.b"])
def test_many_values_may_share_any_name(name):
    namespace = Namespace()
    names = {namespace.fresh(name) for _ in range(3)}
    assert len(names) == 3 and all(each.isidentifier() for each in names)


def test_the_dump_after_every_pass_runs(backend):
    def function(x, w):
        return irc.cumulative_sum(irc.sort(irc.nn.softmax(x @ w)), axis=1)

    x, w = np.sin(np.arange(99, dtype=np.float32)).reshape(9, 11), np.eye(11, dtype=np.float32)
    module, expected = irc.trace(function, x, w), function(irc.asarray(x), w)
    for each in Compile().passes():
        PassManager().run(module, [each])
        np.testing.assert_allclose(run(str(module), backend, x, w), expected, rtol=1e-5)


def test_a_tied_buffer_changes_only_when_the_call_ends(backend):
    text = """
    func.func @main(%x: memref<8xf32>, %n: i32, %y: memref<8xf32> {irc.result, irc.tied = 0}) {
      loop.for %i = 1 to %n {
        %v = loop.load %x[%i - 1]
        loop.store %v, %y[%i]
      }
      return
    }"""
    executable, x = build(irc.parse(text), "main", backend), Buffer.copy_of(X)
    with pytest.raises(irc.Error, match="out of range"):
        executable.run([x, Buffer.of(np.array(9, np.int32)), x])
    np.testing.assert_array_equal(x.array, X)
    executable.run([x, Buffer.of(np.array(7, np.int32)), x])
    np.testing.assert_array_equal(x.array, [0, 0, 1, 2, 3, 4, 5, 7])


def test_an_index_parameter_takes_an_integer(backend):
    module = irc.parse("""
    func.func @main(%n: index, %y: memref<4xi64> {irc.result}) {
      loop.for %i = 0 to %n {
        %v = loop.index [%i + 1] : i64
        loop.store %v, %y[%i]
      }
      return
    }""")
    assert irc.compile(module, backend=backend).main(3).tolist() == [1, 2, 3, 0]


def test_a_function_on_buffers_takes_its_sizes_from_the_call():
    module = irc.parse("""
    func.func private @copy(%x: memref<?xf32, "n">, %y: memref<?xf32, "n"> {irc.result}) {
      loop.for %i = 0 to n {
        %v = loop.load %x[%i]
        loop.store %v, %y[%i]
      }
      return
    }
    func.func @main(%x: tensor<?xf32>) {
      %y = call @copy(%x)
      return %y
    }""")
    copy = irc.compile(module, sizes={"x": 0}).main
    for length in (5, 9):
        np.testing.assert_array_equal(copy(np.arange(length, dtype=np.float32)), range(length))


def test_weights_at_an_address_that_is_not_linear(backend):
    text = """
    graph.variable @w : tensor<40x64xf32>
    func.func @main(%x: tensor<64x48xf32>) {
      %w = graph.read @w
      %empty = kernel.empty : tensor<64x64xf32>
      %y = kernel.generic %i, %j in [64, 64] {
        %sum = kernel.reduce %k in [48] with {combine = "add"} {
          %a = kernel.load %x[48 * %i + %k]
          %b = kernel.load %w[64 * min(%k, 39) + %j]
          %term = loop.multiply %a, %b
          kernel.yield %term
        }
        kernel.store %sum, %empty[64 * %i + %j]
      }
      return %y
    }"""
    x, w = (np.resize(np.arange(7, dtype=np.float32), shape) for shape in [(64, 48), (40, 64)])
    y = irc.compile(irc.parse(text), backend=backend, weights={"w": w}).main(x)
    np.testing.assert_array_equal(y, x @ w[np.minimum(np.arange(48), 39)])


def test_an_assumption_that_never_holds(backend):
    text = "func.func @main(%x: tensor<?xf32>) attributes {irc.assumed = [-1]} { return %x }"
    with pytest.raises(irc.Error, match="assumes -1 >= 0"):
        run(text, backend, X)
