import gzip
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

SAMPLES = Path(__file__).parents[2] / "samples"
MODEL = """\
graph.variable @w {trainable, init = #graph.uniform<fan_in>} : tensor<4xf32>
func.func @main(%x: tensor<?x4xf32>, %y: tensor<?x1xi32>) {
  %shift = graph.astype %y : tensor<?x1xf32>
  %sum = graph.add %x, %shift
  return %sum
}
func.func @weigh() {
  %w = graph.read @w
  %minus = graph.negative %w
  return %w, %minus
}
"""
X, Y = np.arange(8, dtype=np.uint8).reshape(2, 2, 2), np.array([10, 20])


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.mlir").write_text(MODEL)
    np.save("x.npy", np.asfortranarray(X.astype(">f8")))
    np.save("y.npy", Y)
    np.save("objects.npy", np.array([{}]), allow_pickle=True)
    np.savez("named.npz", y=Y, x=X, unused=Y)
    np.savez("ordered.npz", X, Y)
    save_file({"y": Y, "x": X}, "named.safetensors")
    save_file({"a": Y, "b": X}, "other.safetensors")
    idx = b"\0\0\x08\x03" + np.array(X.shape, ">u4").tobytes() + X.tobytes()
    Path("x-idx3-ubyte").write_bytes(idx)
    Path("x-idx3-ubyte.gz").write_bytes(gzip.compress(idx))
    for name in ("x.npy", "named.npz", "named.safetensors", "x-idx3-ubyte", "x-idx3-ubyte.gz"):
        Path(f"cut-{name}").write_bytes(Path(name).read_bytes()[:-3])


@pytest.mark.parametrize(
    "inputs",
    [
        "x.npy y.npy",
        "y=y.npy --input x.npy",
        "x.npy y=tensor<2xi32>=10,20",
        "named.npz",
        "ordered.npz",
        "named.safetensors",
        "y=named.npz x=named.safetensors",
        "x-idx3-ubyte 2xi64=10,20",
        "x-idx3-ubyte.gz y=2x1xi8=10,20",
        "2x4xf32=[0,1,2,3],[4,5,6,7] y.npy",
    ],
)
def test_every_form_of_input(inputs, cli):
    result = cli("run", "m.mlir", "--backend=interpreter", "--input", *inputs.split())
    assert (
        result.stdout == "sum: tensor<2x4xf32> =\n[[10., 11., 12., 13.],\n [24., 25., 26., 27.]]\n"
    )


@pytest.mark.parametrize(("output", "read"), [("out.npz", np.load), ("out.safetensors", load_file)])
def test_results_are_saved_by_name(output, read, cli):
    cli("run", "m.mlir", "--entry", "@weigh", "--seed", 1, "--backend=interpreter", "-o", output)
    saved = dict(read(output))
    assert saved["w"].all() and (saved["minus"] == -saved["w"]).all()


def test_the_file_may_follow_the_inputs(cli):
    result = cli("opt", "--input", "3x4xf32", "3xi32", "m.mlir")
    assert "-> tensor<3x4xf32>" in result.stdout


def test_own_gradient_sample(cli, backend):
    cli("run", SAMPLES / "own_gradient.mlir", "--backend", backend, "--input=2xf32=3,2", "-o=r.npz")
    with np.load("r.npz") as results:
        np.testing.assert_allclose(results["slope"], [60, 0])
        np.testing.assert_allclose(results["next"], [3 - 60 / 92, 2])


def test_loop_matmul_sample(cli, backend):
    a, b = np.arange(15).reshape(5, 3), np.arange(21).reshape(3, 7)
    np.savez("ab.npz", a=a, b=b)
    cli("run", SAMPLES / "loop_matmul.mlir", "--backend", backend, "--input=ab.npz", "-o=c.npy")
    np.testing.assert_array_equal(np.load("c.npy"), a @ b)


@pytest.mark.parametrize("command", ["opt --compile", "run", "emit-c"])
def test_dump_and_timing_flags_work_wherever_there_is_a_compile(command, cli):
    flags = ["--mlir-print-ir-before=inline", "--mlir-timing", "--input", "named.npz"]
    result = cli(*command.split(), "m.mlir", *flags)
    assert result.returncode == 0 and result.stdout
    assert "IR Dump Before Inline (inline)" in result.stderr and "Total" in result.stderr


def test_emit_c_follows_the_target(cli):
    common = ["emit-c", SAMPLES / "fashion_mlp.mlir", "--entry=predict", "--input=8x28x28xui8"]
    narrow, wide = (cli(*common, "--target", name).stdout for name in ("generic", "x86-64-v4"))
    assert "predict" in narrow and "predict" in wide and narrow != wide


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rnu", "unknown command 'rnu'; did you mean 'run'?"),
        ("opt none.mlir", "none.mlir: error: no such file"),
        ("opt m.mlir --canonicalise", "did you mean 'canonicalize'?"),
        ("opt m.mlir --compile=taget=generic", "no option 'taget'; did you mean 'target'?"),
        ("opt m.mlir --train-step=batch-size=many", "'many' is no value for the option"),
        ("opt m.mlir --mlir-timng", "did you mean '--mlir-timing'?"),
        ("opt m.mlir --mlir-print-ir-after=inlin", "did you mean 'inline'?"),
        ("opt m.mlir --pass-pipeline=builtin.module(cse", "parentheses"),
        ("opt m.mlir --pass-pipeline=cse --dce", "cannot stand beside --pass-pipeline"),
        ("opt m.mlir -o none/out.mlir", "the folder of the output does not exist"),
        ("run m.mlir --entry wiegh", "did you mean '@weigh'?"),
        ("run m.mlir --entry weigh", "m.mlir:1:1: error: @w has only a random initialiser"),
        ("run m.mlir --entry weigh --seed 0 -o out.npy", "holds one array, not 2"),
        ("run m.mlir --entry weigh --seed 0 -o out.txt", "must end in .npy"),
        ("run m.mlir --entry weigh --weights x.npy", "x.npy: error: cannot read it as safet"),
        ("run m.mlir --input x.npy y.npy -o x.npy", "would overwrite an input"),
        ("run m.mlir --input x.npy", "%y of @main, a tensor<?x1xi32>, is given no value"),
        ("run m.mlir --input x.npy 2x1xi32", "needs data, not just the type"),
        ("run m.mlir --input x.npy z=y.npy", "has no parameter %z"),
        ("run m.mlir --input x=x.npy x=x.npy", "%x is given twice"),
        ("run m.mlir --input 4x2xf32=1 y.npy", "but is given tensor<4x2xf32>"),
        ("run m.mlir --input x.npy 2xf32=1", "is given floats"),
        ("run m.mlir --input x.npy 2xi32=1,2,3", "3 elements cannot fill tensor<2xi32>"),
        ("run m.mlir --input x.npy 2xi32=1,two", "'two' is not a number"),
        ("run m.mlir --input other.safetensors", "no array named 'x' or 'y', only a, b"),
        ("run m.mlir --input objects.npy", "objects.npy: error: cannot read it"),
        ("run m.mlir --input m.mlir", "m.mlir: error: this is no IDX file"),
        ("run m.mlir --input cut-x.npy", "cut-x.npy: error: cannot read it"),
        ("run m.mlir --input cut-named.npz", "cut-named.npz: error: cannot read it"),
        ("run m.mlir --input cut-named.safetensors", "cut-named.safetensors: error: cannot read"),
        ("run m.mlir --input cut-x-idx3-ubyte", "promises 8 bytes for tensor<2x2x2xui8>, but"),
        ("run m.mlir --input cut-x-idx3-ubyte.gz", "cut-x-idx3-ubyte.gz: error: cannot read"),
        ("emit-c m.mlir --target x86-64-v5", "unknown target"),
        ("train m.mlir", "there is no data"),
        ("train m.mlir --steps many", "invalid int value"),
        ("train m.mlir --resume named.safetensors", "no run to resume"),
        ("train m.mlir --input named.npz -o named.npz", "would overwrite an input"),
    ],
)
def test_errors_name_their_cause(line, message, cli):
    result = cli(*line.split())
    assert result.returncode == 1 and message in result.stderr


def test_an_error_shows_its_line_and_spares_the_output():
    Path("out.mlir").write_text("older")
    Path("m.mlir").write_text(MODEL.replace("graph.add", "graph.addd"))
    command = [sys.executable, "-m", "irc", "opt", "m.mlir", "-o", "out.mlir"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1 and Path("out.mlir").read_text() == "older"
    assert result.stderr == (
        "m.mlir:4:10: error: unknown op 'graph.addd'; did you mean 'graph.add'?\n"
        "  %sum = graph.addd %x, %shift\n"
        "         ^\n"
    )


def test_a_closed_pipe_is_quiet():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-m", "irc", "opt"], **pipes) as process:
        process.stdout.close()
        process.stdin.write(MODEL.encode())
        process.stdin.close()
        assert process.stderr.read() == b""


def test_text_saved_on_windows_reads_the_same(cli):
    Path("windows.mlir").write_text(f"// größer\n{MODEL}", encoding="utf-8-sig", newline="\r\n")
    assert cli("opt", "windows.mlir").stdout == cli("opt", "m.mlir").stdout != ""


@pytest.mark.parametrize("command", ["opt", "run", "train", "emit-c"])
def test_help(command, cli):
    text = cli(command, "--help").stdout
    assert command in cli("--help").stdout and "--mlir-print-ir-after-all" in text
    assert ("--canonicalize" in text) == (command == "opt")


@pytest.mark.parametrize("command", ["run --entry predict --seed 0 --input 4x2xf32=1", "train"])
def test_a_profile_names_kernels_and_their_lines(command, cli):
    words = [*command.split(), SAMPLES / "xor.mlir", "--profile"]
    result = cli(*words)
    heading, first, *_ = result.stderr.splitlines()
    assert result.returncode == 0 and "GFLOP/s" in heading and "kernel_" in first
    assert re.search(r"xor.mlir:\d+: .*nn.dense", result.stderr)
    assert "the interpreter has none" in cli(*words, "--backend=interpreter").stderr


def test_the_inputs_of_a_training_step_are_the_whole_data_set(cli):
    step = ["opt", SAMPLES / "xor.mlir", "--train-step=batch-size=2", "--compile"]
    assert "irc.assumed" in cli(*step).stdout
    text = cli(*step, "--input", "10x2xf32", "10x1xf32").stdout
    assert "memref<10x2xf32>" in text and "%rows: memref<2xi32>" in text


@pytest.mark.parametrize("flag", ["--specialize", "--lower-to-kernel", "--lower-to-loop"])
def test_inputs_reach_the_callees(flag, cli):
    words = ["--entry=loss", "--input", "4x2xf32", "4x1xf32", flag]
    result = cli("opt", SAMPLES / "xor.mlir", *words)
    assert result.returncode == 0 and "?x" not in result.stdout, result.stderr


def test_the_default_output_never_costs_an_older_file(cli):
    train = ["train", SAMPLES / "xor.mlir", "--backend=interpreter", "--steps"]
    Path("weights.safetensors").write_text("unrelated")
    assert "is kept as weights.1.safetensors" in cli(*train, 1).stderr
    first = Path("weights.safetensors").read_bytes()
    for words in ([1], [2], [3, "--resume"], [1, "-o", "weights.safetensors"]):
        assert cli(*train, *words).returncode == 0
    kept = [path.read_bytes() for path in sorted(Path().glob("weights.*.safetensors"))]
    assert kept == [b"unrelated", first]


@pytest.mark.parametrize(
    ("line", "printed"),
    [
        ("opt m.mlir -infer-shapes", "func.func @main"),
        ("opt m.mlir --input 2x4xf32 2x1xi32 --compile=target=host", "loop.store"),
        ("emit-c m.mlir --input 2x4xf32 2x1xi32 --target host", "m.mlir:4"),
        ("help permute_dims", "### graph.transpose"),
        ("help stablehlo.add", "`stablehlo.add %x, %y`"),
        ("help stablehlo.fft", "Fourier transforms are not supported"),
    ],
)
def test_other_spellings(line, printed, cli):
    assert printed in cli(*line.split()).stdout


def test_a_negative_number_is_no_flag(cli):
    text = "func.func @main(%x: tensor<f32>) { return %x }"
    assert "-0.001" in cli("run", "--backend=interpreter", "--input", "-1e-3", stdin=text).stdout


@pytest.mark.parametrize("flag", ["--verify-diagnostics", "--mlir-elide-elementsattrs-if-larger=1"])
def test_text_is_not_replaced_by_a_part_of_itself(flag, cli):
    assert "would overwrite an input" in cli("opt", "m.mlir", flag, "-o", "m.mlir").stderr
    assert Path("m.mlir").read_text() == MODEL
