"""What `irc explore` records. test_page.py looks at it in a browser."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

SAMPLES = Path(__file__).parents[2] / "samples"
PREDICT = [SAMPLES / "xor.mlir", "--entry", "predict"]
PLUGIN = """
from dataclasses import dataclass
from irc.ir import Pass

@dataclass(frozen=True)
class Wreck(Pass, name="wreck"):
    "Leaves a function without its end."
    crash: bool = False

    def run(self, module):
        module.body.last.body.last.erase()
        if self.crash:
            module.body.last.attributes.clear()
            raise KeyError("oops")
"""


def texts(data, listing):
    return [data["texts"][at] for at in listing["texts"]]


def from_line(data, listing, line):
    place = data["places"].index([data["file"], line])
    pairs = zip(texts(data, listing), listing["origins"], strict=True)
    return [text.strip() for text, origin in pairs if place in data["origins"][origin]]


def test_the_page_has_what_opt_and_emit_c_print(cli, explore):
    words = [*PREDICT, "--input", "4x2xf32"]
    data = explore(*words, "--compile").data
    *_, last = (stage["listing"] for stage in data["stages"] if "listing" in stage)
    assert texts(data, last) == cli("opt", *words, "--compile").stdout.splitlines()
    assert texts(data, data["c"]) == cli("emit-c", *words).stdout.splitlines()
    assert all(stage["seconds"] > 0 for stage in data["stages"][1:])


@pytest.mark.parametrize(
    ("inputs", "made_up"),
    [(["5x2xf32"], ["%x (5x2xf32)"]), (["5x2xf32=1"], []), ([], ["%x (64x2xf32)"])],
)
def test_kernels_are_timed_with_or_without_data(explore, inputs, made_up):
    data = explore(*PREDICT, *(f"--input={each}" for each in inputs)).data
    times = data["times"]
    assert times["made_up"] == made_up
    for kernel, (seconds, runs, _) in zip(data["kernels"], times["kernels"], strict=True):
        assert (0 < seconds <= times["seconds"]) == bool(runs) == (not kernel["ahead"])


@pytest.mark.parametrize("sample", ["xor", "gru", "bag_table"])
def test_every_op_of_a_training_step_keeps_a_place(explore, sample):
    data = explore(SAMPLES / f"{sample}.mlir", "--train", "--time-limit", 0).data
    assert data["stages"][1]["name"] == "train-step"
    for stage in filter(lambda stage: "listing" in stage, data["stages"][1:]):
        lines = texts(data, stage["listing"])
        start = next(at for at, line in enumerate(lines) if "@train_step" in line)
        assert all(stage["listing"]["origins"][start:-1]), stage["name"]


def test_a_step_takes_the_flags_of_train(explore):
    words = ["--loss", "squared-error", "--optimizer", "adam", "--batch-size", 3]
    data = explore(*PREDICT, *words).data
    assert "graph.sqrt" in data["stages"][1]["ops"]
    assert "%rows (3xi32)" in data["times"]["made_up"]


def test_shared_c_comes_from_every_line_that_uses_it(explore):
    text = """func.func @f(%a: tensor<64x64xf32>, %b: tensor<64x64xf32>) {
      %c = graph.matmul %a, %a
      %d = graph.matmul %b, %b
      %e = graph.exp %a
      return %c, %d, %e
    }"""
    data = explore("-", "--time-limit", 0, stdin=text).data
    first, second, third = (set(from_line(data, data["c"], line)) for line in (2, 3, 4))
    assert any("fma_" in line for line in first & second)
    assert [("_exp_" in " ".join(lines)) for lines in (first, third)] == [False, True]


def test_a_product_keeps_its_line_when_it_takes_in_a_transpose(explore):
    text = """func.func @f(%a: tensor<2x3xf32>, %b: tensor<3x4xf32>) {
      %c = graph.matmul %a, %b
      %t = graph.transpose %c {permutation = [1, 0]}
      return %t
    }"""
    data = explore("-", "--lower-to-graph", "--canonicalize", stdin=text).data
    assert "graph.contract" in from_line(data, data["stages"][-1]["listing"], 2)[0]
    assert "--compile" in data["note"]


def test_an_onnx_model_has_a_place_for_each_node_and_weight(explore, tmp_path):
    onnx = pytest.importorskip("onnx")
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> g (float[2,2] x) => (float[2,2] y)'
        " <float[2,2] w = {1, 2, 3, 4}> { p = MatMul(x, w) y = Relu(p) }"
    )
    onnx.save(model, file := tmp_path / "m.onnx")
    data = explore(file).data
    assert data["source"] is None
    assert {name.removeprefix(f"{file}:") for name, _ in data["places"]} > {"w", "p", "y"}
    assert data["times"]["kernels"]


@pytest.mark.parametrize(
    ("flag", "message"), [("--wreck", "must end with 'return'"), ("--wreck=crash", "KeyError")]
)
def test_a_failing_pass_ends_the_page(tmp_path, flag, message):
    (tmp_path / "wreck.py").write_text(PLUGIN)
    words = ["explore", SAMPLES / "xor.mlir", "--load", "wreck.py", "--inline", flag, "--cse"]
    result = subprocess.run(
        [sys.executable, "-m", "irc", *words],
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    page = (tmp_path / "explore.html").read_text("utf-8")
    assert result.returncode
    assert message in result.stderr
    assert re.findall(r'"name":"(\w+)"', page) == ["input", "inline", "wreck"]
    assert message in page.partition('"error":')[2]


def test_code_that_fails_or_never_ends_costs_only_the_times(explore, tmp_path):
    gather = """func.func @f(%x: tensor<4xf32>, %i: tensor<1xi32>) {
      %y = graph.gather %x, %i
      return %y
    }"""
    np.save(tmp_path / "i.npy", [7])
    endless = """func.func @f(%n: tensor<i32>) {
      %m = graph.while %n ({
      ^bb0(%i):
        %more = graph.not_equal %i, 1
        graph.yield %more
      }, {
      ^bb0(%i):
        %next = graph.multiply %i, 3
        graph.yield %next
      })
      return %m
    }"""
    for text, words, message in [
        (gather, ["--input", f"i={tmp_path / 'i.npy'}"], "<stdin>:2:"),
        (endless, ["--time-limit", 0.2], "more than 0.2 s"),
    ]:
        result = explore("-", *words, stdin=text)
        assert (result.returncode, "warning: nothing was timed" in result.stderr) == (0, True)
        assert message in result.data["note"]
        assert "c" in result.data


def test_weights_stay_out_of_the_page(explore):
    words = [SAMPLES / "fashion_mlp.mlir", "--seed", 1, "--cse"]
    assert explore(*words).page.stat().st_size < 100_000


def test_the_page_does_not_replace_its_source(cli, tmp_path):
    (file := tmp_path / "m.mlir").write_text("func.func @f() { return }")
    assert "overwrite an input" in cli("explore", file, "-o", file).stderr
