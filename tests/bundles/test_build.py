"""`irc build`, and what a C programmer does with its files."""

import re
from pathlib import Path

import numpy as np
import pytest

import irc
from irc.frontend.bundle import files as bundle_files
from irc.frontend.data.weights import embed_weights
from tests.bundles.harness import ISO, SANITIZED, STRICT, Built, Setup, need, run_program, shell
from tests.ops.cases import Draw, assert_close, run

SAMPLES = Path(__file__).parents[2] / "samples"
XOR = SAMPLES / "xor.mlir"
PORTABLE, CHECKED = Setup("portable", f"gcc -O2 {ISO}"), Setup("generic", f"gcc {SANITIZED}")
DOUBLE = "func.func @main(%x: tensor<?xf32>) { %y = graph.add %x, %x\n return %y }"


@pytest.fixture
def build(cli, tmp_path):
    """Takes a file or IR text, and flags."""

    def build(source, flags="", fails_with=None):
        file, text = ("-", source) if isinstance(source, str) else (source, "")
        done = cli("build", file, "-o", tmp_path, *flags.split(), stdin=text)
        assert bool(done.returncode) == bool(fails_with), done.stderr
        assert (fails_with or "") in done.stderr
        return done.stdout

    return build


def reported(report, what):
    return int(re.search(rf"^{what} +(\d+) bytes", report, re.MULTILINE)[1])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("target", ["host", "portable"])
def test_a_c_program_trains_xor(build, tmp_path, target):
    build(XOR, f"--name xor --seed 0 --train --entry predict --input 4x2xf32 --target {target}")
    printed = run_program(tmp_path, (SAMPLES / "xor_device.c").read_text(), "xor.c")
    answers = [float(line.split()[-1]) for line in printed.splitlines()]
    np.testing.assert_allclose(answers, [0, 1, 1, 0], atol=0.1)


def test_a_step_is_the_one_that_irc_train_takes(build, tmp_path):
    build(XOR, "--seed 3 --optimizer adam --learning-rate 0.01 --max 12")
    printed = run_program(
        tmp_path,
        """#include <stdio.h>
        #include "model.h"
        _Alignas(64) char workspace[MODEL_WORKSPACE_BYTES];
        int main(void) {
          model_state state;
          float x[] = {0, 1, 1, 1, 1, 0}, y[] = {1, 0, 1}, rate = model_LEARNING_RATE, loss;
          model_init(&state);
          for (int k = 0; k < 5; k++) model_train_step(&state, workspace, 3, x, y, &rate, &loss);
          for (int k = 0; k < 12; k++) printf("%.9g ", state.w1[k]);
        }""",
        "model.c",
    )
    data = np.float32([[0, 1], [1, 1], [1, 0]]), np.float32([1, 0, 1])
    settings = {"optimizer": "adam", "learning_rate": 0.01, "steps": 5, "batch_size": 3, "seed": 3}
    trained = irc.train(irc.load(XOR), data, backend="interpreter", **settings)
    assert_close(np.float32(printed.split()).reshape(2, 6), irc.weights(trained)["w1"])


TABLE = """
graph.variable @table {init = dense<[10, 20, 30]> : tensor<3xi32>} : tensor<3xi32>
graph.variable @total : tensor<i32>

func.func @add(%at: tensor<?xi64>) {
  %old = graph.read @total
  %counted = graph.add %old, 1
  graph.assign @total, %counted
  %table = graph.read @table
  %picked = graph.gather %table, %at
  %sum = graph.sum %picked
  %new = graph.add %counted, %sum
  graph.assign @total, %new
  return
}

func.func @get() {
  %total = graph.read @total
  return %total
}"""


def test_entries_share_a_state_that_no_failure_changes(build, tmp_path):
    report = build(TABLE, "--entry add,get --max at=2")
    assert (reported(report, "weights"), reported(report, "state")) == (12, 4)
    assert "1: index, at <stdin>:10" in (tmp_path / "model.h").read_text()
    printed = run_program(
        tmp_path,
        """#include <stdio.h>
        #include "model.h"
        _Alignas(64) char workspace[model_WORKSPACE_BYTES];
        int main(void) {
          model_state state, other;
          const int64_t at[] = {2, 0, 3, -1}, calls[][2] = {{2, 0}, {2, 1}, {1, 3}, {0}, {3}, {-1}};
          int32_t total;
          model_init(&state), model_init(&other);
          for (int k = 0; k < 6; k++) {
            printf("%d ", model_add(&state, workspace, calls[k][0], at + calls[k][1]));
            model_get(&state, workspace, &total), printf("%d, ", total);
          }
          model_get(&other, workspace, &total), printf("%d", total);
        }""",
        "model.c",
    )
    assert printed == "0 41, 1 41, 1 41, -1 41, -1 41, -1 41, 0"


NAMES = """
graph.variable @"class */" {init = 1.0} : tensor<f32>

func.func @"fit sin(x)"(%a.b: tensor<f64>, %a_b: tensor<f64>, %int: tensor<f64>, %7: tensor<f64>) {
  %exp = graph.add %a.b, %a_b loc("*/ \\\\":1:1)
  %linux = graph.add %int, %7
  %model_BAD_SIZE = graph.subtract %exp, %linux
  %workspace = graph.exp %model_BAD_SIZE
  return %workspace
}
func.func @init(%new: tensor<f32>, %state: tensor<f32>) {
  graph.assign @"class */", %new
  return %state
}
func.func @"a.b"() { %this = graph.constant 1.0
  return %this }
func.func @a_b() { %errno = graph.constant 2.0
  return %errno }
func.func @double() { return }
func.func @exp() { return }
func.func @main() { return }"""


@pytest.mark.parametrize("target", ["host", "portable"])
def test_names_stay_text_and_the_header_is_cpp_too(cli, tmp_path, target):
    need("g++")
    names = "fit sin(x)", "init", "a.b", "a_b", "double", "exp", "main"
    entries = [f"--entry={name}" for name in names]
    done = cli("build", "-o", tmp_path, "--target", target, *entries, stdin=NAMES)
    assert done.returncode == 0, done.stderr
    shell(["cc", "-O2", *STRICT, "-c", "model.c", "model_example.c"], tmp_path)
    printed = run_program(
        tmp_path,
        """#include <cerrno>
        #include <cstdio>
        #include "model.h"
        alignas(64) char workspace[model_WORKSPACE_BYTES];
        int main() {
          model_state state;
          double x[] = {1, 4, 2, 3}, y;
          float a, b, c;
          model_init(&state);
          model_fit_sin_x(workspace, x, x + 1, x + 2, x + 3, &y);
          model_a_b_(workspace, &a), model_a_b(workspace, &b);
          model_init_(&state, workspace, &b, &a, &c);
          printf("%g %g %g %g", y, a, b, c);
          return model_double(workspace) + model_main(workspace);
        }""",
        "model.o",
        command="g++ -pedantic",
    )
    assert printed == "1 1 2 1"


def test_two_bundles_link_and_serve_several_threads(build, tmp_path):
    flags = "--entry predict --input 64x784xf32 --seed 1 --name"
    for name, threads in (("one", 1), ("two", 2), ("three", 3)):
        build(
            SAMPLES / "fashion_mlp.mlir",
            f"{flags} {name} --threads {threads}",
        )
    assert "pthread" not in (tmp_path / "one.c").read_text()
    printed = run_program(
        tmp_path,
        """#include <pthread.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        #include "one.h"
        #include "two.h"
        #include "three.h"
        float x[64 * 784], expected[640];
        void *work(void *wrong) {
          void *workspace = aligned_alloc(64, three_WORKSPACE_BYTES);
          float y[640];
          for (int k = 0; k < 60; k++) {
            (k % 3 ? k % 3 > 1 ? three_predict : two_predict : one_predict)(workspace, x, y);
            *(int *)wrong += memcmp(y, expected, sizeof y) != 0;
          }
          return 0;
        }
        int main(void) {
          pthread_t threads[3];
          int wrong[3] = {0};
          for (int k = 0; k < 64 * 784; k++) x[k] = k % 251;
          one_predict(aligned_alloc(64, one_WORKSPACE_BYTES), x, expected);
          for (int k = 0; k < 3; k++) pthread_create(threads + k, 0, work, wrong + k);
          for (int k = 0; k < 3; k++) pthread_join(threads[k], 0), printf("%d ", wrong[k]);
          printf("%d", expected[639] != 0);
        }""",
        *("one.c", "two.c", "three.c", "-pthread"),
    )
    assert printed == "0 0 0 1"


def test_make_builds_the_example_of_each_bundle(build, tmp_path):
    need("make", "nm")
    report = build(XOR, "--entry predict --max 5 --seed 0 --name first")
    build(DOUBLE, "--input 3xf32 --name second --target portable")
    shell(["make"], tmp_path)
    assert shell(["./first_example"], tmp_path).startswith(
        b"first_predict returned 0\n  y[0] = 0.1"
    )
    assert shell(["./second_example"], tmp_path) == b"second_main returned 0\n  y[0] = 0\n"
    assert 500 < reported(report, "code") < 20_000
    assert f"BYTES {reported(report, 'workspace')}\n" in (tmp_path / "first.h").read_text()
    shell(["cc", "-O2", "-c", "first.c"], tmp_path)
    symbols = shell(["nm", "--extern-only", "--format=just-symbols", "first.o"], tmp_path).split()
    assert set(symbols) - {b"memcpy", b"memset", b"__stack_chk_fail"} == {b"first_predict"}


def test_every_allowed_size_is_served(tmp_path):
    """A sum that is long at the largest size is done in blocks, and then no short one fits."""
    module = irc.parse("""
    func.func @main(%x: tensor<?x37xf32>, %y: tensor<?x37xf32>) {
      %z = graph.multiply %x, %y
      %head = graph.slice %z {start = [0, 0], stop = [3, 37]}
      %sorted = graph.sort %z
      %total = graph.sum %sorted
      return %total, %head
    }""")
    built, draw = Built(module, CHECKED, tmp_path, maxima={"": 999}), Draw(0)
    calls = [[draw.positives(n, 37)] * 2 for n in (0, 2, 1000, 3, 4, 100, 221, 222, 223, 998, 999)]
    answers = built.calls(*calls)
    assert answers[:3] == [-1] * 3 and len(built.interface.entry.variants) > 1
    for arguments, results in zip(calls[3:], answers[3:], strict=True):
        for ours, theirs in zip(results, run(module, arguments), strict=True):
            assert_close(ours, theirs)


LAYERS = """
graph.variable @filters {init = #graph.uniform<fan_in>} : tensor<3x3x32x32xf32>
graph.variable @w {init = #graph.uniform<fan_in>} : tensor<32x256xf32>

func.func @main(%x: tensor<?x24x24x32xf32>) {
  %filters = graph.read @filters
  %w = graph.read @w
  %h = nn.conv2d %x, %filters {padding = "same"}
  %wide = graph.matmul %h, %w
  %back = graph.contract %wide, %w {spec = "nhwo,io->nhwi"}
  return %back
}

func.func @other(%x: tensor<?x32xf32>) {
  %w = graph.read @w
  %y = graph.matmul %x, %w
  return %y
}"""


def test_weights_are_stored_once(build):
    flags = "--seed 0 --entry main --input 1x24x24x32xf32 --entry other --input 9x32xf32 --target"
    once = 4 * (9 * 32 * 32 + 32 * 256)
    assert reported(build(LAYERS, f"{flags} x86-64-v3"), "weights") == once
    assert reported(build(LAYERS, f"{flags} portable"), "weights") == once
    assert reported(build(LAYERS, f"{flags} x86-64-v3 --fastest"), "weights") > 2 * once


def test_constants_are_stored_once_too(tmp_path):
    draw = Draw(0)
    w, x = draw.floats(96, 64), draw.floats(40, 96)
    tied = irc.trace(lambda x: (x @ w) @ irc.asarray(w).T, x)
    built = Built(tied, Setup("generic", "gcc -O2"), tmp_path)
    assert built.written.weight_bytes == w.nbytes
    assert_close(built.calls([x])[0][0], x @ w @ w.T)


def test_the_fastest_bundle_has_threads_and_winograd(tmp_path):
    draw = Draw(0)
    w, x = draw.floats(3, 3, 32, 32), draw.floats(1, 26, 26, 32)
    module = irc.trace(lambda x: irc.nn.conv2d(x, w), x)
    built = Built(module, Setup("generic", "clang-19 -O2"), tmp_path, fastest=True, threads=2)
    assert built.written.weight_bytes > 4 * w.nbytes
    (expected,), ((ours,),) = run(module, [x]), built.calls([x])
    np.testing.assert_allclose(ours, expected, atol=1e-4 * abs(expected).max())


@pytest.mark.parametrize("setup", [PORTABLE, Setup("generic", "clang-19 -O2")], ids=str)
def test_large_weights_keep_their_bits(setup, tmp_path):
    module = irc.parse("""
    graph.variable @table : tensor<300001xf32>
    func.func @main() { %table = graph.read @table
      return %table }""")
    table = Draw(0).bits(300_001, dtype=np.uint32).view(np.float32)
    table[:3] = np.frombuffer(b'??/??="\\\\0\x001', np.float32)
    embed_weights(module, {"table": table})
    assert Built(module, setup, tmp_path).calls([])[0][0].tobytes() == table.tobytes()


@pytest.mark.parametrize("setup", [PORTABLE, Setup("generic", "clang-19 -O2")], ids=str)
def test_hand_written_loops(setup, tmp_path):
    module = irc.parse("""
    func.func private @exp(%x: f32, %unused: f32) -> f32 { return %x }
    func.func @main(%x: memref<4xf32>, %at: ui8, %y: memref<4xf32> {irc.result, irc.tied = 0}) {
      %v = loop.load %x[%at]
      %w = loop.call @exp(%v, %v)
      loop.store %w, %y[0]
      return
    }""")
    x = np.float32([1, 2, 3, 4])
    good, bad = Built(module, setup, tmp_path).calls([x, np.uint8(2)], [x, np.uint8(4)])
    assert (good[0].tolist(), bad) == ([3, 2, 3, 4], 1)


def test_other_files_are_never_overwritten(build, tmp_path):
    (tmp_path / "Makefile").write_text("mine")
    build(DOUBLE, "--max 4")
    with (tmp_path / "model_example.c").open("a") as file:
        file.write("// edited\n")
    assert build(DOUBLE, "--max 5").count("kept") == 2
    before = contents(tmp_path)
    assert b"1 to 5" in before["model.h"] and before["Makefile"] == b"mine"
    assert before["model_example.c"].endswith(b"// edited\n")
    (tmp_path / "own.c").write_text("mine")
    build(DOUBLE, "--max 6 --name own", fails_with="own.c: error: irc did not write this file")
    assert contents(tmp_path) == before | {"own.c": b"mine"}


def test_a_failed_build_leaves_the_old_bundle(build, tmp_path, monkeypatch):
    build(DOUBLE, "--max 4")
    before, write = contents(tmp_path), bundle_files._write

    def until_the_disk_is_full(draft, file, *rest):
        if file == "Makefile":
            raise OSError(28, "No space left on device")
        write(draft, file, *rest)

    build(DOUBLE, fails_with="fix it with --input, or limit it with --max")
    monkeypatch.setattr(bundle_files, "_write", until_the_disk_is_full)
    build(DOUBLE, "--max 5", fails_with="no space left")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("source", "flags", "message"),
    [
        (XOR, "--entry predict --max 4", "only a random initialiser"),
        (XOR, "--train", "only a random initialiser"),
        (XOR, "--entry predic --seed 0", "did you mean '@predict'"),
        (XOR, "--entry loss --entry loss", "twice"),
        (TABLE, "--entry get", "@total has no value yet"),
        (DOUBLE, "--max 0", "not from 1 to"),
        (DOUBLE, "--max y=3", "no open size or input; there are x, x_0"),
        (DOUBLE, "--max 3 --name ../up", "cannot name a bundle"),
        (DOUBLE, "--max 3 --name irc", "needs for itself"),
        (DOUBLE, "--max 3 --name time --threads 2", "needs for itself"),
        (DOUBLE, "--max 3 --target arm", "unknown target"),
        (DOUBLE, "--max 3 --target portable --threads 2", "no threads"),
        (DOUBLE.replace("?", "*"), "--max 3", "rank of tensor<*xf32> must be known"),
        ("func.func @main(%x: vector<4xf32>) { return %x }", "--target portable", "has none"),
    ],
)
def test_what_cannot_be_built_is_explained(build, tmp_path, source, flags, message):
    build(source, flags, fails_with=message)
    assert contents(tmp_path) == {}
