"""Each of the checks does catch the kind of fault that it is there for."""

import numpy as np
import pytest

import irc
from irc.dialects import functions
from irc.dialects.elementwise import OnScalars
from irc.ir import builder
from irc.passes.loop.plan_memory import PlanMemory
from tests.differential.comparison import Call, MismatchError
from tests.differential.native import CrashError, Native, Setup
from tests.differential.search import Search


def test_a_wrong_pass_is_found_shrunk_and_named(tmp_path, cli):
    def subtract_instead(module):
        for op in module.walk():
            if isinstance(op, OnScalars) and op.name == "loop.add" and op.result.element.is_float:
                with builder.before(op):
                    op.replace([functions.subtract(*op.operands)])

    failure = Search(planted={"fuse": subtract_instead}, most_shrinks=15).run(0, 100)
    assert f"{tmp_path}: in fuse, on " in failure.save(tmp_path)
    assert len(failure.recipe) <= 3
    for name in ("program.mlir", "before-fuse.mlir"):
        inputs = tmp_path / "inputs-0.safetensors"
        assert (
            cli("run", tmp_path / name, "--input", inputs, "--backend=interpreter").returncode == 0
        )


# Each is the body of a function from 8 integers `%x` to 8 integers `%y`.
FAULTS = {
    "a read past an argument": ("address+undefined", "buffer-overflow", """
      %v = loop.load %x[8]
      loop.store %v, %y[0]"""),
    "a vector that sticks out": ("address+undefined", "AddressSanitizer", """
      %v = loop.load %x[0] : vector<4xi32>
      loop.store %v, %y[5]"""),
    "a write into the next buffer": ("address+undefined", "use-after-poison", """
      %a = loop.alloc : memref<16xi32>
      %b = loop.alloc : memref<16xi32>
      %v = loop.load %x[0]
      loop.store %v, %a[16]
      loop.store %v, %b[1]"""),
    "a write past a thread's buffer": ("address+undefined", "use-after-poison", """
      loop.parallel %i = 0 to 8 {
        %a = loop.alloc : memref<3xi32>
        %v = loop.load %x[%i]
        loop.store %v, %a[3]
      }"""),
    "a shift that C leaves undefined": ("address+undefined", "shift exponent", """
      %v = loop.load %x[0]
      %w = loop.bitwise_right_shift %v, %v
      loop.store %w, %y[0]"""),
    "a race": ("thread", "data race", """
      loop.parallel %i = 0 to 8 {
        %v = loop.load %x[%i]
        loop.store %v, %y[0]
      }"""),
}  # fmt: skip


def run_unchecked(body, setup):
    module = irc.parse(f"""
    func.func @main(%x: memref<8xi32>, %y: memref<8xi32> {{irc.result}})
        attributes {{irc.checked}} {{
      {body}
      return
    }}""")
    PlanMemory().run(module)
    Native(module, setup).run([(setup.threads, {}, [np.full(8, 77, np.int32)])])


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang-19", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("sanitizer", "report", "body"), FAULTS.values(), ids=FAULTS)
def test_a_sanitizer_reports(compiler, sanitizer, report, body):
    if not (setup := Setup("generic", compiler, sanitizer)).is_installed:
        pytest.skip(f"there is no {compiler}")
    with pytest.raises(CrashError, match=report):
        run_unchecked(body, setup)


def test_an_endless_loop_is_stopped(monkeypatch):
    monkeypatch.setattr("tests.differential.native.MOST_CPU_SECONDS", 1)
    with pytest.raises(CrashError, match="CPU time limit"):
        run_unchecked(ENDLESS, Setup("generic", "cc"))


ENDLESS = """
loop.while ({
  %v = loop.load %x[0]
  %goes_on = loop.greater %v, 0
  loop.yield %goes_on
}, {
  loop.yield
})"""

ULP = 2.0**-23
# Ops from `%x` to `%y`, the elements of `%x`, right results, and wrong ones.
BOUNDS = [
    ("%y = graph.multiply %x, 3.0", [0.5], [[1.5]], [[1.5 + ULP], [np.nan]]),
    ("%y = graph.negative %x", [0], [[-0.0]], [[0.0]]),
    ("%y = graph.exp %x", [0], [[1 + 4 * ULP]], [[1 + 5 * ULP]]),
    ("%y = graph.maximum %x, 0.0", [-0.0, -1], [[0, 0], [-0.0, 0]], [[0, -0.0]]),
    ("%y = graph.sum %x", [1] * 9000, [9000], [9000.001]),
    ("%y = graph.sum %x", [0.1] * 100, [10, 10.00001], [9.9, 10.001]),
    ("%y = graph.sum %x", [np.inf, 0.1], [np.inf], [np.nan, 3e38]),
    ("%e = graph.exp %x \n %y = graph.floor %e", [0, 1], [[0, 2], [1, 2]], [[1, 3], [2, 2]]),
    ("%e = graph.exp %x \n %y = graph.greater %e, 1.0", [0, 1], [[0, 1], [1, 1]], [[0, 0]]),
]


@pytest.mark.parametrize(("ops", "x", "right", "wrong"), BOUNDS)
def test_the_bounds_admit_only_what_the_rules_do(ops, x, right, wrong):
    module = irc.parse(f"func.func @main(%x: tensor<{len(x)}xf32>) {{\n{ops}\nreturn %y\n}}")
    call = Call(module, {}, [np.float32(x)])
    for each in right:
        call.check([np.array(each, call.interpreted[0].dtype)], "it")
    for each in wrong:
        with pytest.raises(MismatchError):
            call.check([np.array(each, call.interpreted[0].dtype)], "it")
